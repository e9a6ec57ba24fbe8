"""This module decodes animated images and videos into textures."""

import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oris.scene.containers import open_container
from oris.scene.errors import FileLocation
from oris.scene.images import NoImageError, opened_image, texture_of
from oris.scene.limits import Quota
from oris.scene.mesh import Texture, Video
from oris.scene.reading import LoadContext

if TYPE_CHECKING:  # These are slow to import, and many models have no image.
    from av import VideoFrame
    from PIL import Image

MAX_FRAMES = 256  # GL 3.3 guarantees this many texture layers. Longer videos are thinned out.
_FRAME_AREA = 256 * 256  # Larger frames are shrunk to this many pixels.
_MAX_DECODED_FRAMES = 4000  # The rest of a longer video is left out.
_DECODED_PIXELS_FACTOR = 16  # Decoding may pass through this many times `Limits.pixels`.
_MIN_DELAY, _DEFAULT_DELAY = 0.011, 0.1  # As in browsers, a shorter delay becomes the default.

_FORMATS = "avi,matroska,mov,mpeg,mpegts,mpegvideo,ogg"
_UNKNOWN = "not an image or a video in a known format"  # The error for other data.

_Frame = tuple["Image.Image", float]  # An image, and the seconds for which it shows.
_Matrix = tuple[int, int, int, int]  # (a, b, c, d) shows the pixel (x, y) at (ax + cy, bx + dy).


def decode_image_or_video(data: bytes, location: FileLocation, context: LoadContext) -> Texture:
    """Decodes a still image, an animated image or a video.

    Raises OSError if the data is none of those, or is broken.
    """
    try:
        with opened_image(data, location, context) as image:
            # A phone's JPEG may hold a depth or gain map, which Pillow counts as another frame.
            if image.format == "MPO" or not getattr(image, "is_animated", False):
                return texture_of(_upright(image))
            return _texture(_image_frames(image), location, context)
    except NoImageError:
        return _texture(_video_frames(data, context), location, context)


def _upright(image: "Image.Image") -> "Image.Image":
    """Turns a photograph as its Exif data says. Broken Exif data is ignored."""
    from PIL import ImageOps

    image.load()
    try:
        return ImageOps.exif_transpose(image)
    except (SyntaxError, TypeError, ValueError, AttributeError, struct.error):
        return image


def _image_frames(image: "Image.Image") -> Iterator[_Frame]:
    from PIL import ImageSequence

    for frame in ImageSequence.Iterator(image):
        pixels = _upright(frame).convert("RGBA")
        seconds = frame.info.get("duration", 0) / 1000
        yield pixels, seconds if seconds >= _MIN_DELAY else _DEFAULT_DELAY


def _video_frames(data: bytes, context: LoadContext) -> Iterator[_Frame]:
    import av  # Slow to import, and seldom needed.
    from PIL import Image

    max_pixels = str(context.limits.pixels)
    with open_container(data, _FORMATS, _UNKNOWN, max_pixels=max_pixels) as container:
        try:
            for stream in container.streams.video[:1]:
                rate = stream.guessed_rate or stream.average_rate or 1 / _DEFAULT_DELAY
                matrix = None
                for frame in container.decode(stream):
                    matrix = matrix or _display_matrix(frame)
                    pixels = _as_displayed(frame.to_ndarray(format="rgb24"), matrix)
                    yield Image.fromarray(pixels), 1 / float(rate)
        except (av.FFmpegError, ValueError) as error:
            raise OSError(f"a broken video: {error}") from error


def _display_matrix(frame: "VideoFrame") -> _Matrix:
    """Returns the rotation or mirroring that a phone records instead of moving the pixels."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return 1, 0, 0, 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(stored))  # The start of a 3 x 3 matrix.
    return a, b, c, d


def _as_displayed(pixels: NDArray[Any], matrix: _Matrix) -> NDArray[Any]:
    """Applies a display matrix, to the nearest quarter turn."""
    a, b, c, d = matrix
    across, down = a, d
    if abs(b) > abs(a):
        pixels, across, down = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


def _texture(frames: Iterable[_Frame], location: FileLocation, context: LoadContext) -> Texture:
    """Builds an animated texture from evenly spaced frames, shrunk to a bounded size.

    The number of frames is not known in advance, so whenever too many are held, every other one is
    dropped and the stride doubles.
    """
    decoded = Quota(context.limits.pixels * _DECODED_PIXELS_FACTOR, "pixels of video")
    kept: list[NDArray[np.uint8]] = []
    starts: list[float] = []
    seconds, stride, size = 0.0, 1, None
    for number, (image, duration) in enumerate(islice(frames, _MAX_DECODED_FRAMES)):
        decoded.spend(image.width * image.height, location)
        size = size or _reduced_size(image)
        if number % stride == 0:
            kept.append(np.asarray(image.resize(size).convert("RGBA"))[::-1])
            starts.append(seconds)
        if len(kept) > 2 * MAX_FRAMES:
            kept, starts, stride = kept[::2], starts[::2], stride * 2
        seconds += duration
    if not kept:
        raise OSError("a video with no pictures")
    # Longer frames are repeated, so that the video's frames are evenly spaced in time.
    count = min(round(seconds / np.diff([*starts, seconds]).min()), MAX_FRAMES)
    chosen = np.searchsorted(starts, (np.arange(count) + 0.5) / count * seconds) - 1
    context.pixels.spend(count * kept[0].size // 4, location)  # A pixel has four bytes.
    video = Video(np.stack([kept[each] for each in chosen]), seconds)
    return Texture(
        video.frames[0], components=3 + int(video.frames[..., 3].min() < 255), video=video
    )


def _reduced_size(image: "Image.Image") -> tuple[int, int]:
    """Returns the size at which an image fits `_FRAME_AREA`, with no side over 1024."""
    scale = min((_FRAME_AREA / (image.width * image.height)) ** 0.5, 1024 / max(image.size), 1)
    return max(round(image.width * scale), 1), max(round(image.height * scale), 1)
