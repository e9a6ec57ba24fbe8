"""A point of view, and the mapping between the world and its pixels."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oris.client.render.arrays import Floats, Size
from oris.scene import transforms


def view_axes(yaw: float, pitch: float) -> Floats:
    """The rows right, up and forward. Yaw 0 faces -Z, and a positive pitch looks up."""
    right = np.array([math.cos(yaw), 0.0, -math.sin(yaw)])
    level = math.cos(pitch)
    forward = np.array([-math.sin(yaw) * level, math.sin(pitch), -math.cos(yaw) * level])
    return np.stack([right, np.cross(right, forward), forward])


@dataclass(frozen=True)
class Ray:
    origin: Floats
    direction: Floats  # Of length 1.

    def at(self, distance: float) -> Floats:
        return self.origin + self.direction * distance


@dataclass(frozen=True, eq=False)
class Camera:
    """Pixels count from the top left corner."""

    eye: Floats
    axes: Floats  # The rows right, up and forward.
    field_of_view: float  # From bottom to top, in radians.
    size: Size
    focus: float  # How far away the subject is: shadows and depth are sharpest about there.
    hidden_row: int | None = None  # The row of a body that it looks out of, and so does not see.
    is_overview: bool = False  # It is to show the whole scene, so fog keeps clear of its subject.

    @cached_property
    def half_extent(self) -> Floats:
        """Half the width and half the height of the view, one metre ahead."""
        half_height = math.tan(self.field_of_view / 2)
        return np.array([half_height * self.size[0] / self.size[1], half_height])

    @property
    def near(self) -> float:
        """Nothing nearer is drawn."""
        return self.focus * 0.03

    @property
    def ray_matrix(self) -> Floats:
        """From a place in the view, as (x, y, 1) with each from -1 to 1, to the way seen there."""
        rays: Floats = self.axes * np.append(self.half_extent, 1)[:, None]
        return rays

    def view_projection(self, near: float, far: float) -> Floats:
        _, up, forward = self.axes
        aspect = self.size[0] / self.size[1]
        view = transforms.look_at(self.eye, self.eye + forward, up)
        return view @ transforms.perspective(self.field_of_view, aspect, near, far)

    def ray(self, pixel: tuple[float, float]) -> Ray:
        x, y = (2 * np.divide(pixel, self.size) - 1) * self.half_extent
        return Ray(self.eye, transforms.unit(np.array([x, -y, 1.0]) @ self.axes))

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's pixel, and how far ahead it lies. A pixel means nothing behind the eye."""
        local = (points - self.eye) @ self.axes.T
        depths = local[:, 2]
        across = local[:, :2] / np.maximum(depths, 1e-9)[:, None] / self.half_extent
        return (across * (1, -1) + 1) / 2 * self.size, depths
