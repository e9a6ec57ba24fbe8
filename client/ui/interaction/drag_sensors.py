"""This module computes the output of VRML's PlaneSensor, CylinderSensor and SphereSensor."""

import math

import numpy as np

from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Ray
from oris.client.render.scene.instances import SensorInstance
from oris.scene import transforms
from oris.scene.behaviour import Value
from oris.scene.transforms import unit

_XZ_MASK = np.array([1.0, 0.0, 1.0])  # Without its y, a cylinder is intersected as a sphere is.
_MAX_DISTANCE_FACTOR = 1e3  # A drag on a plane seen edge on goes at most this many grab distances.


class SensorDrag:
    """A sensor drag turns pointer rays into output, in the sensor's frame as it was grabbed.

    `distance` is how far along `ray` the sensor was grabbed. `_start` is that point, in the
    sensor's frame.
    """

    def __init__(self, sensor: SensorInstance, ray: Ray, distance: float) -> None:
        self._sensor = sensor
        self._to_local = np.linalg.pinv(sensor.transform)
        origin, self._grab_direction = self._local_ray(ray)
        self._start = self._last = origin + self._grab_direction * distance
        self._max_distance = distance * _MAX_DISTANCE_FACTOR
        self._angle = 0.0  # A cylinder's angle is summed by steps, so that it can pass half a turn.

    def output(self, ray: Ray) -> Value | None:
        """Returns the output with the sensor's offset added, or None if the ray misses."""
        origin, direction = self._local_ray(ray)
        match self._sensor.node.kind:
            case "PlaneSensor":
                point = self._intersect_plane(origin, direction, axis=2)
                moved = None if point is None else point - self._start + self._sensor.offset
                return None if moved is None else tuple(moved.tolist())
            case "CylinderSensor":
                return self._cylinder_output(origin, direction)
            case _:
                return self._sphere_output(self._intersect_round(origin, direction, np.ones(3)))

    def _local_ray(self, ray: Ray) -> tuple[Floats, Floats]:
        matrix = self._to_local
        return ray.origin @ matrix[:3, :3] + matrix[3, :3], ray.direction @ matrix[:3, :3]

    def _cylinder_output(self, origin: Floats, direction: Floats) -> Value | None:
        """Returns the angle. Grabbed end on, the sensor turns as a disc, and else as a drum."""
        (disc_angle,) = self._sensor.node.values["diskAngle"]
        if abs(unit(self._grab_direction)[1]) > math.cos(disc_angle):
            point = self._intersect_plane(origin, direction, axis=1)
        else:
            point = self._intersect_round(origin, direction, _XZ_MASK)
        if point is None:
            return None
        turn = math.atan2(point[0], point[2]) - math.atan2(self._last[0], self._last[2])
        self._angle, self._last = self._angle + math.remainder(turn, math.tau), point
        return (float(self._sensor.offset[0]) + self._angle,)

    def _sphere_output(self, point: Floats) -> Value:
        axis = np.cross(self._start, point)
        turn = transforms.rotation(axis, math.atan2(np.linalg.norm(axis), self._start @ point))
        return transforms.axis_and_angle(transforms.from_quaternion(self._sensor.offset) @ turn)

    def _intersect_plane(self, origin: Floats, direction: Floats, axis: int) -> Floats | None:
        """Returns where the ray meets the plane through `_start` that is normal to `axis`."""
        gap, slope = self._start[axis] - origin[axis], direction[axis]
        if gap * slope <= 0 or abs(gap) > abs(slope) * self._max_distance:
            return None
        point: Floats = origin + direction * gap / slope
        return point

    def _intersect_round(self, origin: Floats, direction: Floats, mask: Floats) -> Floats:
        """Intersects the ray with the grabbed side of a sphere or a cylinder.

        If the ray misses, this returns its closest approach to the centre.
        """
        start, origin, direction = self._start * mask, origin * mask, unit(direction * mask)
        nearest = origin - direction * (origin @ direction)
        depth = math.sqrt(max(float(start @ start - nearest @ nearest), 0))
        point: Floats = nearest + direction * math.copysign(depth, start @ self._grab_direction)
        return point
