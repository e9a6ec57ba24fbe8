"""This module runs Dear ImGui from plain input events, and paints it into any framebuffer.

It needs no window, so the headset and the tests use it too.
"""

import string
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import moderngl
from imgui_bundle import ImVec2, imgui, implot

from oris.client.render.arrays import Size
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.hud import Hud
from oris.client.ui.overlay.widgets import Rect
from oris.client.ui.windowing.input_events import (
    EDITING_KEYS,
    InputEvent,
    KeyEvent,
    MouseButtonEvent,
    MouseMove,
    MouseWheel,
    TextInput,
)

_BUTTONS = {"left": 0, "right": 1, "middle": 2}
_KEYS: dict[str, imgui.Key] = {
    **{name: imgui.Key[name] for name in (*EDITING_KEYS.split(), *string.ascii_lowercase)},
    **{name: imgui.Key[f"{name}_arrow"] for name in ("up", "down", "left", "right")},
    "/": imgui.Key.slash,
    "[": imgui.Key.left_bracket,
    "]": imgui.Key.right_bracket,
}
_MODIFIERS = {"control": imgui.Key.mod_ctrl, "shift": imgui.Key.mod_shift, "alt": imgui.Key.mod_alt}
_FOCUS_KEYS = ("enter", "escape")  # Either key may move the keyboard focus.
_FRAMES_TO_FOCUS = 4  # After a click or a shortcut, imgui needs this long to settle the focus.
_MAX_FRAME_SECONDS = 0.1  # A longer frame would repeat a tapped key and split a double click.
_NO_POSITION = -imgui.FLT_MAX  # imgui takes this position to mean that there is no mouse.
_ZOOM_FACTORS = {"ctrl+=": 1.1, "ctrl++": 1.1, "ctrl+shift+=": 1.1, "ctrl+-": 1 / 1.1}


