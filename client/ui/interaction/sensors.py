"""This module detects when a user triggers a model's VRML sensors, and reports it to the world."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import TypeAlias

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.render.scene.camera import Ray
from oris.client.render.scene.culling import frustum_planes
from oris.client.render.scene.instances import SensorInstance
from oris.client.render.scene.picking import Hit, pick_sensors
from oris.client.render.scene.scene import SensorVolumes
from oris.client.ui.interaction.drag_sensors import SensorDrag
from oris.client.ui.interaction.gestures import SceneView
from oris.protocol.intents import Sense
from oris.protocol.limits import MAX_SHORT_TEXT_LENGTH
from oris.protocol.picture import EYE_HEIGHT, join_sensor
from oris.scene import transforms
from oris.scene.behaviour import Value
from oris.scene.sensors import DRAG_OUTPUTS

_Key: TypeAlias = tuple[str, str]  # The name of a body, and the name of a sensor in its model.
_Sensors: TypeAlias = dict[_Key, SensorInstance]

_REPORT_INTERVAL = 1 / 30  # Continuous values are reported at most once in this many seconds.
_MAX_VOLUMES = 32  # A user is inside at most this many sensors at once.
_PROBE_OFFSETS = np.outer([1, 0.5, 0.05], (0, EYE_HEIGHT, 0))  # Head, waist and feet are probed.


class SensorTracker:
    """A sensor tracker sends `Sense` intents for hovering, pressing, dragging and entering.

    The pointer is a ray, from the mouse or from a hand. `go_to_viewpoint` is called with the
    viewpoint that a clicked Anchor names.
    """

    def __init__(
        self, send: Callable[[Sense], None], go_to_viewpoint: Callable[[str], None]
    ) -> None:
        self.hint: str | None = None  # The description of the sensor under the pointer.
        self._send = send
        self._go_to_viewpoint = go_to_viewpoint
        self._hovered: set[_Key] = set()  # The TouchSensors under the pointer.
        self._inside: set[_Key] = set()  # The ProximitySensors entered, and VisibilitySensors seen.
        self._pressed: _Sensors = {}
        self._drags: dict[_Key, SensorDrag] = {}
        self._reported: dict[_Key, Value] = {}  # The values last sent, so as not to repeat them.
        self._since_report = _REPORT_INTERVAL

    @property
    def is_dragging(self) -> bool:
        return bool(self._drags)

    def press(self, view: SceneView, ray: Ray) -> None:
        hit, self._pressed = _sensors_at(view, ray)
        self._update_hover(self._pressed)
        for key, sensor in self._pressed.items():
            if sensor.node.kind != "Anchor":
                self._send(Sense(*key, "press"))
            if hit and sensor.node.kind in DRAG_OUTPUTS:
                self._drags[key] = SensorDrag(sensor, ray, hit.distance)

    def release(self, view: SceneView, ray: Ray | None, *, was_drag: bool = False) -> None:
        """Ends a press. It counts as a touch unless it `was_drag`, or there is no ray."""
        if ray is not None:
            self._report_drags(ray)
        touched = {} if was_drag or ray is None else _sensors_at(view, ray)[1]
        for key, sensor in self._pressed.items():
            kind, url = sensor.node.kind, sensor.node.strings.get("url", "").partition("\n")[0]
            if key in touched and kind not in DRAG_OUTPUTS:
                self._send(Sense(*key, "touch"))
                if url.startswith("#"):
                    self._go_to_viewpoint(url[1:])
            if kind != "Anchor":
                self._send(Sense(*key, "release"))
            self._reported.pop(key, None)
        self._pressed, self._drags = {}, {}

    def advance(self, view: SceneView, ray: Ray | None, seconds: float) -> None:
        self._since_report += seconds
        if self._since_report < _REPORT_INTERVAL:
            return
        self._since_report = 0.0
        if ray is not None and self._drags:
            self._report_drags(ray)
        elif ray is not None:
            self._update_pointer(view, ray)
        self._update_volumes(view)

    def _update_pointer(self, view: SceneView, ray: Ray) -> None:
        hit, sensors = _sensors_at(view, ray)
        self._update_hover(sensors)
        descriptions = (each.node.strings.get("description", "") for each in sensors.values())
        self.hint = max(descriptions, default=None)  # `max` prefers any description to "".
        for key, sensor in sensors.items():
            if hit and sensor.wants_tracking:
                point = _to_local(ray.at(hit.distance), sensor.transform)
                self._report(key, "over", tuple(point.tolist()))

    def _update_hover(self, sensors: _Sensors) -> None:
        over = {key for key, sensor in sensors.items() if sensor.node.kind == "TouchSensor"}
        self._send_transitions(self._hovered, over, "over", "out")
        self._hovered = over

    def _update_volumes(self, view: SceneView) -> None:
        probes = np.array([view.camera.eye])  # A user with no body is probed at the camera alone.
        if view.own_row is not None:
            probes = clamp(view.picture.positions[view.own_row]) + _PROBE_OFFSETS
        found = (_triggered_sensors(each, view, probes) for each in view.scene.sensor_volumes)
        inside = _by_key(view, tuple(islice(chain.from_iterable(found), _MAX_VOLUMES)))
        self._send_transitions(self._inside, set(inside), "enter", "exit")
        self._inside = set(inside)
        for key, sensor in inside.items():
            if sensor.wants_tracking:
                sensor_axes = transforms.unit(sensor.transform[:3, :3])
                right, up, forward = view.camera.axes
                turn = np.array([right, up, -forward]) @ sensor_axes.T  # VRML's viewer faces -Z.
                position = _to_local(probes[0], sensor.transform).tolist()
                self._report(key, "move", (*position, *transforms.axis_and_angle(turn)))

    def _send_transitions(self, before: set[_Key], now: set[_Key], start: str, end: str) -> None:
        for key in sorted(before - now):
            self._reported.pop(key, None)
            self._send(Sense(*key, end))
        for key in sorted(now - before):
            self._send(Sense(*key, start))

    def _report_drags(self, ray: Ray) -> None:
        for key, drag in self._drags.items():
            if (output := drag.output(ray)) is not None:
                self._report(key, "drag", output)

    def _report(self, key: _Key, event: str, values: Value) -> None:
        if values != self._reported.get(key):
            self._reported[key] = values
            self._send(Sense(*key, event, tuple(clamp(values).tolist())))


def _sensors_at(view: SceneView, ray: Ray) -> tuple[Hit | None, _Sensors]:
    hit = pick_sensors(view.scene, ray, view.own_row)
    return hit, _by_key(view, hit.sensors if hit else ())


def _by_key(view: SceneView, sensors: tuple[SensorInstance, ...]) -> _Sensors:
    """Returns the sensors by key, leaving out any whose name the protocol would refuse."""
    named = ((join_sensor(each.part, each.name), each) for each in sensors)
    return {
        (view.picture.names[sensor.row], name): sensor
        for name, sensor in named
        if len(name) <= MAX_SHORT_TEXT_LENGTH and name.isprintable()
    }


def _triggered_sensors(
    volumes: SensorVolumes, view: SceneView, probes: Floats
) -> Iterator[SensorInstance]:
    """Yields the ProximitySensors that hold a probe, or the VisibilitySensors in view."""
    axes, centres = volumes.boxes[:, :3, :3], volumes.boxes[:, 3, :3]
    if volumes.kind == "VisibilitySensor":
        planes = frustum_planes(view.camera.view_projection(near=0.1, far=1.0))  # Sides only.
        reach = np.abs(axes @ planes[:, :3].T).sum(axis=1)  # Each box's extent towards each plane.
        in_view = (centres @ planes[:, :3].T + planes[:, 3] + reach > 0).all(axis=1)
        candidates = np.flatnonzero(in_view).tolist()
    else:
        # Bounding spheres rule most out. In its own coordinates, a box runs from -1 to 1.
        gaps = np.linalg.norm(centres - probes[-1], axis=1) - EYE_HEIGHT
        near = np.flatnonzero(gaps <= np.linalg.norm(axes, axis=2).sum(axis=1)).tolist()
        candidates = [
            n for n in near if np.abs(_to_local(probes, volumes.boxes[n])).max(-1).min() <= 1
        ]
    return (sensor for sensor in map(volumes.sensor, candidates) if sensor.row != view.own_row)


def _to_local(points: Floats, transform: Floats) -> Floats:
    local: Floats = (points - transform[3, :3]) @ np.linalg.pinv(transform[:3, :3])
    return local
