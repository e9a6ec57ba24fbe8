"""What a world looks like at one moment. The world makes it, and a replica makes it again.

Metres and radians, right-handed, Y up. A body faces -Z in its own frame.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:  # A run that makes no picture never imports NumPy.
    import numpy as np
    from numpy.typing import NDArray

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]  # x, y, z, w
Color: TypeAlias = tuple[float, float, float, float]  # sRGB and opacity, each from 0 to 1
PartKind: TypeAlias = Literal["box", "sphere", "cylinder", "cone", "mesh", "model"]

EYE_HEIGHT = 1.6  # An avatar's origin is between its feet.
MAX_PARTICLES = 20_000  # Of one emitter, at a time.
MAX_SOUNDS = 8  # Of one body, at a time.
PITCH_RANGE = (0.1, 10.0)
MAX_SOUND_DELAY = (
    0.5  # Seconds. A client plays the whole of a sound that it is no later than this for.
)
MAX_AVATAR_SPEED = 20.0  # The server scales a user's faster velocity down to this.


class Asset(Struct, frozen=True, cache_hash=True):
    """A file with all that it refers to, as (name, SHA-256 in hex) pairs."""

    entry: str
    files: tuple[tuple[str, str], ...]


class Part(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """One piece of a shape, placed in its body's frame.

    A primitive is centred on its origin, with its axis along Y. A part with no colour or texture
    of its own takes its body's; a model's own colours are multiplied by that colour.
    """

    kind: PartKind
    size: tuple[float, ...] = ()  # box: x, y, z; sphere: radius; cylinder and cone: radius, height
    points: tuple[Vector, ...] = ()
    faces: tuple[tuple[int, ...], ...] = ()  # A mesh's, concave or not, seen from both sides.
    model: Asset | None = None
    position: Vector = (0.0, 0.0, 0.0)
    orientation: Quaternion = (0.0, 0.0, 0.0, 1.0)
    color: Color | None = None
    texture: Asset | None = None
    repeat: tuple[float, float] = (1.0, 1.0)  # How often its texture fits, across and up.
    flow: tuple[float, float] = (0.0, 0.0)  # How fast its texture slides, in images a second.
    glow: float = 0.0  # The share of its colour that it gives off with no light on it.
    distances: tuple[float, float] | None = None  # It is only seen from between these two.


class FieldSetting(Struct, frozen=True, array_like=True):
    """The last event that reached a field of a part's model, and its world time in seconds."""

    part: int
    node: str
    field: str
    time: float
    value: tuple[float, ...]


class Light(Struct, frozen=True, omit_defaults=True):
    """It has its body's colour, and shines from its origin along -Z."""

    kind: Literal["point", "spot", "directional"]
    intensity: float = 1.0
    reach: float = 10.0
    beam: tuple[float, float] = (0.5, 0.7)  # Angles off its axis: full within, and dark beyond.
    ambient: float = 0.4  # Of a directional one: the share that reaches every side.


class Flare(Struct, frozen=True, omit_defaults=True):
    """What a bright source at its body's origin, in its body's colour, does to a lens."""

    size: float = 1.0
    radius: float = 0.0  # Of the source: nothing this near to it hides it.


class Emitter(Struct, frozen=True, omit_defaults=True):
    """Particle n leaves at `since + n / rate`, along its body's Y. Clients work out the rest."""

    rate: float = 100.0
    lifetime: float = 2.0
    since: float = 0.0
    until: float | None = None
    speeds: tuple[float, float] = (1.0, 2.0)  # The least and the most.
    spread: float = 0.3  # The widest angle off the axis.
    radius: float = 0.0  # Of the disc that they leave from.
    gravity: Vector = (0.0, 0.0, 0.0)  # In the world's frame.
    drag: float = 0.0  # The share of its velocity that each loses in a second.
    sizes: tuple[float, float] = (0.1, 0.1)  # At birth and at death, as are the colours.
    colors: tuple[Color, Color] = ((1.0, 1.0, 1.0, 1.0), (1.0, 1.0, 1.0, 0.0))
    glow: bool = False  # They add light, as sparks do, and hide nothing.


class Playing(Struct, frozen=True, omit_defaults=True):
    """A sound from its body's origin. It began at `since`, and loops if it has no `until`."""

    clip: Asset
    since: float = 0.0
    until: float | None = None
    volume: float = 1.0
    pitch: float = 1.0
    reach: float = 40.0  # It has faded to nothing at this distance.


class Shape(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Bodies that look alike share one shape, and are drawn together."""

    parts: tuple[Part, ...]
    texture: Asset | None = None
    light: Light | None = None
    flare: Flare | None = None
    emitter: Emitter | None = None
    scenery: bool = False  # Its model's sun, viewpoints and ways to move are the world's.
    settings: tuple[FieldSetting, ...] = ()  # At most one for each field, in the order first set.
    sounds: tuple[Playing, ...] = ()


def join_sensor(part: int, name: str) -> str:
    """How `Sense` names a sensor of one part's model. A bare name means the first that has it."""
    return f"{part} {name}"


def split_sensor(sensor: str) -> tuple[int | None, str]:
    part, space, name = sensor.partition(" ")
    is_number = part.isascii() and part.isdigit() and len(part) < 10
    return (int(part), name) if space and is_number else (None, sensor)


class SpaceBounds(Struct, frozen=True):
    """The bounded plane: x from 0 to width, and z from 0 to -height."""

    width: float
    height: float
    wrap: bool


@dataclass(frozen=True)
class Ground:
    """A `Layer`: cell (i, j) covers x in [i, i+1) and -z in [j, j+1)."""

    serial: int
    levels: NDArray[np.uint8]  # [j, i]; 0 is drawn as `low`, 255 as `high`
    low: Color
    high: Color


@dataclass(frozen=True)
class Picture:
    """Every situated object, one row each. A body keeps its row for life; rows are used again.

    A picture never changes once it is made.
    """

    clock: int
    time: float  # World time in seconds.
    serials: NDArray[
        np.int64
    ]  # Never reused; 0 marks a free row, whose other columns mean nothing.
    positions: NDArray[np.float64]  # rows x 3, always finite
    orientations: NDArray[np.float64]  # rows x 4, unit quaternions
    scales: NDArray[np.float64]
    colors: NDArray[np.uint8]  # rows x 4, sRGB and opacity
    shape_ids: NDArray[np.int64]  # Keys of `shapes`; 0 is no shape. An id never changes meaning.
    names: Sequence[str]  # "Sheep.3"
    labels: Mapping[int, str]  # By row, for the bodies that have one.
    shapes: Mapping[int, Shape]  # Those in use.
    grounds: tuple[Ground, ...] = ()
    space: SpaceBounds | None = None
