// Reads a long array of vectors from a texture, since GL 3.3 promises too few uniforms for one.

uniform sampler2D data;

const int DATA_WIDTH = 2048;  // This must match `gl/textures.py`.

vec4 data_row(int index) {
    return texelFetch(data, ivec2(index % DATA_WIDTH, index / DATA_WIDTH), 0);
}
