// Defines the daylight, lights, shadows and fog that meshes, particles and the ground share.
// All light is linear.

uniform vec3 eye;
uniform vec3 sun_direction;  // Points towards the sun.
uniform vec3 sunlight;
uniform vec3 skylight;
uniform vec3 ground_light;
uniform vec3 fog_color;
uniform vec2 fog_range;  // Where the fog starts, and the distance over which it thickens.
// The gradient is sRGB. Its index is the signed square root of height, which favours the horizon.
uniform sampler2D sky_gradient;

// Normalises a vector, and leaves a zero vector as it is.
vec3 unit(vec3 vector) {
    return vector * inversesqrt(max(dot(vector, vector), 1e-36));
}

vec3 sky_color(vec3 direction) {
    // Sampling clear of the horizon keeps filtering from mixing the ground's colour into the sky.
    float rise = sign(direction.y + 1e-9) * max(sqrt(abs(direction.y)), 0.02);
    return texture(sky_gradient, vec2(rise * 0.5 + 0.5, 0.5)).rgb;
}

#ifdef LIGHTS
// Each of the 16 lights has four vectors, as in `scene/lighting.py`: its position, and 1 unless it
// is directional; its colour and range; its direction and outer cosine; its attenuation and inner
// cosine.
uniform vec4 lights[64];
uniform float light_count;
#define LIGHT_COUNT int(light_count)

// Returns the light that reaches a position from one source, and sets the direction to it.
vec3 incoming_light(int index, vec3 position, out vec3 to_light) {
    vec4 source = lights[4 * index], color = lights[4 * index + 1];
    vec4 direction = lights[4 * index + 2], attenuation = lights[4 * index + 3];
    vec3 offset = (source.xyz - position) * source.w;
    float range = length(offset);
    to_light = mix(-direction.xyz, offset / max(range, 1e-12), source.w);
    // The window takes the light smoothly to zero at its range.
    float ratio = min(range / color.w, 1.0), window = 1.0 - ratio * ratio * ratio * ratio;
    float inward = -dot(to_light, direction.xyz) - direction.w;
    float cone = clamp(inward / max(attenuation.w - direction.w, 1e-4), 0.0, 1.0);
    float falloff = max(dot(attenuation.xyz, vec3(1.0, range, range * range)), 1.0);
    return color.rgb * (window * window * cone * cone / falloff);
}
#else
#define LIGHT_COUNT 0

vec3 incoming_light(int index, vec3 position, out vec3 to_light) {
    to_light = sun_direction;
    return vec3(0.0);
}
#endif

#ifdef SHADOWS
uniform sampler2DShadow shadow_map;
uniform mat4 shadow_matrix;  // Maps the world to the shadow map's coordinates.
uniform vec2 shadow_texel;  // A texel's side in metres, and in the map's coordinates.

// Returns 1 in full sun and 0 in shadow. Soft shadows use percentage-closer filtering.
float sun_visibility(vec3 position, vec3 normal) {
    // The normal offset keeps a surface from shadowing itself.
    vec3 lifted = position + (normal * 1.6 + sun_direction * 0.6) * shadow_texel.x;
    vec3 point = (shadow_matrix * vec4(lifted, 1.0)).xyz;
    point.z = min(point.z, 0.9999);  // Ground beyond the map's far plane still receives shadows.
#ifdef SOFT_SHADOWS
    vec2 tap = vec2(0.7, 0.3) * shadow_texel.y;
    float lit = 0.25 * (
        texture(shadow_map, point + vec3(tap.x, tap.y, 0.0))
        + texture(shadow_map, point + vec3(-tap.y, tap.x, 0.0))
        + texture(shadow_map, point + vec3(-tap.x, -tap.y, 0.0))
        + texture(shadow_map, point + vec3(tap.y, -tap.x, 0.0)));
#else
    float lit = texture(shadow_map, point);
#endif
    // Shadows fade out at the map's edge.
    vec2 outward = abs(point.xy - 0.5);
    return mix(lit, 1.0, smoothstep(0.46, 0.5, max(outward.x, outward.y)));
}
#else
float sun_visibility(vec3 position, vec3 normal) {
    return 1.0;
}
#endif

// Returns the hemisphere light. A weak sideways term gives form to what the sun does not reach.
vec3 ambient(vec3 normal) {
    float fill = 1.0 + 0.22 * normal.z + 0.1 * normal.x;
    return mix(ground_light, skylight, normal.y * 0.5 + 0.5) * fill;
}

// Compresses the brightest values, so that a white surface in the sun keeps its shading.
vec3 tone_map(vec3 light) {
    vec3 excess = max(light - 0.75, 0.0);
    return light - excess + excess / (1.0 + excess * 3.0);
}

// Returns the share that fog hides at a distance. A world with no fog of its own has a light haze.
float fog_amount(float range) {
    float thickness = max(range - fog_range.x, 0.0) / fog_range.y;
#if defined(LINEAR_FOG)
    return min(thickness, 1.0);
#elif defined(EXPONENTIAL_FOG)
    return 1.0 - exp(-thickness / max(1.0 - thickness, 1e-3));
#else
    return thickness / (1.0 + thickness);
#endif
}

// Mixes in the fog. VRML's fog looks even to the eye, so square roots approximate a mix in sRGB.
vec3 apply_fog(vec3 light, float range) {
    vec3 mixed = mix(sqrt(max(light, 0.0)), sqrt(fog_color), fog_amount(range));
    return mixed * mixed;
}
