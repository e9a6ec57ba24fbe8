// Shades glTF's metallic-roughness materials: physically based rendering, with GGX highlights. The
// sky's gradient serves as the environment map.

uniform vec4 pbr;  // The metalness, roughness, normal scale and occlusion strength.
uniform sampler2D metal_map;
uniform sampler2D normal_map;
uniform sampler2D occlusion_map;

struct Material {
    vec3 diffuse;
    vec3 f0;  // The reflectance at normal incidence.
    float roughness;
};

Material material_of(vec3 albedo) {
    vec2 factors = pbr.xy;
#ifdef METAL_MAP
    factors *= texture(metal_map, uv.xy).bg;
#endif
    float metal = factors.x;
    // What is not metal reflects 4% head on. With no roughness, a highlight would have no size.
    return Material(albedo * (1.0 - metal), mix(vec3(0.04), albedo, metal), max(factors.y, 0.06));
}

// Applies the normal map. Tangents come from screen-space derivatives, so meshes need none.
vec3 map_normal(vec3 normal, vec3 position) {
#ifdef NORMAL_MAP
    vec3 along_x = cross(dFdy(position), normal), along_y = cross(normal, dFdx(position));
    float handedness = dot(dFdx(position), along_x) < 0.0 ? -1.0 : 1.0;
    vec3 tangent = along_x * dFdx(uv.x) + along_y * dFdy(uv.x);
    vec3 bitangent = along_x * dFdx(uv.y) + along_y * dFdy(uv.y);
    vec3 bump = texture(normal_map, uv.xy).xyz * 2.0 - 1.0;
    bump.xy *= pbr.z * handedness;
    return unit(unit(tangent) * bump.x + unit(bitangent) * bump.y + normal * bump.z);
#else
    return normal;
#endif
}

// Returns the share of a light that is reflected towards the eye.
vec3 direct_light(Material material, vec3 normal, vec3 to_eye, vec3 to_light) {
    vec3 halfway = unit(to_eye + to_light);
    float n_dot_l = max(dot(normal, to_light), 0.0), n_dot_v = max(dot(normal, to_eye), 1e-3);
    float alpha2 = pow(material.roughness, 4.0), n_dot_h = max(dot(normal, halfway), 0.0);
    // `alpha2 / (peak * peak)` is the GGX distribution, and `visibility` is Smith's masking term.
    float peak = n_dot_h * n_dot_h * (alpha2 - 1.0) + 1.0;
    float visibility = 1.0 / ((n_dot_l + sqrt(mix(n_dot_l * n_dot_l, 1.0, alpha2)))
        * (n_dot_v + sqrt(mix(n_dot_v * n_dot_v, 1.0, alpha2))));
    float grazing = pow(clamp(1.0 - dot(to_eye, halfway), 1e-4, 1.0), 5.0);  // Schlick's Fresnel.
    vec3 fresnel = mix(material.f0, vec3(1.0), grazing);
    return (material.diffuse + fresnel * alpha2 / (peak * peak) * visibility) * n_dot_l;
}

// Returns the light from the sky and the ground that is reflected towards the eye.
vec3 indirect_light(Material material, vec3 normal, vec3 to_eye) {
    vec3 ray = reflect(-to_eye, normal);
    vec3 blurred = ambient(ray) + sunlight * 0.15 * material.roughness;
    vec3 reflection = mix(to_linear(sky_color(ray)), blurred, material.roughness);
    float grazing = pow(clamp(1.0 - dot(normal, to_eye), 1e-4, 1.0), 5.0);
    vec3 fresnel = mix(material.f0, max(material.f0, 1.0 - material.roughness), grazing);
    vec3 light = material.diffuse * ambient(normal) + fresnel * reflection;
#ifdef OCCLUSION_MAP
    light *= mix(1.0, texture(occlusion_map, uv.xy).r, pbr.w);
#endif
    return light;
}
