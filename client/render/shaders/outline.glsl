// Draws a body's outline, by colouring the pixels that are near its silhouette but outside it.

#ifdef VERTEX_SHADER

in vec2 in_uv;  // From 0 to 1 across the view.

out vec2 uv;

void main() {
    uv = in_uv;
    gl_Position = vec4(uv * 2.0 - 1.0, 0.0, 1.0);
}

#else

uniform sampler2D depths;  // A depth buffer that holds only that body.
uniform vec2 thickness;  // As shares of the view's width and height.
uniform vec3 color;

in vec2 uv;

out vec4 pixel;

const int TAPS = 12;

float is_covered(vec2 point) {
    return float(textureLod(depths, point, 0.0).r < 1.0);
}

void main() {
    float covered_taps = 0.0;
    for (int tap = 0; tap < TAPS; tap++) {
        float angle = 6.2831853 * float(tap) / float(TAPS);
        covered_taps += is_covered(uv + thickness * vec2(cos(angle), sin(angle)));
    }
    float opacity = min(covered_taps * 0.6, 1.0) * (1.0 - is_covered(uv));
    pixel = vec4(color * opacity, opacity);
}

#endif
