"""Draws flat images over the view, from one atlas."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import moderngl
import numpy as np
from PIL import Image

from oris.client.render.arrays import Size
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, set_uniforms

_ATLAS_SIZE = 2048
# The target stays opaque, or a compositor would show the desktop through the window.
_BLENDING: Any = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE

Rect = tuple[float, float, float, float]  # Left, top, width, height.


class Sprite(NamedTuple):
    image: Image.Image  # RGBA. It is uploaded once, so it must not change.
    left: int
    top: int


class SpriteRenderer:
    def __init__(self, context: moderngl.Context, programs: ProgramCache) -> None:
        self._context = context
        self._program = programs.get("sprite")
        self._instances = context.buffer(reserve=1, dynamic=True)
        corners = context.buffer(np.array([0, 0, 1, 0, 0, 1, 1, 1], np.float32))
        self._array = context.vertex_array(
            self._program,
            [(corners, "2f", "in_corner"), (self._instances, "4f 4f/i", "in_box", "in_source")],
        )
        self._atlas = context.texture((_ATLAS_SIZE, _ATLAS_SIZE), 4)
        self._atlas.filter = moderngl.NEAREST, moderngl.NEAREST
        # By id, since images do not hash. Holding each keeps its id from being used again.
        self._packed: dict[int, tuple[Image.Image, Rect]] = {}
        self._left = self._top = self._bottom = 0  # The shelf that is being filled.

    def draw(self, sprites: Iterable[Sprite], screen: Size) -> None:
        self._context.enable_only(moderngl.BLEND)
        self._context.blend_func = _BLENDING
        set_uniforms(self._program, {"is_linear": 0})
        waiting: list[tuple[Rect, Rect]] = []
        for image, left, top in sprites:
            if id(image) not in self._packed and not self._pack(image):
                self._render(self._atlas, waiting, screen)
                waiting.clear()
                self._packed.clear()
                self._left = self._top = self._bottom = 0
                self._pack(image)
            box = self._packed[id(image)][1]
            waiting.append(((left, top, box[2] * _ATLAS_SIZE, box[3] * _ATLAS_SIZE), box))
        self._render(self._atlas, waiting, screen)

    def blit(self, texture: moderngl.Texture) -> None:
        """Covers the target with a canvas, which reads as linear light and is upside down."""
        self._context.enable_only(moderngl.NOTHING)
        set_uniforms(self._program, {"is_linear": 1})
        self._render(texture, [((0, 0, 1, 1), (0, 1, 1, -1))], (1, 1))

    def _pack(self, image: Image.Image) -> bool:
        width, height = min(image.width, _ATLAS_SIZE), min(image.height, _ATLAS_SIZE)
        if self._left + width > _ATLAS_SIZE:
            self._left, self._top = 0, self._bottom
        if self._top + height > _ATLAS_SIZE:
            return False
        place = self._left, self._top, width, height
        self._atlas.write(image.crop((0, 0, width, height)).tobytes(), place)
        left, top, wide, tall = (each / _ATLAS_SIZE for each in place)
        self._packed[id(image)] = image, (left, top, wide, tall)
        self._left += width
        self._bottom = max(self._bottom, self._top + height)
        return True

    def _render(
        self, texture: moderngl.Texture, boxes: list[tuple[Rect, Rect]], size: Size
    ) -> None:
        if not boxes:
            return
        instances = np.array(boxes, np.float32)
        self._instances.orphan(instances.nbytes)
        self._instances.write(instances)
        texture.use(TEXTURE_UNITS["image"])
        set_uniforms(self._program, {"screen": size})
        self._array.render(moderngl.TRIANGLE_STRIP, instances=len(boxes))
