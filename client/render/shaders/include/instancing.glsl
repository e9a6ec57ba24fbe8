// Applies an instance's transform, morph and texture transform to a vertex. The depth pass and the
// main pass share this, so that they agree. Needs `data_texture.glsl`.

uniform mat4 view_projection;

in vec3 in_position;
in vec2 in_uv;

// Per instance. The first four are its transform: three axes and an origin.
in vec3 in_x;
in vec3 in_y;
in vec3 in_z;
in vec3 in_origin;
#ifdef EXTRAS
in vec4 in_uv_matrix;
in vec2 in_uv_offset;
in vec2 in_morph_frames;  // One for the positions, and one for the normals.
in float in_video_progress;
#endif

out vec3 uv;  // The third coordinate is the video's progress.

#ifdef MORPHING
uniform float vertex_count;

// Blends this vertex's values in the two morph targets on either side of a frame number.
vec3 morph(float frame) {
    int row = int(frame) * int(vertex_count) + gl_VertexID;
    return mix(data_row(row).xyz, data_row(row + int(vertex_count)).xyz, fract(frame));
}
#endif

// Sets `gl_Position` and `uv`, and returns the vertex's position in the world.
vec3 transform_vertex() {
#ifdef MORPHING
    vec3 world = mat3(in_x, in_y, in_z) * morph(in_morph_frames.x) + in_origin;
#else
    vec3 world = mat3(in_x, in_y, in_z) * in_position + in_origin;
#endif
    gl_Position = view_projection * vec4(world, 1.0);
#ifdef EXTRAS
    uv = vec3(mat2(in_uv_matrix.xy, in_uv_matrix.zw) * in_uv + in_uv_offset, in_video_progress);
#else
    uv = vec3(in_uv, 0.0);
#endif
    return world;
}
