// Draws geometry in one unlit colour.

#ifdef VERTEX_SHADER

uniform mat4 view_projection;

in vec3 in_position;

void main() {
    gl_Position = view_projection * vec4(in_position, 1.0);
}

#else

uniform vec4 color;  // With premultiplied alpha.

out vec4 pixel;

void main() {
    pixel = color;
}

#endif
