"""Where the camera goes: round the whole scene, to one of its viewpoints, or with a body."""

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
_FILL = 0.97  # How much of the frame the scene may take.
_DEFAULT_BOUNDS = np.array(
    [[-4.0, 0.0, -4.0], [4.0, 2.0, 4.0]]
)  # What is framed in an empty world.


@dataclass(frozen=True, eq=False)
class Orbit:
    target: Floats
    yaw: float
    pitch: float
    distance: float
    lift: float = 0.0  # The angle by which the camera looks over its target's head.
    field_of_view: float = _ORBIT_FOV
    is_overview: bool = True

    def camera(self, size: Size) -> Camera:
        eye = self.target - view_axes(self.yaw, self.pitch)[2] * self.distance
        frame = view_axes(self.yaw, self.pitch + self.lift)
        return Camera(eye, frame, self.field_of_view, size, self.distance, None, self.is_overview)


def orbit_from(camera: Camera) -> Orbit:
    """One that starts with the same view, less any roll."""
    (x, _, z), _, forward = camera.axes
    target, pitch = camera.eye + forward * camera.focus, math.asin(min(max(forward[1], -1), 1))
    return Orbit(target, math.atan2(-z, x), pitch, camera.focus, 0.0, camera.field_of_view, False)


def bound_viewpoint(scene: Scene) -> Viewpoint | None:
    return next((each for each in scene.viewpoints if each.bound), None)


def viewpoint_camera(viewpoint: Viewpoint, scene: Scene, size: Size) -> Camera:
    """Its subject is whatever lies in the middle of the view."""
    middle, radius = scene.bounding_sphere
    hit = pick(scene, Ray(viewpoint.eye, viewpoint.axes[2]))
    usual = max(math.dist(middle, viewpoint.eye), radius * 0.3)
    focus = min(max(hit.distance, usual * 0.1), usual) if hit else usual
    upright = math.tan(viewpoint.field_of_view / 2) * max(size[1] / size[0], 1)
    return Camera(clamp(viewpoint.eye), viewpoint.axes, 2 * math.atan(upright), size, focus)


def overview(scene: Scene, size: Size) -> Orbit:
    """The closest view that holds the whole scene, from an angle that suits its shape."""
    points = scene.hull_points()
    if not len(points) or np.ptp(points, axis=0).max() < 1e-6:
        points = _DEFAULT_BOUNDS + scene.bounding_sphere[0]
    wide, tall, deep = np.ptp(points, axis=0)
    # A flat world is seen square on and from above, like a map; one with relief, against its sky.
    relief = np.interp(tall / max(wide, deep, tall), (0.06, 0.2), (0, 1))
    yaw, pitch = math.radians(16 * relief), math.radians(-52 + 39.5 * relief)

    frame = view_axes(yaw, pitch)
    local = points @ frame.T
    slopes = Orbit(np.zeros(3), yaw, pitch, 0.0).camera(size).half_extent * _FILL
    # Slide each side of the view inward until it touches a point. Opposite sides meet in a line,
    # and the eye goes on whichever of the two lines is farther back.
    low = (local[:, :2] + local[:, 2:] * slopes).min(axis=0)
    high = (local[:, :2] - local[:, 2:] * slopes).max(axis=0)
    middle = (local[:, 2].min() + local[:, 2].max()) / 2
    depth = min(
        ((low - high) / (2 * slopes)).min(), local[:, 2].min() - scene.bounding_sphere[1] * 0.1
    )
    # Spare height goes to the sky, not to the ground in front.
    rise = ((low[1] - high[1]) / 2 - depth * slopes[1]) * relief * 0.8
    target = np.append((low + high) / 2, middle) @ frame
    lift = math.atan2(rise, middle - depth)
    return Orbit(target, yaw, pitch - lift, math.hypot(rise, middle - depth), lift)


@dataclass(frozen=True)
class BodyView:
    """How a user looks out from a body."""

    yaw: float
    pitch: float = -0.1
    boom: float = 3.4  # How far behind the body the camera is, in eye heights; 0 is first person.
    boom_fraction: float = 1.0  # The share of the boom that there is room for.

    def aligned_with_body(self, picture: Picture, row: int) -> "BodyView":
        """The way that the body faces, so that a world can aim a newcomer's view with `lookAt`."""
        rise = -transforms.from_quaternion(picture.orientations[row])[2, 1]
        pitch = BodyView.pitch + math.asin(min(max(rise, -0.95), 0.95))
        return replace(self, yaw=heading(picture, row), pitch=pitch)

    def avoiding_walls(self, picture: Picture, scene: Scene, row: int) -> "BodyView":
        """With the camera drawn in, if a wall stands between it and the body's head."""
        head, boom, eyes = self._boom_geometry(picture, scene, row)
        if not (length := float(np.linalg.norm(boom))):
            return self
        margin = eyes * 0.25  # For the corners of the near plane.
        room = (
            distance_to_obstacle(scene, Ray(head, boom / length), length + margin, eyes, row)
            - margin
        )
        return replace(self, boom_fraction=min(self.boom_fraction, max(room, 0) / length))

    def camera(self, picture: Picture, scene: Scene, row: int, size: Size) -> Camera:
        head, boom, eyes = self._boom_geometry(picture, scene, row)
        back = float(np.linalg.norm(boom)) * self.boom_fraction
        inside = row if back < eyes * 0.4 else None
        frame = view_axes(self.yaw, self.pitch)
        return Camera(
            head + boom * self.boom_fraction, frame, _BODY_FOV, size, max(back, eyes * 3), inside
        )

    def _boom_geometry(
        self, picture: Picture, scene: Scene, row: int
    ) -> tuple[Floats, Floats, float]:
        """Where the body's eyes are, the way from there to the camera, and how high they are."""
        feet = clamp(picture.positions[row])
        # The body need not be a person's, so its eyes are put in proportion to its height.
        height = float(scene.top_heights(np.array([row]))[0] - feet[1])
        eyes = max(height * 0.915, EYE_HEIGHT / 2) if math.isfinite(height) else EYE_HEIGHT
        back = self.boom * eyes
        boom = -view_axes(self.yaw, self.pitch)[2] * back
        # Rising with the boom keeps the body from hiding what lies ahead of it.
        boom[1] = max(boom[1] + back * 0.1, -eyes * 0.8)
        return feet + np.array([0, eyes, 0]), boom, eyes


def row_of(picture: Picture, name: str | None) -> int | None:
    """The row of the body with this name, if it is in the picture."""
    return picture.names.index(name) if name and name in picture.names else None


def heading(picture: Picture, row: int) -> float:
    """The body's yaw about +Y, with 0 facing -Z."""
    backward = transforms.from_quaternion(picture.orientations[row])[2]
    return math.atan2(backward[0], backward[2])
