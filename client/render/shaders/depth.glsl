// Draws only the depth of meshes, for the shadow map and for the mask of the selection's outline.

#ifdef VERTEX_SHADER

#include "data_texture.glsl"
#include "instancing.glsl"

void main() {
    transform_vertex();
}

#else

#include "srgb.glsl"
#include "base_texture.glsl"

void main() {
#ifdef CUTOUT
    if (base_texel().a < 0.5) discard;
#endif
}

#endif
