"""This module draws the autocomplete popup that opens under the cursor as code is typed."""

import re
from collections.abc import Awaitable, Callable

from imgui_bundle import ImVec2, imgui

from oris.client.render.overlay.text import printable_line, truncate
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import code_font, em
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.requests import BackgroundRequests
from oris.protocol.findings import Completion, Completions

Complete = Callable[[str, str], Awaitable[Completions]]  # It takes the text and its target.

# The popup opens after two letters of a name, after a member's "." or "::", and in a ":" command.
_TRIGGER = re.compile(r"(?:\b[^\W\d]\w+|[^\W\d]\w*(?:\.\d+)?\.\w*|\)\.\w*|::\w*|\A:.*)\Z")
_MAX_SHOWN = 7


class CompletionPopup:
    """A completion popup lists the names that may end the text.

    Tab accepts the highlighted name. Enter does too, but only after the arrows have been used.

    `_requested` is set by Ctrl+Space, and `_browsing` by the arrows.
    """

    def __init__(self, requests: BackgroundRequests, complete: Complete) -> None:
        self.prefix = ""  # The part of a name that has been typed, which a completion replaces.
        self.signature = ""  # This is the signature of the call that is being typed.
        self._poll = requests.poll(complete)
        self._text = ""
        self._open = self._requested = self._browsing = False
        self._items: tuple[Completion, ...] = ()
        self._index = 0  # The highlighted item.

    @property
    def is_shown(self) -> bool:
        return bool(self._items)

    def close(self) -> None:
        self._open, self._items, self.signature = False, (), ""

    def shortcut(self, key: KeyEvent) -> tuple[bool, str | None]:
        """Returns whether it took the key, and any name that replaces `prefix`."""
        if key.chord == "ctrl+space":
            self._requested = True
        elif not self._items:
            return False, None
        elif key.chord in ("up", "down"):
            self._index = (self._index + (1 if key.chord == "down" else -1)) % len(self._items)
            self._browsing = True
        elif key.chord == "tab" or (key.chord == "enter" and self._browsing):
            name = self._items[self._index].name
            self.close()
            return True, name
        elif key.chord == "escape":
            self.close()
        else:
            return False, None
        return True, None

    def draw(self, text: str, target: str, typed: bool, cursor: ImVec2, line_height: float) -> None:
        """Updates and draws the popup. `text` is everything before the cursor."""
        if text != self._text or self._requested:
            self._open = self._requested or (typed and bool(_TRIGGER.search(text[-200:])))
            self._text, self._index, self._browsing, self._requested = text, 0, False, False
        found = self._poll.get(text, target)
        if found is not None:
            self.prefix, self.signature = found.prefix, found.signature
        is_done = found is not None and [each.name for each in found.items] == [found.prefix]
        self._items = found.items if found and self._open and not is_done else ()
        if self._items:
            self._draw_list(cursor, line_height)

    def _draw_list(self, cursor: ImVec2, line_height: float) -> None:
        """Paints the list with no imgui window, so that the text keeps the focus."""
        first = max(self._index - _MAX_SHOWN + 1, 0)
        shown, draw_list = self._items[first : first + _MAX_SHOWN], imgui.get_foreground_draw_list()
        details = [printable_line(truncate(each.detail or each.kind, 60)) for each in shown]
        doc = printable_line(truncate(self._items[self._index].doc, 80))
        with code_font():
            margin, line, display = em(0.4), em(1.1), imgui.get_io().display_size
            column = max(imgui.calc_text_size(each.name).x for each in shown) + em()
            width = column + max(imgui.calc_text_size(each).x for each in details)
            width = max(width, imgui.calc_text_size(doc).x) + 2 * margin
            height = line * (len(shown) + bool(doc)) + margin
            left = cursor.x - imgui.calc_text_size(self.prefix).x - margin
            left = max(min(left, display.x - width), 0)
            below = cursor.y + line_height + height <= display.y
            top = cursor.y + line_height if below else cursor.y - height
            corners = ImVec2(left, top), ImVec2(left + width, top + height)
            draw_list.add_rect_filled(*corners, imgui.get_color_u32(imgui.Col_.frame_bg), em(0.2))
            x, y = left + margin, top + margin / 2
            for number, (item, detail) in enumerate(zip(shown, details, strict=True), first):
                if number == self._index:
                    fill = imgui.get_color_u32(imgui.Col_.header_active)
                    draw_list.add_rect_filled(ImVec2(left, y), ImVec2(left + width, y + line), fill)
                draw_list.add_text(ImVec2(x, y), theme.packed(theme.TEXT), item.name)
                draw_list.add_text(ImVec2(x + column, y), theme.packed(theme.TEXT, 0.65), detail)
                y += line
            draw_list.add_text(ImVec2(x, y), theme.packed(theme.SUCCESS), doc)
