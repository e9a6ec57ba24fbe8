// Converts between sRGB, in which colours are given and shown, and the linear light of shading.

vec3 to_linear(vec3 srgb) {
    vec3 curve = pow((max(srgb, 0.0) + 0.055) / 1.055, vec3(2.4));
    return mix(srgb / 12.92, curve, step(0.04045, srgb));
}

vec3 to_srgb(vec3 light) {
    vec3 curve = 1.055 * pow(max(light, 1e-6), vec3(1.0 / 2.4)) - 0.055;
    return mix(light * 12.92, curve, step(0.0031308, light));
}
