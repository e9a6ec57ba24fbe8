"""Notices when a user works a model's sensors: by pointing, pressing, dragging or being there."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TypeAlias

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.render.scene.culling import frustum_planes
from oris.client.render.scene.instances import SensorInstance
from oris.client.render.scene.picking import Hit, pick_sensors
from oris.client.render.scene.scene import SensorVolumes
from oris.client.ui.interaction.drag_sensors import SensorDrag
from oris.client.ui.interaction.gestures import SceneView
from oris.client.ui.windowing.input_events import Pixel
from oris.protocol.intents import Sense
from oris.protocol.limits import MAX_TARGET_LENGTH
from oris.protocol.picture import EYE_HEIGHT, join_sensor
from oris.scene import transforms
from oris.scene.behaviour import Value
from oris.scene.sensors import DRAG_OUTPUTS

_SensorKey: TypeAlias = tuple[str, str]  # A body's name, and a sensor's as `Sense` has it.

_REPORT_INTERVAL = 1 / 30  # The least time between two reports of what changes all the time.
_MAX_REGIONS = 32  # That a user is in at once.
_PROBE_OFFSETS = np.outer([1, 0.5, 0.05], (0, EYE_HEIGHT, 0))  # An avatar enters with any of these.


class SensorTracker:
    def __init__(
        self, send: Callable[[Sense], None], go_to_viewpoint: Callable[[str], None]
    ) -> None:
        """`visit` is given the viewpoint that a clicked Anchor names."""
        self.hint: str | None = None
        self._send = send
        self._go_to_viewpoint = go_to_viewpoint
        self._over: set[_SensorKey] = set()
        self._inside: set[_SensorKey] = set()
        self._pressed: dict[_SensorKey, SensorInstance] = {}
        self._drags: dict[_SensorKey, SensorDrag] = {}
        self._reported: dict[_SensorKey, Value] = {}
        self._since_report = _REPORT_INTERVAL

    @property
    def is_dragging(self) -> bool:
        return bool(self._drags)

    def press(self, view: SceneView, pixel: Pixel) -> None:
        hit, self._pressed = _sensors_at(view, pixel)
        self._update_hover(self._pressed)
        for key, sensor in self._pressed.items():
            if sensor.actor.kind != "Anchor":
                self._send(Sense(*key, "press"))
            if hit and sensor.actor.kind in DRAG_OUTPUTS:
                self._drags[key] = SensorDrag(sensor, view.camera.ray(pixel), hit.distance)

    def release(self, view: SceneView, pixel: Pixel, *, slipped: bool) -> None:
        """A press that `slipped` was meant to turn the view, and is no touch."""
        self._report_drags(view, pixel)
        touched = {} if slipped else _sensors_at(view, pixel)[1]
        for key, sensor in self._pressed.items():
            kind, url = sensor.actor.kind, sensor.actor.strings.get("url", "").partition("\n")[0]
            if key in touched and kind not in DRAG_OUTPUTS:
                self._send(Sense(*key, "touch"))
                if url.startswith("#"):
                    self._go_to_viewpoint(url[1:])
            if kind != "Anchor":
                self._send(Sense(*key, "release"))
            self._reported.pop(key, None)
        self._pressed, self._drags = {}, {}

    def advance(self, view: SceneView, pixel: Pixel | None, seconds: float) -> None:
        self._since_report += seconds
        if self._since_report < _REPORT_INTERVAL:
            return
        self._since_report = 0.0
        if pixel is not None and self._drags:
            self._report_drags(view, pixel)
        elif pixel is not None:
            self._update_pointer(view, pixel)
        self._update_regions(view)

    def _update_pointer(self, view: SceneView, pixel: Pixel) -> None:
        hit, sensors = _sensors_at(view, pixel)
        self._update_hover(sensors)
        descriptions = (each.actor.strings.get("description", "") for each in sensors.values())
        self.hint = max(descriptions, default=None)
        for key, sensor in sensors.items():
            if hit and sensor.wants_tracking:
                point = view.camera.ray(pixel).at(hit.distance)
                self._report(key, "over", tuple(_to_local(point, sensor.transform).tolist()))

    def _update_hover(self, sensors: Mapping[_SensorKey, SensorInstance]) -> None:
        over = {key for key, sensor in sensors.items() if sensor.actor.kind == "TouchSensor"}
        self._send_transitions(self._over, over, "over", "out")
        self._over = over

    def _update_regions(self, view: SceneView) -> None:
        places = view.camera.eye[None]
        if view.own_row is not None:
            places = clamp(view.picture.positions[view.own_row]) + _PROBE_OFFSETS
        found = (
            sensor
            for region in view.scene.sensor_volumes
            for sensor in _triggered_sensors(region, view, places)
        )
        inside = _by_key(view, tuple(islice(found, _MAX_REGIONS)))
        self._send_transitions(self._inside, set(inside), "enter", "exit")
        self._inside = set(inside)
        for key, sensor in inside.items():
            if sensor.wants_tracking:
                turn = (
                    view.camera.axes
                    * [[1], [1], [-1]]
                    @ transforms.unit(sensor.transform[:3, :3]).T
                )
                pose = (
                    *_to_local(places[0], sensor.transform).tolist(),
                    *transforms.axis_and_angle(turn),
                )
                self._report(key, "move", pose)

    def _send_transitions(
        self, before: set[_SensorKey], now: set[_SensorKey], enter_event: str, exit_event: str
    ) -> None:
        for key in sorted(before - now):
            self._reported.pop(key, None)
            self._send(Sense(*key, exit_event))
        for key in sorted(now - before):
            self._send(Sense(*key, enter_event))

    def _report_drags(self, view: SceneView, pixel: Pixel) -> None:
        for key, drag in self._drags.items():
            if (output := drag.output(view.camera.ray(pixel))) is not None:
                self._report(key, "drag", output)

    def _report(self, key: _SensorKey, event: str, values: Value) -> None:
        if values != self._reported.get(key):
            self._reported[key] = values
            self._send(Sense(*key, event, tuple(clamp(values).tolist())))


def _sensors_at(
    view: SceneView, pixel: Pixel
) -> tuple[Hit | None, dict[_SensorKey, SensorInstance]]:
    hit = pick_sensors(view.scene, view.camera.ray(pixel), view.own_row)
    return hit, _by_key(view, hit.sensors if hit else ())


def _by_key(
    view: SceneView, sensors: tuple[SensorInstance, ...]
) -> dict[_SensorKey, SensorInstance]:
    """Without those whose names could not be sent."""
    named = ((join_sensor(each.part, each.name), each) for each in sensors)
    return {
        (view.picture.names[sensor.row], name): sensor
        for name, sensor in named
        if len(name) <= MAX_TARGET_LENGTH and name.isprintable()
    }


def _triggered_sensors(
    region: SensorVolumes, view: SceneView, places: Floats
) -> Iterator[SensorInstance]:
    """The copies of a ProximitySensor that the user is in, or of a VisibilitySensor in view."""
    axes, centres = region.boxes[:, :3, :3], region.boxes[:, 3, :3]
    if region.kind == "VisibilitySensor":
        sides = frustum_planes(view.camera.view_projection(0.1, 1.0))
        reach = np.abs(axes @ sides[:, :3].T).sum(axis=1)
        in_view = (centres @ sides[:, :3].T + sides[:, 3] + reach > 0).all(axis=1)
        candidates = np.flatnonzero(in_view).tolist()
    else:
        gaps = np.linalg.norm(centres - places[-1], axis=1) - EYE_HEIGHT
        near = np.flatnonzero(gaps <= np.linalg.norm(axes, axis=2).sum(axis=1)).tolist()
        candidates = [
            n for n in near if np.abs(_to_local(places, region.boxes[n])).max(-1).min() <= 1
        ]
    return (sensor for sensor in map(region.sensor, candidates) if sensor.row != view.own_row)


def _to_local(points: Floats, frame: Floats) -> Floats:
    local: Floats = (points - frame[3, :3]) @ np.linalg.pinv(frame[:3, :3])
    return local
