"""This module is the character controller, by which solids stop an avatar and bear its weight.

Each exported function draws on the `QueryBudget`. Once that is spent, every way counts as blocked.
"""

import math
from typing import Final, TypeAlias

from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.units import export
from oris.server.space import algebra
from oris.server.space.algebra import UP, ZERO, Rotation, Vector
from oris.server.space.body import Body
from oris.server.space.broad_phase import BroadPhase
from oris.server.space.ray_casts import cast_ray
from oris.server.space.rays import point_at
from oris.server.space.solids import SweptColumn, new_column

RADIUS: Final = 0.3  # A walker is an upright cylinder of this size, in metres.
HEIGHT: Final = 1.75
STEP_UP: Final = 0.45  # An obstacle lower than this is stepped onto, and does not block.
MAX_WORK: Final = 4_000_000  # A move ends where it has cost this many micro-instructions.
_CLIMB: Final = STEP_UP + 0.02  # The extra height lets one who hangs on a ledge step back up.
_SQUEEZED: Final = 0.01  # This is the radius of a walker who squeezes along a wall.
_STRIDE: Final = 0.25  # A move goes in strides that are short enough to find each step of a stair.
_MAX_STRIDES: Final = 400
_ROUNDING_WORK: Final = 300
_DOWN: Final = algebra.scaled(UP, -1.0)
_DEFLECTIONS: Final = math.pi / 9, math.pi / 4, 7 * math.pi / 18  # A blocked walker tries these.

_Obstacle: TypeAlias = tuple[Body, float]
_Step: TypeAlias = tuple[Vector, bool]  # Where a step ends, and whether it can be taken.


@export
def walk(broad_phase: BroadPhase, body: Body, offset: Vector) -> Vector:
    """Returns where a move ends. A body slides along obstacles, and may leave one that it is in."""
    position, distance = body.position, algebra.length(offset)
    strides = min(math.ceil(distance / _STRIDE), _MAX_STRIDES)
    solids = _solids_near(broad_phase, body, position, distance + 2 * HEIGHT)
    if broad_phase.budget.is_spent():
        return position
    if len(solids) == 0 or strides == 0:
        return algebra.plus(position, offset)
    walker = new(body, _Walker)
    walker.body, walker.column = body, new_column(body)
    walker.obstacles = new(body, List[_Obstacle])
    stride, is_straight = algebra.scaled(offset, 1 / strides), True
    for _ in range(strides):
        walker.stand_at(position, solids)
        target = walker.advance(stride)
        if _are_equal(target, position) or broad_phase.budget.is_spent():
            return position
        is_straight &= _are_equal(target, algebra.plus(position, stride))
        position = target
    # Where nothing was in the way, the strides' rounding must not show.
    return algebra.plus(body.position, offset) if is_straight else position


def _are_equal(a: Vector, b: Vector) -> bool:
    return a[0] == b[0] and a[1] == b[1] and a[2] == b[2]


@noinline
def _solids_near(
    broad_phase: BroadPhase, walker: Body | None, centre: Vector, radius: float
) -> List[Body]:
    """Returns the solids near a point, oldest first, other than the walker and what it carries."""
    solids = new(broad_phase, List[Body])
    for _, address in broad_phase.oldest_near(centre, radius):
        body = broad_phase.at(Body, address)
        if broad_phase.budget.is_spent():
            break
        if body.solid and (walker is None or not broad_phase.is_carried_by(body, walker)):
            solids.append(body)
    return solids


class _Walker(Record):
    """A walker takes one stride from `feet`. Each obstacle has the radius to test against it."""

    broad_phase: BroadPhase
    body: Body
    column: SweptColumn
    obstacles: List[_Obstacle]
    feet: Vector

    def stand_at(self, feet: Vector, solids: List[Body]) -> None:
        self.feet = feet
        self.obstacles.clear()
        for solid in solids:
            # One who was put too near a wall squeezes along it, and still cannot pass it.
            if not self._is_blocked(solid, RADIUS, ZERO):
                self.obstacles.append((solid, RADIUS))
            elif not self._is_blocked(solid, _SQUEEZED, ZERO):
                self.obstacles.append((solid, _SQUEEZED))

    def advance(self, stride: Vector) -> Vector:
        """Returns where the stride ends, which is `feet` if every way is blocked.

        The ways are the stride itself, the stride without one of its axes, the stride turned aside,
        and at last its vertical part alone.
        """
        x, y, z = stride
        for way in range(4):
            step = (stride, (x, 0.0, z), (x, y, 0.0), (0.0, y, z))[way]
            is_new = (step[0] != 0.0 or step[2] != 0.0) and not _are_equal(step, stride)
            if way == 0 or is_new:
                target, is_free = self._try_step(step)
                if is_free:
                    return target
        if x == 0.0 and z == 0.0:
            return self.feet
        for way in range(len(_DEFLECTIONS)):
            turn = algebra.from_axis_angle(UP, _DEFLECTIONS[way])
            left, is_left_free = self._try_step(_deflect(stride, turn))
            right, is_right_free = self._try_step(_deflect(stride, algebra.inverse(turn)))
            if is_left_free and is_right_free:
                break  # The obstacle is straight ahead, so neither side slides along it.
            if is_left_free or is_right_free:
                return left if is_left_free else right
        target, is_free = self._try_step((0.0, y, 0.0))
        return target if is_free else self.feet

    @noinline
    def _try_step(self, step: Vector) -> _Step:
        target = algebra.plus(self.feet, step)
        start = algebra.along(target, UP, _CLIMB)
        floor, is_found = floor_under(self.broad_phase, self.body, start, _CLIMB)
        if is_found and abs(floor - target[1]) > 1e-12:
            target = target[0], floor, target[2]
        move = algebra.minus(target, self.feet)
        for solid, radius in self.obstacles:
            if self._is_blocked(solid, radius, move):
                return target, False
        return target, True

    def _is_blocked(self, solid: Body, radius: float, move: Vector) -> bool:
        return _stops(solid, self.column, radius, _foot(solid), self.feet, ZERO, move)


