"""This module casts a ray at the bodies of the broad phase, by a best-first search.

Bodies are tested in the order in which the ray enters their bounding boxes, and then by age. That
order is the same whatever shape the trees have, and so the work that is counted is too.
"""

import math
from typing import Final, TypeAlias

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.directives import noinline
from oris.server.kernel.lists import List
from oris.server.space import algebra
from oris.server.space import contour as contours
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.broad_phase import POSE_WORK, TREE_WORK, BroadPhase, contour_of
from oris.server.space.kd_tree import KdEntry, KdNode, KdTree
from oris.server.space.plane import Plane
from oris.server.space.rays import CONTACT_TOLERANCE, Hit, Ray, box_entry, no_hit

MAX_LAPS: Final = 4.0  # A ray goes at most this many times round a torus.
_CANDIDATE_WORK: Final = 25  # Queueing and unqueueing a body costs this many micro-instructions.

# A tile is a copy of a torus. Its number has its column and row. The ray starts in `_HOME`.
_TILE_BITS: Final = 8
_SIDE: Final = 16
_HOME: Final = _SIDE // 2

# A filter has the class that may be hit or None for any, two bodies that are skipped with all that
# they carry, and whether only floors are hit: the solids that are not flat.
RayFilter: TypeAlias = tuple[Layout | None, Body, Body | None, bool]
# This is where the ray enters a box, a rank, and the address of what is in the box. A body's rank
# is its serial above its tile's number. A node's is negative, so that at a tie it is opened first.
_Queued: TypeAlias = tuple[float, int, int]


@noinline
def cast_ray(
    broad_phase: BroadPhase, ray: Ray, length: float, filter: RayFilter
) -> tuple[Body | None, Hit]:
    """Returns the first body that a ray hits, if any, and the hit. The oldest wins a tie."""
    broad_phase.refresh()
    plane, queue, budget = broad_phase.space.plane, broad_phase.ray_queue, broad_phase.budget
    best: Body | None = None
    hit = no_hit(_shortened(plane, ray, length))
    queue.clear()
    for kind, tree in broad_phase.trees:
        if _searches(filter, kind, tree):
            budget.take_search(tree, TREE_WORK * (4 if plane.wrap else 1))
            _queue_roots(queue, tree, ray, hit[0])
    while len(queue) > 0 and queue[0][0] <= hit[0]:
        _, rank, address = _pop(queue)
        tile = rank & (1 << _TILE_BITS) - 1
        if rank < 0:
            _open(queue, queue.at(KdNode, address), tile, ray, hit[0])
            continue
        if not budget.take(_CANDIDATE_WORK):
            break
        body = queue.at(KdEntry, address).body
        if _accepts(broad_phase, filter, body):
            budget.take(POSE_WORK)
            origin = algebra.plus(body.position, _shift(plane, ray, tile))
            pose = origin, body.orientation(), body.scale
            # The trial is a little longer, so that rounding cannot hide a tie.
            trial = no_hit(hit[0] * (1.0 + 1e-12) + CONTACT_TOLERANCE)
            trial = contours.intersect_ray(contour_of(body), pose, ray, trial)
            is_older = best is None or body.instance.serial < best.instance.serial
            if trial[2] and (
                best is None or trial[0] < hit[0] or (trial[0] == hit[0] and is_older)
            ):
                best, hit = body, trial
    for kind, tree in broad_phase.trees:  # Only now is it known how far the ray has gone.
        if _searches(filter, kind, tree):
            budget.take(tree.crossing_work(hit[0], max(1.0, _laps(plane, ray, hit[0]))))
    return best, hit


def _searches(filter: RayFilter, kind: Layout, tree: KdTree) -> bool:
    return tree.size > 0 and (filter[0] is None or kind.is_a(filter[0]))


def _accepts(broad_phase: BroadPhase, filter: RayFilter, body: Body) -> bool:
    _, own, other, only_floors = filter
    if (only_floors and (body.flat or not body.solid)) or broad_phase.is_carried_by(body, own):
        return False
    return other is None or not broad_phase.is_carried_by(body, other)


def _laps(plane: Plane, ray: Ray, length: float) -> float:
    """Returns how often a ray goes round a torus within a length."""
    dx, _, dz = ray[1]
    per_metre = max(abs(dx) / plane.width, abs(dz) / plane.height) if plane.wrap else 0.0
    return per_metre * length if per_metre > 0.0 else 0.0


