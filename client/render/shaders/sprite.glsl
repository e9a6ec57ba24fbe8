// Copies rectangles of a texture to rectangles of the screen.

#ifdef VERTEX_SHADER

uniform vec2 screen;  // The size in pixels.

in vec2 in_corner;  // From 0 to 1.

// Per instance. A rectangle is its left, top, width and height.
in vec4 in_target;  // In pixels.
in vec4 in_source;  // In texture coordinates.

out vec2 uv;

void main() {
    uv = in_source.xy + in_corner * in_source.zw;
    vec2 point = (in_target.xy + in_corner * in_target.zw) / screen * 2.0 - 1.0;
    gl_Position = vec4(point.x, -point.y, 0.0, 1.0);
}

#else

#include "srgb.glsl"

uniform sampler2D image;
uniform float is_linear;  // 1 if the texture reads as linear light.

in vec2 uv;

out vec4 pixel;

void main() {
    pixel = texture(image, uv);
    if (is_linear > 0.5) pixel = vec4(to_srgb(pixel.rgb), 1.0);
}

#endif
