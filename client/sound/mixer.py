"""This module plays cues through OpenAL, which pans them. Each cue brings its own gain."""

import time
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from oris.client.sound.cues import Cue
from oris.client.sound.openal import load_openal, open_output
from oris.scene.clips import Clip

_SOURCE_RADIUS = 0.3  # With a radius in metres, a sound crosses the head without a jump.
_MAX_DISTANCE = 1e6  # Positions are bounded, since OpenAL's floats have 32 bits.
_DUCKED_GAIN = 0.1  # Ducking turns all sounds down to this while the user talks.
_REOPEN_INTERVAL_SECONDS = 2.0


class Mixer:
    """A mixer keeps one OpenAL source playing for each cue.

    Its constructor raises `OrisError` if the extra or the device is missing.
    """

    def __init__(self, volume: float) -> None:
        self._cyal = load_openal()
        self._context = open_output()
        self._volume = volume
        self._buffers: WeakKeyDictionary[Clip, Any] = WeakKeyDictionary()
        self._sources: dict[Hashable, Any] = {}  # By the cue's key.
        self._reopened_at = 0.0

    def play(self, cues: Iterable[Cue], *, ducked: bool = False) -> None:
        """Starts new cues, updates those that are still playing, and stops all others.

        `ducked` lowers the volume of them all.
        """
        if not self._context.is_connected:
            self._reopen()
            return
        wanted = {cue.key: cue for cue in cues}
        # Deleting a source stops it, and OpenAL fades it out.
        self._sources = {key: each for key, each in self._sources.items() if key in wanted}
        with self._context.batch():
            self._context.listener.gain = self._volume * (_DUCKED_GAIN if ducked else 1.0)
            for key, cue in wanted.items():
                if key in self._sources:
                    _update_source(self._sources[key], cue)
                else:
                    self._sources[key] = self._start(cue)

    def is_playing(self, key: Hashable) -> bool:
        return key in self._sources and self._sources[key].state == self._cyal.SourceState.PLAYING

    def close(self) -> None:
        self._sources.clear()
        self._buffers.clear()
        self._context.device.pause()

    def _start(self, cue: Cue) -> Any:
        """Starts a source at the cue's offset. With no position, it bypasses the panning."""
        source = self._context.gen_source(
            buffer=self._buffer(cue.clip), relative=True, rolloff_factor=0.0, radius=_SOURCE_RADIUS
        )
        source.spatialize = cue.position is not None
        source.direct_channels = "remix_unmatched" if cue.position is None else False
        _update_source(source, cue)
        if (sample := int(cue.offset * cue.clip.rate)) < len(cue.clip.samples):
            source.set("sample_offset", sample)
            source.play()
        return source

    def _buffer(self, clip: Clip) -> Any:
        if clip not in self._buffers:
            formats = self._cyal.BufferFormat
            self._buffers[clip] = self._context.gen_buffer()
            self._buffers[clip].set_data(
                clip.samples.reshape(-1).view(np.uint8),
                sample_rate=clip.rate,
                format=formats.MONO16 if clip.samples.shape[1] == 1 else formats.STEREO16,
            )
        return self._buffers[clip]

    def _reopen(self) -> None:
        """Tries the default device again, after headphones or the sound server went away."""
        self._sources.clear()
        if time.monotonic() - self._reopened_at > _REOPEN_INTERVAL_SECONDS:
            self._reopened_at = time.monotonic()
            with suppress(self._cyal.exceptions.CyalError):
                self._context.device.reopen()


def _update_source(source: Any, cue: Cue) -> None:
    source.gain, source.pitch, source.looping = cue.gain, cue.pitch, cue.loop
    if cue.position is not None:
        right, up, ahead = cue.position.clip(-_MAX_DISTANCE, _MAX_DISTANCE).tolist()
        source.position = right, up, -ahead  # OpenAL's listener faces -Z.
