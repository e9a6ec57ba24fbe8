"""This module opens a GLFW window, and turns its callbacks into plain input events."""

import os
import string
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imgui_bundle  # noqa: F401  Imported first, it shares its GLFW library with `glfw`.

# isort: split
import glfw

from oris.client.devices.mapping import DeviceState, Joystick
from oris.client.render.arrays import Size
from oris.client.render.gl.context import GL_INSTALL_HINT
from oris.client.ui.windowing.input_events import (
    EDITING_KEYS,
    FileDrop,
    InputEvent,
    KeyEvent,
    MouseButton,
    MouseButtonEvent,
    MouseMove,
    MouseWheel,
    Pixel,
    TextInput,
)
from oris.common.errors import OrisError

_BUTTONS: dict[int, MouseButton] = {
    glfw.MOUSE_BUTTON_LEFT: "left",
    glfw.MOUSE_BUTTON_RIGHT: "right",
    glfw.MOUSE_BUTTON_MIDDLE: "middle",
}
_NAMED_KEYS: dict[int, str] = {
    glfw.KEY_KP_ENTER: "enter",
    **{
        getattr(glfw, f"KEY_{name.upper()}"): name
        for name in (*EDITING_KEYS.split(), "up", "down", "left", "right")
    },
    **{glfw.KEY_F1 + number: f"f{number + 1}" for number in range(12)},
    **{
        getattr(glfw, f"KEY_{side}_{name.upper()}"): name
        for side in ("LEFT", "RIGHT")
        for name in ("shift", "control", "alt")
    },
}
# GLFW's code for a letter or a digit is the ASCII code of that key on a US keyboard.
_LETTERS = {ord(letter.upper()): letter for letter in string.ascii_lowercase + string.digits}
if sys.platform == "darwin":  # On macOS, Command does what Control does elsewhere.
    _NAMED_KEYS |= {glfw.KEY_LEFT_SUPER: "control", glfw.KEY_RIGHT_SUPER: "control"}
_MIN_GL_VERSION = 3, 3  # The shaders are written for this version.
_NO_WINDOW: Any = None  # The clipboard belongs to no window.
_CURSORS = {
    "arrow": glfw.ARROW_CURSOR,
    "hand": glfw.HAND_CURSOR,
    "text_input": glfw.IBEAM_CURSOR,
    "resize_ew": glfw.HRESIZE_CURSOR,
    "resize_ns": glfw.VRESIZE_CURSOR,
}


