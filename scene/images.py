"""Image files to textures."""

import io
import struct
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

import numpy as np
from PIL import Image, UnidentifiedImageError

from oris.scene.errors import Place, SceneError
from oris.scene.mesh import Texture
from oris.scene.reading import Reading

Decode: TypeAlias = Callable[[bytes, Place, Reading], Texture]

# Pillow knows many more, and runs an outside program for some of them.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "SGI", "PPM", "TGA")


class NoImageError(OSError):
    """The data is of no kind that Pillow is asked to read."""


class Images:
    """The image files of one model, each read once."""

    def __init__(self, reading: Reading, decode: Decode | None = None) -> None:
        self._reading = reading
        self._decode = decode or decode_texture
        self._textures: dict[str, Texture] = {}
        self._failures: dict[str, OSError] = {}

    def first_usable(self, urls: Iterable[str], place: Place) -> Texture | None:
        load = partial(self._texture, place=place)
        return self._reading.first_usable(urls, place, "a texture", load)

    def _texture(self, name: str, place: Place) -> Texture:
        if name in self._failures:
            raise self._failures[name].with_traceback(None)
        if name not in self._textures:
            try:
                data = self._reading.contents(name)
                self._textures[name] = self._decode(data, place, self._reading)
            except OSError as error:
                self._failures[name] = error
                raise
        return self._textures[name]


def decode_texture(data: bytes, place: Place, reading: Reading) -> Texture:
    """The first frame. Raises OSError if the data is no image, or a broken one."""
    with opened_image(data, place, reading) as image:
        return texture_of(image)


@contextmanager
def opened_image(data: bytes, place: Place, reading: Reading) -> Iterator[Image.Image]:
    """One frame is charged. Whatever Pillow raises within the block comes out as OSError."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of sizes, which have our own limit.
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            reading.pixels.spend(image.width * image.height, place)
            yield image
    except UnidentifiedImageError as error:
        raise NoImageError("not an image in a known format") from error
    except Image.DecompressionBombError as error:
        cause = f"more than the limit of {reading.limits.pixels:,} pixels of texture"
        raise SceneError(place, cause) from error
    except (ValueError, SyntaxError, EOFError, struct.error) as error:
        raise OSError(f"a broken image: {error}") from error


def texture_of(image: Image.Image) -> Texture:
    is_grey = image.mode not in ("P", "PA") and Image.getmodebase(image.mode) == "L"
    components = (1 if is_grey else 3) + image.has_transparency_data
    if image.mode.startswith("I;16"):  # Pillow would clip these values, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    pixels = np.asarray(image.convert("RGBA"))[::-1]
    return Texture(pixels.copy(), components=components)
