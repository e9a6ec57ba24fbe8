"""This module holds the camera controllers: body, orbit, follow and top-down."""

import math
from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from oris.client.entities import to_vector
from oris.client.render.arrays import Floats, Size, clamp
from oris.client.render.scene.camera import Camera, view_axes
from oris.client.render.scene.framing import (
    BodyView,
    Orbit,
    bound_viewpoint,
    orbit_from,
    overview,
    viewpoint_camera,
)
from oris.client.render.scene.scene import Scene
from oris.client.ui.windowing.input_events import Pixel
from oris.protocol.intents import Move
from oris.protocol.picture import Picture, Vector
from oris.scene import transforms

WALKING_SPEED = 3.5  # In metres a second. Flight and sprinting multiply it by these factors.
_FLIGHT_FACTOR = 2.0
_SPRINT_FACTOR = 2.5
_MAX_PITCH = math.radians(88)
_TURN_RADIANS = 2.6  # A drag of the view's height turns the camera this far.
_ZOOM_FACTOR = 0.87  # Each notch of the wheel scales the distance by this.
_BOOM_RANGE = (1.0, 40.0)  # The boom is the third-person camera's distance, in eye heights.
_TOP_DOWN_FOV = math.radians(6)  # So narrow a view is nearly orthographic.
_FRAMING_MARGIN = 3.0  # The top-down view leaves this many metres round the bodies.
_BOOM_RECOVERY_RATE = 1.5  # Once clear of a wall, the boom regrows this many lengths a second.


def _move_axes(held: Set[str]) -> tuple[int, int, int]:
    """Returns the keys' movement right, up and forward, each as -1, 0 or 1."""
    return (
        ("d" in held) - ("a" in held),
        ("space" in held) - ("c" in held),
        ("w" in held) - ("s" in held),
    )


def _clamp_pitch(pitch: float) -> float:
    return min(max(pitch, -_MAX_PITCH), _MAX_PITCH)


class BodyCamera:
    """A body camera steers the user's body, and views it in first or third person."""

    def __init__(self) -> None:
        self.flying = False
        self.first_person = False
        self._view = BodyView(yaw=0.0)
        self._serial = 0  # The serial of the body that was last viewed, to notice a change of body.
        self._speed = WALKING_SPEED
        self._scene_flying = False  # The scene's last setting. A change of it overrides `flying`.

    def camera(self, picture: Picture, scene: Scene, row: int, size: Size) -> Camera:
        # On a change of body, the camera turns to face the way that the body does.
        if picture.serials[row] != self._serial:
            self._serial = int(picture.serials[row])
            self._view = self._view.aligned_with_body(picture, row)
        self._speed = scene.navigation.speed or WALKING_SPEED
        if scene.navigation.flying != self._scene_flying:
            self.flying = self._scene_flying = scene.navigation.flying
        if self.first_person:
            return replace(self._view, boom=0.0).camera(picture, scene, row, size)
        self._view = self._view.avoiding_walls(picture, scene, row)
        return self._view.camera(picture, scene, row, size)

    def extend_boom(self, seconds: float) -> None:
        """Lets the boom grow back after a wall has shortened it."""
        fraction = min(self._view.boom_fraction + seconds * _BOOM_RECOVERY_RATE, 1)
        self._view = replace(self._view, boom_fraction=fraction)

    def turn(self, delta: Pixel, camera: Camera) -> None:
        across, down = (each * _TURN_RADIANS / camera.size[1] for each in delta)
        yaw = math.remainder(self._view.yaw - across, math.tau)
        self._view = replace(self._view, yaw=yaw, pitch=_clamp_pitch(self._view.pitch - down))

    def zoom(self, notches: float) -> None:
        boom = float(np.clip(self._view.boom * _ZOOM_FACTOR**notches, *_BOOM_RANGE))
        self._view = replace(self._view, boom=boom)

    def move(
        self, held: Set[str], ahead: float | None = None, stick: tuple[float, float] = (0, 0)
    ) -> Move:
        """Returns the move that the held keys and the stick ask for.

        Forward is level even in flight, since the camera mostly looks down on the body. `ahead` is
        the yaw of another camera to move relative to. The stick's tilt sets the speed.
        """
        right, up, forward = _move_axes(held)
        frame = view_axes(self._view.yaw if ahead is None else ahead, 0.0)
        wanted = np.array([right + stick[0], up if self.flying else 0, forward + stick[1]], float)
        direction = wanted / max(float(np.linalg.norm(wanted)), 1.0) @ frame
        speed = self._speed * (_FLIGHT_FACTOR if self.flying else 1.0)
        speed *= _SPRINT_FACTOR if "shift" in held else 1.0
        return Move(to_vector(direction * speed), self._view.yaw, self.flying)


