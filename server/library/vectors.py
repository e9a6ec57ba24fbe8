"""This module has the natives for vec2 and vec3, and moves vectors to and from registers."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.flow import Flow
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector

topic: Final = Topic("vector", "Vectors")
Point = tuple[float, float]  # Natives get a vec2 as this.


def vector_at(flow: Flow, f: i64) -> Vector:
    return flow.floats[f], flow.floats[f + 1], flow.floats[f + 2]


def put_vector(flow: Flow, f: i64, value: Vector) -> None:
    floats = flow.floats
    floats[f], floats[f + 1], floats[f + 2] = value


def put_point(flow: Flow, f: i64, value: Vector) -> None:
    """Writes a vector of the world to the registers as a vec2 of the plane."""
    floats = flow.floats
    floats[f], floats[f + 1] = algebra.to_plane(value)


class _Length2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = algebra.length((flow.floats[f], flow.floats[f + 1], 0.0))


class _Length3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = algebra.length(vector_at(flow, f))


class _Normalized2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        floats = flow.floats
        floats[f], floats[f + 1], _ = algebra.normalized((floats[f], floats[f + 1], 0.0))


class _Normalized3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_vector(flow, f, algebra.normalized(vector_at(flow, f)))


class _Dot2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        floats = flow.floats
        floats[f] = floats[f] * floats[f + 2] + floats[f + 1] * floats[f + 3]


class _Dot3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = algebra.dot(vector_at(flow, f), vector_at(flow, f + 3))


topic.add("float vec2::length()", "", _Length2)
topic.add("float vec3::length()", "The length.", _Length3)
topic.add("vec2 vec2::normalized()", "", _Normalized2)
topic.add(
    "vec3 vec3::normalized()", "The same direction with length 1. Zero stays zero.", _Normalized3
)
topic.add("float vec2::dot(vec2 other)", "", _Dot2)
topic.add("float vec3::dot(vec3 other)", "The dot product.", _Dot3)


@topic.native("vec3 vec3::cross(vec3 other)", "The cross product.")
def cross(env: Environment, this: Vector, other: Vector) -> Vector:
    return algebra.cross(this, other)
