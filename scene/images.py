"""This module decodes image files into textures, with Pillow."""

import io
import struct
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from oris.scene.errors import FileLocation, SceneError
from oris.scene.mesh import Texture
from oris.scene.reading import LoadContext

if TYPE_CHECKING:  # Pillow is slow to import, and many models have no image.
    from PIL import Image

Decode: TypeAlias = Callable[[bytes, FileLocation, LoadContext], Texture]

# Pillow knows many more formats, but runs an external program for some of them.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "SGI", "PPM", "TGA")


class NoImageError(OSError):
    """This error says that the data is in none of the accepted image formats."""


class ImageLoader:
    """An image loader decodes the image files of one model, and caches results and failures."""

    def __init__(self, context: LoadContext, decode: Decode | None = None) -> None:
        self._context = context
        self._decode = decode or decode_texture
        self._results: dict[str, Texture | OSError] = {}

    def first_usable(self, urls: Iterable[str], location: FileLocation) -> Texture | None:
        load = partial(self._texture, location=location)
        return self._context.first_usable(urls, location, "a texture", load)

    def _texture(self, name: str, location: FileLocation) -> Texture:
        if name not in self._results:
            try:
                data = self._context.contents(name)
                self._results[name] = self._decode(data, location, self._context)
            except OSError as error:
                self._results[name] = error
        if isinstance(result := self._results[name], OSError):
            raise result.with_traceback(None)
        return result


def decode_texture(data: bytes, location: FileLocation, context: LoadContext) -> Texture:
    """Decodes an image's first frame. Raises OSError if the data is no image, or a broken one."""
    with opened_image(data, location, context) as image:
        return texture_of(image)


@contextmanager
def opened_image(
    data: bytes, location: FileLocation, context: LoadContext
) -> Iterator["Image.Image"]:
    """Opens an image and charges one frame to the pixel quota.

    Whatever Pillow raises within the block comes out as OSError.
    """
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):  # The quota replaces Pillow's size warning.
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            context.pixels.spend(image.width * image.height, location)
            yield image
    except UnidentifiedImageError as error:
        raise NoImageError("not an image in a known format") from error
    except Image.DecompressionBombError as error:
        cause = f"more than the limit of {context.limits.pixels:,} pixels of texture"
        raise SceneError(location, cause) from error
    except (ValueError, SyntaxError, EOFError, struct.error) as error:
        raise OSError(f"a broken image: {error}") from error


def texture_of(image: "Image.Image") -> Texture:
    from PIL import Image

    has_palette = image.mode in ("P", "PA")
    is_grey = not has_palette and Image.getmodebase(image.mode) == "L"
    components = (1 if is_grey else 3) + int(image.has_transparency_data)
    if image.mode.startswith("I;16"):  # Pillow would clip these values, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    pixels = np.asarray(image.convert("RGBA"))[::-1]  # A texture's bottom row comes first.
    return Texture(pixels.copy(), components=components)
