"""Tells a click from a drag, and a drag on a body from one that turns the view."""

import math
from dataclasses import dataclass

from oris.client.alterations import to_vector
from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Camera, Ray
from oris.client.render.scene.picking import SMALL_ANGLE, pick
from oris.client.render.scene.scene import Scene
from oris.client.ui.windowing.input_events import MouseButton, Pixel
from oris.protocol.picture import Picture, Vector

_DRAG_THRESHOLD = 5.0  # Pixels that a hand may slip during a click.
_SCENERY_RATIO = 0.75  # A body is scenery when its radius is more than this share of its distance.
_DEFAULT_SPREAD = 0.36  # Half the height of a 40 degree view, one metre ahead.
_MAX_DRAG_FACTOR = 4.0  # In distances to where the body was grabbed.


@dataclass(frozen=True)
class SceneView:
    """What the user saw in the last frame, and so what they are pointing at."""

    picture: Picture
    scene: Scene
    camera: Camera
    own_row: int | None

    def target_at(self, pixel: Pixel) -> "PickTarget | None":
        ray = self.camera.ray(pixel)
        # A long lens makes everything look larger than its distance says.
        fov_ratio = min(float(self.camera.half_extent[1]) / _DEFAULT_SPREAD, 1.0)
        if (hit := pick(self.scene, ray, self.own_row, SMALL_ANGLE * fov_ratio)) is None:
            return None
        point = ray.at(hit.distance)
        offset = self.picture.positions[hit.row] - point
        shape = self.picture.shapes[int(self.picture.shape_ids[hit.row])]
        large = (
            hit.radius > min(hit.distance, 4 * self.camera.focus) * _SCENERY_RATIO * fov_ratio**1.5
        )
        return PickTarget(self.picture.names[hit.row], point, offset, large or shape.scenery)

    def drop_point(self, pixel: Pixel) -> Vector:
        """Where to put something: on what is there, or else on the ground, but never far off."""
        if (target := self.target_at(pixel)) is not None:
            return to_vector(target.point)
        limit = self.camera.focus * _MAX_DRAG_FACTOR
        return to_vector(_point_at_height(self.camera.ray(pixel), 0.0, limit))


@dataclass(frozen=True, eq=False)
class PickTarget:
    name: str
    point: Floats  # Where the ray met it.
    offset: Floats  # From there to its origin.
    scenery: bool  # So large that a drag on it is meant to turn the view.

    def drag_position(self, pixel: Pixel, camera: Camera) -> Vector:
        """Where its origin goes, on the level, to keep the grabbed point under the pointer."""
        limit = math.dist(self.point, camera.eye) * _MAX_DRAG_FACTOR
        return to_vector(_point_at_height(camera.ray(pixel), self.point[1], limit) + self.offset)


@dataclass
class MousePress:
    """A mouse button that is down."""

    button: MouseButton
    target: PickTarget | None
    distance: float = 0.0

    @property
    def dragging(self) -> bool:
        return self.distance > _DRAG_THRESHOLD


def _point_at_height(ray: Ray, height: float, limit: float) -> Floats:
    """Returns where the ray meets a horizontal plane, going no farther along it than `limit`."""
    rise, slope = height - ray.origin[1], ray.direction[1]
    point = ray.at(min(rise / slope, limit) if rise * slope > 0 else limit)
    point[1] = height
    return point
