"""This module encodes images as an MP4 video or an animated GIF."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from oris.client.render.arrays import Size
from oris.common.errors import OrisError

AddFrame: TypeAlias = Callable[[Image.Image], None]

_MAX_GIF_SECONDS = 120  # Pillow holds all of a GIF's frames in memory until the end.
_BT709 = 1  # FFmpeg has this code for BT.709's matrix, primaries and transfer function.

logger = logging.getLogger(__name__)


class VideoFormat(NamedTuple):
    """A video format is a kind of file, with its default size and rate and its writer."""

    size: Size
    rate: int  # Frames a second.
    writer: Callable[[BinaryIO, Size, int], AbstractContextManager[AddFrame]]


def video_format(path: Path) -> VideoFormat:
    formats = {
        ".mp4": VideoFormat((1280, 720), 30, _mp4_writer),
        ".gif": VideoFormat((640, 360), 20, _gif_writer),
    }
    if path.suffix.lower() not in formats:
        raise OrisError(f"cannot record to {path}: end its name with .mp4 or .gif")
    return formats[path.suffix.lower()]


@contextmanager
def _mp4_writer(file: BinaryIO, size: Size, rate: int) -> Iterator[AddFrame]:
    import av  # This is slow to import, and a GIF does not need it.
    from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = size, "yuv420p"
        # Without these tags, a player guesses the colours from the picture's size.
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        reformatter = VideoReformatter()

        def add(image: Image.Image) -> None:
            frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
            yuv = reformatter.reformat(frame, format="yuv420p", dst_colorspace=Colorspace.ITU709)
            container.mux(stream.encode(yuv))

        yield add
        container.mux(stream.encode())  # With no frame, this flushes the encoder.


@contextmanager
def _gif_writer(file: BinaryIO, size: Size, rate: int) -> Iterator[AddFrame]:
    frames: list[Image.Image] = []
    truncated = False

    def add(image: Image.Image) -> None:
        nonlocal truncated
        truncated = len(frames) == _MAX_GIF_SECONDS * rate
        if not truncated:
            frames.append(image.quantize(255, Image.Quantize.MEDIANCUT))

    yield add
    if truncated:
        logger.warning("warning: a GIF keeps only its first %d seconds: use .mp4", _MAX_GIF_SECONDS)
    first, *rest = frames
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 // rate, loop=0)
