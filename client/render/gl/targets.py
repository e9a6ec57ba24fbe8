"""This module keeps the offscreen framebuffers that a frame is drawn into."""

import moderngl

from oris.client.render.arrays import Size
from oris.client.render.gl.textures import SRGB8_ALPHA8, depth_texture


class RenderTargets:
    """The render targets are the main framebuffer and the shadow map, remade when they resize."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._create_main((1, 1), 0)
        self._create_shadow_map(1)

    def main_framebuffer(self, size: Size, samples: int) -> moderngl.Framebuffer:
        """Returns the main pass's target. It stores sRGB, and blends and resolves linear light."""
        info = self._context.info
        limits = info["GL_MAX_COLOR_TEXTURE_SAMPLES"], info["GL_MAX_DEPTH_TEXTURE_SAMPLES"]
        samples = min(samples, *limits)
        if (size, samples) != (self.image.size, self._samples):
            self._create_main(size, samples)
        return self._main

    def resolve(self) -> moderngl.Framebuffer:
        """Resolves multisampling into `image` and `depths`, and returns a target for `image`."""
        if self._samples:
            self._context.copy_framebuffer(self._resolved, self._main)
        return self._overlay

    def shadow_map(self, side: int) -> tuple[moderngl.Texture, moderngl.Framebuffer]:
        side = min(side, self._context.info["GL_MAX_TEXTURE_SIZE"])
        if side != self._shadow_map.width:
            self._create_shadow_map(side)
        return self._shadow_map, self._shadow_framebuffer

    def _create_main(self, size: Size, samples: int) -> None:
        context = self._context
        self._samples = samples
        self.image = context.texture(size, 4, internal_format=SRGB8_ALPHA8)
        self.image.repeat_x = self.image.repeat_y = False
        self.depths = depth_texture(context, size)
        self._resolved = self._main = context.framebuffer(self.image, self.depths)
        self._overlay = context.framebuffer(self.image)
        if samples:
            self._main = context.framebuffer(
                context.texture(size, 4, samples=samples, internal_format=SRGB8_ALPHA8),
                context.depth_texture(size, samples=samples),
            )

    def _create_shadow_map(self, side: int) -> None:
        self._shadow_map = depth_texture(self._context, (side, side), "<=")
        self._shadow_framebuffer = self._context.framebuffer(depth_attachment=self._shadow_map)
