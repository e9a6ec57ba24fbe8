"""This module holds the keyboard and mouse controls of a viewer who has no body."""

import math
from collections.abc import Callable, Iterable

from oris.client.render.arrays import Size
from oris.client.render.scene.camera import Ray
from oris.client.render.scene.scene import Scene
from oris.client.ui.interaction.cameras import OrbitCamera
from oris.client.ui.interaction.gestures import MousePress, PickTarget, SceneView
from oris.client.ui.interaction.sensors import SensorTracker
from oris.client.ui.windowing.input_events import (
    InputEvent,
    KeyEvent,
    MouseButtonEvent,
    MouseMove,
    MouseWheel,
    Pixel,
)
from oris.protocol.intents import Sense
from oris.protocol.picture import Picture


class OrbitControls:
    """Orbit controls move an orbit camera. Given `sense`, they also trigger models' sensors."""

    def __init__(
        self, sense: Callable[[Sense], None] | None, notify: Callable[[str], None]
    ) -> None:
        self.captured = False  # A captured mouse turns the view with no button down.
        self._notify = notify
        self._orbit_camera = camera = OrbitCamera()
        self._sensors = SensorTracker(sense, camera.go_to_viewpoint) if sense else None
        self._held: dict[str, str] = {}  # This maps each held physical key to its name.
        self._tapped: set[str] = set()  # Keys pressed in this frame, even if released again.
        self._pointer: Pixel | None = None
        self._press: MousePress | None = None  # The button that is down, if any.

    @property
    def hint(self) -> str | None:
        """Returns the description of the sensor under the pointer, or None if there is none."""
        return self._sensors.hint if self._sensors else None

    def view(self, picture: Picture, scene: Scene, size: Size, loading: bool) -> SceneView:
        return SceneView(picture, scene, self._orbit_camera.camera(scene, size, loading), None)

    def handle(self, events: Iterable[InputEvent], view: SceneView, seconds: float) -> None:
        """Acts on one frame's input."""
        for each in events:
            self._handle_event(each, view)
        held, self._tapped = self._held.keys() | self._tapped, set()
        self._move(held, view, seconds)
        if self._sensors is not None:
            pointing = self.captured or self._pointer is not None
            self._sensors.advance(view, self._aim_ray(view) if pointing else None, seconds)

    def _handle_event(self, event: InputEvent, view: SceneView) -> None:
        match event:
            case KeyEvent(down=False):
                self._key_up(event.physical)
            case KeyEvent(repeat=False):
                self._key_down(event)
                if not event.control:
                    self._run_key_command(event.command, view)
            case MouseButtonEvent():
                self._on_button(event, view)
            case MouseMove():
                self._on_motion(event, view)
            case MouseWheel(notches):
                self._zoom(notches, view)

    def _aim_pixel(self, view: SceneView) -> Pixel:
        """Returns the pointer's pixel, or the view's centre if there is no pointer."""
        width, height = view.camera.size
        return (width / 2, height / 2) if self.captured or not self._pointer else self._pointer

    def _aim_ray(self, view: SceneView) -> Ray:
        return view.camera.ray(self._aim_pixel(view))

    def _key_down(self, event: KeyEvent) -> None:
        self._held[event.physical] = event.name
        self._tapped.add(event.physical)

    def _key_up(self, physical: str) -> None:
        self._held.pop(physical, None)

    def _run_key_command(self, name: str, view: SceneView) -> None:
        match name:
            case "r":
                self._orbit_camera.go_to_viewpoint(None)
            case "page_down" | "page_up" if view.own_row is None:
                step = 1 if name == "page_down" else -1
                self._notify(self._orbit_camera.cycle_viewpoint(view.scene, step))
            case "tab":
                self.captured = not self.captured
            case "escape":
                self.captured = False

    def _on_button(self, event: MouseButtonEvent, view: SceneView) -> None:
        self._pointer = event.pixel
        press, sensors = self._press, self._sensors if event.button == "left" else None
        if event.down and press is None:
            target = view.target_at(self._aim_pixel(view)) if event.button == "left" else None
            self._press = MousePress(event.button, target)
            if sensors is not None:
                sensors.press(view, self._aim_ray(view))
        elif not event.down and press is not None and press.button == event.button:
            self._press = None
            if sensors is not None:
                sensors.release(view, self._aim_ray(view), was_drag=press.dragging)
            if press.target is not None and not press.dragging:
                self._click(press.target)

    def _on_motion(self, motion: MouseMove, view: SceneView) -> None:
        self._pointer = motion.pixel
        if self.captured:
            self._turn(motion.delta, view)
        if (press := self._press) is not None:
            press.distance += math.hypot(*motion.delta)
            if press.dragging and not (self._sensors and self._sensors.is_dragging):
                self._drag(press, motion.delta, view)

    def _click(self, target: PickTarget) -> None:
        self._notify(target.name)

    def _drag(self, press: MousePress, delta: Pixel, view: SceneView) -> None:
        if view.own_row is None and (press.button != "left" or "shift" in self._held):
            self._orbit_camera.pan(delta, view.camera)
        elif not self.captured:
            self._turn(delta, view)

    def _turn(self, delta: Pixel, view: SceneView) -> None:
        self._orbit_camera.turn(delta, view.camera)

    def _zoom(self, notches: float, view: SceneView) -> None:
        self._orbit_camera.zoom(notches, self._aim_pixel(view), view.camera.size)

    def _move(self, held: set[str], view: SceneView, seconds: float) -> None:
        self._orbit_camera.move(held, seconds)
