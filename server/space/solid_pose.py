"""This module defines the pose of a solid: a similarity transform to an outer frame."""

from typing import Final, TypeAlias

from oris.server.space import algebra
from oris.server.space.algebra import IDENTITY, ZERO, Rotation, Vector

SolidPose: TypeAlias = tuple[Vector, Rotation, float]  # An origin, a rotation and a scale.
AT_ORIGIN: Final[SolidPose] = ZERO, IDENTITY, 1.0


def to_outer(pose: SolidPose, point: Vector) -> Vector:
    origin, rotation, scale = pose
    return algebra.along(origin, algebra.rotated(rotation, point), scale)


def to_local(pose: SolidPose, point: Vector) -> Vector:
    origin, _, scale = pose
    return algebra.scaled(direction_to_local(pose, algebra.minus(point, origin)), 1.0 / scale)


def direction_to_local(pose: SolidPose, direction: Vector) -> Vector:
    return algebra.rotated(algebra.inverse(pose[1]), direction)
