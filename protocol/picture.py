"""A picture is what a world looks like at one moment: the game state that clients draw.

The world makes it, the delta codec sends it, and a replica makes it again. Units are metres and
radians, and the axes are right-handed with Y up. A body faces -Z in its own frame.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

if TYPE_CHECKING:  # A run that makes no picture never imports NumPy.
    import numpy as np
    from numpy.typing import NDArray

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]  # x, y, z, w
Color: TypeAlias = tuple[float, float, float, float]  # sRGB and opacity, each from 0 to 1
PartKind: TypeAlias = Literal["box", "sphere", "cylinder", "cone", "mesh", "model"]

EYE_HEIGHT = 1.6  # An avatar's origin is between its feet.
MAX_PARTICLES = 20_000  # One emitter shows at most this many at a time.
MAX_SOUNDS = 8  # One body plays at most this many at a time.
PITCH_RANGE = (0.1, 10.0)  # The least and the most by which a sound's speed is multiplied.
MAX_SOUND_DELAY = 0.5  # A client that is up to this many seconds late plays a sound from its start.
MAX_AVATAR_SPEED = 20.0  # The server scales a user's faster velocity down to this.

# These visual effects each have a field of `Shape`, under their name. Any other is held in the
# shape's `FieldSetting`s, under the part number `EFFECT_PART`, so that a new one changes no format.
EFFECT_FIELDS = ("light", "flare", "emitter")
EFFECT_PART = -1


class Asset(Struct, frozen=True, cache_hash=True):
    """An asset is an entry file with all the files that it needs, as (name, SHA-256 in hex)."""

    entry: str
    files: tuple[tuple[str, str], ...]


class Part(Struct, frozen=True, omit_defaults=True, cache_hash=True, gc=False):
    """A part is one piece of a shape, placed in its body's frame.

    A primitive is centred on its origin, with its axis along Y. A part with no colour or texture
    of its own takes its body's; a model's own colours are multiplied by that colour.
    """

    kind: PartKind
    size: tuple[float, ...] = ()  # box: x, y, z; sphere: radius; cylinder and cone: radius, height
    points: tuple[Vector, ...] = ()
    faces: tuple[tuple[int, ...], ...] = ()  # A mesh's polygons: two-sided, and maybe concave.
    model: Asset | None = None
    position: Vector = (0.0, 0.0, 0.0)
    orientation: Quaternion = (0.0, 0.0, 0.0, 1.0)
    color: Color | None = None
    texture: Asset | None = None
    repeat: tuple[float, float] = (1.0, 1.0)  # How often its texture fits, across and up.
    flow: tuple[float, float] = (0.0, 0.0)  # How fast its texture slides, in images a second.
    glow: float = 0.0  # The share of its colour that it gives off with no light on it.
    distances: tuple[float, float] | None = None  # It is seen only from between these distances.


class FieldSetting(Struct, frozen=True, array_like=True):
    """A field setting is the last value that was sent to a field of a VRML node in a part's model.

    `part` is an index into the shape's parts. If it is `EFFECT_PART`, then `node` names an effect
    and `field` one of its parameters.
    """

    part: int
    node: str
    field: str
    time: float  # World time in seconds.
    value: tuple[float, ...]


class Light(Struct, frozen=True, omit_defaults=True):
    """A light has its body's colour, and shines from its body's origin along -Z."""

    kind: Literal["point", "spot", "directional"]
    intensity: float = 1.0
    reach: float = 10.0  # A point or spot light fades out at about this distance.
    beam: tuple[float, float] = (0.5, 0.7)  # Angles off its axis: full within, and dark beyond.
    ambient: float = 0.4  # The share of a directional light that reaches every side.


class Flare(Struct, frozen=True, omit_defaults=True):
    """A flare is the lens flare of a bright source, with its body's origin and colour."""

    size: float = 1.0
    radius: float = 0.0  # Nothing within this distance of the source hides it.


class Emitter(Struct, frozen=True, omit_defaults=True):
    """An emitter describes a particle system, from which clients work out every particle.

    Particle n leaves at the time `since + n / rate`, along its body's Y axis.
    """

    rate: float = 100.0  # Particles a second.
    lifetime: float = 2.0  # In seconds.
    since: float = 0.0  # This and `until` are the world times at which it starts and stops.
    until: float | None = None
    speeds: tuple[float, float] = (1.0, 2.0)  # The least and the most.
    spread: float = 0.3  # The widest angle off the axis.
    radius: float = 0.0  # The radius of the disc that particles leave from.
    gravity: Vector = (0.0, 0.0, 0.0)  # In the world's frame.
    drag: float = 0.0  # The share of its velocity that each loses in a second.
    sizes: tuple[float, float] = (0.1, 0.1)  # At birth and at death, as are the colours.
    colors: tuple[Color, Color] = ((1.0, 1.0, 1.0, 1.0), (1.0, 1.0, 1.0, 0.0))
    glow: bool = False  # Glowing particles add light, as sparks do, and hide nothing.


