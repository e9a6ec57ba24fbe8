// Draws the sky and an endless ground plane, on one triangle that covers the view at the far
// plane. Nothing lies beneath that ground, so it needs no depth of its own.

#ifdef VERTEX_SHADER

uniform mat3 ray_matrix;  // Maps a point of the screen to the direction seen there.

in vec2 in_corner;

out vec3 ray;

void main() {
    ray = ray_matrix * vec3(in_corner, 1.0);
    gl_Position = vec4(in_corner, 1.0, 1.0);
}

#else

#include "srgb.glsl"
#include "lighting.glsl"

uniform samplerCube panorama;
uniform float floor_height;
uniform vec3 floor_color;  // sRGB
uniform float grid_step;
uniform vec2 space;  // The width and height of the world's bounded plane, or zero if it has none.

in vec3 ray;

out vec4 pixel;

// Returns the share of a pixel that the grid lines cover. They fade out before they would alias.
// `footprint` is the size of a pixel on the ground.
float grid(vec2 point, vec2 footprint, float spacing) {
    vec2 gap = abs(fract(point / spacing + 0.5) - 0.5) * spacing / footprint;
    vec2 lines = max(1.0 - gap, 0.0) * (1.0 - smoothstep(0.02, 0.25, footprint / spacing));
    return max(lines.x, lines.y);
}

void main() {
    vec3 direction = normalize(ray);
    float sunward = max(dot(direction, sun_direction), 1e-6);
    // The sun is a wide, warm glow and a small, bright disc.
    vec3 halo = vec3(0.5, 0.3, 0.12) * pow(sunward, 12.0) + 2.4 * pow(sunward, 1500.0);
    vec3 sky = to_linear(min(sky_color(direction) * (1.0 + min(sunlight, 1.0) * halo), 1.0));

    // The ground is shaded for every pixel, because derivatives are undefined inside a branch.
    float height = eye.y - floor_height;
    float range = height / max(-direction.y, 1e-5);
    vec3 position = eye + direction * range;
    vec3 albedo = to_linear(floor_color);
#ifdef GRID
    vec2 footprint = max(fwidth(position.xz), 1e-9);
    albedo *= 1.0 - 0.13 * grid(position.xz, footprint, grid_step)
        - 0.2 * grid(position.xz, footprint, grid_step * 10.0);
    // The bounded plane is lighter than the ground round it.
    vec2 inset = (space * 0.5 - abs(vec2(position.x, -position.z) - space * 0.5)) / footprint;
    albedo *= 1.0 + 0.3 * clamp(min(inset.x, inset.y), 0.0, 1.0);
#endif
    const vec3 UP = vec3(0.0, 1.0, 0.0);
    vec3 light = skylight + sunlight * max(sun_direction.y, 0.0) * sun_visibility(position, UP);
    for (int index = 0; index < LIGHT_COUNT; index++) {
        vec3 to_light;
        vec3 incoming = incoming_light(index, position, to_light);
        light += incoming * max(to_light.y, 0.0);
    }
    vec3 ground = apply_fog(min(tone_map(albedo * light), 1.0), range);
    pixel = vec4(direction.y < 0.0 && height > 0.0 ? ground : sky, 1.0);
#ifdef PANORAMA
    vec4 texel = texture(panorama, direction * vec3(1.0, 1.0, -1.0));
    pixel.rgb = mix(pixel.rgb, to_linear(texel.rgb), texel.a);
#endif
}

#endif
