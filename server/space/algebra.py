"""This module does vector and quaternion algebra on tuples, which compile to registers.

Y is up, and -Z is forward. Here and in all spatial code, `0.0 - x` and `x + 0.0` stand for `-x`
and `x` where the result must not be a negative zero, which would show in output and in `atan2`.
"""

import math
from typing import Final, TypeAlias

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import bits_of, is_index, unlikely
from oris.server.space.elementary import atan2, sin_cos

Point: TypeAlias = tuple[float, float]  # A point on the plane, as a `vec2` has it.
Vector: TypeAlias = tuple[float, float, float]
Rotation: TypeAlias = tuple[float, float, float, float]  # A unit quaternion: x, y, z, w.

ZERO: Final[Vector] = (0.0, 0.0, 0.0)
RIGHT: Final[Vector] = (1.0, 0.0, 0.0)
UP: Final[Vector] = (0.0, 1.0, 0.0)
BACK: Final[Vector] = (0.0, 0.0, 1.0)
FORWARD: Final[Vector] = (0.0, 0.0, -1.0)
IDENTITY: Final[Rotation] = (0.0, 0.0, 0.0, 1.0)
# A square has lost no precision if its bits are one of so many ints from this one on.
_LEAST_SQUARE: Final = bits_of(1e-290) + 1
_SQUARES: Final = bits_of(1e290) - _LEAST_SQUARE


def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scaled(a: Vector, k: float) -> Vector:
    return a[0] * k, a[1] * k, a[2] * k


def along(start: Vector, direction: Vector, distance: float) -> Vector:
    return plus(start, scaled(direction, distance))


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def component(a: Vector, axis: int) -> float:
    return a[0] if axis == 0 else a[1] if axis == 1 else a[2]


def minimum(a: Vector, b: Vector) -> Vector:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])


def maximum(a: Vector, b: Vector) -> Vector:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


def is_zero(a: Vector) -> bool:
    return a[0] == 0.0 and a[1] == 0.0 and a[2] == 0.0


@inline
def length(a: Vector) -> float:
    """Returns a vector's length. It calls nothing, so a loop can keep its values in registers."""
    square = dot(a, a)
    if unlikely(not is_index(bits_of(square) - _LEAST_SQUARE, _SQUARES)):
        factor = 2.0**-600 if square > 1.0 else 2.0**600  # Scaling by a power of two is exact.
        b = scaled(a, factor)
        return math.sqrt(dot(b, b)) / factor
    return math.sqrt(square)


def normalized(a: Vector) -> Vector:
    size = length(a)
    return (0.0, 0.0, 0.0) if size == 0.0 else (a[0] / size, a[1] / size, a[2] / size)


def from_plane(x: float, y: float) -> Vector:
    """Returns the ground plane's point (x, y) as the world's (x, 0, -y)."""
    return x, 0.0, 0.0 - y


def to_plane(a: Vector) -> Point:
    return a[0], 0.0 - a[2]


def from_axis_angle(axis: Vector, angle: float) -> Rotation:
    sine, cosine = sin_cos(0.5 * angle)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, cosine


def composed(outer: Rotation, inner: Rotation) -> Rotation:
    """Returns the rotation `inner` and then `outer`, normalised so that errors cannot pile up."""
    a, b = (outer[0], outer[1], outer[2]), (inner[0], inner[1], inner[2])
    v = plus(plus(scaled(b, outer[3]), scaled(a, inner[3])), cross(a, b))
    w = outer[3] * inner[3] - dot(a, b)
    size = math.sqrt(dot(v, v) + w * w)
    return v[0] / size, v[1] / size, v[2] / size, w / size


def inverse(q: Rotation) -> Rotation:
    return -q[0], -q[1], -q[2], q[3]


def rotated(q: Rotation, a: Vector) -> Vector:
    axis = q[0], q[1], q[2]
    twice = scaled(cross(axis, a), 2.0)
    return plus(along(a, twice, q[3]), cross(axis, twice))


@noinline
def from_angles(yaw: float, pitch: float, roll: float) -> Rotation:
    return composed(
        composed(from_axis_angle(UP, yaw), from_axis_angle(RIGHT, pitch)),
        from_axis_angle(BACK, roll),
    )


def to_angles(q: Rotation) -> Vector:
    """Returns yaw, pitch and roll. Facing straight up or down, all of the turn counts as yaw."""
    ahead, right, up = rotated(q, FORWARD), rotated(q, RIGHT), rotated(q, UP)
    level = length((ahead[0], 0.0, ahead[2]))  # This is the heading's horizontal part.
    pitch = atan2(ahead[1], level) + 0.0
    if level < 1e-9:
        return bearing(0.0 - right[2], right[0]), pitch, 0.0
    return bearing(0.0 - ahead[0], 0.0 - ahead[2]), pitch, bearing(right[1], up[1])


def look_rotation(direction: Vector) -> Rotation:
    """Returns the rotation that faces a direction, with no roll."""
    pitch = atan2(direction[1], length((direction[0], 0.0, direction[2])))
    return from_angles(bearing(0.0 - direction[0], 0.0 - direction[2]), pitch, 0.0)


def bearing(left: float, ahead: float) -> float:
    """Returns the angle of a direction to the left of straight ahead, in (-PI, PI].

    Straight behind is PI, whichever way it was rounded.
    """
    angle = atan2(left + 0.0, ahead + 0.0)
    return math.pi if angle <= 1e-14 - math.pi else angle


def wrap_angle(angle: float) -> float:
    """Returns the angle in (-PI, PI] that has the same direction."""
    if -math.pi < angle <= math.pi:
        return angle
    rest = angle if abs(angle) < 2.0 * math.pi else math.fmod(angle, 2.0 * math.pi)
    if rest > math.pi:
        return rest - 2.0 * math.pi
    return rest + 2.0 * math.pi if rest <= -math.pi else rest + 0.0
