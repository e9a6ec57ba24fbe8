"""This module has the perspective camera, which maps between the world and its pixels."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oris.client.render.arrays import Floats, Size
from oris.scene import transforms


def view_axes(yaw: float, pitch: float) -> Floats:
    """Returns the rows right, up and forward. Yaw 0 faces -Z, and a positive pitch looks up."""
    sin, cos, rise, level = math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)
    up, forward = (sin * rise, level, cos * rise), (-sin * level, rise, -cos * level)
    return np.array([(cos, 0.0, -sin), up, forward])


@dataclass(frozen=True)
class Ray:
    """A ray is a half-line in the world, for picking."""

    origin: Floats
    direction: Floats  # A unit vector.

    def at(self, distance: float) -> Floats:
        return self.origin + self.direction * distance


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera is a perspective view of the world. Its pixels count from the top left corner."""

    eye: Floats
    axes: Floats  # The rows right, up and forward.
    field_of_view: float  # The vertical angle, in radians.
    size: Size
    focus: float  # The distance to the subject, where shadows and depth are most precise.
    hidden_row: int | None = None  # A first-person camera does not draw the body that it is in.
    is_overview: bool = False  # An overview shows the whole scene, so fog starts near its subject.

    @cached_property
    def half_extent(self) -> Floats:
        """Returns half the width and half the height of the view, one metre ahead."""
        half_height = math.tan(self.field_of_view / 2)
        return np.array([half_height * self.size[0] / self.size[1], half_height])

    @property
    def near(self) -> float:
        """Returns the distance to the near plane, which scales with the zoom to save precision."""
        return self.focus * 0.03

    @property
    def ray_matrix(self) -> Floats:
        """Returns the matrix from (x, y, 1), with x and y from -1 to 1, to the direction seen."""
        matrix: Floats = self.axes * np.append(self.half_extent, 1)[:, None]
        return matrix

    def view_projection(self, near: float, far: float) -> Floats:
        _, up, forward = self.axes
        aspect = self.size[0] / self.size[1]
        view = transforms.look_at(self.eye, self.eye + forward, up)
        return view @ transforms.perspective(self.field_of_view, aspect, near, far)

    def ray(self, pixel: tuple[float, float]) -> Ray:
        x, y = 2 * np.divide(pixel, self.size) - 1
        return Ray(self.eye, transforms.unit(np.array([x, -y, 1.0]) @ self.ray_matrix))

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Returns each point's pixel and depth. A pixel means nothing at a negative depth."""
        local = (points - self.eye) @ self.axes.T
        depths = local[:, 2]
        normalised = local[:, :2] / np.maximum(depths, 1e-9)[:, None] / self.half_extent
        return (normalised * (1, -1) + 1) / 2 * self.size, depths  # Pixels count downward.
