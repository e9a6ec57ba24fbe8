"""This module places cameras: to frame a whole scene, at a viewpoint, or in or behind a body."""

import math
from dataclasses import dataclass, replace

import numpy as np

from oris.client.render.arrays import Floats, Size, clamp
from oris.client.render.scene.camera import Camera, Ray, view_axes
from oris.client.render.scene.picking import distance_to_obstacle, pick
from oris.client.render.scene.scene import Scene, Viewpoint
from oris.protocol.picture import EYE_HEIGHT, Picture
from oris.scene import transforms

_ORBIT_FOV = math.radians(40)
_BODY_FOV = math.radians(58)
_FILL = 0.97  # An overview lets the scene take this share of the frame.
_DEFAULT_BOUNDS = np.array([[-4.0, 0.0, -4.0], [4.0, 2.0, 4.0]])  # An empty world frames this box.


@dataclass(frozen=True, eq=False)
class Orbit:
    """An orbit is a camera's pose, given as angles and a distance about a target."""

    target: Floats
    yaw: float
    pitch: float
    distance: float
    lift: float = 0.0  # The angle by which the camera looks above its target.
    field_of_view: float = _ORBIT_FOV
    is_overview: bool = True

    def camera(self, size: Size) -> Camera:
        eye = self.target - view_axes(self.yaw, self.pitch)[2] * self.distance
        axes = view_axes(self.yaw, self.pitch + self.lift)
        return Camera(eye, axes, self.field_of_view, size, self.distance, None, self.is_overview)


def orbit_from(camera: Camera) -> Orbit:
    """Returns the orbit that has the camera's view, without any roll."""
    (x, _, z), _, forward = camera.axes
    target, pitch = camera.eye + forward * camera.focus, math.asin(min(max(forward[1], -1), 1))
    yaw, fov = math.atan2(-z, x), camera.field_of_view
    return Orbit(target, yaw, pitch, camera.focus, field_of_view=fov, is_overview=False)


def bound_viewpoint(scene: Scene) -> Viewpoint | None:
    """Returns the scenery's current viewpoint, which VRML calls the bound one."""
    return next((each for each in scene.viewpoints if each.bound), None)


def viewpoint_camera(viewpoint: Viewpoint, scene: Scene, size: Size) -> Camera:
    """Returns a camera at the viewpoint, focused on whatever lies in the middle of its view.

    A viewpoint's angle spans the view's shorter side, and a camera's spans its height.
    """
    centre, radius = scene.bounding_sphere
    hit = pick(scene, Ray(viewpoint.eye, viewpoint.axes[2]))
    max_focus = max(math.dist(centre, viewpoint.eye), radius * 0.3)
    focus = min(max(hit.distance, max_focus * 0.1), max_focus) if hit else max_focus
    half_height = math.tan(viewpoint.field_of_view / 2) * max(size[1] / size[0], 1)
    return Camera(clamp(viewpoint.eye), viewpoint.axes, 2 * math.atan(half_height), size, focus)


def overview(scene: Scene, size: Size) -> Orbit:
    """Returns the closest view that holds the whole scene, from an angle that suits its shape.

    `relief` goes from 0 to 1 as the scene's height goes from 6% to 20% of its longest side, and
    moves the camera from 52° above the ground down to 12.5°.
    """
    points, (centre, radius) = scene.hull_points(), scene.bounding_sphere
    if not len(points) or np.ptp(points, axis=0).max() < 1e-6:
        points = _DEFAULT_BOUNDS + centre
    extents = np.ptp(points, axis=0)
    # A flat world is seen from above, like a map. A world with relief is seen against its sky.
    relief = np.interp(extents[1] / extents.max(), (0.06, 0.2), (0, 1))
    yaw, pitch = math.radians(16 * relief), math.radians(-52 + 39.5 * relief)

    axes = view_axes(yaw, pitch)
    local = points @ axes.T
    slopes = Orbit(np.zeros(3), yaw, pitch, distance=0.0).camera(size).half_extent * _FILL
    # Slide each side of the frustum inward until it touches a point. Opposite sides meet in a line,
    # and the eye goes on whichever of the two lines is farther back.
    low = (local[:, :2] + local[:, 2:] * slopes).min(axis=0)
    high = (local[:, :2] - local[:, 2:] * slopes).max(axis=0)
    middle = (local[:, 2].min() + local[:, 2].max()) / 2
    depth = min(((low - high) / (2 * slopes)).min(), local[:, 2].min() - radius * 0.1)
    # Spare height goes to the sky, and not to the ground in front.
    rise = ((low[1] - high[1]) / 2 - depth * slopes[1]) * relief * 0.8
    target = np.append((low + high) / 2, middle) @ axes
    lift = math.atan2(rise, middle - depth)
    return Orbit(target, yaw, pitch - lift, math.hypot(rise, middle - depth), lift)


