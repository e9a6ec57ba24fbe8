"""This module has the natives that perceive other bodies' origins. A 2D viewer ignores height."""

import math
from functools import partial
from typing import Final

from oris.server.interp.vm.arrays import Array, array_with_room
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import inline
from oris.server.kernel.lists import List
from oris.server.kernel.sorting import Keyed
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic
from oris.server.space import algebra, elementary
from oris.server.space.algebra import Point, Vector
from oris.server.space.body import Body, body_of
from oris.server.space.field_queries import FieldQueries
from oris.server.space.plane import Plane

topic: Final = Topic("perception", "Perception")

_ANGLE_WORK: Final = 10  # These are costs in micro-instructions.
_SEARCH_WORK: Final = 100
_FIND_WORK: Final = 10  # Each result costs this, with its share of the sort.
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
    "The others of that class within range, all round, oldest first.",
)
def neighbors(
    state: VmState, queries: FieldQueries, this: Instance, class_name: Text, range: float
) -> Array:
    kind = state.require_class_named(class_name)
    queries.look(body_of(this), math.inf, range)
    return _array_of(state, queries.oldest_first(kind))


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
    queries.look(body_of(this), aperture, range)
    return _array_of(state, queries.nearest_first(kind))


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
    queries.look(body_of(this), aperture, range)
    state.spend_little(_SEARCH_WORK)
    best = queries.nearest(state.require_class_named(class_name))
    return None if best is None else best.instance


def _array_of(state: VmState, found: List[Keyed]) -> Array:
    count = len(found)
    state.spend(_SEARCH_WORK + _FIND_WORK * count)
    state.charge(CONTAINER_BYTES + WORD_BYTES * count)
    array = array_with_room(state.objects_type, count)
    for at in range(count):
        array.items[at] = state.at(Body, found[at][1]).instance.address
    array.length = count
    return array
