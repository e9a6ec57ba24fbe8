"""This module decodes sound files into samples."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oris.scene.containers import open_container
from oris.scene.errors import FileLocation
from oris.scene.reading import LoadContext

_FORMATS = "aac,aiff,au,avi,flac,matroska,mov,mp3,mpeg,mpegts,ogg,wav"  # As FFmpeg names them.
_UNKNOWN = "not a WAV, Ogg, FLAC, MP3, AIFF or AU sound, nor a video"  # The error for other data.


@dataclass(frozen=True, eq=False)
class Clip:
    """A clip is a decoded sound, in mono or stereo."""

    samples: NDArray[np.int16]  # samples x channels, of which there are one or two
    rate: int  # The samples of each channel in a second.

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


def decode_clip(data: bytes, location: FileLocation, context: LoadContext) -> Clip:
    """Decodes a sound, or a video's first sound track. Raises OSError if none is playable."""
    import av  # Slow to import, and seldom needed.

    with open_container(data, _FORMATS, _UNKNOWN) as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise OSError("it has no sound track that can be decoded")
        stream = container.streams.audio[0]
        layout = "mono" if stream.codec_context.channels == 1 else "stereo"
        blocks = []
        try:
            converter = av.AudioResampler("s16", layout, stream.codec_context.rate)
            for packet in container.demux(stream):
                # Skip damaged packets and trailing MP3 tags, as media players do.
                with suppress(av.InvalidDataError):
                    for frame in stream.decode(packet):
                        for block in converter.resample(frame):
                            blocks.append(block.to_ndarray().reshape(block.samples, -1))
                            context.samples.spend(blocks[-1].size, location)
        except (av.FFmpegError, ValueError) as error:
            raise OSError(f"a broken sound: {error}") from error
    if not blocks:
        raise OSError("a sound with no samples")
    return Clip(np.concatenate(blocks, dtype=np.int16), block.rate)