class OrbitCamera:
    """An orbit camera circles a target point.

    Until the user first moves it, it follows the scene's viewpoint or frames the whole scene.
    """

    def __init__(self) -> None:
        self._orbit = Orbit(np.zeros(3), yaw=0.0, pitch=0.0, distance=1.0)
        self._framed_for: Size | None = None  # The view's size when the whole scene was framed.
        self._is_manual = False  # Whether the user has moved the camera.
        self._bound_viewpoint: str | None = None  # The world last chose this viewpoint.
        self._viewpoint: str | None = None  # The camera is at this viewpoint, unless it is manual.

    @property
    def target(self) -> Vector | None:
        """Returns the point that the user has chosen to look at, or None."""
        return to_vector(self._orbit.target) if self._is_manual else None

    def camera(self, scene: Scene, size: Size, loading: bool) -> Camera:
        if (bound := bound_viewpoint(scene)) and bound.name != self._bound_viewpoint:
            self._bound_viewpoint = bound.name
            self.go_to_viewpoint(bound.name)
        if not self._is_manual:
            for viewpoint in scene.viewpoints:
                if viewpoint.name == self._viewpoint:
                    self._orbit = orbit_from(camera := viewpoint_camera(viewpoint, scene, size))
                    return camera
            if size != self._framed_for:
                self._orbit = overview(scene, size)
                self._framed_for = size if scene.batches and not loading else None
        return self._orbit.camera(size)

    def go_to_viewpoint(self, viewpoint: str | None) -> None:
        """Moves to the named viewpoint, or with None frames the whole scene."""
        self._viewpoint, self._framed_for, self._is_manual = viewpoint, None, False

    def cycle_viewpoint(self, scene: Scene, step: int) -> str:
        """Moves to the next or previous viewpoint, and returns a notice."""
        if not (names := [each.name for each in scene.viewpoints]):
            return "There are no viewpoints."
        # From no viewpoint, a step forward leads to the first, and a step back to the last.
        start = names.index(self._viewpoint) if self._viewpoint in names else min(-step, 0)
        viewpoint = scene.viewpoints[(start + step) % len(names)]
        self.go_to_viewpoint(viewpoint.name)
        return viewpoint.description or viewpoint.name

    def turn(self, delta: Pixel, camera: Camera) -> None:
        across, down = (each * _TURN_RADIANS / camera.size[1] for each in delta)
        self._steer(yaw=self._orbit.yaw - across, pitch=_clamp_pitch(self._orbit.pitch - down))

    def pan(self, delta: Pixel, camera: Camera) -> None:
        metres_per_pixel = 2 * camera.half_extent[1] * self._orbit.distance / camera.size[1]
        shift = np.array([-delta[0], delta[1], 0]) @ camera.axes * metres_per_pixel
        self._steer(target=self._orbit.target + shift)

    def zoom(self, notches: float, pixel: Pixel, size: Size) -> None:
        """Zooms towards the point under the pointer."""
        orbit, camera = self._orbit, self._orbit.camera(size)
        ray = camera.ray(pixel)
        distance = float(np.clip(orbit.distance * _ZOOM_FACTOR**notches, 0.01, 1e7))
        aim = ray.at(orbit.distance / float(ray.direction @ camera.axes[2]))
        target = aim + (orbit.target - aim) * distance / orbit.distance
        self._steer(target=target, distance=distance)

    def move(self, held: Set[str], seconds: float) -> None:
        if any(wanted := _move_axes(held)):
            orbit = self._orbit
            speed = orbit.distance * math.tan(orbit.field_of_view / 2) * 1.4  # 0.7 views a second.
            shift = np.array(wanted) @ view_axes(orbit.yaw, 0.0) * speed * seconds
            self._steer(target=orbit.target + shift)

    def _steer(self, **changes: Any) -> None:
        """Changes fields of the orbit, and stops following the scene's viewpoint."""
        self._orbit, self._is_manual = replace(self._orbit, **changes), True


