"""This module draws the head-up display: a caption, notices, a sensor's hint and the key help."""

from collections.abc import Mapping
from typing import TypeAlias

from imgui_bundle import ImVec2, imgui

from oris.client.render.overlay.text import printable_line, truncate
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.overlay.widgets import Rect, display_rect, draw_text, em
from oris.client.ui.windowing.input_events import KeyEvent

KeyHelp: TypeAlias = Mapping[str, Mapping[str, str]]  # Each heading has keys and their uses.

ORBIT_KEYS = {
    "Drag": "orbit",
    "Right drag, WASD": "pan",
    "Wheel": "zoom",
    "R": "show everything",
    "Page Up, Down": "viewpoints",
}
_MAX_NOTICE_LENGTH = 300


class Hud:
    """The HUD is the overlay of the model viewer, and the base class of the workbench."""

    def __init__(self, title: str, notices: Notices) -> None:
        self.notices = notices
        self.zoom = 1.0  # This is the user's own scale for text.
        self.quitting = False
        self.keys_shown = False  # Whether the help window that lists the keys is open.
        self.hint: str | None = None  # The description of the sensor under the pointer.
        self.crosshair_shown = False  # With the mouse captured, a dot marks what a click hits.
        self.loading = False
        self._title = title

    def shortcut(self, key: KeyEvent, typing: bool) -> bool:
        """Handles a key press before imgui or the world sees it. Returns whether it did."""
        if key.chord == "f1" or (key.chord == "escape" and self.keys_shown):
            self.keys_shown = not self.keys_shown
        elif key.chord == "ctrl+q":
            self.quitting = True
        else:
            return False
        return True

    def draw(self) -> Rect:
        """Lays out the overlay, and returns the viewport that is left for the world."""
        viewport = display_rect()
        title = f"{self._title} (loading)" if self.loading else self._title
        self._draw_overlay(viewport, f"{title}  ·  F1 shows the keys")
        return viewport

    def _key_help(self) -> KeyHelp:
        return {"Look": ORBIT_KEYS | {"F1": "these keys", "Ctrl+Q": "close"}}

    def _draw_overlay(self, viewport: Rect, caption: str, reserved: float = 0.0) -> None:
        """Draws over the viewport, leaving a height of `reserved` beneath the notices."""
        left, top, width, height = viewport
        margin, middle = em(0.5), left + width / 2
        wrap_at = max(min(width - margin * 4, em(40)), em(4))
        if caption:
            _draw_label(caption, theme.TEXT, ImVec2(left + margin, top + margin), (0, 0), wrap_at)
        if self.hint:
            _draw_label(self.hint, theme.ACCENT, ImVec2(middle, top + em(2.4)), (0.5, 0), wrap_at)
        bottom = top + height - margin - reserved
        for text, (red, green, blue), _ in reversed(self.notices.lines):
            if bottom < top + height * 0.55:  # Notices stay in the lower part of the view.
                break
            color, corner = (red / 255, green / 255, blue / 255, 1), ImVec2(left + margin, bottom)
            bottom -= _draw_label(text, color, corner, (0, 1), wrap_at) + em(0.15)
        if self.crosshair_shown:
            draw_list, centre = imgui.get_background_draw_list(), ImVec2(middle, top + height / 2)
            draw_list.add_circle_filled(centre, em(0.22), theme.packed(theme.LABEL_BACKGROUND))
            draw_list.add_circle_filled(centre, em(0.14), theme.packed(theme.TEXT))
        if self.keys_shown:
            self._draw_key_help()

    def _draw_key_help(self) -> None:
        middle = imgui.get_main_viewport().get_center()
        imgui.set_next_window_pos(middle, imgui.Cond_.always, ImVec2(0.5, 0.5))
        flags = imgui.WindowFlags_
        popup = flags.always_auto_resize | flags.no_docking | flags.no_saved_settings
        _, keep_open = imgui.begin("Keys", True, popup | flags.no_collapse | flags.no_move)
        self.keys_shown = bool(keep_open)
        for heading, keys in self._key_help().items():
            imgui.begin_group()
            draw_text(heading, theme.MUTED)
            column = max(imgui.calc_text_size(key).x for key in keys) + em(0.7)
            for key, use in keys.items():
                draw_text(key, theme.ACCENT)
                imgui.same_line(column)
                draw_text(use)
            imgui.end_group()
            imgui.same_line(spacing=em(1.4))
        imgui.end()


def _draw_label(
    text: str, color: theme.Color, at: ImVec2, anchor: tuple[float, float], wrap_at: float
) -> float:
    """Draws text on a dark background, beneath all panels, and returns its height.

    `anchor` is the point of the label that goes at `at`: (0, 0) is its top left corner, and (1, 1)
    its bottom right.
    """
    text, padding = printable_line(truncate(text, _MAX_NOTICE_LENGTH)), ImVec2(em(0.4), em(0.1))
    size = imgui.calc_text_size(text, wrap_width=wrap_at) + padding * 2
    corner = ImVec2(round(at.x - size.x * anchor[0]), round(at.y - size.y * anchor[1]))
    draw_list = imgui.get_background_draw_list()
    draw_list.add_rect_filled(corner, corner + size, theme.packed(theme.LABEL_BACKGROUND), em(0.25))
    draw_list.add_text(imgui.get_font(), em(), corner + padding, theme.packed(color), text, wrap_at)
    return size.y
