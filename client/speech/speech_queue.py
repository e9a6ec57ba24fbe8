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
_STALE_SECONDS = 20.0  # An utterance that has waited this long is skipped, unless it is the last.
_PITCHES = np.linspace(0.9, 1.1, 7).tolist()  # Each speaker gets one of these, to sound different.


@dataclass(eq=False)
class Utterance:
    """An utterance is something that was said, with where and when."""

    speech: Speech
    position: Floats | None  # Where the speaker was last seen, or None for a voice from nowhere.
    said_at: float  # By `time.monotonic`.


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
        self.current: Sentence | None = None  # The sentence that is playing.
        self._voice = voice
        self._waiting: deque[Utterance] = deque(maxlen=_MAX_QUEUED)  # Not yet synthesised.
        self._sentences: deque[Sentence] = deque()  # Synthesised, and not yet played.
        self._wake = asyncio.Event()

    def add(self, speech: Speech, position: Floats | None) -> None:
        self._waiting.append(Utterance(speech, position, time.monotonic()))
        self._wake.set()

    def clear(self) -> None:
        self._waiting.clear()
        self._sentences.clear()
        self.current = None

    def advance(
        self, picture: Picture, listener: AudioListener, is_playing: Callable[[Sentence], bool]
    ) -> list[Cue]:
        """Starts the next sentence if the current one has ended, and returns its cue, if any."""
        if self.current is None or not is_playing(self.current):
            self.current = self._sentences.popleft() if self._sentences else None
            self._wake.set()
        if (sentence := self.current) is None:
            return []
        utterance = sentence.utterance
        pitch = _PITCHES[zlib.crc32(utterance.speech.speaker.encode()) % len(_PITCHES)]
        if utterance.position is None:
            return [Cue(sentence, sentence.clip, gain=1.0, pitch=pitch)]
        if (position := last_position(utterance.speech.speaker, [picture])) is not None:
            utterance.position = position
        offset = listener.to_local(utterance.position)
        gain = float(distance_gain(np.linalg.norm(offset, axis=-1), SPEECH_RANGE))
        return [Cue(sentence, sentence.clip, gain, offset, pitch=pitch)]

    async def synthesise(self) -> None:
        """Synthesises one utterance ahead of playback, until the voice fails."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            if self._waiting:
                await self._voice.load()
            while self._waiting and not self._sentences:
                utterance = self._waiting.popleft()
                # The last is spoken even if stale, since downloading the voice may have delayed it.
                if not self._waiting or time.monotonic() - utterance.said_at < _STALE_SECONDS:
                    await self._synthesise_utterance(utterance)

    async def _synthesise_utterance(self, utterance: Utterance) -> None:
        async for reply in self._voice.run(utterance.speech.text):
            if isinstance(reply, SynthesisedAudio) and reply.samples:
                samples = np.frombuffer(reply.samples, np.int16)[:, None]  # One channel.
                self._sentences.append(Sentence(utterance, Clip(samples, reply.rate)))
