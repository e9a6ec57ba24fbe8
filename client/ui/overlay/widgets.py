"""Small pieces that all panels use. What users and programs wrote is only ever shown as text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from imgui_bundle import ImVec2, ImVec4, imgui

from oris.client.render.overlay.text import printable_line, truncate
from oris.client.ui.overlay import theme
from oris.client.ui.overlay.theme import Colour

_MAX_LABEL_LENGTH = 200
_MAX_TEXT_LENGTH = 4000


def em(count: float = 1.0) -> float:
    return imgui.get_font_size() * count


def label(text: str, widget_id: str = "") -> str:
    """imgui would hide what follows two hashes, so a space with no width goes between them."""
    shown = printable_line(truncate(text, _MAX_LABEL_LENGTH)).replace("#", "#\u200b")
    hidden = widget_id.encode("unicode_escape").decode().replace("#", r"\x23")
    return f"{shown}###{hidden}" if hidden else shown or " "


def draw_text(text: str, colour: Colour = theme.TEXT, wrap: bool = False) -> None:
    lines = truncate(text, _MAX_TEXT_LENGTH).expandtabs(4).split("\n")
    imgui.push_style_color(imgui.Col_.text, ImVec4(*colour))
    imgui.push_text_wrap_pos(0.0 if wrap else -1.0)
    imgui.text_unformatted("\n".join(map(printable_line, lines)))
    imgui.pop_text_wrap_pos()
    imgui.pop_style_color()


def placeholder(text: str) -> None:
    """Says why there is nothing else to show."""
    draw_text(as_sentence(text), theme.MUTED, wrap=True)


def as_sentence(text: str) -> str:
    """The server words its reasons as clauses. One that starts with a name is left as it is."""
    start = text.capitalize()[:1] if text.startswith(("the ", "this ", "only ", "there ")) else ""
    return start + text[len(start) :] + "." * (not text.endswith((".", "?", "…")))


def tooltip(text: str) -> None:
    """For the last item, even a disabled one."""
    flags = imgui.HoveredFlags_.allow_when_disabled | imgui.HoveredFlags_.delay_short
    if text and imgui.is_item_hovered(flags) and not imgui.is_item_active():
        imgui.set_next_window_size_constraints(ImVec2(0, 0), ImVec2(em(26), em(26)))
        if imgui.begin_tooltip():
            draw_text(text, wrap=imgui.calc_text_size(text).x > em(24))
            imgui.end_tooltip()


@contextmanager
def disabled_if(reason: str, hint: str = "") -> Iterator[None]:
    """Disables the controls inside if there is a reason to, which then shows under the pointer."""
    imgui.begin_disabled(bool(reason))
    imgui.begin_group()
    try:
        yield
    finally:
        imgui.end_group()
        imgui.end_disabled()
        tooltip(as_sentence(reason) if reason else hint)


def button(text: str, reason: str = "", hint: str = "", highlighted: bool = False) -> bool:
    colour = imgui.Col_.button_active if highlighted else imgui.Col_.button
    imgui.push_style_color(imgui.Col_.button, imgui.get_style_color_vec4(colour))
    with disabled_if(reason, hint):
        pressed = imgui.button(label(text))
    imgui.pop_style_color()
    return pressed


def same_line_if_fits(text: str) -> None:
    """Stays on the line if a button with this text would fit there."""
    imgui.same_line()
    needed = imgui.calc_text_size(text).x + imgui.get_style().frame_padding.x * 2
    if imgui.get_content_region_avail().x < needed:
        imgui.new_line()


def link(text: str, widget_id: str = "") -> bool:
    return imgui.text_link(label(text, widget_id))


def selectable(text: str, selected: bool = False, widget_id: str = "") -> bool:
    """A line of a list, or a whole row of a table."""
    flags = imgui.SelectableFlags_.span_all_columns | imgui.SelectableFlags_.allow_overlap
    imgui.push_style_color(imgui.Col_.header, ImVec4(*theme.SELECTED))
    clicked, _ = imgui.selectable(label(f" {text}", widget_id), selected, flags)
    imgui.pop_style_color()
    return clicked


def right_aligned(text: str, colour: Colour = theme.MUTED) -> None:
    """At the right end of the last item's line."""
    imgui.same_line()
    spare = imgui.get_content_region_avail().x - imgui.calc_text_size(text).x
    imgui.set_cursor_pos_x(imgui.get_cursor_pos_x() + max(spare, 0))
    draw_text(text, colour)


def text_box(widget_id: str, hint: str, text: str, width: float = -1.0) -> tuple[bool, str]:
    """Gives whether Enter was pressed in it, and its text."""
    imgui.set_next_item_width(width)
    _, text = imgui.input_text_with_hint(f"##{widget_id}", hint, text)
    return imgui.is_item_deactivated() and imgui.is_key_pressed(imgui.Key.enter), text


def visible_rows(count: int) -> Iterator[int]:
    """Of this many lines of one height, those that are in view."""
    clipper = imgui.ListClipper()
    clipper.begin(count)
    while clipper.step():
        yield from range(clipper.display_start, clipper.display_end)


@contextmanager
def pane(widget_id: str, width: float = 0.0, height: float = 0.0) -> Iterator[None]:
    """A part of a panel that scrolls by itself."""
    imgui.begin_child(widget_id, ImVec2(width, height))
    yield
    imgui.end_child()


@contextmanager
def table(widget_id: str, widths: Mapping[str, float]) -> Iterator[bool]:
    """With these headings, which stay while it scrolls. Gives whether it is in view."""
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
    theme.push_code_font()
    yield
    imgui.pop_font()


def auto_scroll() -> None:
    """Follows a growing log, unless the user has scrolled back."""
    if imgui.get_scroll_y() >= imgui.get_scroll_max_y() - 1:
        imgui.set_scroll_here_y(1.0)
