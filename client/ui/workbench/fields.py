"""This module draws variables as a property grid, each with the widget for its type."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from imgui_bundle import imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import PanelContext
from oris.protocol.findings import Field

_MAX_SLIDER_VALUE = 1e30  # imgui's sliders use 32-bit floats.


@contextmanager
def form(widget_id: str) -> Iterator[bool]:
    """Opens a table of names and values, and yields whether it is in view."""
    in_view = imgui.begin_table(widget_id, 2)
    if in_view:
        imgui.table_setup_column("", imgui.TableColumnFlags_.width_stretch, 2)  # Relative widths.
        imgui.table_setup_column("", imgui.TableColumnFlags_.width_stretch, 3)
    yield in_view
    if in_view:
        imgui.end_table()


def form_row(name: str, about: str = "") -> None:
    """Draws the name of a form's row, and moves to the cell for its value."""
    imgui.table_next_column()
    imgui.align_text_to_frame_padding()
    ui.draw_text(name, theme.MUTED)
    ui.tooltip(about)
    imgui.table_next_column()
    imgui.align_text_to_frame_padding()
    imgui.set_next_item_width(-1)


def format_value(value: object) -> str:
    """Returns a number or a vector with few enough digits to fit. `+ 0` turns -0 into 0."""
    if isinstance(value, tuple | list):
        return "(" + ", ".join(f"{round(each, 4) + 0:.4g}" for each in value) + ")"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def slider(widget_id: str, value: float, low: float, high: float, step: float = 0) -> float | None:
    """Draws a slider, and returns the new value if it moved. Ctrl and a click types a value."""
    low, high = (min(max(each, -_MAX_SLIDER_VALUE), _MAX_SLIDER_VALUE) for each in (low, high))
    flags = imgui.SliderFlags_.always_clamp | imgui.SliderFlags_.no_round_to_format
    moved, new = imgui.slider_float(ui.label("", widget_id), value, low, high, "%.4g", flags)
    if not moved:
        return None
    new -= math.remainder(new - low, step) if 0 < step < math.inf else 0
    new = min(max(float(f"{new:.7g}"), low), high)  # A 32-bit float has 7 good digits.
    return None if new == value else new


