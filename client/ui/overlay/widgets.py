"""This module wraps imgui's widgets for the panels.

Text from users and programs is always shown literally, never as imgui's markup.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from imgui_bundle import ImVec2, ImVec4, imgui

from oris.client.render.overlay.text import printable_line, truncate
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.theme import Color
from oris.protocol.findings import Page

S = TypeVar("S", bound=str)

_MAX_LABEL_LENGTH = 200
_MAX_TEXT_LENGTH = 4000


class Rect(NamedTuple):
    """A rectangle is measured in pixels from the display's top left corner."""

    left: int
    top: int
    width: int
    height: int


def display_rect() -> Rect:
    size = imgui.get_io().display_size
    return Rect(0, 0, int(size.x), int(size.y))


def em(count: float = 1.0) -> float:
    """Returns this many font heights, in pixels."""
    return imgui.get_font_size() * count


def label(text: str, widget_id: str = "") -> str:
    """Returns a safe imgui label, with `widget_id` as its hidden identifier.

    imgui hides whatever follows two hashes, so a zero-width space goes after each hash.
    """
    shown = printable_line(truncate(text, _MAX_LABEL_LENGTH)).replace("#", "#\u200b")
    hidden = widget_id.encode("unicode_escape").decode().replace("#", r"\x23")
    return f"{shown}###{hidden}" if hidden else shown or " "


def draw_text(text: str, color: Color = theme.TEXT, wrap: bool = False) -> None:
    lines = truncate(text, _MAX_TEXT_LENGTH).expandtabs(4).split("\n")
    imgui.push_style_color(imgui.Col_.text, ImVec4(*color))
    imgui.push_text_wrap_pos(0.0 if wrap else -1.0)  # 0 is the window's edge, and -1 is never.
    imgui.text_unformatted("\n".join(map(printable_line, lines)))
    imgui.pop_text_wrap_pos()
    imgui.pop_style_color()


def placeholder(text: str) -> None:
    """Draws a muted sentence that says why there is nothing else to show, unless it is empty."""
    if text:
        draw_text(as_sentence(text), theme.MUTED, wrap=True)


def as_sentence(text: str) -> str:
    """Turns one of the server's clauses into a sentence. A leading name keeps its case."""
    start = text.capitalize()[:1] if text.startswith(("the ", "this ", "only ", "there ")) else ""
    return start + text[len(start) :] + ("" if text.endswith((".", "?", "…")) else ".")


def tooltip(text: str) -> None:
    """Gives the last item a tooltip, even if the item is disabled."""
    flags = imgui.HoveredFlags_.allow_when_disabled | imgui.HoveredFlags_.delay_short
    if text and imgui.is_item_hovered(flags) and not imgui.is_item_active():
        imgui.set_next_window_size_constraints(ImVec2(0, 0), ImVec2(em(26), em(26)))
        if imgui.begin_tooltip():
            draw_text(text, wrap=imgui.calc_text_size(text).x > em(24))
            imgui.end_tooltip()


@contextmanager
def disabled_if(reason: str, hint: str = "") -> Iterator[None]:
    """Disables the enclosed widgets if there is a `reason`, and shows it as their tooltip."""
    imgui.begin_disabled(bool(reason))
    imgui.begin_group()
    try:
        yield
    finally:
        imgui.end_group()
        imgui.end_disabled()
        tooltip(as_sentence(reason) if reason else hint)


def button(text: str, reason: str = "", hint: str = "", highlighted: bool = False) -> bool:
    """Draws a button, which a `reason` disables, and returns whether it was pressed."""
    color = imgui.Col_.button_active if highlighted else imgui.Col_.button
    imgui.push_style_color(imgui.Col_.button, imgui.get_style_color_vec4(color))
    with disabled_if(reason, hint):
        pressed = imgui.button(label(text))
    imgui.pop_style_color()
    return pressed


def same_line_if_fits(text: str) -> None:
    """Stays on the same line if a button with this text would fit there."""
    imgui.same_line()
    needed = imgui.calc_text_size(text).x + imgui.get_style().frame_padding.x * 2
    if imgui.get_content_region_avail().x < needed:
        imgui.new_line()


def link(text: str, widget_id: str = "") -> bool:
    return imgui.text_link(label(text, widget_id))


