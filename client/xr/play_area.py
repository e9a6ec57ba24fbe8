"""This module places the user's play area, their real room, in the world."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.render.scene.camera import Ray
from oris.client.render.scene.framing import bound_viewpoint, heading
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import EYE_HEIGHT, Picture, row_of
from oris.protocol.tracking import TrackedPose
from oris.scene import transforms

_UP = 0.0, 1.0, 0.0
# A larger change between two pictures is a teleport or a snap turn.
_JUMP_METRES, _JUMP_RADIANS = 1.0, 0.2
_MAX_START_DISTANCE = 12.0  # A user with no avatar starts within this many metres of the centre.


def matrix_of(pose: TrackedPose) -> Floats:
    """Returns a pose's matrix in the play area. Its rows are right, up, back and position."""
    return transforms.from_quaternion(pose.orientation) @ transforms.translation(pose.position)


def ray_of(matrix: Floats) -> Ray:
    """Returns the ray that points forward from a pose's matrix."""
    return Ray(matrix[3, :3], -matrix[2, :3])


def yaw_of(matrix: Floats) -> float:
    """Returns the yaw of the right axis, which looking up or down does not change."""
    return math.atan2(-matrix[0, 2], matrix[0, 0])


@dataclass(frozen=True, eq=False)
class PlayArea:
    """A play area is the origin and yaw of the tracking space, in world coordinates."""

    origin: Floats
    yaw: float = 0.0

    @cached_property
    def matrix(self) -> Floats:
        return transforms.rotation(_UP, self.yaw) @ transforms.translation(self.origin)

    def to_world(self, pose: TrackedPose) -> Floats:
        """Returns a tracked pose's matrix in the world."""
        return matrix_of(pose) @ self.matrix

    def orientation_to_world(self, quaternion: Sequence[float]) -> Floats:
        """Returns a tracked orientation in the world: the yaw's quaternion times this one."""
        x, y, z, w = quaternion
        sine, cosine = math.sin(self.yaw / 2), math.cos(self.yaw / 2)
        return np.add(np.multiply([x, y, z, w], cosine), np.multiply([z, w, -x, -y], sine))

    def feet(self, head: TrackedPose) -> Floats:
        """Returns the point of the floor beneath the head, in the world."""
        x, _, z = head.position
        return transforms.apply(self.matrix, (x, 0, z))

    def with_feet_at(self, position: Floats, head: TrackedPose, turn: float = 0.0) -> "PlayArea":
        """Returns the area turned by `turn`, and moved so that the user stands there."""
        turned = replace(self, yaw=self.yaw + turn)
        return replace(turned, origin=turned.origin + position - turned.feet(head))


def server_play_area(name: str, shown: Picture, recent: Sequence[Picture]) -> PlayArea | None:
    """Returns the play area as the server has placed it, which is the pose of the body `name`.

    A jump is taken at once and not interpolated, since gliding through one causes motion sickness.
    """
    for before, after in reversed(list(pairwise(recent))):
        if after.clock < shown.clock:
            break
        old, new = _play_area_in(before, name), _play_area_in(after, name)
        if old and new and _is_jump(old, new):
            return new
    return _play_area_in(shown, name)


def _play_area_in(picture: Picture, name: str) -> PlayArea | None:
    row = row_of(picture, name)
    return None if row is None else PlayArea(clamp(picture.positions[row]), heading(picture, row))


def _is_jump(old: PlayArea, new: PlayArea) -> bool:
    turn = abs(math.remainder(new.yaw - old.yaw, math.tau))
    return math.dist(old.origin, new.origin) > _JUMP_METRES or turn > _JUMP_RADIANS


def initial_play_area(scene: Scene, head: TrackedPose) -> PlayArea:
    """Returns where a user with no avatar starts.

    That is the scene's bound viewpoint, or else on the ground, facing the scene's centre.
    """
    middle, radius = scene.bounding_sphere
    feet, yaw = np.array([middle[0], 0.0, middle[2] + min(radius + 2, _MAX_START_DISTANCE)]), 0.0
    if viewpoint := bound_viewpoint(scene):
        feet, yaw = clamp(viewpoint.eye) - (0, EYE_HEIGHT, 0), yaw_of(viewpoint.axes)
    return PlayArea(np.zeros(3)).with_feet_at(feet, head, yaw - yaw_of(matrix_of(head)))
