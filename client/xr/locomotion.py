"""This module implements VR locomotion: smooth walking, snap turns and teleports."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Ray, view_axes
from oris.client.render.scene.picking import distance_to_obstacle
from oris.client.render.scene.scene import Scene
from oris.client.xr.tracking import ControllerState
from oris.protocol.tracking import TELEPORT_RANGE

SNAP_ANGLE = math.radians(30)
WALKING_SPEED = 2.0  # This is slower than at a screen, to limit motion sickness.
_PUSH_LEVEL, _CENTRE_LEVEL = 0.7, 0.3  # The tilts that count as a push, and as a release.
DEAD_ZONE = 0.15
_MAX_TELEPORT_DISTANCE = TELEPORT_RANGE * 0.8  # It stays well inside what the server allows.
_WALL_CLEARANCE = 0.4  # A teleport that is aimed at a wall lands this many metres short of it.
_MIN_OBSTACLE_RADIUS = 0.75  # The teleport ray passes through anything smaller.
_EPSILON = 0.02  # A ray starts this far off a surface, so that it is on the right side of it.
_DOWN = np.array([0.0, -1.0, 0.0])


def teleport_target(scene: Scene, ray: Ray) -> Floats:
    """Returns where the ray meets a floor, or else the floor beneath where it ends."""
    limit = _MAX_TELEPORT_DISTANCE
    if ray.direction[1] < 0 < ray.origin[1] - scene.floor_height:
        limit = min(limit, (scene.floor_height - ray.origin[1]) / ray.direction[1])
    reach = _free_distance(scene, ray, limit)
    floor = _floor_below(scene, ray.at(reach - _EPSILON))
    is_a_wall = reach < limit and ray.at(reach)[1] - floor[1] > 0.1
    return _floor_below(scene, ray.at(max(reach - _WALL_CLEARANCE, 0))) if is_a_wall else floor


def _free_distance(scene: Scene, ray: Ray, limit: float) -> float:
    return distance_to_obstacle(scene, ray, limit, _MIN_OBSTACLE_RADIUS, ignored=-1)  # No body.


def _floor_below(scene: Scene, point: Floats) -> Floats:
    start = point - _DOWN * _EPSILON
    depth = start[1] - scene.floor_height
    drop = _free_distance(scene, Ray(start, _DOWN), depth)
    # With nothing beneath, the target is at ground level, even if the scene goes lower.
    height = start[1] - drop if drop < depth else max(min(0.0, point[1]), scene.floor_height)
    return np.array([point[0], height, point[2]])


def walk_velocity(stick: tuple[float, float] | None, yaw: float, scene: Scene) -> Floats:
    """Returns the stick's level velocity, relative to the way that the head faces."""
    speed = min(scene.navigation.speed or WALKING_SPEED, 4 * WALKING_SPEED)
    right, forward = stick or (0.0, 0.0)
    push = math.hypot(right, forward)
    gain = float(np.interp(push, (DEAD_ZONE, 1), (0, 1))) / max(push, DEAD_ZONE)
    velocity: Floats = np.array([right, 0, forward]) @ view_axes(yaw, 0.0) * gain * speed
    return velocity


class TurnTeleportStick:
    """The right stick does one thing for each push: a snap turn, or a teleport on release."""

    def __init__(self, turn: Callable[[float], None], teleport: Callable[[], None]) -> None:
        self.is_aiming = False
        self._turn = turn
        self._teleport = teleport
        self._is_consumed = False  # This push has acted, and the stick must centre before the next.

    def advance(self, hands: Mapping[str, ControllerState], may_aim: bool) -> None:
        if "right" not in hands:  # Losing tracking must not count as releasing the stick.
            self.is_aiming, self._is_consumed = False, True
            return
        right, forward = hands["right"].stick or (0.0, 0.0)
        if math.hypot(right, forward) < _CENTRE_LEVEL:
            if self.is_aiming:
                self._teleport()
            self.is_aiming = self._is_consumed = False
        elif self.is_aiming and forward < -_CENTRE_LEVEL:  # Pulling back cancels.
            self.is_aiming = False
        elif not self._is_consumed and max(abs(right), abs(forward)) > _PUSH_LEVEL:
            self._is_consumed = True
            if abs(right) > abs(forward):
                self._turn(-math.copysign(SNAP_ANGLE, right))
            else:
                self.is_aiming = may_aim and forward > 0
