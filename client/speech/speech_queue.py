"""Speaks what agents say, one line after another, each from where its speaker stands."""

import asyncio
import time
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.render.scene.framing import row_of
from oris.client.sound.attenuation import distance_gain
from oris.client.sound.cues import AudioListener, Cue
from oris.client.speech.messages import SynthesisedAudio
from oris.client.speech.model import SpeechModel
from oris.protocol.events import Speech
from oris.protocol.picture import Picture
from oris.scene.clips import Clip

SPEECH_RANGE = 60.0  # Metres.
_MAX_QUEUED = 8  # Lines. A crowd says more than one voice can, and the oldest are dropped.
_STALE_SECONDS = 20.0
_PITCHES = np.linspace(0.9, 1.1, 7).tolist()  # One voice plays every part.


@dataclass(eq=False)
class Utterance:
    speech: Speech
    position: Floats | None  # Where its speaker was last seen. None is a voice from nowhere.
    said_at: float


@dataclass(frozen=True, eq=False)
class Sentence:
    utterance: Utterance
    clip: Clip


def last_position(name: str, pictures: Sequence[Picture]) -> Floats | None:
    """In the latest picture that has it, so that an agent's last words have a place."""
    for picture in reversed(pictures):
        if (row := row_of(picture, name)) is not None:
            return clamp(picture.positions[row])
    return None


class SpeechQueue:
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
        """For one frame. `is_playing` says whether the last frame's cue has yet to end."""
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
        """Keeps one line ahead of what is being spoken. Runs until the voice fails."""
        while await self._wake.wait():
            self._wake.clear()
            if self._waiting:
                await self._voice.load()
            while self._waiting and not self._sentences:
                utterance = self._waiting.popleft()
                # The last word is spoken however late, as after the voice's download.
                if not self._waiting or time.monotonic() - utterance.said_at < _STALE_SECONDS:
                    await self._synthesise_utterance(utterance)

    async def _synthesise_utterance(self, utterance: Utterance) -> None:
        async for reply in self._voice.run(utterance.speech.text):
            if isinstance(reply, SynthesisedAudio) and reply.samples:
                samples = np.frombuffer(reply.samples, np.int16)[:, None]
                self._sentences.append(Sentence(utterance, Clip(samples, reply.rate)))
