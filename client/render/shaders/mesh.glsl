// Draws instanced meshes with their materials, lights, shadows and fog.

#include "srgb.glsl"

#ifdef VERTEX_SHADER

#include "data_texture.glsl"
#include "instancing.glsl"

in vec3 in_normal;
in vec4 in_color;

// Per instance.
in vec4 in_tint;
#ifdef EXTRAS
in vec3 in_emissive;
in float in_glow;

out vec4 glow;  // The emissive colour, and the share of the base colour that is emitted too.
#endif

out vec3 position;
out vec3 normal;
out vec4 color;

void main() {
    position = transform_vertex();

    // The cofactor matrix stands in for the inverse transpose, which a flat transform lacks.
    float size = max(length(in_x) + length(in_y) + length(in_z), 1e-20);
    vec3 x = in_x / size, y = in_y / size, z = in_z / size;
    mat3 cofactors = mat3(cross(y, z), cross(z, x), cross(x, y));
#ifdef MORPHING
    normal = cofactors * morph(in_morph_frames.y);
#else
    normal = cofactors * in_normal;
#endif
    if (dot(x, cofactors[0]) < 0.0) normal = -normal;  // The transform mirrors.

    color = vec4(to_linear(in_color.rgb * in_tint.rgb), in_color.a * in_tint.a);
#ifdef EXTRAS
    glow = vec4(to_linear(in_emissive), in_glow);
#endif
}

#else

#include "lighting.glsl"
#include "base_texture.glsl"
#ifdef PBR
#include "pbr.glsl"
#else
#include "blinn_phong.glsl"
#endif

uniform vec3 emissive;
uniform sampler2D emissive_map;

in vec3 position;
in vec3 normal;
in vec4 color;
#ifdef EXTRAS
in vec4 glow;
#endif

out vec4 pixel;

vec3 shade(vec3 albedo, vec3 to_eye) {
    vec3 facing = gl_FrontFacing ? unit(normal) : -unit(normal);
    vec3 mapped = map_normal(facing, position);
    Material material = material_of(albedo);
    vec3 light = indirect_light(material, mapped, to_eye);
    light += direct_light(material, mapped, to_eye, sun_direction)
        * sunlight * sun_visibility(position, facing);
    for (int index = 0; index < LIGHT_COUNT; index++) {
        vec3 to_light;
        vec3 incoming = incoming_light(index, position, to_light);
        light += direct_light(material, mapped, to_eye, to_light) * incoming;
    }
    return tone_map(light);
}

void main() {
    vec4 base = color;
#ifdef TEXTURED
    vec4 texel = base_texel();
#ifdef CUTOUT
    float coverage = texel.a;
    texel.a = 1.0;
#endif
    base *= texel;
#endif

    float range = distance(eye, position);
#ifdef LIT
    vec3 light = shade(base.rgb, unit(eye - position));
#else
    vec3 light = base.rgb;
#endif
#ifdef EMISSIVE_MAP
    light += emissive * texture(emissive_map, uv.xy).rgb;
#else
    light += emissive;
#endif
#ifdef EXTRAS
    light += glow.rgb + base.rgb * glow.a;
#endif
    pixel = vec4(apply_fog(min(light, 1.0), range) * base.a, base.a);
#ifdef CUTOUT
    if (coverage < 0.5) discard;  // This comes last, since derivatives are undefined after it.
#endif
}

#endif
