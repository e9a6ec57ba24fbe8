"""This module speaks what agents say, one utterance at a time, from where each speaker stands."""

import asyncio
import time
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.sound.attenuation import distance_gain
from oris.client.sound.cues import AudioListener, Cue
from oris.client.speech.messages import SynthesisedAudio
from oris.client.speech.model import SpeechModel
from oris.protocol.events import Speech
from oris.protocol.picture import Picture, row_of
from oris.scene.clips import Clip

SPEECH_RANGE = 60.0  # Speech is heard within this many metres.
_MAX_QUEUED = 8  # A crowd says more than one voice can, so the oldest utterances are dropped.
_STALE_SECONDS = 20.0
_PITCHES = np.linspace(0.9, 1.1, 7).tolist()  # Each speaker gets one of these, to sound different.


@dataclass(eq=False)
class Utterance:
    """An utterance is something that was said, with where and when."""

    speech: Speech
    position: Floats | None  # The speaker was last seen here. None is not spatial.
    said_at: float


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence is one synthesised part of an utterance."""

    utterance: Utterance
    clip: Clip


def last_position(name: str, pictures: Sequence[Picture]) -> Floats | None:
    """Returns a body's position in the latest picture that has it.

    Earlier pictures are searched so that the last words of a deleted agent have a position.
    """
    for picture in reversed(pictures):
        if (row := row_of(picture, name)) is not None:
            return clamp(picture.positions[row])
    return None


class SpeechQueue:
    """A speech queue synthesises utterances in order, and plays their sentences as cues."""

    def __init__(self, voice: SpeechModel) -> None:
        self.current: Sentence | None = None
        self._voice = voice
        self._waiting: deque[Utterance] = deque(maxlen=_MAX_QUEUED)
        self._sentences: deque[Sentence] = deque()
        self._wake = asyncio.Event()

    def add(self, speech: Speech, position: Floats | None) -> None:
        self._waiting.append(Utterance(speech, position, time.monotonic()))
        self._wake.set()

    def clear(self) -> None:
        self._waiting.clear()
        self._sentences.clear()
        self.current = None

    def cues(
        self, picture: Picture, listener: AudioListener, is_playing: Callable[[Sentence], bool]
    ) -> list[Cue]:
        """Returns this frame's cue, if any. `is_playing` says whether a sentence goes on."""
        if self.current is None or not is_playing(self.current):
            self.current = self._sentences.popleft() if self._sentences else None
            self._wake.set()
        if (sentence := self.current) is None:
            return []
        utterance = sentence.utterance
        pitch = _PITCHES[zlib.crc32(utterance.speech.speaker.encode()) % len(_PITCHES)]
        if utterance.position is None:
            return [Cue(sentence, sentence.clip, 1.0, pitch=pitch)]
        if (position := last_position(utterance.speech.speaker, [picture])) is not None:
            utterance.position = position
        offset = listener.to_local(utterance.position)
        gain = float(distance_gain(np.linalg.norm(offset, axis=-1), SPEECH_RANGE))
        return [Cue(sentence, sentence.clip, gain, offset, pitch=pitch)]

    async def synthesise(self) -> None:
        """Synthesises one utterance ahead of playback, until the voice fails."""
        while await self._wake.wait():
            self._wake.clear()
            if self._waiting:
                await self._voice.load()
            while self._waiting and not self._sentences:
                utterance = self._waiting.popleft()
                # The latest utterance is spoken even if stale, as it is after a download.
                if not self._waiting or time.monotonic() - utterance.said_at < _STALE_SECONDS:
                    await self._synthesise_utterance(utterance)

    async def _synthesise_utterance(self, utterance: Utterance) -> None:
        async for reply in self._voice.run(utterance.speech.text):
            if isinstance(reply, SynthesisedAudio) and reply.samples:
                samples = np.frombuffer(reply.samples, np.int16)[:, None]
                self._sentences.append(Sentence(utterance, Clip(samples, reply.rate)))