class FieldEditor:
    """A field editor shows or edits a list of attributes, globals or locals."""

    def __init__(self, context: PanelContext) -> None:
        self._context = context
        # This maps the active box's imgui ID to its text, and whether the user changed that.
        self._typed: dict[int, tuple[str, bool]] = {}
        self._retargeting = 0  # The imgui ID of a link that is shown as a text box, or 0.

    def show(self, widget_id: str, fields: Sequence[Field]) -> None:
        """Draws the fields read-only."""
        with form(widget_id) as in_view:
            for number, field in enumerate(fields if in_view else ()):
                imgui.push_id(number)
                form_row(field.name, _tooltip_of(field))
                self._show_value(_text_of(field, field.value), field.link)
                self._show_items(field)
                imgui.pop_id()

    def assign(self, target: str, fields: Sequence[Field]) -> None:
        """Draws the fields of `target`, and sends each change to the world at once."""
        context = self._context

        def change(field: Field, value: Any) -> None:
            send = partial(context.user.assign, target, field.name)
            context.pending_values.set((target, field.name), value, send)

        def current(field: Field) -> Any:
            return context.pending_values.get((target, field.name), field.value)

        self.edit(target or "globals", fields, current, change)

    def edit(
        self,
        widget_id: str,
        fields: Sequence[Field],
        current: Callable[[Field], Any],
        change: Callable[[Field, Any], None],
    ) -> None:
        """Draws the fields with `current` values, and passes each edit to `change`."""
        with form(widget_id) as in_view:
            for field in fields if in_view else ():
                imgui.push_id(ui.label(field.name))
                form_row(field.name, _tooltip_of(field))
                if field.const or field.clipped:
                    self._show_value(_text_of(field, field.value), field.link)
                else:
                    if (new := self._control(field, current(field))) is not None:
                        change(field, new)
                    if later_lines := field.text.partition("\n")[2]:  # The box holds one line.
                        ui.draw_text(later_lines, theme.MUTED)
                self._show_items(field)
                imgui.pop_id()

    def _show_value(self, text: str, link: str | None, widget_id: str = "") -> None:
        """Draws a link that selects the instance `link`, or the text if there is none."""
        if not link:
            ui.draw_text(text)
        elif ui.link(link, widget_id):
            self._context.selection.select(link)

    def _show_items(self, field: Field) -> None:
        if field.items and imgui.tree_node(ui.label(f"{field.size:,} in all", "items")):
            for number, item in enumerate(field.items):
                ui.draw_text(item.key, theme.MUTED)
                imgui.same_line()
                self._show_value(item.text, item.link, str(number))
            if field.size > len(field.items):
                ui.draw_text(f"and {field.size - len(field.items):,} more", theme.MUTED)
            imgui.tree_pop()

    def _control(self, field: Field, value: Any) -> Any:
        """Draws a field's widget, and returns the new value or None."""
        reason = self._context.why_not("change")
        if field.link and self._retargeting != imgui.get_id("retarget"):
            self._show_value(field.text, field.link)
            imgui.same_line()
            if ui.button("…", reason, "Refer to another"):
                self._retargeting = imgui.get_id("retarget")
            return None
        with ui.disabled_if(reason):
            imgui.set_next_item_width(-1)
            if field.kind == "bool":
                clicked, new = imgui.checkbox(ui.label("", field.name), bool(value))
                return new if clicked else None
            if field.kind == "enum" and field.choices:
                return ui.combo(field.name, field.choices, value or field.initialiser)
            if field.range and field.range[0] < field.range[1] and isinstance(value, int | float):
                return slider(field.name, value, *field.range)
            return self._text_input(field, value)

    def _text_input(self, field: Field, value: Any) -> str | None:
        """Draws a text box, and returns its text once the user confirms it.

        The server parses the text, and reports an invalid value.
        """
        widget_id, context = ui.label("", field.name), imgui.get_current_context()
        box, retargeting = imgui.get_id(widget_id), self._retargeting == imgui.get_id("retarget")
        if retargeting and not imgui.is_any_item_active():
            imgui.set_keyboard_focus_here()
        if box not in (context.active_id, context.active_id_previous_frame):
            self._typed.pop(box, None)  # The box was hidden while it was active.
        # An active box keeps its own text, or imgui would take the world's changes for edits.
        shown, changed = self._typed.get(box, (_text_of(field, value), False))
        hint = field.initialiser or (field.type if value is None else "")
        flags = imgui.InputTextFlags_.auto_select_all
        edited, text = imgui.input_text_with_hint(widget_id, hint, shown, flags)
        changed |= edited
        if imgui.is_item_activated() and not edited and _is_rounded(value) and value == field.value:
            text = field.text  # Without every digit, editing a vector's x would round its y.
            imgui.internal.get_input_text_state(box).reload_user_buf_and_select_all()
        if imgui.is_item_active():
            self._typed[box] = text, changed
        if not imgui.is_item_deactivated():
            return None
        self._retargeting = 0
        self._typed.pop(box, None)
        confirmed = changed or imgui.is_key_pressed(imgui.Key.enter)
        return text if confirmed and not imgui.is_key_pressed(imgui.Key.escape) else None


def _is_rounded(value: object) -> bool:
    return isinstance(value, float | tuple | list)


def _text_of(field: Field, value: Any) -> str:
    return field.text if value is None or field.kind == "bool" else format_value(value)


def _tooltip_of(field: Field) -> str:
    kind = f"from {field.range[0]:g} to {field.range[1]:g}" if field.range else field.type
    modifiers = ("const " if field.const else "") + ("static " if field.static else "")
    owner = f"{field.owner}::" if field.owner else ""
    return f"{owner}{field.name}: {modifiers}{kind}\n{field.doc}".strip()
