"""The off-screen buffers of a frame, made again only when their size changes."""

import moderngl

from oris.client.render.arrays import Size
from oris.client.render.gl.textures import SRGB8_ALPHA8


class RenderTargets:
    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._create_main((1, 1), 0)
        self._create_shadow_map(1)

    def main_framebuffer(self, size: Size, samples: int) -> moderngl.Framebuffer:
        """Where the view is drawn. It stores sRGB, and blends and resolves in linear light."""
        info = self._context.info
        samples = min(
            samples, info["GL_MAX_COLOR_TEXTURE_SAMPLES"], info["GL_MAX_DEPTH_TEXTURE_SAMPLES"]
        )
        if (size, samples) != (self.image.size, self._samples):
            self._create_main(size, samples)
        return self._main

    def resolve(self) -> tuple[moderngl.Framebuffer, moderngl.Texture]:
        """Leaves one sample for each pixel. Gives a way to draw over them, and their depths."""
        if self._samples:
            self._context.copy_framebuffer(self._resolved, self._main)
        return self._overlay, self._resolved_depths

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
        self._resolved_depths = context.depth_texture(size)
        self._resolved_depths.compare_func = ""
        self._resolved_depths.filter = moderngl.NEAREST, moderngl.NEAREST
        self._resolved = self._main = context.framebuffer(self.image, self._resolved_depths)
        self._overlay = context.framebuffer(self.image)
        if samples:
            self._main = context.framebuffer(
                context.texture(size, 4, samples=samples, internal_format=SRGB8_ALPHA8),
                context.depth_texture(size, samples=samples),
            )

    def _create_shadow_map(self, side: int) -> None:
        self._shadow_map = self._context.depth_texture((side, side))
        self._shadow_map.compare_func = "<="
        self._shadow_map.filter = moderngl.LINEAR, moderngl.LINEAR
        self._shadow_map.repeat_x = self._shadow_map.repeat_y = False
        self._shadow_framebuffer = self._context.framebuffer(depth_attachment=self._shadow_map)
