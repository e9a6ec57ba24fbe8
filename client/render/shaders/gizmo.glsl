// Draws a headset's panels, pointer beam and hand joints over the finished view.

#ifdef VERTEX_SHADER

uniform mat4 view_projection;

in vec3 in_position;
in vec2 in_uv;

out vec2 uv;
out vec4 clip;

void main() {
    uv = in_uv;
    gl_Position = clip = view_projection * vec4(in_position, 1.0);
}

#else

uniform sampler2D image;  // With premultiplied alpha, as is the colour.
uniform vec4 color;
uniform sampler2D depths;  // The scene's depth buffer.
uniform vec2 depth_range;  // The scene's near and far planes.

in vec2 uv;
in vec4 clip;

out vec4 pixel;

// Only what is within arm's reach hides a gizmo, so a hand covers the panels and a wall does not.
const float MAX_OCCLUDER_DISTANCE = 0.8;
const float DEPTH_BIAS = 0.05;  // Lets a joint show through its own hand.

void main() {
    float near = depth_range.x, far = depth_range.y;
    float depth = texture(depths, clip.xy / clip.w * 0.5 + 0.5).r;
    float occluder = near * far / mix(far, near, depth);
    bool is_hidden = occluder < min(clip.w - DEPTH_BIAS, MAX_OCCLUDER_DISTANCE);
    pixel = texture(image, uv) * color * float(!is_hidden);
}

#endif
