"""This module holds the camera of a headset's eye, which has an off-axis frustum."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Camera
from oris.client.xr.tracking import EyeView
from oris.scene import transforms

_FOCUS = 5.0  # Shadows and depth are most precise this many metres away.
_NEAR_PLANE = 0.05  # A hand comes much nearer than anything does on a screen.


@dataclass(frozen=True, eq=False)
class EyeCamera(Camera):
    """An eye camera's line of sight need not pass through the middle of its image."""

    tangents: tuple[float, float, float, float] = (-1, 1, -1, 1)  # Left, right, bottom, top.

    @cached_property
    def half_extent(self) -> Floats:
        left, right, bottom, top = self.tangents
        return np.array([(right - left) / 2, (top - bottom) / 2])

    @cached_property
    def _centre(self) -> Floats:
        """Returns how far the image's middle is from the line of sight, one metre ahead."""
        left, right, bottom, top = self.tangents
        return np.array([(right + left) / 2, (top + bottom) / 2])

    @property
    def near(self) -> float:
        return _NEAR_PLANE

    @property
    def ray_matrix(self) -> Floats:
        return np.vstack([super().ray_matrix[:2], np.append(self._centre, 1) @ self.axes])

    def view_projection(self, near: float, far: float) -> Floats:
        _, up, forward = self.axes
        view = transforms.look_at(self.eye, self.eye + forward, up)
        wide, tall = self.half_extent
        projection = transforms.perspective(2 * math.atan(tall), wide / tall, near, far)
        projection[2, :2] = self._centre / self.half_extent  # This shears the frustum off its axis.
        return view @ projection

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        pixels, depths = super().project(points)
        return pixels - self._centre / self.half_extent * (1, -1) / 2 * self.size, depths

    def inset(self, point: Floats, half_extent: float) -> tuple["EyeCamera", tuple[int, int]]:
        """Returns a camera for a square of this image round a point, and the square's corner.

        `half_extent` is the tangent of half the square's angle. A sprite that is laid out in the
        square for each eye appears at the point's distance.
        """
        half = np.round(half_extent / self.half_extent * self.size / 2)
        (pixel,), _ = self.project(np.array([point]))
        corner = np.round(pixel) - half
        step = 2 * self.half_extent / self.size  # The change of tangent across one pixel.
        left, top = np.array([self.tangents[0], self.tangents[3]]) + corner * step * (1, -1)
        wide, tall = 2 * half * step
        size = int(2 * half[0]), int(2 * half[1])
        square = replace(self, size=size, tangents=(left, left + wide, top - tall, top))
        return square, (int(corner[0]), int(corner[1]))


def camera_for_eye(eye: EyeView, pose: Floats, hidden_row: int | None) -> EyeCamera:
    """Returns the camera of an eye whose world matrix is `pose`."""
    _, _, bottom, top = eye.tangents
    right, up, back = pose[:3, :3]
    axes, fov = np.array([right, up, -back]), math.atan(top) - math.atan(bottom)
    return EyeCamera(pose[3, :3], axes, fov, eye.size, _FOCUS, hidden_row, tangents=eye.tangents)
