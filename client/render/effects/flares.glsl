// Draws the elements of lens flares. Each flare is as bright as its source is visible.

const int GLARE = 0, STREAK = 1, GHOST = 2;  // Any other kind of element is a halo.

#ifdef VERTEX_SHADER

uniform mat4 view_projection;
uniform vec2 depth_range;  // The near and far planes.
uniform float aspect;
uniform sampler2D depths;  // The scene's depth buffer.

in vec2 in_corner;
in vec3 in_element;  // The kind, the position on the line through the centre, and the radius.
in vec3 in_filter;  // The share of the red, green and blue light that the element shows.

// Per instance.
in vec4 in_source;  // The position, and the radius within which nothing occludes it.
in vec4 in_light;  // The colour and the size.

flat out int kind;
out vec2 corner;
out vec3 light;

const int TAPS = 12;
const float GOLDEN_ANGLE = 2.39996;
const float SPIRAL_RADIUS = 0.006;  // In heights of the view.

// Returns the share of a source that is not occluded. Sampling the depths on a small spiral lets
// the flare fade, and not blink, as an edge passes over it.
float visibility(vec2 source, float source_depth) {
    float near = depth_range.x, far = depth_range.y, visible = 0.0;
    for (int tap = 0; tap < TAPS; tap++) {
        float angle = float(tap) * GOLDEN_ANGLE;
        float radius = SPIRAL_RADIUS * sqrt((float(tap) + 0.5) / float(TAPS));
        vec2 uv = source * 0.5 + 0.5 + vec2(cos(angle) / aspect, sin(angle)) * radius;
        float depth = textureLod(depths, clamp(uv, 0.0, 0.9999), 0.0).r;
        // The quotient turns a value of the depth buffer back into a distance.
        if (depth == 1.0 || near * far / mix(far, near, depth) >= source_depth) visible += 1.0;
    }
    return visible / float(TAPS);
}

void main() {
    vec4 clip = view_projection * vec4(in_source.xyz, 1.0);
    vec2 source = clip.xy / max(clip.w, 1e-9);
    // A flare fades as its source leaves the view. The 0.995 keeps a source from hiding itself.
    float strength = 1.0 - smoothstep(0.92, 1.08, max(abs(source.x), abs(source.y)));
    strength *= clip.w > 0.0 ? visibility(source, clip.w * 0.995 - in_source.w) : 0.0;

    kind = int(in_element.x);
    corner = in_corner;
    // A small flare is mostly glare, so that a street of lamps does not fill the view with ghosts.
    float prominence = in_element.y > 0.0 ? min(in_light.w * in_light.w, 1.0) : 1.0;
    light = in_light.rgb * in_filter * strength * prominence;
    vec2 extent = in_element.z * in_light.w * vec2(1.0 / aspect, kind == STREAK ? 0.04 : 1.0);
    vec2 point = source * (1.0 - in_element.y) + in_corner * extent;
    gl_Position = vec4(strength > 0.0 ? point : vec2(2.0), 0.0, 1.0);  // 2.0 is out of view.
}

#else

flat in int kind;
in vec2 corner;
in vec3 light;

out vec4 pixel;

void main() {
    float radius = length(corner), fade = max(1.0 - radius, 0.0);
    vec3 share;
    if (kind == GLARE) {
        // Glare is a bright core, with six strong rays and fourteen faint ones.
        float angle = atan(corner.y, corner.x + 1e-9);
        float rays = pow(abs(cos(angle * 3.0 + 0.4)) + 1e-6, 24.0)
            + 0.5 * pow(abs(cos(angle * 7.0)) + 1e-6, 12.0);
        share = vec3(fade * fade * (0.012 / (radius * radius + 0.004) + 0.3 * rays * fade * fade));
    } else if (kind == STREAK) {
        share = vec3(fade * fade * fade);
    } else if (kind == GHOST) {  // A ghost is a hexagon, as from an iris with six blades.
        vec2 folded = abs(corner);
        float edge = max(folded.y, dot(folded, vec2(0.866, 0.5))) / 0.866;  // 0.866 is cos 30°.
        share = vec3((1.0 - smoothstep(0.85, 1.0, edge)) * (0.6 + 0.5 * edge));
    } else {  // A halo has one ring for each colour channel.
        share = max(1.0 - abs(radius - vec3(0.88, 0.83, 0.78)) * 9.0, 0.0);
    }
    pixel = vec4(light * share, 0.0);  // With premultiplied alpha, an alpha of 0 only adds light.
}

#endif
