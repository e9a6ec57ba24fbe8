"""Keeps images, films and tables of numbers on the GPU."""

from weakref import WeakKeyDictionary

import moderngl
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oris.client.render.arrays import Floats32
from oris.scene.mesh import Film, Texture

SRGB8_ALPHA8 = 0x8C43  # Texels are made linear before they are filtered.
_RGBA8 = 0x8058
_TABLE_WIDTH = 2048  # As in `table.glsl`.

_Uploaded = moderngl.Texture | moderngl.TextureArray


class TextureCache:
    """What is on the GPU lives as long as the texture that it was made from."""

    def __init__(self, context: moderngl.Context, anisotropy: float) -> None:
        self._context = context
        self._anisotropy = anisotropy
        self._uploaded: WeakKeyDictionary[Texture, dict[int, _Uploaded]] = WeakKeyDictionary()

    def color(self, texture: Texture) -> _Uploaded:
        """A film is an array of layers, which shaders must take out of sRGB themselves."""
        return self._get(texture, SRGB8_ALPHA8 if texture.film is None else 0)

    def still_color(self, texture: Texture) -> _Uploaded:
        return self._get(texture, SRGB8_ALPHA8)

    def linear(self, texture: Texture) -> _Uploaded:
        """For a map that holds no colours."""
        return self._get(texture, _RGBA8)

    def _get(self, texture: Texture, internal_format: int) -> _Uploaded:
        forms = self._uploaded.setdefault(texture, {})
        if internal_format not in forms:
            made: _Uploaded
            if texture.film is not None and not internal_format:
                made = self._upload_layers(texture.film)
            else:
                made = self._upload_image(texture.pixels, internal_format)
            made.repeat_x, made.repeat_y = texture.repeat
            made.build_mipmaps()
            made.anisotropy = self._anisotropy
            forms[internal_format] = made
        return forms[internal_format]

    def _upload_image(self, pixels: NDArray[np.uint8], internal_format: int) -> moderngl.Texture:
        largest = self._context.info["GL_MAX_TEXTURE_SIZE"]
        size = min(pixels.shape[1], largest), min(pixels.shape[0], largest)
        if size != pixels.shape[1::-1]:
            pixels = np.asarray(Image.fromarray(pixels).resize(size))
        return self._context.texture(size, 4, pixels.tobytes(), internal_format=internal_format)

    def _upload_layers(self, film: Film) -> moderngl.TextureArray:
        layers, height, width, _ = film.frames.shape
        return self._context.texture_array((width, height, layers), 4, film.frames.tobytes())


def data_texture(context: moderngl.Context, entries: Floats32) -> moderngl.Texture:
    """Rows of three or four numbers, for `entry(number)` in a vertex shader."""
    height, width = max(-(-len(entries) // _TABLE_WIDTH), 1), entries.shape[1]
    padded = np.zeros((height * _TABLE_WIDTH, width), np.float32)
    padded[: len(entries)] = entries
    texture = context.texture((_TABLE_WIDTH, height), width, padded, dtype="f4")
    texture.filter = moderngl.NEAREST, moderngl.NEAREST
    return texture