class Gui:
    """A GUI routes each input event to imgui, to the overlay's shortcuts or to the world.

    imgui decides once a frame who has the mouse and the keyboard. An event that depends on an
    earlier one therefore waits for a frame, so that a slow frame never sends text to the wrong
    place.
    """

    def __init__(self, context: imgui.internal.Context) -> None:
        self.viewport = Rect(0, 0, 1, 1)  # The area that the last frame left for the 3D view.
        self.cursor_shape = "arrow"
        self.wants_mouse = False  # The pointer is on a panel, or is dragging from one.
        self.typing = False  # A text box has the keyboard.
        self._context = context
        self._queue: deque[InputEvent] = deque()
        self._focus_wait_frames = 0  # Keys are held back for this many more frames.
        self._scale = 0.0  # The scale that the theme was last applied at.
        self._world_keys: dict[str, KeyEvent] = {}  # Held keys that the world saw go down.

    def set_clipboard(self, paste: Callable[[], str], copy: Callable[[str], None]) -> None:
        platform = imgui.get_platform_io()
        platform.platform_get_clipboard_text_fn = lambda _: paste()
        platform.platform_set_clipboard_text_fn = lambda _, text: copy(text)

    def frame(
        self,
        overlay: Hud,
        events: Iterable[InputEvent],
        size: Size,
        seconds: float,
        scale: float = 1.0,
        mouse_enabled: bool = True,
    ) -> list[InputEvent]:
        """Runs one imgui frame, and returns the events that are for the world.

        Unless `mouse_enabled` is set, those include all mouse events.
        """
        imgui.set_current_context(self._context)
        io = imgui.get_io()
        self._queue.extend(events)
        unhandled = list(self._route(overlay, mouse_enabled))
        if not mouse_enabled:
            io.add_mouse_pos_event(_NO_POSITION, _NO_POSITION)
        if scale * overlay.zoom != self._scale:
            self._scale = scale * overlay.zoom
            theme.apply(self._scale)
        io.display_size, io.delta_time = ImVec2(*size), min(max(seconds, 1e-4), _MAX_FRAME_SECONDS)

        imgui.backends.opengl3_new_frame()
        imgui.new_frame()
        self.viewport = overlay.draw()
        imgui.render()

        self.wants_mouse = io.want_capture_mouse
        self.typing = io.want_text_input or self._context.want_text_input_next_frame == 1
        self.cursor_shape = str(imgui.MouseCursor_(imgui.get_mouse_cursor()).name)
        if self.typing:  # The world must not keep steering by keys that are still held.
            unhandled += [replace(key, down=False) for key in self._world_keys.values()]
            self._world_keys.clear()
        return unhandled

    def paint(self, target: moderngl.Framebuffer) -> None:
        """Draws the last frame over the target, with premultiplied alpha."""
        imgui.set_current_context(self._context)
        target.use()
        imgui.backends.opengl3_render_draw_data(imgui.get_draw_data())

    def _route(self, overlay: Hud, mouse_enabled: bool) -> Iterator[InputEvent]:
        """Routes queued events until one must wait a frame, and yields those for the world."""
        self._focus_wait_frames = max(self._focus_wait_frames - 1, 0)
        first = True
        while self._queue:
            event = self._queue[0]
            alone = self._needs_own_frame(event)
            is_key = isinstance(event, TextInput) or (isinstance(event, KeyEvent) and event.down)
            if (alone and not first) or (is_key and self._focus_wait_frames):
                return
            self._queue.popleft()
            if isinstance(event, KeyEvent):
                yield from self._route_key(event, overlay)
            elif not mouse_enabled or not self._send_event(event):
                yield event
            if alone:
                return
            first = False

    def _needs_own_frame(self, event: InputEvent) -> bool:
        """Returns whether imgui must see this event alone in a frame."""
        if not isinstance(event, KeyEvent):
            return isinstance(event, MouseButtonEvent)
        if not event.down or event.repeat:
            return False
        if event.name in _MODIFIERS:  # Text that shares a frame with Control is dropped.
            return self.typing and event.name != "shift"
        return event.control or (self.typing and _is_non_printing(event))

    def _route_key(self, key: KeyEvent, overlay: Hud) -> Iterator[InputEvent]:
        """Routes a key. Unless text is being typed, a program's `onKey` hears shortcuts too."""
        io = imgui.get_io()
        if key.name in _MODIFIERS:
            io.add_key_event(_MODIFIERS[key.name], key.down)
        elif key.down:
            io.add_key_event(imgui.Key.mod_ctrl, key.control)
            io.add_key_event(imgui.Key.mod_shift, key.shift)
        if not key.down:
            self._send_key(key)
            if key.physical in self._world_keys:
                del self._world_keys[key.physical]
                yield key
            return

        taken = self._handle_shortcut(key, overlay)
        if self.typing and not (taken or key.repeat):  # imgui repeats a held key by itself.
            self._send_key(key)
        elif not (self.typing or key.repeat or (taken and key.name in _FOCUS_KEYS)):
            self._world_keys[key.physical] = key
            yield key

    def _handle_shortcut(self, key: KeyEvent, overlay: Hud) -> bool:
        if key.chord in _ZOOM_FACTORS:
            overlay.zoom = min(max(overlay.zoom * _ZOOM_FACTORS[key.chord], 0.6), 3.0)
            return True
        if key.repeat or not overlay.shortcut(key, self.typing):
            return False
        if not (self.typing and key.chord in ("enter", "tab", "up", "down")):
            self._focus_wait_frames = _FRAMES_TO_FOCUS
        return True

    def _send_key(self, key: KeyEvent) -> None:
        """Passes a key to imgui, unless it is a letter, which arrives as text.

        Sent as a key too, a letter would cost one frame going down and one coming up.
        """
        if key.command in _KEYS and (key.control or not key.down or _is_non_printing(key)):
            imgui.get_io().add_key_event(_KEYS[key.command], key.down)
        if key.down and key.name in _FOCUS_KEYS:
            self._focus_wait_frames = _FRAMES_TO_FOCUS

    def _send_event(self, event: InputEvent) -> bool:
        """Passes a mouse or text event to imgui, and returns whether imgui consumed it."""
        io = imgui.get_io()
        match event:
            case TextInput(text):
                if self.typing:
                    io.add_input_characters_utf8(text)
                return True
            case MouseButtonEvent(button, down, pixel):
                io.add_mouse_pos_event(*pixel)
                io.add_mouse_button_event(_BUTTONS[button], down)
                if down and self.wants_mouse:
                    self._focus_wait_frames = _FRAMES_TO_FOCUS
                return down and self.wants_mouse
            case MouseMove(pixel):
                io.add_mouse_pos_event(*pixel)
            case MouseWheel(notches):
                io.add_mouse_wheel_event(0.0, notches)
                return self.wants_mouse
        return False


def _is_non_printing(key: KeyEvent) -> bool:
    """Returns whether a key types no character. Such keys have names, like "enter" or "left"."""
    return len(key.name) > 1 and key.name != "space"


@contextmanager
def open_gui() -> Iterator[Gui]:
    """Creates a GUI on the current OpenGL context."""
    context, plots = imgui.create_context(), implot.create_context()
    imgui.set_current_context(context)
    implot.set_current_context(plots)
    io = imgui.get_io()
    io.set_ini_filename("")  # `DockLayout` saves the layout instead.
    io.config_flags |= imgui.ConfigFlags_.docking_enable
    io.config_mac_osx_behaviors = False  # The Command key arrives as Control.
    io.config_input_trickle_event_queue = False  # `Gui._route` spreads events over frames instead.
    io.config_debug_highlight_id_conflicts = False
    io.config_windows_move_from_title_bar_only = True
    theme.load_fonts()
    imgui.backends.opengl3_init("#version 330 core")
    try:
        yield Gui(context)
    finally:
        imgui.set_current_context(context)
        imgui.backends.opengl3_shutdown()
        implot.destroy_context(plots)
        imgui.destroy_context(context)
