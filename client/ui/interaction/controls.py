"""This module holds the keyboard, mouse and gamepad controls of a user in a served world."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

from oris.client import User
from oris.client.render.arrays import Size
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.framing import orbit_from
from oris.client.render.scene.scene import Scene
from oris.client.ui.interaction.cameras import BodyCamera, FollowCamera, TopDownCamera, eye_camera
from oris.client.ui.interaction.gestures import MousePress, PickTarget, SceneView
from oris.client.ui.interaction.input_sender import InputSender
from oris.client.ui.interaction.orbit_controls import OrbitControls
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.windowing.input_events import FileDrop, InputEvent, KeyEvent, Pixel
from oris.protocol.intents import Click, Drag, Key
from oris.protocol.picture import Picture, Vector, row_of

_DOUBLE_CLICK_SECONDS = 0.4
_MAX_STICK_TURN_SECONDS = 0.1  # A slow frame must not spin the view.


class UserControls(OrbitControls):
    """User controls steer the user's body, select and drag, and forward input to the world.

    A user with no body gets the orbit controls of the base class.
    """

    def __init__(
        self, user: User, sender: InputSender, notify: Callable[[str], None], selection: Selection
    ) -> None:
        self._can_act = user.role != "spectator"
        super().__init__(sender.send if self._can_act else None, notify)
        self.body_camera = BodyCamera()
        self.selection = selection
        self.sticks: Mapping[str, float] = {}  # These are the axes of the user's controllers.
        self.muted = False
        self._talk_key: str | None = None  # The physical push-to-talk key, while it is held.
        self.on_double_click: Callable[[], None] = lambda: None
        self.on_drop: Callable[[Path, Vector], None] = lambda path, position: None
        self._user = user
        self._sender = sender
        self._steered_serial = 0  # The serial of the body that is being steered, or 0 for none.
        self._is_body_view = False  # Whether `body_camera` drew the last frame.
        self._free_camera, self._top_down_camera = self._orbit_camera, TopDownCamera()
        self._follow_camera: FollowCamera | None = None
        self._last_clicked, self._since_click = "", math.inf

    @property
    def talking(self) -> bool:
        return self._talk_key is not None

    def view(self, picture: Picture, scene: Scene, size: Size, loading: bool) -> SceneView:
        row = row_of(picture, self._user.agent or self._user.avatar)
        if row is None:
            self._steered_serial = 0
            camera = self._free_camera.camera(scene, size, loading)
        else:
            camera = self.body_camera.camera(picture, scene, row, size)
            if picture.serials[row] != self._steered_serial:
                # The first body starts at rest. After a change of body, None resends the move.
                known = None if self._steered_serial else self.body_camera.move(set())
                self._sender.assume_move(known)
                self._steered_serial = int(picture.serials[row])
        other = self._mode_camera(picture, scene, camera)
        self._is_body_view = row is not None and other is None
        return SceneView(picture, scene, other or camera, row)

    def _mode_camera(self, picture: Picture, scene: Scene, own: Camera) -> Camera | None:
        """Returns the camera of the selection's mode, or None for the user's own.

        It also chooses the orbit camera that the mouse controls.
        """
        camera_mode, row = self.selection.camera_mode, row_of(picture, self.selection.name)
        self._orbit_camera = self._free_camera
        if camera_mode == "follow" and row is not None:
            self._follow_camera = self._follow_camera or FollowCamera(picture, scene, row, own)
            self._orbit_camera = self._follow_camera
            return self._follow_camera.follow(picture, row, own.size)
        self._follow_camera = None
        if camera_mode == "eyes" and row is not None:
            return eye_camera(picture, scene, row, own.size)
        if camera_mode == "above":
            self._orbit_camera = self._top_down_camera
            return self._top_down_camera.look_down(picture, own.size)
        return None

    def _handle_event(self, event: InputEvent, view: SceneView) -> None:
        if isinstance(event, FileDrop):
            for path in event.paths:
                self.on_drop(path, view.drop_point(event.pixel))
        else:
            super()._handle_event(event, view)

    def _key_down(self, event: KeyEvent) -> None:
        super()._key_down(event)
        if event.command == "m" and not event.control:
            self._talk_key = event.physical
        if self._can_act:
            self._sender.send(Key(event.name, down=True))

    def _key_up(self, physical: str) -> None:
        if self._can_act and physical in self._held:
            self._sender.send(Key(self._held[physical], down=False))
        if physical == self._talk_key:
            self._talk_key = None
        super()._key_up(physical)

    def _run_key_command(self, name: str, view: SceneView) -> None:
        match name:
            case "f":
                self.body_camera.flying = not self.body_camera.flying
            case "n":
                self.muted = not self.muted
                self._notify("Sound is off. N turns it on." if self.muted else "Sound is on.")
            case "v":
                self.body_camera.first_person = not self.body_camera.first_person
            case "t" if self._user.agent is not None:
                self._sender.enqueue(self._user.release)
            case "t" if self._can_act:
                self._take_over(view.target_at(self._aim_pixel(view)))
            case "escape" if not self.captured and self.selection.camera_mode != "own":
                self.selection.camera_mode = "own"
            case "escape" if not self.captured:
                self.selection.select(None)
            case _:
                super()._run_key_command(name, view)

    def _take_over(self, target: PickTarget | None) -> None:
        name = self.selection.name if target is None or target.scenery else target.name
        if name is None:
            self._notify("Point at an agent, then press T to take it over.")
        else:
            self._sender.enqueue(lambda: self._user.take_over(name))
            self.selection.camera_mode = "own"

    def _click(self, target: PickTarget) -> None:
        """Selects the target, and sends the click.

        Scenery needs a double click, so that a click to leave a panel keeps the selection.
        """
        twice = target.name == self._last_clicked and self._since_click < _DOUBLE_CLICK_SECONDS
        self._last_clicked, self._since_click = target.name, 0.0
        if twice or not target.scenery:
            self.selection.select(target.name)
        if twice:
            self.on_double_click()
        if self._can_act:
            self._sender.send(Click(target.name))

    def _drag(self, press: MousePress, delta: Pixel, view: SceneView) -> None:
        target = press.target
        if self._can_act and target is not None and not target.scenery:
            to = target.drag_position(self._aim_pixel(view), view.camera)
            if self.selection.movable and target.name == self.selection.name:
                self._sender.place(target.name, to)
            else:
                self._sender.drag = Drag(target.name, to)
        elif self.selection.camera_mode == "own":
            super()._drag(press, delta, view)
        elif not self.captured:
            self._turn(delta, view)

    def _turn(self, delta: Pixel, view: SceneView) -> None:
        camera = self.body_camera if self._is_body_view else self._orbit_camera
        camera.turn(delta, view.camera)

    def _zoom(self, notches: float, view: SceneView) -> None:
        if self._is_body_view:
            self.body_camera.zoom(notches)
        else:
            super()._zoom(notches, view)

    def _move(self, held: set[str], view: SceneView, seconds: float) -> None:
        # A frame's time is capped, or a few slow frames would split a double click.
        self._since_click += min(seconds, _DOUBLE_CLICK_SECONDS / 5)
        if any(look := self._stick("right")):
            # Full tilt turns as fast as a drag of the view's height each second.
            pixels = view.camera.size[1] * min(seconds, _MAX_STICK_TURN_SECONDS)
            self._turn((look[0] * pixels, -look[1] * pixels), view)
        if view.own_row is None:
            super()._move(held, view, seconds)
            self._sender.look_from(self._orbit_camera.target)
        else:
            self.body_camera.extend_boom(seconds)
            # Under another camera, W still moves up the screen.
            ahead = None if self._is_body_view else orbit_from(view.camera).yaw
            self._sender.move = self.body_camera.move(held, ahead, self._stick("left"))
        self._sender.advance(seconds)

    def _stick(self, side: str) -> tuple[float, float]:
        return self.sticks.get(f"{side}_x", 0.0), self.sticks.get(f"{side}_y", 0.0)
