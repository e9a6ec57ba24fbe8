// Shades VRML's materials by the Blinn-Phong model. It defines the same functions as `pbr.glsl`.

uniform vec4 specular;  // The colour and the exponent.

struct Material {
    vec3 diffuse;
};

Material material_of(vec3 albedo) {
    return Material(albedo);
}

vec3 map_normal(vec3 normal, vec3 position) {
    return normal;
}

vec3 direct_light(Material material, vec3 normal, vec3 to_eye, vec3 to_light) {
    float n_dot_l = max(dot(normal, to_light), 0.0);
    vec3 light = material.diffuse * n_dot_l;
#ifdef GLOSSY
    float n_dot_h = max(dot(normal, unit(to_eye + to_light)), 1e-6);
    // The last factor fades the highlight out where the surface turns away from the light.
    light += specular.rgb * pow(n_dot_h, specular.w) * min(n_dot_l * 4.0, 1.0);
#endif
    return light;
}

vec3 indirect_light(Material material, vec3 normal, vec3 to_eye) {
    return material.diffuse * ambient(normal);
}
