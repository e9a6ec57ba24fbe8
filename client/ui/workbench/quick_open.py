"""This module draws the editor's quick-open popup, which Ctrl+P opens."""

from collections.abc import Sequence

from imgui_bundle import ImVec2, imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay.widgets import em, pane, right_aligned, selectable, text_box
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.context import PanelContext
from oris.client.ui.workbench.document import Document


class QuickOpen:
    """Quick open finds a definition, or an unsent document, by part of its name.

    `open` and `shortcut` only set flags, on which the next `draw` acts.
    """

    def __init__(self, context: PanelContext) -> None:
        self.is_open = False
        self._context = context
        self._listing = context.requests.poll(context.user.definitions)
        self._search = ""
        self._highlighted = 0
        self._opening = self._accepting = self._closing = self._highlight_moved = False

    def open(self) -> None:
        self._opening, self._search, self._highlighted = True, "", 0
        self._accepting = self._closing = False

    def shortcut(self, key: KeyEvent) -> bool:
        match key.chord:
            case "up" | "down":
                self._highlighted += 1 if key.chord == "down" else -1
                self._highlight_moved = True
            case "enter":
                self._accepting = True
            case "escape":
                self._closing = True
            case _:
                return False
        return True

    def draw(self, unsent: Sequence[Document]) -> Document | str | None:
        """Returns the choice, if any: a document, a definition's name, or "" for a new text."""
        # Bringing a panel forward closes any popup, so this one opens afterwards.
        if self._opening and not self._context.to_reveal:
            self._opening = False
            imgui.open_popup("definitions")
        corner, display = imgui.get_item_rect_min(), imgui.get_io().display_size
        height = min(em(16), display.y)
        imgui.set_next_window_pos(ImVec2(corner.x, min(corner.y, display.y - height)))
        imgui.set_next_window_size(ImVec2(em(24), height))
        self.is_open = imgui.begin_popup("definitions")
        if not self.is_open:
            return None
        if imgui.is_window_appearing():
            imgui.set_keyboard_focus_here()
        _, search = text_box("definition", "A class, a method or a function", self._search)
        if search != self._search:
            self._search, self._highlighted = search, 0
        with pane("found"):
            chosen = self._draw_list(unsent)
        if chosen is not None or self._closing:
            imgui.close_current_popup()
        imgui.end_popup()
        return chosen

    def _draw_list(self, unsent: Sequence[Document]) -> Document | str | None:
        context, search = self._context, self._search.strip()
        fresh = self._listing.get(search, after=context.latest_edit)
        found = self._listing.latest.items if self._listing.latest else ()
        lines: list[tuple[str, str, Document | str]]  # Each is a name, a kind and the choice.
        lines = [(d.name, "unsent", d) for d in unsent if search.lower() in d.name.lower()]
        exact_first = sorted(found, key=lambda each: each.name.lower() != search.lower())
        lines += [(each.name, each.kind, each.name) for each in exact_first]
        lines.append(("New text", "", ""))
        self._highlighted %= len(lines)
        chosen = lines[self._highlighted][2] if self._accepting and fresh else None
        for number, (name, kind, value) in enumerate(lines):
            if selectable(name, number == self._highlighted, str(number)):
                chosen = value
            if self._highlight_moved and number == self._highlighted:
                imgui.set_scroll_here_y()
            right_aligned(kind, theme.ACCENT if kind == "unsent" else theme.MUTED)
        self._highlight_moved = False
        return chosen