class FollowCamera(OrbitCamera):
    """A follow camera orbits a moving body. It starts on the side where `start` was."""

    def __init__(self, picture: Picture, scene: Scene, row: int, start: Camera) -> None:
        super().__init__()
        parts = [each.hull_points(np.flatnonzero(each.rows == row)) for each in scene.batches]
        points = np.concatenate([*parts, np.empty((0, 3))])
        extent = np.ptp(points, axis=0) if len(points) else np.ones(3)
        self._offset = np.array([0, extent[1] / 2, 0])
        distance = max(float(extent.max()), 0.1) * 9  # Nine times the body's size.
        self._steer(yaw=orbit_from(start).yaw, pitch=-0.5, distance=distance, is_overview=False)

    def follow(self, picture: Picture, row: int, size: Size) -> Camera:
        self._steer(target=clamp(picture.positions[row]) + self._offset)
        return self._orbit.camera(size)


class TopDownCamera(OrbitCamera):
    """A top-down camera looks straight down, with the plane's x to the right and y upward."""

    def look_down(self, picture: Picture, size: Size) -> Camera:
        """Returns the camera. Until the user moves it, it aims at the middle of the ground."""
        if not self._is_manual and size != self._framed_for:
            points = _points_to_frame(picture)
            low, high = (points.min(0), points.max(0)) if len(points) else (np.zeros(3),) * 2
            width, _, depth = high - low
            reach = max(depth, width * size[1] / size[0], 4.0) * 0.53  # Half, and a margin.
            target, distance = (low + high) / 2 * (1, 0, 1), reach / math.tan(_TOP_DOWN_FOV / 2)
            self._orbit = Orbit(target, 0.0, -math.pi / 2, distance, field_of_view=_TOP_DOWN_FOV)
            self._framed_for = size if len(points) else None
        return self._orbit.camera(size)

    def turn(self, delta: Pixel, camera: Camera) -> None:
        self.pan(delta, camera)


def _points_to_frame(picture: Picture) -> Floats:
    """Returns points that enclose the bounded space and the layers.

    A world with neither is framed by its bodies, apart from scenery.
    """
    areas: list[tuple[float, float]] = [each.levels.shape for each in picture.grounds]
    if picture.space is not None:
        areas.append((picture.space.height, picture.space.width))
    if areas:
        return clamp([(0, 0, 0), *((width, 0, -depth) for depth, width in areas)])
    actor_shape_ids = [key for key, shape in picture.shapes.items() if not shape.scenery]
    rows = (picture.serials != 0) & np.isin(picture.shape_ids, actor_shape_ids)
    positions = clamp(picture.positions[rows])
    return np.concatenate([positions - _FRAMING_MARGIN, positions + _FRAMING_MARGIN])


def eye_camera(picture: Picture, scene: Scene, row: int, size: Size) -> Camera:
    """Returns the view through a body's eyes, with its own heading, pitch and roll."""
    camera = BodyView(yaw=0.0, boom=0.0).camera(picture, scene, row, size)
    right, up, back = transforms.from_quaternion(picture.orientations[row])[:3, :3]
    return replace(camera, axes=np.array([right, up, -back]))
