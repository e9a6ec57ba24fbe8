"""This module defines the messages between the client and a speech worker.

Each travels as msgpack, after a length prefix.
"""

from typing import TypeAlias

import msgspec
from msgspec import Struct

LENGTH_BYTES = 4


class LoadProgress(Struct, frozen=True, tag=True):
    """Load progress reports a step in downloading or loading a model."""

    activity: str
    fraction: float | None = None  # This runs from 0 to 1, if it is known.


class SynthesisedAudio(Struct, frozen=True, tag=True):
    """Synthesised audio is one spoken sentence, in 16-bit mono."""

    samples: bytes
    rate: int


class Transcript(Struct, frozen=True, tag=True):
    """A transcript is the text that was recognised in one recording."""

    text: str


class Done(Struct, frozen=True, tag=True):
    """A worker sends `Done` once its model has loaded, and after the last reply to each job."""

    error: str = ""  # If it is set, the worker has failed and exits.


SpeechJob: TypeAlias = str | bytes  # A voice takes text, and a recogniser takes samples.
Reply: TypeAlias = LoadProgress | SynthesisedAudio | Transcript | Done


def encode_frame(message: SpeechJob | Reply) -> bytes:
    data = msgspec.msgpack.encode(message)
    return len(data).to_bytes(LENGTH_BYTES) + data