class Playing(Struct, frozen=True, omit_defaults=True):
    """`Playing` is a sound at its body's origin. It began at `since`, and loops if no `until`."""

    clip: Asset
    since: float = 0.0
    until: float | None = None
    volume: float = 1.0
    pitch: float = 1.0
    reach: float = 40.0  # It has faded to nothing at this distance.


class Shape(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A shape is all that a body shows and plays. Bodies that look alike share one."""

    parts: tuple[Part, ...]
    texture: Asset | None = None
    light: Light | None = None
    flare: Flare | None = None
    emitter: Emitter | None = None
    scenery: bool = False  # If set, its model's sun, fog, viewpoints and navigation are used.
    settings: tuple[FieldSetting, ...] = ()  # At most one for each field, in the order first set.
    sounds: tuple[Playing, ...] = ()

    @property
    def has_effects(self) -> bool:
        parts = [each.part for each in self.settings]
        return bool(self.light or self.flare or self.emitter) or EFFECT_PART in parts

    def effects(self) -> dict[str, Any]:
        """Returns each effect's parameters by its name, as a struct or as a dict of numbers."""
        found = {name: each for name in EFFECT_FIELDS if (each := getattr(self, name))}
        for each in self.settings:
            if each.part == EFFECT_PART and each.node not in EFFECT_FIELDS:
                value = each.value[0] if len(each.value) == 1 else each.value
                found.setdefault(each.node, {})[each.field] = value
        return found

    def with_settings(self, changed: Iterable[FieldSetting]) -> Shape:
        """Returns a copy in which each setting replaces that of its field, or else comes last."""
        by_field = {(each.part, each.node, each.field): each for each in (*self.settings, *changed)}
        return replace(self, settings=tuple(by_field.values()))

    def assets(self) -> list[Asset]:
        """Returns the models, textures and sound clips that the shape refers to."""
        of_parts = (asset for part in self.parts for asset in (part.model, part.texture))
        return list(filter(None, [self.texture, *of_parts, *(each.clip for each in self.sounds)]))


def join_sensor(part: int, name: str) -> str:
    """Returns a sensor's name for `Sense`. A bare name means the first part with that sensor."""
    return f"{part} {name}"


def split_sensor(sensor: str) -> tuple[int | None, str]:
    """Returns the part and the name that `join_sensor` joined. A bare name has the part None."""
    part, space, name = sensor.partition(" ")
    is_number = part.isascii() and part.isdigit() and len(part) < 10  # No part's number is longer.
    return (int(part), name) if space and is_number else (None, sensor)


class SpaceBounds(Struct, frozen=True):
    """Space bounds are those of the 2D plane: x from 0 to width, and z from 0 to -height."""

    width: float
    height: float
    wrap: bool  # Opposite edges are joined, as on a torus.


@dataclass(frozen=True)
class Ground:
    """A ground is the image of a `Layer`. Cell (i, j) covers x in [i, i+1) and -z in [j, j+1)."""

    serial: int  # The layer's serial.
    levels: NDArray[np.uint8]  # [j, i]; 0 is drawn as `low`, 255 as `high`
    low: Color
    high: Color


@dataclass(frozen=True)
class Picture:
    """A picture has a row for every body, and never changes once it is made.

    A body keeps its row for life, and the row is then used again. Its serial is the number that
    identifies its instance in the world. Serials count up, and are never reused.
    """

    clock: int
    time: float  # World time in seconds.
    serials: NDArray[np.int64]  # 0 marks a free row, whose other columns mean nothing.
    positions: NDArray[np.float64]  # rows x 3, always finite
    orientations: NDArray[np.float64]  # rows x 4, unit quaternions
    scales: NDArray[np.float64]
    colors: NDArray[np.uint8]  # rows x 4, sRGB and opacity
    shape_ids: NDArray[np.int64]  # Keys of `shapes`; 0 is no shape. An id never changes meaning.
    names: Sequence[str]  # By row, such as "Sheep.3".
    labels: Mapping[int, str]  # By row, for the bodies that have one.
    shapes: Mapping[int, Shape]  # The shapes that are in use.
    grounds: tuple[Ground, ...] = ()
    space: SpaceBounds | None = None


def row_of(picture: Picture, name: str | None, likely: int = 0) -> int | None:
    """Returns the row of the body with this name, if any. It first tries the `likely` row."""
    names = picture.names
    if name and likely < len(names) and names[likely] == name:
        return likely
    return names.index(name) if name and name in names else None
