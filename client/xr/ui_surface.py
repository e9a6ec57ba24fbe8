"""This module shows the workbench in VR, as world-space UI."""

import moderngl
import numpy as np

from oris.client.render.arrays import Floats
from oris.client.render.scene.camera import Ray
from oris.client.ui.overlay.gui import Gui
from oris.client.ui.overlay.hud import Hud
from oris.client.ui.windowing.input_events import (
    InputEvent,
    MouseButtonEvent,
    MouseMove,
    MouseWheel,
    Pixel,
)
from oris.client.xr.gizmos import Gizmo
from oris.client.xr.play_area import PlayArea, matrix_of, yaw_of
from oris.protocol.tracking import TrackedPose
from oris.scene import transforms

SIZE = 1440, 900  # In pixels.
_SIZE_METRES = 1.6, 1.0
_DISTANCE = 1.25  # The surface appears this many metres ahead of the user.
_DROP_BELOW_EYES = 0.12
_TEXT_SCALE = 1.25
_DRAG_THRESHOLD = 12.0  # A hand may shake this many pixels with the trigger down, and still click.
_NO_PIXEL = -1e4, -1e4  # The mouse is put here, far off the surface, when the ray misses.


class UiSurface:
    """A UI surface is a textured quad in the play area. A hand's ray acts as its mouse."""

    def __init__(self, context: moderngl.Context, gui: Gui, overlay: Hud) -> None:
        self.is_shown = False
        self._gui = gui
        self._overlay = overlay
        self._texture = context.texture(SIZE, 4)
        self._texture.repeat_x = self._texture.repeat_y = False
        self._texture.anisotropy = 8
        self._texture.build_mipmaps()  # Done later, this would detach the framebuffer on Mesa.
        self._target = context.framebuffer(self._texture)
        self._quad = np.eye(3)  # The rows are its lower left corner and its two sides.
        self._events: list[InputEvent] = []
        self._pixel: Pixel = _NO_PIXEL
        self._is_pressed = False
        self._is_dragging = False

    def show(self, head: TrackedPose) -> None:
        """Stands the surface upright before the user's face. It then moves with the play area."""
        turn = transforms.rotation((0.0, 1.0, 0.0), yaw_of(matrix_of(head)))[:3, :3]
        (width, height), self.is_shown = _SIZE_METRES, True
        corner = -width / 2, -height / 2 - _DROP_BELOW_EYES, -_DISTANCE
        self._quad = np.array([corner, (width, 0, 0), (0, height, 0)]) @ turn
        self._quad[0] += head.position

    def toggle(self, head: TrackedPose) -> None:
        if self.is_shown:
            self.press(False)
            self.is_shown = False
        else:
            self.show(head)

    def quad(self, room: PlayArea) -> Floats:
        """Returns the surface's corner and sides in the world."""
        corner, sides = self._quad[0], self._quad[1:]
        return np.vstack([transforms.apply(room.matrix, corner), sides @ room.matrix[:3, :3]])

    def point(self, ray: Ray | None, room: PlayArea) -> float | None:
        """Moves the mouse along the ray, and returns the distance to the panel that it hits.

        Between panels the ray passes through, and the result is None.
        """
        if not self.is_shown:
            return None
        distance, pixel = self._intersect(ray, room) if ray else (0.0, _NO_PIXEL)
        delta = pixel[0] - self._pixel[0], pixel[1] - self._pixel[1]
        has_moved = np.hypot(*delta) > _DRAG_THRESHOLD
        self._is_dragging = self._is_pressed and (self._is_dragging or has_moved)
        if self._is_pressed and pixel == _NO_PIXEL:
            return None
        if pixel != self._pixel and (self._is_dragging or not self._is_pressed):
            self._pixel = pixel
            self._events.append(MouseMove(pixel, delta))
        is_within = 0 <= pixel[0] < SIZE[0] and 0 <= pixel[1] < SIZE[1]
        return distance if self._is_pressed or (is_within and self._gui.wants_mouse) else None

    def _intersect(self, ray: Ray, room: PlayArea) -> tuple[float, Pixel]:
        """Returns the distance along the ray to the surface's plane, and the pixel there."""
        corner, across, up = self.quad(room)
        if ray.direction @ np.cross(across, up) > -1e-6:  # The ray is parallel, or from behind.
            return 0.0, _NO_PIXEL
        sides = np.array([across, up, -ray.direction])
        x, y, distance = np.linalg.solve(sides.T, ray.origin - corner).tolist()
        return (distance, (x * SIZE[0], (1 - y) * SIZE[1])) if distance > 0 else (0.0, _NO_PIXEL)

    def press(self, down: bool) -> None:
        if down != self._is_pressed:
            self._is_pressed = down
            self._events.append(MouseButtonEvent("left", down, self._pixel))

    def scroll(self, notches: float) -> None:
        self._events.append(MouseWheel(notches))

    def advance(self, keys: list[InputEvent], seconds: float) -> list[InputEvent]:
        """Draws the panels, and returns the events that they did not use."""
        if not self.is_shown:
            return keys
        events, self._events = self._events + keys, []
        unhandled = self._gui.frame(self._overlay, events, SIZE, seconds, _TEXT_SCALE)
        self._target.clear(0, 0, 0, 0)
        self._gui.paint(self._target)
        self._texture.build_mipmaps()
        return unhandled

    def gizmos(self, room: PlayArea) -> list[Gizmo]:
        return [Gizmo(np.array([self.quad(room)]), image=self._texture)] if self.is_shown else []
