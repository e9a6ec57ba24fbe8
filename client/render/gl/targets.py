"""This module keeps the offscreen framebuffers that a frame is drawn into."""

import moderngl

from oris.client.render.arrays import Size
from oris.client.render.gl.textures import SRGB8_ALPHA8, depth_texture


class MainTarget:
    """The main target is the framebuffer that the scene is drawn into, remade when it resizes.

    With multisampling, `_main` is resolved into `_resolved`; without, they are the same. `_overlay`
    has the image alone, so that overlays can read the depths while they draw.
    """

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._create((1, 1), samples=0)

    def framebuffer(self, size: Size, samples: int) -> moderngl.Framebuffer:
        """Returns the framebuffer. It stores sRGB, and blends and resolves linear light."""
        info = self._context.info
        limits = info["GL_MAX_COLOR_TEXTURE_SAMPLES"], info["GL_MAX_DEPTH_TEXTURE_SAMPLES"]
        samples = min(samples, *limits)
        if (size, samples) != (self.image.size, self._samples):
            self._create(size, samples)
        return self._main

    def resolve(self) -> moderngl.Framebuffer:
        """Resolves multisampling into `image` and `depths`, and returns a target for `image`."""
        if self._samples:
            self._context.copy_framebuffer(self._resolved, self._main)
        return self._overlay

    def _create(self, size: Size, samples: int) -> None:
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


class DepthTarget:
    """A depth target is a framebuffer with only a depth texture, as for a shadow map or a mask."""

    def __init__(self, context: moderngl.Context, compare: str = "") -> None:
        self._context = context
        self._compare = compare  # A depth comparison such as "<=", for a shadow map.
        self._framebuffer: moderngl.Framebuffer | None = None

    def begin(self, size: Size) -> moderngl.Texture:
        """Binds and clears the target at this size, and returns the texture that is drawn into."""
        if self._framebuffer is None or self._framebuffer.size != size:
            self._texture = depth_texture(self._context, size, self._compare)
            self._framebuffer = self._context.framebuffer(depth_attachment=self._texture)
        self._framebuffer.use()
        self._framebuffer.clear()
        self._context.enable_only(moderngl.DEPTH_TEST)
        return self._texture