class Window:
    """A window wraps a GLFW window: its size, input events, cursor, clipboard and joysticks."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._events: list[InputEvent] = []
        self._pointer: Pixel | None = None
        self._captured = False
        self._cursors = {name: glfw.create_standard_cursor(each) for name, each in _CURSORS.items()}
        self._cursor_shape = "arrow"
        glfw.set_key_callback(handle, self._on_key)
        glfw.set_char_callback(handle, lambda _, code: self._events.append(TextInput(chr(code))))
        glfw.set_mouse_button_callback(handle, self._on_button)
        glfw.set_cursor_pos_callback(handle, self._on_motion)
        glfw.set_scroll_callback(handle, lambda _, x, y: self._events.append(MouseWheel(y)))
        glfw.set_drop_callback(handle, self._on_drop)  # type: ignore[arg-type]  # Its stub is wrong.

    @property
    def size(self) -> Size:
        """Returns the size in pixels, which on some systems is zero while minimised."""
        width, height = glfw.get_framebuffer_size(self._handle)
        return width, height

    @property
    def scale(self) -> float:
        """Returns the monitor's content scale, by which text is enlarged."""
        return float(glfw.get_window_content_scale(self._handle)[1]) or 1.0

    @property
    def closing(self) -> bool:
        return bool(glfw.window_should_close(self._handle))

    @property
    def visible(self) -> bool:
        return min(self.size) > 0 and not glfw.get_window_attrib(self._handle, glfw.ICONIFIED)

    @property
    def focused(self) -> bool:
        return bool(glfw.get_window_attrib(self._handle, glfw.FOCUSED))

    def poll_events(self) -> list[InputEvent]:
        try:
            glfw.poll_events()
        except UnicodeDecodeError as error:  # The binding decodes a dropped file's name as UTF-8.
            self._on_drop(None, [os.fsdecode(error.object)])
        events, self._events = self._events, []
        return events

    def read_joysticks(self) -> list[Joystick]:
        """Returns a reading of each connected gamepad, joystick and wheel."""
        slots = range(glfw.JOYSTICK_1, glfw.JOYSTICK_LAST + 1)
        return [device for slot in slots if (device := _read_joystick(slot))]

    def capture_mouse(self, captured: bool) -> None:
        if captured != self._captured:
            self._captured, self._pointer = captured, None  # The cursor's jump must not be a move.
            mode = glfw.CURSOR_DISABLED if captured else glfw.CURSOR_NORMAL
            glfw.set_input_mode(self._handle, glfw.CURSOR, mode)

    def set_cursor_shape(self, shape: str) -> None:
        """Sets the cursor, given imgui's name for its shape."""
        if shape != self._cursor_shape:
            self._cursor_shape = shape
            glfw.set_cursor(self._handle, self._cursors.get(shape, self._cursors["arrow"]))

    def paste(self) -> str:
        return _decode(glfw.get_clipboard_string(_NO_WINDOW) or "")

    def copy(self, text: str) -> None:
        glfw.set_clipboard_string(_NO_WINDOW, text)

    def present(self) -> None:
        glfw.swap_buffers(self._handle)

    def _on_key(self, _: object, key: int, scancode: int, action: int, mods: int) -> None:
        if name := _NAMED_KEYS.get(key) or glfw.get_key_name(key, scancode):
            down, repeat = action != glfw.RELEASE, action == glfw.REPEAT
            # Windows reports AltGr, which types braces on many layouts, as Control with Alt.
            control = bool(mods & (glfw.MOD_CONTROL | glfw.MOD_SUPER)) and not mods & glfw.MOD_ALT
            physical, shift = _LETTERS.get(key, name), bool(mods & glfw.MOD_SHIFT)
            self._events.append(KeyEvent(name.lower(), physical, down, repeat, control, shift))

    def _on_drop(self, _: object, paths: list[str]) -> None:
        pixel = self._to_pixels(*glfw.get_cursor_pos(self._handle))
        self._events.append(FileDrop(tuple(map(Path, paths)), pixel))

    def _on_button(self, _: object, button: int, action: int, mods: int) -> None:
        if button in _BUTTONS:
            self._pointer = self._pointer or self._to_pixels(*glfw.get_cursor_pos(self._handle))
            down = action == glfw.PRESS
            self._events.append(MouseButtonEvent(_BUTTONS[button], down, self._pointer))

    def _on_motion(self, _: object, x: float, y: float) -> None:
        now = self._to_pixels(x, y)
        before, self._pointer = self._pointer or now, now
        self._events.append(MouseMove(now, (now[0] - before[0], now[1] - before[1])))

    def _to_pixels(self, x: float, y: float) -> Pixel:
        """Converts from window coordinates, which are coarser than pixels on a HiDPI screen."""
        ratio = self.size[0] / max(glfw.get_window_size(self._handle)[0], 1)
        return x * ratio, y * ratio


@contextmanager
def open_window(
    title: str, size: Size, *, x11: bool = False, min_gl_version: tuple[int, int] = _MIN_GL_VERSION
) -> Iterator[Window]:
    """Opens a window with a current context, of at least OpenGL 3.3 and `min_gl_version`."""
    major, minor = max(min_gl_version, _MIN_GL_VERSION)
    errors = deque(["no cause was given"], maxlen=1)  # It keeps GLFW's latest error.
    glfw.set_error_callback(lambda _, text: errors.append(_decode(text)))
    glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11 if x11 else glfw.ANY_PLATFORM)
    if not glfw.init():
        raise OrisError(f"cannot open a window ({errors[-1]}): use a desktop, or --screenshot")
    try:
        glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, major)
        glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, minor)
        glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
        glfw.window_hint(glfw.OPENGL_FORWARD_COMPAT, True)  # macOS needs this for a core profile.
        glfw.window_hint(glfw.SCALE_TO_MONITOR, True)
        handle = glfw.create_window(*size, title, None, None)
        if not handle:
            raise OrisError(
                f"cannot open an OpenGL {major}.{minor} window ({errors[-1]}): {GL_INSTALL_HINT}"
            )
        glfw.make_context_current(handle)
        glfw.swap_interval(0)  # Waiting for vsync would block the connection's tasks.
        yield Window(handle)
    finally:
        glfw.terminate()


def _read_joystick(slot: int) -> Joystick | None:
    """Reads one slot, or returns None if it is empty. A device may vanish between any two calls."""
    if not glfw.joystick_present(slot):
        return None
    values, count = glfw.get_joystick_axes(slot)
    axes = values[:count] if values else []
    values, count = glfw.get_joystick_buttons(slot)
    buttons = [bool(each) for each in values[:count]] if values else []
    state = glfw.get_gamepad_state(slot)
    gamepad = state and DeviceState(state.axes, [bool(each) for each in state.buttons])
    name: Any = glfw.get_joystick_name(slot)  # This is bytes, despite its annotation.
    if name is None:
        return None
    return Joystick(name.decode(errors="replace"), DeviceState(axes, buttons), gamepad)


def _decode(text: str | bytes) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else text
