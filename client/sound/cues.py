"""This module works out which sounds a listener should hear in one frame, and how loud."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.render.scene.scene import Scene
from oris.client.render.scene.sounds import SoundInstances
from oris.client.sound.attenuation import distance_gain, ellipsoid_gain
from oris.protocol.picture import MAX_SOUND_DELAY, PITCH_RANGE, Asset, Picture, Shape
from oris.scene.clips import Clip

MAX_CUES = 32
_MAX_BODIES = 128  # Only this many of the nearest bodies are checked for programs' sounds.


class AudioListener(NamedTuple):
    """An audio listener is the position and orientation from which the user hears."""

    position: Floats
    axes: Floats  # The rows are right, up and forward.

    def to_local(self, point: Floats) -> Floats:
        """Returns how far a point is to the right, above and ahead."""
        return (point - self.position) @ self.axes.T


class Cue(NamedTuple):
    """A cue is a sound that should be playing in this frame."""

    key: Hashable  # The key stays the same from frame to frame while the sound plays.
    clip: Clip
    gain: float
    position: Floats | None = None  # Relative to the listener, or None if it has no direction.
    age: float = 0.0  # The seconds since the sound began.
    pitch: float = 1.0
    loop: bool = False
    priority: float = 0.0  # When there are too many cues, the higher priorities are kept.

    @property
    def offset(self) -> float:
        """Returns the seconds into the clip at which to start playing.

        A one-shot sound that is only a little late plays from its beginning.
        """
        if self.loop:
            return self.age * self.pitch % self.clip.seconds
        return self.age * self.pitch if self.age > MAX_SOUND_DELAY else 0.0


class Soundscape:
    """A soundscape finds the cues of programs' sounds and of models' Sound nodes.

    `clip_of` returns None for a file that has not arrived yet.
    """

    def __init__(self, clip_of: Callable[[Asset], Clip | None]) -> None:
        self._clip_of = clip_of
        self._shapes: Mapping[int, Shape] = {}  # The last picture's shapes, to notice a change.
        self._audible_shapes: list[int] = []  # The ids of the shapes that have sounds.

    def cues(self, picture: Picture, scene: Scene, listener: AudioListener) -> list[Cue]:
        """Returns at most `MAX_CUES` cues, chosen by priority and then by gain."""
        cues = list(self._program_cues(picture, listener))
        for sounds in scene.sounds:
            cues += _node_cues(sounds, picture, listener)
        return sorted(cues, key=lambda cue: (-cue.priority, -cue.gain))[:MAX_CUES]

    def _program_cues(self, picture: Picture, listener: AudioListener) -> Iterator[Cue]:
        if picture.shapes is not self._shapes:
            self._shapes = picture.shapes
            self._audible_shapes = [key for key, shape in self._shapes.items() if shape.sounds]
        if not self._audible_shapes:
            return
        has_sounds = np.isin(picture.shape_ids, self._audible_shapes)
        rows = np.flatnonzero(has_sounds & (picture.serials != 0))  # Serial 0 is a free row.
        positions = listener.to_local(clamp(picture.positions[rows]))
        distances = np.linalg.norm(positions, axis=1)
        for near in np.argsort(distances)[:_MAX_BODIES].tolist():
            row = rows[near]
            for sound in self._shapes[picture.shape_ids[row]].sounds:
                age = picture.time - sound.since
                is_over = sound.until is not None and picture.time > sound.until + MAX_SOUND_DELAY
                if age < 0 or is_over or distances[near] >= sound.reach:
                    continue
                gain = min(sound.volume, 1.0) * float(distance_gain(distances[near], sound.reach))
                if gain > 0 and (clip := self._clip_of(sound.clip)):
                    key = int(picture.serials[row]), sound.clip, sound.since, sound.until
                    pitch = float(np.clip(sound.pitch, *PITCH_RANGE))
                    loop = sound.until is None
                    yield Cue(key, clip, gain, positions[near], age, pitch, loop)


def _node_cues(sounds: SoundInstances, picture: Picture, listener: AudioListener) -> Iterator[Cue]:
    """Yields a cue for each audible instance of one Sound node.

    Each array has a row for each instance. The source is the AudioClip or the MovieTexture that the
    node plays.
    """
    fields, states = sounds.fields, sounds.states
    (_, _, node), source, clip = sounds.sound

    def source_field(name: str) -> Floats:
        return np.take(fields.value(source, name)[:, 0], states)

    def field(name: str) -> Floats:
        values: Floats = fields.value(node, name)[states]
        return values[:, 0] if values.shape[1] == 1 else values

    starts, running = fields.start_time(source)[states], fields.running(source)[states] != 0
    pitch_name = "pitch" if sounds.source.kind == "AudioClip" else "speed"
    pitches = source_field(pitch_name).clip(*PITCH_RANGE)
    ages, lengths = picture.time - starts, clip.seconds / pitches
    # A clip that has ended in the world may have started late here, and is left to finish.
    unstopped = (source_field("stopTime") <= starts) & (source_field("enabled") != 0)
    finishing = unstopped & (starts >= 0) & (ages >= 0) & (ages < lengths + MAX_SOUND_DELAY)
    # A singular transform cannot be inverted, so its sound is silent.
    playing = (running | finishing) & sounds.visible & (np.linalg.det(sounds.transforms) != 0)
    if not playing.any():
        return

    transforms = np.where(playing[:, None, None], sounds.transforms, np.eye(4))
    locations = field("location")
    local_listener = (np.append(listener.position, 1.0) @ np.linalg.inv(transforms))[:, :3]
    inner, outer = ((field(f"{end}Front"), field(f"{end}Back")) for end in ("min", "max"))
    gains = ellipsoid_gain(local_listener - locations, field("direction"), inner, outer)
    gains = np.nan_to_num(gains) * field("intensity").clip(0, 1) * playing
    loops = running & ((source_field("loop") != 0) | (ages > lengths))
    spatial, priorities = field("spatialize"), field("priority")
    for n in np.argsort(-gains)[: min(np.count_nonzero(gains), MAX_CUES)].tolist():
        key = int(picture.serials[sounds.rows[n]]), int(sounds.parts[n]), id(sounds.sound)
        origin = locations[n] @ transforms[n, :3, :3] + transforms[n, 3, :3]
        yield Cue(
            (*key, float(starts[n])),
            clip,
            float(gains[n]),
            listener.to_local(origin) if spatial[n] else None,
            float(ages[n]),
            float(pitches[n]),
            bool(loops[n]),
            float(priorities[n]),
        )
