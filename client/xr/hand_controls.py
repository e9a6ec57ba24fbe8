"""This module turns VR controllers and hands into pointing, clicks, grabs and locomotion."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from oris.client.entities import to_vector
from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Camera, Ray
from oris.client.render.scene.picking import Hit, pick
from oris.client.ui.interaction.gestures import SceneView
from oris.client.ui.interaction.sensors import SensorTracker
from oris.client.ui.session import InteractiveSession
from oris.client.xr import gizmos, locomotion
from oris.client.xr.play_area import ray_of, yaw_of
from oris.client.xr.rig import XrRig
from oris.client.xr.tracking import ControllerState, TrackingState
from oris.client.xr.ui_surface import UiSurface
from oris.protocol.intents import Click, Key
from oris.protocol.picture import row_of
from oris.protocol.tracking import HANDS
from oris.scene import transforms

_PRESS_LEVEL, _RELEASE_LEVEL = 0.6, 0.4  # Hysteresis keeps a half-pulled trigger from chattering.
_BEAM_OFFSET = 0.12  # The beam starts this many metres ahead of the fist.
_IDLE_BEAM_LENGTH = 1.5  # A beam that hits nothing is this long.
_TOUCH_DISTANCE = 0.08  # A hand touches a body within this distance of its bounding sphere.
_MAX_TOUCH_RADIUS = 0.5  # A larger body is grabbed only by pointing.
_SCENERY_RADIUS = 2.5  # A larger body is never grabbed.
_SCROLL_RATE = 12.0  # A full tilt of the stick scrolls this many wheel notches a second.
_BUTTONS = "trigger", "squeeze", "menu"
_IDLE_COLOR: gizmos.Rgba = 0.85, 0.93, 1.0, 0.55
_HOVER_COLOR: gizmos.Rgba = 1.0, 0.75, 0.15, 0.9
_TELEPORT_COLOR: gizmos.Rgba = 0.2, 0.9, 0.6, 0.9


class HandControls:
    """Hand controls act on each frame's controller states.

    A user who may not act can still select, move about and use the panels.
    """

    def __init__(self, session: InteractiveSession, rig: XrRig, surface: UiSurface) -> None:
        self._rig = rig
        self._surface = surface
        self._sender = sender = session.sender
        self._selection = session.selection
        self._can_act = not session.user.why_not("act")
        self._sensors = SensorTracker(sender.send, lambda _: None) if self._can_act else None
        self._stick = locomotion.TurnTeleportStick(rig.turn, self._teleport)
        self._pointer = "right"  # The hand that last pulled its trigger has the pointer.
        self._down: set[str] = set()  # These buttons are held, such as "left_trigger".
        self._is_on_surface = False  # Whether the beam points at a panel.
        self._is_trigger_down = False  # The pointer stays in one hand until its trigger is let go.
        self._is_trigger_aiming = False  # A hand with no stick aims a teleport with its trigger.
        self._offsets: dict[str, Floats] = {}  # Each held body's position, in its hand's frame.
        self._beam: tuple[Floats, Floats] | None = None  # Its start and its end.
        self._beam_color = _IDLE_COLOR
        self._destination: Floats | None = None  # Where the teleport being aimed would land.

    @property
    def hint(self) -> str | None:
        return self._sensors.hint if self._sensors else None

    def advance(self, tracking: TrackingState, view: SceneView, seconds: float) -> None:
        hands = tracking.hands
        pressed = self._update_buttons(hands)
        self._stick.advance(hands, may_aim=not self._is_on_surface)
        self._choose_pointer(hands, pressed)
        self._use_pointer(hands.get(self._pointer), view, pressed, seconds)
        for side in HANDS:
            self._grab(side, hands.get(side), view, pressed)
        if any(f"{side}_menu" in pressed for side in HANDS):
            self._surface.toggle(tracking.head)

        left, right = (hands[side].stick if side in hands else None for side in HANDS)
        if self._is_on_surface and right and abs(right[1]) > locomotion.DEAD_ZONE:
            self._surface.scroll(right[1] * _SCROLL_RATE * seconds)
        yaw = yaw_of(self._rig.room.to_world(tracking.head))
        self._rig.walk(locomotion.walk_velocity(left, yaw, view.scene), seconds)

    def gizmos(self, camera: Camera) -> list[gizmos.Gizmo]:
        found = []
        if self._destination is not None:
            found += [gizmos.ring(self._destination, _TELEPORT_COLOR)]
        if self._beam is not None:
            start, end = self._beam
            size = 0.006 * float(np.linalg.norm(end - camera.eye))  # Its apparent size is fixed.
            found += [gizmos.beam(start, end, camera.eye, self._beam_color)]
            found += [gizmos.dots(np.array([end]), size, camera, self._beam_color)]
        return found

    def _update_buttons(self, hands: Mapping[str, ControllerState]) -> set[str]:
        """Returns the newly pressed buttons, and sends each change as a key."""
        down = {
            f"{side}_{name}"
            for side, hand in hands.items()
            for name, level in zip(_BUTTONS, (hand.trigger, hand.squeeze, hand.menu), strict=True)
            if level > (_RELEASE_LEVEL if f"{side}_{name}" in self._down else _PRESS_LEVEL)
        }
        pressed, released, self._down = down - self._down, self._down - down, down
        for name in sorted(pressed | released) if self._can_act else ():
            self._sender.send(Key(name, name in pressed))
        return pressed

    def _choose_pointer(self, hands: Mapping[str, ControllerState], pressed: set[str]) -> None:
        if self._is_trigger_down:
            return
        pulled = [side for side in HANDS if f"{side}_trigger" in pressed]
        if self._stick.is_aiming:
            self._pointer = "right"
        elif pulled or (hands and self._pointer not in hands):
            self._pointer = (pulled or sorted(hands))[-1]  # The right hand wins a tie.

    def _use_pointer(
        self, hand: ControllerState | None, view: SceneView, pressed: set[str], seconds: float
    ) -> None:
        ray = ray_of(self._rig.room.to_world(hand.pose)) if hand else None
        ray = ray and replace(ray, origin=ray.at(_BEAM_OFFSET))
        trigger = f"{self._pointer}_trigger"
        self._update_beam(view, ray)
        if hand and ray and trigger in pressed:
            self._press(view, ray, has_stick=hand.stick is not None)
        elif self._is_trigger_down and trigger not in self._down:
            self._release(view, ray)
        if self._sensors:
            self._sensors.advance(view, None if self._is_on_surface else ray, seconds)

    def _hit(self, view: SceneView, ray: Ray, side: str) -> Hit | None:
        """Returns what the ray hits, unless that is one of the user's own parts."""
        parts = self._rig.parts
        hit = pick(view.scene, ray, row_of(view.picture, parts.get(side)))
        return None if hit is None or view.picture.names[hit.row] in parts.values() else hit

    def _update_beam(self, view: SceneView, ray: Ray | None) -> None:
        is_aiming = self._stick.is_aiming or self._is_trigger_aiming
        distance = self._surface.point(None if is_aiming else ray, self._rig.room)
        self._is_on_surface, self._beam, self._destination = distance is not None, None, None
        if ray is not None and is_aiming:
            self._destination = locomotion.teleport_target(view.scene, ray)
            self._beam, self._beam_color = (ray.origin, self._destination), _TELEPORT_COLOR
        elif ray is not None:
            hit = None if distance else self._hit(view, ray, self._pointer)
            is_hovering = bool(distance or (hit and (hit.sensors or not _is_scenery(view, hit))))
            end = ray.at(distance or (hit.distance if hit else _IDLE_BEAM_LENGTH))
            self._beam = ray.origin, end
            self._beam_color = _HOVER_COLOR if is_hovering else _IDLE_COLOR

    def _press(self, view: SceneView, ray: Ray, has_stick: bool) -> None:
        """Handles the trigger. On the ground, a hand with no stick aims a teleport."""
        self._is_trigger_down = True
        if self._is_on_surface:
            self._surface.press(True)
            return
        hit = self._hit(view, ray, self._pointer)
        is_ground = hit is None or (_is_scenery(view, hit) and not hit.sensors)
        if is_ground and not has_stick:
            self._is_trigger_aiming = ray.direction[1] < 0
        elif hit is not None:
            name = view.picture.names[hit.row]
            if not _is_scenery(view, hit):
                self._selection.select(name)
            if self._sensors:
                self._sensors.press(view, ray)
                self._sender.send(Click(name))

    def _release(self, view: SceneView, ray: Ray | None) -> None:
        """Handles the end of a pull. With no `ray`, the hand's tracking was lost."""
        self._is_trigger_down = False
        self._surface.press(False)
        if self._is_trigger_aiming and ray is not None:
            self._teleport()
        self._is_trigger_aiming = False
        if self._sensors:
            self._sensors.release(view, ray)

    def _teleport(self) -> None:
        if self._destination is not None:
            self._rig.teleport(self._destination)

    def _grab(
        self, side: str, hand: ControllerState | None, view: SceneView, pressed: set[str]
    ) -> None:
        holding, button = self._rig.holding, f"{side}_squeeze"
        if hand is None or button not in self._down or not self._can_act:
            holding.pop(side, None)
            return
        pose = self._rig.room.to_world(hand.pose)
        if button in pressed and not (self._is_on_surface and side == self._pointer):
            if (row := self._grab_target(view, pose, side)) is not None:
                holding[side] = view.picture.names[row]
                self._offsets[side] = pose[:3, :3] @ (view.picture.positions[row] - pose[3, :3])
        elif (
            self._selection.movable
            and self._surface.is_shown
            and holding.get(side, "") == self._selection.name
        ):
            position = transforms.apply(pose, self._offsets[side])
            self._sender.place(holding[side], to_vector(position))

    def _grab_target(self, view: SceneView, hand: Floats, side: str) -> int | None:
        """Returns the nearest small body that the hand touches, or else points at."""
        own = set(self._rig.parts.values())
        touched: list[tuple[float, int]] = []
        for batch in view.scene.batches:
            gaps = np.linalg.norm(batch.centres - hand[3, :3, None], axis=0)  # Centres are columns.
            near = (gaps < batch.radii + _TOUCH_DISTANCE) & (batch.radii < _MAX_TOUCH_RADIUS)
            touched += zip(gaps[near].tolist(), batch.rows[near].tolist(), strict=True)
        for _, row in sorted(touched):
            shape = view.picture.shapes[int(view.picture.shape_ids[row])]
            if view.picture.names[row] not in own and not shape.scenery:
                return int(row)
        hit = self._hit(view, ray_of(hand), side)
        return None if hit is None or _is_scenery(view, hit) else hit.row


def _is_scenery(view: SceneView, hit: Hit) -> bool:
    shape = view.picture.shapes[int(view.picture.shape_ids[hit.row])]
    return shape.scenery or hit.radius > _SCENERY_RADIUS