def _foot(solid: Body) -> float:
    """Returns the height from which a solid stops a walker. A flat one is a wall, however thin."""
    return 0.0 if solid.flat else STEP_UP


@noinline
def _stops(
    solid: Body,
    column: SweptColumn,
    radius: float,
    bottom: float,
    at: Vector,
    start: Vector,
    end: Vector,
) -> bool:
    """Tells whether a solid meets a walker, from `bottom` up, between two offsets from `at`."""
    broad_phase, middle = solid.singleton(BroadPhase), (0.0, (bottom + HEIGHT) / 2, 0.0)
    if broad_phase.budget.is_spent():
        return True
    column.set_sweep(
        radius, HEIGHT - bottom, algebra.plus(middle, start), algebra.plus(middle, end)
    )
    return broad_phase.obstructs(solid, column, at) or broad_phase.budget.is_spent()


def _deflect(stride: Vector, turn: Rotation) -> Vector:
    """Returns the part of a stride that lies in the turned direction."""
    level = stride[0], 0.0, stride[2]
    direction = algebra.normalized(algebra.rotated(turn, level))
    return algebra.along((0.0, stride[1], 0.0), direction, algebra.dot(direction, level))


@export
@noinline
def is_obstructed(
    broad_phase: BroadPhase,
    walker: Body | None,
    radius: float,
    at: Vector,
    start: Vector,
    end: Vector,
    only_flat: bool,
) -> bool:
    """Tells whether a solid stops a walker of that radius, who goes between offsets from `at`."""
    reach = max(algebra.length(start), algebra.length(end)) + radius + HEIGHT
    column = new_column(broad_phase)
    for solid in _solids_near(broad_phase, walker, at, reach):
        if (solid.flat or not only_flat) and _stops(
            solid, column, radius, _foot(solid), at, start, end
        ):
            return True
    return broad_phase.budget.is_spent()


@export
def is_occupied(broad_phase: BroadPhase, spot: Vector) -> bool:
    """Tells whether a solid would meet a walker who stood there, above the height of a step."""
    column = new_column(broad_phase)
    for solid in _solids_near(broad_phase, None, spot, 2 * HEIGHT):
        if _stops(solid, column, RADIUS, STEP_UP, spot, ZERO, ZERO):
            return True
    return broad_phase.budget.is_spent()


@export
def is_hidden(broad_phase: BroadPhase, walker: Body, eye: Vector, offset: Vector) -> bool:
    """Tells whether a solid that is not flat lies between an eye and a point at that offset."""
    ray = eye, algebra.normalized(offset), 0.0
    found, _ = cast_ray(broad_phase, ray, algebra.length(offset), (None, walker, None, True))
    return found is not None or broad_phase.budget.is_spent()


def has_floor(broad_phase: BroadPhase, body: Body) -> bool:
    """Tells whether there is any solid under a body, however far down."""
    with broad_phase.budget.limited_to(MAX_WORK):
        start = algebra.along(body.position, UP, _CLIMB)
        return floor_under(broad_phase, body, start, math.inf)[1] or broad_phase.budget.is_spent()


@export
@noinline
def floor_under(
    broad_phase: BroadPhase, walker: Body, start: Vector, depth: float
) -> tuple[float, bool]:
    """Returns the height of the first solid surface within that depth under a point, or 0."""
    ray = start, _DOWN, 0.0
    found, hit = cast_ray(broad_phase, ray, depth, (None, walker, None, True))
    if found is None or not broad_phase.budget.take(_ROUNDING_WORK):
        return 0.0, False
    return _rounded(broad_phase, point_at(ray, hit[0])[1]), True


@host
def _rounded(world: BroadPhase, height: float) -> float:
    """Removes a ray's rounding error, so that one who stands on a box 1 high stays at 1.0."""
    return round(height, 12)
