"""This module is the character controller, by which solids stop an avatar and bear its weight."""

import math
from collections.abc import Iterator

from oris.server.space import algebra
from oris.server.space.algebra import UP, ZERO, Vector
from oris.server.space.body import Body
from oris.server.space.broad_phase import BroadPhase
from oris.server.space.convex import SweptConvex
from oris.server.space.solids import FrustumSolid, RayCast

RADIUS = 0.3  # A walker is an upright cylinder of this size, in metres.
HEIGHT = 1.75
STEP_UP = 0.45  # An obstacle lower than this is stepped onto, and does not block.
_CLIMB = STEP_UP + 0.02  # The extra height lets one who hangs on a ledge step back up.
_RADII = (RADIUS, 0.01)  # A walker's usual radius, and that of one who squeezes along a wall.
_STRIDE = 0.25  # A move goes in strides that are short enough to find each step of a stair.
_MAX_STRIDES = 400
_STRIDE_WORK = 2000  # A stride costs this many micro-instructions.
_DOWN = algebra.scaled(UP, -1.0)
_DEFLECTIONS = [  # A blocked walker tries turning by 20, 45 and 70 degrees, to slide along.
    algebra.from_axis_angle(UP, angle) for angle in (math.pi / 9, math.pi / 4, 7 * math.pi / 18)
]


def _strides(offset: Vector) -> int:
    return min(math.ceil(algebra.length(offset) / _STRIDE), _MAX_STRIDES)


def work_of(offset: Vector) -> int:
    """Returns the cost of a move, in micro-instructions."""
    return _STRIDE_WORK * _strides(offset)


def walk(broad_phase: BroadPhase, body: Body, offset: Vector) -> Vector:
    """Returns where a move ends. A body slides along obstacles, and may leave one that it is in."""
    position, distance = body.position, algebra.length(offset)
    strides = _strides(offset)
    nearby = broad_phase.near(position, distance + 2 * HEIGHT)
    solids = [each for each in nearby if each.solid and not each.is_carried_by(body)]
    if not solids or not strides:
        return algebra.plus(position, offset)
    stride, is_straight = algebra.scaled(offset, 1 / strides), True
    for _ in range(strides):
        target = _Walker(broad_phase, body, solids, position).advance(stride)
        if target == position:
            return position
        is_straight &= target == algebra.plus(position, stride)
        position = target
    # Where nothing was in the way, the strides' rounding must not show.
    return algebra.plus(body.position, offset) if is_straight else position


class _Walker:
    """A walker takes one stride from `feet`. Each obstacle has the radius to test against it."""

    def __init__(
        self, broad_phase: BroadPhase, body: Body, solids: list[Body], feet: Vector
    ) -> None:
        self.broad_phase = broad_phase
        self.body = body
        self.feet = feet
        self.obstacles: list[tuple[Body, float]] = []
        for solid in solids:
            # One who was put too near a wall squeezes along it, and still cannot pass it.
            fitting = (each for each in _RADII if not self._blocks(solid, each, ZERO))
            if radius := next(fitting, None):
                self.obstacles.append((solid, radius))

    def advance(self, stride: Vector) -> Vector:
        """Returns where the stride ends, which is `feet` if every way is blocked."""
        return next(filter(None, self._attempts(stride)), self.feet)

    def _attempts(self, stride: Vector) -> Iterator[Vector | None]:
        """Yields where each way to take a stride ends, or None if it is blocked, the best first.

        The ways are the stride itself, the stride without one of its axes, the stride turned aside,
        and at last its vertical part alone.
        """
        x, y, z = stride
        for step in dict.fromkeys([stride, (x, 0.0, z), (x, y, 0.0), (0.0, y, z)]):
            if step[0] or step[2] or step is stride:
                yield self._try_step(step)
        if x or z:
            for turn in _DEFLECTIONS:
                left = self._try_step(_deflect(stride, turn))
                right = self._try_step(_deflect(stride, algebra.inverse(turn)))
                if left and right:
                    break  # The obstacle is straight ahead, so neither side slides along it.
                yield left or right
            yield self._try_step((0.0, y, 0.0))

    def _try_step(self, step: Vector) -> Vector | None:
        target = algebra.plus(self.feet, step)
        floor = _floor(self.broad_phase, self.body, algebra.along(target, UP, _CLIMB), _CLIMB)
        if floor is not None and abs(floor - target[1]) > 1e-12:
            target = target[0], floor, target[2]
        move = algebra.minus(target, self.feet)
        is_blocked = any(self._blocks(solid, radius, move) for solid, radius in self.obstacles)
        return None if is_blocked else target

    def _blocks(self, solid: Body, radius: float, move: Vector) -> bool:
        return self.broad_phase.obstructs(solid, swept_column(solid, radius, ZERO, move), self.feet)


def swept_column(solid: Body, radius: float, start: Vector, end: Vector) -> SweptConvex:
    """Returns the volume that a walker sweeps between two places, as far as this solid stops it."""
    bottom = 0.0 if solid.flat else STEP_UP  # A flat solid is a wall, however thin it is drawn.
    middle = 0.0, (bottom + HEIGHT) / 2, 0.0
    column = FrustumSolid(radius, radius, HEIGHT - bottom)
    return SweptConvex(column, algebra.plus(middle, start), algebra.plus(middle, end))


def _deflect(stride: Vector, turn: algebra.Rotation) -> Vector:
    """Returns the part of a stride that lies in the turned direction."""
    level = stride[0], 0.0, stride[2]
    direction = algebra.normalized(algebra.rotated(turn, level))
    return algebra.along((0.0, stride[1], 0.0), direction, algebra.dot(direction, level))


def has_floor(broad_phase: BroadPhase, body: Body) -> bool:
    """Tells whether there is any solid under a body, however far down."""
    return _floor(broad_phase, body, algebra.along(body.position, UP, _CLIMB), math.inf) is not None


def _floor(broad_phase: BroadPhase, body: Body, start: Vector, depth: float) -> float | None:
    """Returns the height of the first solid surface within that depth under a point."""
    ray = RayCast(start, _DOWN, 0.0, depth)
    found = broad_phase.cast_ray(
        ray, None, lambda each: each.solid and not each.flat and not each.is_carried_by(body)
    )
    # Rounded, so that one who stands on a box 1 high is at 1.0 and stays there.
    return None if found is None else round(ray.at(ray.distance)[1], 12)