def selectable(text: str, selected: bool = False, widget_id: str = "") -> bool:
    """Draws a line of a list or a row of a table, and returns whether it was clicked."""
    flags = imgui.SelectableFlags_.span_all_columns | imgui.SelectableFlags_.allow_overlap
    imgui.push_style_color(imgui.Col_.header, ImVec4(*theme.SELECTED))
    clicked, _ = imgui.selectable(label(f" {text}", widget_id), selected, flags)
    imgui.pop_style_color()
    return clicked


def combo(widget_id: str, choices: Iterable[S], current: str, flags: int = 0) -> S | None:
    """Draws a drop-down list, and returns the choice that was clicked, if any."""
    chosen = None
    if imgui.begin_combo(label("", widget_id), label(current), flags):
        for each in choices:
            if imgui.selectable(label(each), each == current)[0]:
                chosen = each
        imgui.end_combo()
    return chosen


def right_aligned(text: str, color: Color = theme.MUTED) -> None:
    """Draws text at the right end of the last item's line."""
    imgui.same_line()
    spare = imgui.get_content_region_avail().x - imgui.calc_text_size(text).x
    imgui.set_cursor_pos_x(imgui.get_cursor_pos_x() + max(spare, 0))
    draw_text(text, color)


def text_box(widget_id: str, hint: str, text: str, width: float = -1.0) -> tuple[bool, str]:
    """Draws a one-line text box. Returns whether Enter was pressed in it, and its text.

    `hint` shows while it is empty. A `width` of -1 fills the line.
    """
    imgui.set_next_item_width(width)
    _, text = imgui.input_text_with_hint(f"##{widget_id}", hint, text)
    return imgui.is_item_deactivated() and imgui.is_key_pressed(imgui.Key.enter), text


def visible_rows(count: int) -> Iterator[int]:
    """Yields the indices of the rows that are scrolled into view. All must be equally high."""
    clipper = imgui.ListClipper()
    clipper.begin(count)
    while clipper.step():
        yield from range(clipper.display_start, clipper.display_end)


@contextmanager
def pane(widget_id: str, width: float = 0.0, height: float = 0.0) -> Iterator[None]:
    """Opens a child window that scrolls. A size of 0 fills the space, and -n leaves n pixels."""
    imgui.begin_child(widget_id, ImVec2(width, height))
    yield
    imgui.end_child()


@contextmanager
def table(widget_id: str, widths: Mapping[str, float]) -> Iterator[bool]:
    """Opens a scrolling table with fixed headings, and yields whether it is in view.

    `widths` has each column's heading and its relative width.
    """
    flags = imgui.TableFlags_.scroll_y | imgui.TableFlags_.resizable | imgui.TableFlags_.pad_outer_x
    in_view = imgui.begin_table(widget_id, len(widths), flags)
    if in_view:
        imgui.table_setup_scroll_freeze(0, 1)
        for heading, width in widths.items():
            imgui.table_setup_column(heading, imgui.TableColumnFlags_.width_stretch, width)
        imgui.table_headers_row()
    yield in_view
    if in_view:
        imgui.end_table()


@contextmanager
def code_font() -> Iterator[None]:
    imgui.push_font(imgui.get_io().fonts.fonts[1], theme.CODE_SIZE)  # The monospaced font.
    yield
    imgui.pop_font()


def auto_scroll(force: bool = False) -> None:
    """Keeps a growing log at its end. Once the user has scrolled back, only `force` does so."""
    if force or imgui.get_scroll_y() >= imgui.get_scroll_max_y() - 1:
        imgui.set_scroll_here_y(1.0)


class Pager:
    """A pager draws the links between the pages of a long list, and remembers the current one."""

    def __init__(self) -> None:
        self.start = 0  # The index of the current page's first item.
        self._page_size = 0

    def draw(self, page: Page[Any]) -> None:
        """Draws the range and the links, or nothing if the list fits on one page."""
        count = len(page.items)
        self._page_size = max(self._page_size, count)
        if self.start >= page.total:
            self.start = 0
        if count >= page.total:
            return
        draw_text(f"{self.start + 1:,} to {self.start + count:,} of {page.total:,}", theme.MUTED)
        if self.start:
            imgui.same_line()
            if link("Previous"):
                self.start = max(self.start - self._page_size, 0)
        if self.start + count < page.total:
            imgui.same_line()
            if link("Next"):
                self.start += count