def _shortened(plane: Plane, ray: Ray, length: float) -> float:
    laps_per_metre = _laps(plane, ray, 1.0)
    return min(length, MAX_LAPS / laps_per_metre) if laps_per_metre > 0.0 else length


def _queue_roots(queue: List[_Queued], tree: KdTree, ray: Ray, length: float) -> None:
    """Queues a tree's root, once for each tile that the ray may meet."""
    plane, (x, _, z), (dx, _, dz) = queue.singleton(Plane), ray[0], ray[1]
    columns = rows = _HOME, _HOME
    if plane.wrap:
        reach = tree.root.max_radius
        columns = _tiles(x, dx * length if dx != 0.0 else 0.0, reach, plane.width)
        rows = _tiles(-z, -dz * length if dz != 0.0 else 0.0, reach, plane.height)
    for column in range(columns[0], columns[1] + 1):
        for row in range(rows[0], rows[1] + 1):
            _queue_node(queue, tree.root, column * _SIDE + row, ray, length)


def _tiles(start: float, run: float, reach: float, size: float) -> tuple[int, int]:
    """Returns the first and the last tile that a ray may meet along one axis.

    On that axis the ray goes `run` from `start`, the torus is `size` round, and bodies overhang
    their tile by up to `reach`.
    """
    overhang, home = min(reach, 1.5 * size), math.floor(start / size)
    first = math.floor((start + min(run, 0.0) - overhang) / size) - home
    last = math.floor((start + max(run, 0.0) + overhang) / size) - home
    return _HOME + min(max(first, -_HOME), 0), _HOME + max(min(last, _HOME - 1), 0)


def _shift(plane: Plane, ray: Ray, tile: int) -> Vector:
    """Returns how far a tile lies from the torus itself."""
    if not plane.wrap:
        return algebra.ZERO
    column = math.floor(ray[0][0] / plane.width) + tile // _SIDE - _HOME
    row = math.floor(-ray[0][2] / plane.height) + tile % _SIDE - _HOME
    return algebra.from_plane(plane.width * column, plane.height * row)


@noinline
def _queue_node(queue: List[_Queued], node: KdNode, tile: int, ray: Ray, length: float) -> None:
    if not node.is_empty():
        shift = _shift(queue.singleton(Plane), ray, tile)
        low, high = algebra.plus(node.low, shift), algebra.plus(node.high, shift)
        distance = box_entry(ray, length, low, high, node.max_radius)
        if distance < math.inf:
            _push(queue, (distance, tile - (1 << _TILE_BITS), node.address))


def _open(queue: List[_Queued], node: KdNode, tile: int, ray: Ray, length: float) -> None:
    """Queues those of a node's children or bodies whose boxes the ray crosses."""
    if len(node.entries) > 0:
        node.entries[0].tree.enter(node)
    child = node.first_child
    while child is not None and child is not node.after:
        _queue_node(queue, child, tile, ray, length)
        child = child.after
    shift = _shift(queue.singleton(Plane), ray, tile)
    for slot in range(len(node.spheres)):
        position, radius = node.spheres[slot]
        origin = algebra.plus(position, shift)
        distance = box_entry(ray, length, origin, origin, radius)
        if distance < math.inf:
            entry = node.entries[slot]
            _push(queue, (distance, entry.serial << _TILE_BITS | tile, entry.address))


# The queue is a binary heap.


def _precedes(a: _Queued, b: _Queued) -> bool:
    return (a[0] < b[0]) | (a[0] == b[0]) & (a[1] < b[1])


@noinline
def _push(queue: List[_Queued], item: _Queued) -> None:
    at = len(queue)
    queue.append(item)
    while at > 0 and _precedes(item, queue[at - 1 >> 1]):
        queue[at], at = queue[at - 1 >> 1], at - 1 >> 1
    queue[at] = item


def _pop(queue: List[_Queued]) -> _Queued:
    first, last, at = queue[0], queue.pop(), 0
    while 2 * at + 1 < len(queue):
        child = 2 * at + 1
        child += child + 1 < len(queue) and _precedes(queue[child + 1], queue[child])
        if not _precedes(queue[child], last):
            break
        queue[at], at = queue[child], child
    if len(queue) > 0:
        queue[at] = last
    return first