@dataclass(frozen=True)
class BodyView:
    """A body view is a first-person camera, or a third-person camera on a boom (a spring arm)."""

    yaw: float
    pitch: float = -0.1
    boom: float = 3.4  # How far behind the body the camera is, in eye heights; 0 is first person.
    boom_fraction: float = 1.0  # The share of the boom that there is room for.

    def aligned_with_body(self, picture: Picture, row: int) -> "BodyView":
        """Returns the view that faces as the body does, so that `lookAt` can aim a user's view."""
        rise = -transforms.from_quaternion(picture.orientations[row])[2, 1]  # The Y of its -Z.
        pitch = BodyView.pitch + math.asin(min(max(rise, -0.95), 0.95))
        return replace(self, yaw=heading(picture, row), pitch=pitch)

    def avoiding_walls(self, picture: Picture, scene: Scene, row: int) -> "BodyView":
        """Returns the view with its boom shortened, if a wall stands between camera and head."""
        head, boom, eye_height = self._geometry(picture, scene, row)
        if not (length := float(np.linalg.norm(boom))):
            return self
        margin = eye_height * 0.25  # This leaves room for the corners of the near plane.
        ray = Ray(head, boom / length)
        room = distance_to_obstacle(scene, ray, length + margin, eye_height, row) - margin
        return replace(self, boom_fraction=min(self.boom_fraction, max(room, 0) / length))

    def camera(self, picture: Picture, scene: Scene, row: int, size: Size) -> Camera:
        head, boom, eye_height = self._geometry(picture, scene, row)
        length = float(np.linalg.norm(boom)) * self.boom_fraction
        hidden_row = row if length < eye_height * 0.4 else None  # The camera is in the head.
        eye, focus = head + boom * self.boom_fraction, max(length, eye_height * 3)
        return Camera(eye, view_axes(self.yaw, self.pitch), _BODY_FOV, size, focus, hidden_row)

    def _geometry(self, picture: Picture, scene: Scene, row: int) -> tuple[Floats, Floats, float]:
        """Returns where the body's eyes are, the offset to the camera, and the eyes' height.

        A person's eyes are at 91.5% of their height. The camera never sinks to their feet.
        """
        feet = clamp(picture.positions[row])
        # The body need not be a person's, so its eyes are put in proportion to its height.
        height = float(scene.top_heights(np.array([row]))[0] - feet[1])
        eye_height = max(height * 0.915, EYE_HEIGHT / 2) if math.isfinite(height) else EYE_HEIGHT
        length = self.boom * eye_height
        boom = -view_axes(self.yaw, self.pitch)[2] * length
        # The camera rises as the boom lengthens, so that the body does not hide what lies ahead.
        boom[1] = max(boom[1] + length * 0.1, -eye_height * 0.8)
        return feet + np.array([0, eye_height, 0]), boom, eye_height


def heading(picture: Picture, row: int) -> float:
    """Returns the body's yaw about +Y, with 0 facing -Z."""
    backward = transforms.from_quaternion(picture.orientations[row])[2]
    return math.atan2(backward[0], backward[2])
