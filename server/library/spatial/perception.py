"""This module has the natives that perceive other bodies' origins. A 2D viewer ignores height."""

import math
from functools import partial
from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.library.vectors import put_point, put_vector
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic
from oris.server.space import algebra, elementary
from oris.server.space.algebra import Vector
from oris.server.space.body import Body, body_of
from oris.server.space.kd_tree import QueryVolume
from oris.server.space.query_results import QueryResults

topic: Final = Topic("perception", "Perception")

# A field of view is widened by this many radians, so that rounding cannot lose a body on its edge.
_EDGE: Final = 1e-12
_SEARCH_WORK: Final = 100  # A query costs this many micro-instructions.
_FIND_WORK: Final = 10  # Each result costs this, with its share of the sort.
_add_getter: Final = partial(topic.add, in_region=ON_GHOSTS)  # It may be called on a ghost.


def _offset(env: Environment, viewer: Body, other: Body) -> Vector:
    x, y, z = env.space.plane.offset(viewer.position, other.position)
    return x, 0.0 if viewer.flat else y, z


class _OffsetTo2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_point(flow, f, _offset(self.env, body_of(flow.refs[r]), body_of(flow.refs[r + 1])))


class _OffsetTo3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_vector(flow, f, _offset(self.env, body_of(flow.refs[r]), body_of(flow.refs[r + 1])))


class _DistanceTo(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        way = _offset(self.env, body_of(flow.refs[r]), body_of(flow.refs[r + 1]))
        flow.floats[f] = algebra.length(way)


class _Neighbors(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        found = _query_field(self.env, flow, r, math.inf, flow.floats[f])  # It sees all round.
        flow.refs[r] = self.env.new_object_array(found.oldest_first())


_add_getter("vec2 Object2d::offsetTo(Object other)", "", _OffsetTo2)
_add_getter(
    "vec3 Object3d::offsetTo(Object other)",
    "From it to the other, in the world's frame.",
    _OffsetTo3,
)
_add_getter("float Situated::distanceTo(Object other)", "Between their origins.", _DistanceTo)
topic.add(
    "Object[] Situated::neighbors(Class<Object> className, float range)",
    "The others of that class within range, all round, oldest first.",
    _Neighbors,
)


class _BearingTo(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        body = body_of(flow.refs[r])
        x, _, z = body.to_local(_offset(self.env, body, body_of(flow.refs[r + 1])))
        left, ahead = (0.0 - z, x) if body.flat else (0.0 - x, 0.0 - z)
        flow.floats[f] = algebra.bearing(left, ahead)


_add_getter(
    "float Situated::bearingTo(Object other)",
    "How far to turn to face it: in (-PI, PI], positive to the left.",
    _BearingTo,
)


@topic.native(
    "float Object3d::elevationTo(Object other)",
    "How far above its own horizon the other is.",
    in_region=ON_GHOSTS,
)
def elevation_to(env: Environment, this: Instance, other: object) -> float:
    body = body_of(this)
    x, y, z = body.to_local(_offset(env, body, body_of(other)))
    return elementary.atan2(y + 0.0, algebra.length((x, 0.0, z)))


class _ViewAll(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        found = _query_field(self.env, flow, r, flow.floats[f], flow.floats[f + 1])
        flow.refs[r] = self.env.new_object_array(found.nearest_first())


topic.add(
    "Object[] Situated::view(Class<Object> className, float aperture, float range)",
    "The others of that class in its field, nearest first. The aperture is the full angle.",
    _ViewAll,
)


class _ViewFirst(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        env = self.env
        volume = _field_of_view(env, body_of(flow.refs[r]), flow.floats[f], flow.floats[f + 1])
        env.state.spend(_SEARCH_WORK)
        best: Instance | None = None
        for kind in env.state.require_class(str(flow.refs[r + 1])).descendants:
            if kind.situated and (kind.instances.size > 0 or len(kind.remote_instances) > 0):
                best = env.space.tree_of(kind).nearest(volume, best, env.space.results)
        flow.refs[r] = best


topic.add(
    "Object Situated::viewFirst(Class<Object> className, float aperture, float range)",
    "The nearest of them, or NONE.",
    _ViewFirst,
)


def _field_of_view(env: Environment, viewer: Body, aperture: float, range: float) -> QueryVolume:
    """Returns the volume that a viewer sees, and notes it in the body for the workbench to draw."""
    if not range >= 0.0:
        raise Fault(f"a range cannot be {range!r}")
    if not aperture >= 0.0:
        raise Fault(f"an aperture cannot be {aperture!r}")
    if env.space.known_area is not None:
        env.space.require_known(viewer.position, range)
    viewer.aperture, viewer.range = min(aperture, 2.0 * math.pi), range
    volume, half = QueryVolume(env.space.plane, viewer.position, range), 0.5 * aperture + _EDGE
    volume.viewer, volume.ignores_height = viewer.instance, viewer.flat
    if half < math.pi:
        volume.is_cone, volume.forward = True, viewer.forward()
        volume.sine, volume.cosine = elementary.sin_cos(half)
    return volume


def _query_field(
    env: Environment, flow: Flow, r: i64, aperture: float, range: float
) -> QueryResults:
    """Runs the query of a native whose references are the viewer and the name of a class."""
    kinds = env.state.require_class(str(flow.refs[r + 1])).descendants
    volume = _field_of_view(env, body_of(flow.refs[r]), aperture, range)
    found = env.space.results.clear()
    for kind in kinds:
        if kind.situated and (kind.instances.size > 0 or len(kind.remote_instances) > 0):
            env.space.tree_of(kind).query(volume, found)
    env.state.spend(_SEARCH_WORK + _FIND_WORK * found.count)
    return found
