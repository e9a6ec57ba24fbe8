"""This module uploads images, videos and arrays of numbers to the GPU as textures."""

from weakref import WeakKeyDictionary

import moderngl
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oris.client.render.arrays import Floats32, Size
from oris.client.render.quality import is_software_renderer
from oris.scene.mesh import Texture

SRGB8_ALPHA8 = 0x8C43  # Texels of this format are made linear before they are filtered.
_RGBA8 = 0x8058
_VIDEO_ARRAY = 0  # This is no GL format. It keys the texture array that holds a video's frames.
_DATA_WIDTH = 2048  # This must match `data_texture.glsl`.

_GpuTexture = moderngl.Texture | moderngl.TextureArray


class TextureCache:
    """A texture cache keeps each `Texture` on the GPU for as long as that object lives."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._anisotropy = 1 if is_software_renderer(context.info["GL_RENDERER"]) else 8
        self._uploaded: WeakKeyDictionary[Texture, dict[int, _GpuTexture]] = WeakKeyDictionary()

    def color(self, texture: Texture) -> _GpuTexture:
        """Returns a colour texture. A video is a texture array, whose sRGB the shader decodes."""
        return self._get(texture, SRGB8_ALPHA8 if texture.video is None else _VIDEO_ARRAY)

    def still_color(self, texture: Texture) -> _GpuTexture:
        """Returns a 2D colour texture, which for a video is one still frame."""
        return self._get(texture, SRGB8_ALPHA8)

    def linear(self, texture: Texture) -> _GpuTexture:
        """Returns a texture that is not decoded from sRGB, such as a normal map."""
        return self._get(texture, _RGBA8)

    def _get(self, texture: Texture, internal_format: int) -> _GpuTexture:
        by_format = self._uploaded.setdefault(texture, {})
        if internal_format not in by_format:
            made: _GpuTexture
            if texture.video is not None and internal_format == _VIDEO_ARRAY:
                frames = texture.video.frames
                layers, height, width, _ = frames.shape
                made = self._context.texture_array((width, height, layers), 4, frames.tobytes())
            else:
                made = self._upload_image(texture.pixels, internal_format)
            made.repeat_x, made.repeat_y = texture.repeat
            made.build_mipmaps()
            made.anisotropy = self._anisotropy
            by_format[internal_format] = made
        return by_format[internal_format]

    def _upload_image(self, pixels: NDArray[np.uint8], internal_format: int) -> moderngl.Texture:
        max_size = self._context.info["GL_MAX_TEXTURE_SIZE"]
        size = min(pixels.shape[1], max_size), min(pixels.shape[0], max_size)
        if size != (pixels.shape[1], pixels.shape[0]):
            pixels = np.asarray(Image.fromarray(pixels).resize(size))
        return self._context.texture(size, 4, pixels.tobytes(), internal_format=internal_format)


def data_texture(context: moderngl.Context, rows: Floats32) -> moderngl.Texture:
    """Uploads rows of three or four numbers, for `data_row(index)` in a vertex shader."""
    height, components = max((len(rows) + _DATA_WIDTH - 1) // _DATA_WIDTH, 1), rows.shape[1]
    padded = np.zeros((height * _DATA_WIDTH, components), np.float32)
    padded[: len(rows)] = rows
    texture = context.texture((_DATA_WIDTH, height), components, padded, dtype="f4")
    texture.filter = moderngl.NEAREST, moderngl.NEAREST
    return texture


def depth_texture(context: moderngl.Context, size: Size, compare: str = "") -> moderngl.Texture:
    """Makes a depth texture to sample. With a comparison, it is filtered as a shadow map."""
    texture = context.depth_texture(size)
    texture.compare_func = compare
    texture.filter = (moderngl.LINEAR,) * 2 if compare else (moderngl.NEAREST,) * 2
    texture.repeat_x = texture.repeat_y = False
    return texture
