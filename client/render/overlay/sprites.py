"""This module draws flat images over the view, from one texture atlas."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import moderngl
import numpy as np
from PIL import Image

from oris.client.render.arrays import Size
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, draw_arrays, set_uniforms

_ATLAS_SIZE = 2048
_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], np.float32)
# The target's alpha stays 1, or a compositor would show the desktop through the window.
_BLENDING: Any = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE

Rect = tuple[float, float, float, float]  # Left, top, width and height.


class Sprite(NamedTuple):
    """A sprite is an image at a pixel position on the screen."""

    image: Image.Image  # RGBA. The image is uploaded once, so it must not change.
    left: int
    top: int


class SpriteRenderer:
    """A sprite renderer packs images into an atlas by shelves, and empties it when it is full.

    A shelf is a row of images in the atlas. Each sprite is drawn from a pair of rectangles: its
    target on the screen, and its source in texture coordinates.
    """

    def __init__(self, context: moderngl.Context, programs: ProgramCache) -> None:
        self._context = context
        self._program = programs.get("sprite")
        self._atlas = context.texture((_ATLAS_SIZE, _ATLAS_SIZE), 4)
        self._atlas.filter = moderngl.NEAREST, moderngl.NEAREST
        # Images do not hash, so the key is the id. Holding the image keeps that id unique.
        self._packed: dict[int, tuple[Image.Image, Rect]] = {}
        self._left = self._top = self._bottom = 0  # These bound the free part of the current shelf.

    def draw(self, sprites: Iterable[Sprite], screen: Size) -> None:
        self._context.enable_only(moderngl.BLEND)
        self._context.blend_func = _BLENDING
        set_uniforms(self._program, {"is_linear": 0, "screen": screen})
        queued: list[tuple[Rect, Rect]] = []
        for image, left, top in sprites:
            if id(image) not in self._packed and not self._pack(image):
                self._render(self._atlas, queued)
                queued.clear()
                self._packed.clear()
                self._left = self._top = self._bottom = 0
                self._pack(image)
            source = self._packed[id(image)][1]
            queued.append(((left, top, source[2] * _ATLAS_SIZE, source[3] * _ATLAS_SIZE), source))
        self._render(self._atlas, queued)

    def blit(self, texture: moderngl.Texture) -> None:
        """Covers the target with a rendered image, which is bottom-up and reads as linear light."""
        self._context.enable_only(moderngl.NOTHING)
        set_uniforms(self._program, {"is_linear": 1, "screen": (1, 1)})
        self._render(texture, [((0, 0, 1, 1), (0, 1, 1, -1))])  # The source is upside down.

    def _pack(self, image: Image.Image) -> bool:
        """Copies an image into the atlas, and returns whether there was room."""
        width, height = min(image.width, _ATLAS_SIZE), min(image.height, _ATLAS_SIZE)
        if self._left + width > _ATLAS_SIZE:
            self._left, self._top = 0, self._bottom
        if self._top + height > _ATLAS_SIZE:
            return False
        texels = self._left, self._top, width, height
        self._atlas.write(image.crop((0, 0, width, height)).tobytes(), texels)
        u, v, du, dv = (each / _ATLAS_SIZE for each in texels)
        self._packed[id(image)] = image, (u, v, du, dv)
        self._left += width
        self._bottom = max(self._bottom, self._top + height)
        return True

    def _render(self, texture: moderngl.Texture, rects: list[tuple[Rect, Rect]]) -> None:
        if rects:
            texture.use(TEXTURE_UNITS["image"])
            instances = dict(zip(("in_target", "in_source"), zip(*rects, strict=True), strict=True))
            draw_arrays(self._program, {"in_corner": _CORNERS}, instances, moderngl.TRIANGLE_STRIP)
