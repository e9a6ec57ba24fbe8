"""This module has the natives for vec2 and vec3."""

from typing import Final

from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector

topic: Final = Topic("vector", "Vectors")
Point = tuple[float, float]  # Natives get a vec2 as this.


@topic.kernel("float vec2::length()")
def length2(this: Point) -> float:
    return algebra.length((this[0], this[1], 0.0))


@topic.kernel("float vec3::length()", "The length.")
def length3(this: Vector) -> float:
    return algebra.length(this)


@topic.kernel("vec2 vec2::normalized()")
def normalized2(this: Point) -> Point:
    x, y, _ = algebra.normalized((this[0], this[1], 0.0))
    return x, y


@topic.kernel("vec3 vec3::normalized()", "The same direction with length 1. Zero stays zero.")
def normalized3(this: Vector) -> Vector:
    return algebra.normalized(this)


@topic.kernel("float vec2::dot(vec2 other)")
def dot2(this: Point, other: Point) -> float:
    return this[0] * other[0] + this[1] * other[1]


@topic.kernel("float vec3::dot(vec3 other)", "The dot product.")
def dot3(this: Vector, other: Vector) -> float:
    return algebra.dot(this, other)


@topic.kernel("vec3 vec3::cross(vec3 other)", "The cross product.")
def cross(this: Vector, other: Vector) -> Vector:
    return algebra.cross(this, other)
