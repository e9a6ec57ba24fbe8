// Samples a mesh's base colour texture, which is a still image or a video. Needs `srgb.glsl`.

in vec3 uv;  // The third coordinate is the video's progress, from 0 to 1.

#ifdef VIDEO
uniform sampler2DArray image;

vec4 base_texel() {
    vec4 stored = texture(image, vec3(uv.xy, floor(uv.z * float(textureSize(image, 0).z))));
    return vec4(to_linear(stored.rgb), stored.a);
}
#else
uniform sampler2D image;

vec4 base_texel() {
    return texture(image, uv.xy);
}
#endif
