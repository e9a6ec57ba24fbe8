// Draws stateless particles. A particle's number seeds its launch, and its age gives its position.

#ifdef VERTEX_SHADER

#include "data_texture.glsl"
#include "lighting.glsl"

const int PATH_STEPS = 16;
const int ROWS_PER_EMITTER = 7 + 2 * PATH_STEPS;  // `_data_rows` in `particles.py` lists them.
const float TAU = 6.2831853;
const vec2 CORNERS[6] = vec2[](
    vec2(-1, -1), vec2(1, -1), vec2(1, 1), vec2(-1, -1), vec2(1, 1), vec2(-1, 1));

uniform mat4 view_projection;
uniform mat3 camera_axes;
uniform float pixel_angle;
uniform float first_particle;  // Where this draw call starts, among the frame's particles.

in float in_emitter;  // The index of this vertex's emitter. Each particle has six vertices.

out vec2 corner;
out vec4 color;  // With premultiplied alpha. A glowing particle has an alpha of 0, so it only adds.

// Returns a number from 0 to 1, by O'Neill's permuted congruential generator (PCG).
float random(inout uint state) {
    state = state * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    state = (word >> 22u) ^ word;
    return float(state >> 8u) / 16777216.0;  // A float holds 24 bits exactly.
}

// Returns the emitter's origin or axis as it was a share of a lifetime ago.
vec3 sample_path(int first_row, float life) {
    float along = min(life, 0.9999) * float(PATH_STEPS - 1);
    int row = first_row + 2 * int(along);
    return mix(data_row(row).xyz, data_row(row + 2).xyz, fract(along));
}

void main() {
    int base = int(in_emitter) * ROWS_PER_EMITTER;
    vec4 timing = data_row(base);  // The first particle, the count, the newest's age, the interval.
    vec4 emitter = data_row(base + 1);  // The newest's number, the seed, the lifetime, the drag.
    vec4 launch = data_row(base + 2);  // The least and most speed, the spread's cosine, the radius.
    vec4 forces = data_row(base + 3);  // Gravity, and whether the particles glow.

    // This counts back from the newest particle, so the oldest is drawn first.
    int older = int(timing.x + timing.y) - 1 - int(first_particle) - gl_VertexID / 6;
    float age = timing.z + float(older) * timing.w;
    float life = clamp(age / emitter.z, 0.0, 1.0);
    // The particle's number wraps round as in `particles.py`. The factor spreads the seed's bits.
    uint state = (uint(int(emitter.x) - older) & 0xFFFFFu) + uint(emitter.y) * 2654435769u;

    // The particle leaves from a random point of a disc, in a random direction within a cone.
    vec3 axis = unit(sample_path(base + 8, life));
    vec3 side = unit(cross(axis, abs(axis.x) < 0.9 ? vec3(1, 0, 0) : vec3(0, 0, 1)));
    mat2x3 disc = mat2x3(side, cross(axis, side));
    float rise = mix(1.0, launch.z, random(state));
    float bearing = random(state) * TAU;
    vec3 outward = disc * vec2(cos(bearing), sin(bearing));
    vec3 direction = axis * rise + outward * sqrt(max(1.0 - rise * rise, 0.0));
    vec3 velocity = direction * mix(launch.x, launch.y, random(state));
    vec3 start = sample_path(base + 7, life) + outward * launch.w * sqrt(random(state));

    // Motion under gravity and linear drag has a closed form.
    float drag = emitter.w, coasted = age, fallen = 0.5 * age * age;
    if (drag > 0.02) {  // With less drag, single precision would lose the difference.
        coasted = (1.0 - exp(-drag * age)) / drag;
        fallen = (age - coasted) / drag;
    }
    vec3 centre = start + velocity * coasted + forces.xyz * fallen;

    // A particle that is smaller than a pixel would flicker, so it is drawn larger and fainter.
    float range = distance(centre, eye);
    vec2 sizes = data_row(base + 4).xy;  // At birth and at death.
    float radius = 0.5 * mix(sizes.x, sizes.y, life) * (0.7 + 0.6 * random(state));
    float drawn = max(radius, range * pixel_angle * 1.2 + 1e-12);
    float spin = random(state) * TAU;
    corner = CORNERS[gl_VertexID % 6];
    vec2 rotated = mat2(cos(spin), sin(spin), -sin(spin), cos(spin)) * corner;
    gl_Position = view_projection * vec4(centre + camera_axes * vec3(rotated * drawn, 0.0), 1.0);
    gl_Position.z = min(gl_Position.z, gl_Position.w * 0.99999);  // It may pass the far plane.

    vec4 albedo = mix(data_row(base + 5), data_row(base + 6), life);  // From birth to death.
    float opacity = albedo.a * radius * radius / (drawn * drawn) * min((1.0 - life) * 12.0, 1.0);
    if (forces.w > 0.5) {
        color = vec4(albedo.rgb * opacity * (1.0 - fog_amount(range)), 0.0);
    } else {
        vec3 light = skylight + sunlight * 0.6;
        for (int index = 0; index < LIGHT_COUNT; index++) {
            vec3 to_light;
            light += 0.6 * incoming_light(index, centre, to_light);
        }
        color = vec4(apply_fog(min(tone_map(albedo.rgb * light), 1.0), range), 1.0) * opacity;
    }
}

#else

uniform sampler2D image;

in vec2 corner;
in vec4 color;

out vec4 pixel;

void main() {
#ifdef TEXTURED
    vec4 texel = texture(image, corner * 0.5 + 0.5);
    pixel = color * vec4(texel.rgb, 1.0) * texel.a;
#else
    float core = max(1.0 - dot(corner, corner), 0.0);
    pixel = color * core * core;
#endif
}

#endif
