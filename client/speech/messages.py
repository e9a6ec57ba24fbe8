"""What passes between the window and a speech worker: msgpack, each after its length."""

from typing import TypeAlias

import msgspec
from msgspec import Struct

LENGTH_BYTES = 4


class LoadProgress(Struct, frozen=True, tag=True):
    activity: str
    fraction: float | None = None  # From 0 to 1, where it is known.


class SynthesisedAudio(Struct, frozen=True, tag=True):
    """One sentence, in 16-bit mono."""

    samples: bytes
    rate: int


class Transcript(Struct, frozen=True, tag=True):
    text: str


class Done(Struct, frozen=True, tag=True):
    """Ends the loading of the model, and then the replies to each job."""

    error: str = ""


SpeechJob: TypeAlias = str | bytes  # Text for a voice, and samples for a recogniser.
Reply: TypeAlias = LoadProgress | SynthesisedAudio | Transcript | Done


def encode_frame(message: SpeechJob | Reply) -> bytes:
    data = msgspec.msgpack.encode(message)
    return len(data).to_bytes(LENGTH_BYTES) + data
