// Reads a long array of vectors from a texture, since GL 3.3 promises too few uniforms for one.

uniform sampler2D data;

vec4 data_row(int index) {
    return texelFetch(data, ivec2(index % 2048, index / 2048), 0);
}
