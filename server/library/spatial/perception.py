"""This module has the natives that perceive other bodies' origins. A 2D viewer ignores height."""

import math
from functools import partial
from typing import Final

from oris.server.interp.vm.arrays import Array, array_with_room
from oris.server.interp.vm.heap import Instance, Layout
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import inline
from oris.server.kernel.intrinsics import copy_bytes
from oris.server.kernel.lists import List
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic
from oris.server.space import algebra, elementary
from oris.server.space.algebra import Point, Vector
from oris.server.space.body import body_of
from oris.server.space.body_index import index_of
from oris.server.space.field_queries import FieldQueries
from oris.server.space.kd_tree import risk_search
from oris.server.space.plane import Plane

topic: Final = Topic("perception", "Perception")

_ANGLE_WORK: Final = 10  # These are costs in micro-instructions.
_SEARCH_WORK: Final = 30  # This is for each class that has bodies.
_FIND_WORK: Final = 2  # Each result costs this,
_SORT_WORK: Final = 12  # or this if they are sorted.
_getter: Final = partial(topic.kernel, in_region=ON_GHOSTS)  # It may be called on a ghost.


@inline
def _offset(plane: Plane, this: Instance, other: Instance | None) -> Vector:
    viewer = body_of(this)
    x, y, z = plane.offset_within(viewer.position, body_of(other).position)
    return x, 0.0 if viewer.flat else y, z


@_getter("vec2 Object2d::offsetTo(Object other)")
@inline
def offset_to_flat(plane: Plane, this: Instance, other: Instance | None) -> Point:
    return algebra.to_plane(_offset(plane, this, other))


@_getter("vec3 Object3d::offsetTo(Object other)", "From it to the other, in the world's frame.")
@inline
def offset_to(plane: Plane, this: Instance, other: Instance | None) -> Vector:
    return _offset(plane, this, other)


@_getter("float Situated::distanceTo(Object other)", "Between their origins.")
@inline
def distance_to(plane: Plane, this: Instance, other: Instance | None) -> float:
    return algebra.length(_offset(plane, this, other))


@topic.kernel(
    "Object[] Situated::neighbors(Class<Object> className, float range)",
    "The others of that class within range, all round, in an order that repeats from run to run.",
)
def neighbors(
    state: VmState, queries: FieldQueries, this: Instance, class_name: Text, range: float
) -> Array:
    kind = state.require_class_named(class_name)
    viewer = body_of(this)
    queries.find_all(viewer, queries.look(viewer, math.inf, range), kind)
    return _array_of(state, queries.found, _search_work(state, kind), _FIND_WORK)


@_getter(
    "float Situated::bearingTo(Object other)",
    "How far to turn to face it: in (-PI, PI], positive to the left.",
)
def bearing_to(state: VmState, plane: Plane, this: Instance, other: Instance | None) -> float:
    state.spend_little(_ANGLE_WORK)
    body = body_of(this)
    x, _, z = body.to_local(_offset(plane, this, other))
    left, ahead = (0.0 - z, x) if body.flat else (0.0 - x, 0.0 - z)
    return algebra.bearing(left, ahead)


@_getter("float Object3d::elevationTo(Object other)", "How far above its own horizon the other is.")
def elevation_to(state: VmState, plane: Plane, this: Instance, other: Instance | None) -> float:
    state.spend_little(_ANGLE_WORK)
    x, y, z = body_of(this).to_local(_offset(plane, this, other))
    return elementary.atan2(y + 0.0, algebra.length((x, 0.0, z)))


@topic.kernel(
    "Object[] Situated::view(Class<Object> className, float aperture, float range)",
    "The others of that class in its field, nearest first. The aperture is the full angle.",
)
def view(
    state: VmState,
    queries: FieldQueries,
    this: Instance,
    class_name: Text,
    aperture: float,
    range: float,
) -> Array:
    kind = state.require_class_named(class_name)
    viewer = body_of(this)
    field = queries.look(viewer, aperture, range)
    queries.find_all(viewer, field, kind)
    if len(queries.found) > 1:
        queries.sort_nearest_first(viewer, field)
    return _array_of(state, queries.found, _search_work(state, kind), _SORT_WORK)


@topic.kernel(
    "Object Situated::viewFirst(Class<Object> className, float aperture, float range)",
    "The nearest of them, or NONE.",
)
def view_first(
    state: VmState,
    queries: FieldQueries,
    this: Instance,
    class_name: Text,
    aperture: float,
    range: float,
) -> Instance | None:
    viewer = body_of(this)
    field, kind = queries.look(viewer, aperture, range), state.require_class_named(class_name)
    state.spend(2 * _search_work(state, kind))
    best = queries.find_nearest(viewer, field, kind)
    return None if best is None else best.instance


@inline
def _search_work(state: VmState, kind: Layout) -> int:
    """Returns the price of looking through a class and its subclasses, before any results."""
    work = bodies = 0
    for each in kind.descendants:
        index = index_of(each)
        size = 0 if index is None else index.size
        work, bodies = work + (_SEARCH_WORK if size > 0 else 1), bodies + size
    risk_search(state, bodies)
    return work


@inline
def _array_of(state: VmState, found: List[int], work: int, work_each: int) -> Array:
    count = len(found)
    state.spend(work + work_each * count)
    state.charge(CONTAINER_BYTES + WORD_BYTES * count)
    array = array_with_room(state.objects_type, count)
    copy_bytes(state, array.items.address, found.items.address, WORD_BYTES * count)
    array.length = count
    return array
