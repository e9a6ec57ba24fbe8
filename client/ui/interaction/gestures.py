"""This module finds what the pointer is on, and tells a click from a drag."""

import math
from dataclasses import dataclass

from oris.client.entities import to_vector
from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Camera, Ray
from oris.client.render.scene.picking import SMALL_ANGLE, pick
from oris.client.render.scene.scene import Scene
from oris.client.ui.windowing.input_events import MouseButton, Pixel
from oris.protocol.picture import Picture, Vector

_DRAG_THRESHOLD = 5.0  # The pointer may slip this many pixels during a click.
_SCENERY_RATIO = 0.75  # A body is scenery when its radius is more than this share of its distance.
_DEFAULT_HALF_EXTENT = 0.36  # This is the tangent of half of a 40 degree field of view.
_MAX_DRAG_FACTOR = 4.0  # A drag or a drop goes at most this many times the starting distance.


@dataclass(frozen=True)
class SceneView:
    """A scene view is what the last frame showed, which is what the user points at."""

    picture: Picture
    scene: Scene
    camera: Camera
    own_row: int | None  # The picture's row of the body that the user steers, if any.

    def target_at(self, pixel: Pixel) -> "PickTarget | None":
        ray = self.camera.ray(pixel)
        # A narrow field of view magnifies, so the angles below shrink with it.
        fov_ratio = min(float(self.camera.half_extent[1]) / _DEFAULT_HALF_EXTENT, 1.0)
        if (hit := pick(self.scene, ray, self.own_row, SMALL_ANGLE * fov_ratio)) is None:
            return None
        point = ray.at(hit.distance)
        offset = self.picture.positions[hit.row] - point
        shape = self.picture.shapes[int(self.picture.shape_ids[hit.row])]
        # A body that fills much of the view is scenery. The 4 and the 1.5 are heuristics.
        distance = min(hit.distance, 4 * self.camera.focus)
        large = hit.radius > distance * _SCENERY_RATIO * fov_ratio**1.5
        return PickTarget(self.picture.names[hit.row], point, offset, large or shape.scenery)

    def drop_point(self, pixel: Pixel) -> Vector:
        """Returns the point under the pixel, on a body or else on the ground nearby."""
        if (target := self.target_at(pixel)) is not None:
            return to_vector(target.point)
        limit = self.camera.focus * _MAX_DRAG_FACTOR
        return to_vector(_point_at_height(self.camera.ray(pixel), height=0.0, limit=limit))


@dataclass(frozen=True, eq=False)
class PickTarget:
    """A pick target is the body that a pointer ray hit."""

    name: str
    point: Floats  # The ray hit the body here.
    offset: Floats  # This leads from that point to the body's origin.
    scenery: bool  # A drag on scenery turns the view, and does not move the body.

    def drag_position(self, pixel: Pixel, camera: Camera) -> Vector:
        """Returns the position, at the same height, that keeps the body under the pointer."""
        limit = math.dist(self.point, camera.eye) * _MAX_DRAG_FACTOR
        return to_vector(_point_at_height(camera.ray(pixel), self.point[1], limit) + self.offset)


@dataclass
class MousePress:
    """A mouse press is a button that is down, and how far the pointer has since moved."""

    button: MouseButton
    target: PickTarget | None
    distance: float = 0.0  # In pixels, along the pointer's path.

    @property
    def dragging(self) -> bool:
        return self.distance > _DRAG_THRESHOLD


def _point_at_height(ray: Ray, height: float, limit: float) -> Floats:
    """Returns where the ray meets a horizontal plane, going no farther along it than `limit`."""
    rise, slope = height - ray.origin[1], ray.direction[1]
    point = ray.at(min(rise / slope, limit) if rise * slope > 0 else limit)
    point[1] = height
    return point
