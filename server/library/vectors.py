"""Natives for vec2 and vec3."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.flow import Flow
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector

topic: Final = Topic("vector", "Vectors")


def vector_at(flow: Flow, f: i64) -> Vector:
    return flow.floats[f], flow.floats[f + 1], flow.floats[f + 2]


def put_vector(flow: Flow, f: i64, value: Vector) -> None:
    floats = flow.floats
    floats[f], floats[f + 1], floats[f + 2] = value


def put_point(flow: Flow, f: i64, value: Vector) -> None:
    """A vector of the world, as the plane's vec2."""
    floats = flow.floats
    floats[f], floats[f + 1] = algebra.to_plane(value)


class Length2(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = algebra.length((flow.floats[f], flow.floats[f + 1], 0.0))


class Length3(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = algebra.length(vector_at(flow, f))


class Normalized2(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        x, y, _ = algebra.normalized((flow.floats[f], flow.floats[f + 1], 0.0))
        flow.floats[f] = x
        flow.floats[f + 1] = y


class Normalized3(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_vector(flow, f, algebra.normalized(vector_at(flow, f)))


class Dot2(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = (
            flow.floats[f] * flow.floats[f + 2] + flow.floats[f + 1] * flow.floats[f + 3]
        )


class Dot3(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = algebra.dot(vector_at(flow, f), vector_at(flow, f + 3))


topic.add("float vec2::length()", "", Length2)
topic.add("float vec3::length()", "The length.", Length3)
topic.add("vec2 vec2::normalized()", "", Normalized2)
topic.add(
    "vec3 vec3::normalized()", "The same direction with length 1. Zero stays zero.", Normalized3
)
topic.add("float vec2::dot(vec2 other)", "", Dot2)
topic.add("float vec3::dot(vec3 other)", "The dot product.", Dot3)


@topic.native("vec3 vec3::cross(vec3 other)", "The cross product.")
def cross(env: Environment, this: Vector, other: Vector) -> Vector:
    return algebra.cross(this, other)
