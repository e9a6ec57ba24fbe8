"""This module draws the panels that the world's own program makes."""

from collections import Counter
from functools import partial

from imgui_bundle import ImVec2, imgui

from oris.client.ui.overlay import theme
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import PanelContext
from oris.client.ui.workbench.fields import FieldEditor, form, form_row, slider
from oris.client.ui.workbench.panels.plots import ChartDrawer
from oris.protocol.panels import Widget

_WIDTH = 16  # A panel's width, in font heights.


class ProgramPanels:
    """Program panels float over the view, and stay when the workbench is hidden."""

    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._fields = FieldEditor(context)
        self._charts = ChartDrawer()

    def draw(self, viewport: ui.Rect) -> None:
        """Draws each panel at its content's height. New ones stack down the right side."""
        right, top = viewport.left + viewport.width - ui.em(0.5), viewport.top + ui.em(0.5)
        seen: Counter[str] = Counter()
        for panel in self._context.user.panels:
            seen[panel.title] += 1
            # imgui remembers positions by ID. A panel's title outlasts a run, unlike its name.
            widget_id = f"program {seen[panel.title]} {panel.title}"
            first = imgui.Cond_.first_use_ever
            imgui.set_next_window_pos(ImVec2(right - ui.em(_WIDTH), top), first)
            largest = ImVec2(ui.em(_WIDTH), max(viewport.height - ui.em(), ui.em(6)))
            imgui.set_next_window_size_constraints(ImVec2(ui.em(_WIDTH), 0), largest)
            flags = imgui.WindowFlags_.always_auto_resize | imgui.WindowFlags_.no_focus_on_appearing
            if imgui.begin(ui.label(panel.title, widget_id), None, flags)[0]:
                for widget in panel.widgets:
                    imgui.push_id(widget.name)
                    self._draw_widget(widget)
                    imgui.pop_id()
            top += max(imgui.get_window_height(), imgui.get_cursor_pos_y()) + ui.em(0.5)
            imgui.end()
            if top > viewport.top + viewport.height - ui.em(6):
                right = max(right - ui.em(_WIDTH + 0.5), ui.em(_WIDTH))
                top = viewport.top + ui.em(0.5)

    def _draw_widget(self, widget: Widget) -> None:
        context = self._context
        reason = context.why_not("act") or ("" if widget.enabled else "The program has disabled it")
        value, new = context.pending_values.get(widget.name, widget.value), None
        match widget.kind:
            case "text":
                ui.draw_text(widget.label, wrap=True)
            case "button":
                if ui.button(widget.label, reason):
                    context.requests.run(context.user.operate(widget.name))
            case "checkbox":
                with ui.disabled_if(reason):
                    clicked, state = imgui.checkbox(ui.label(widget.label, "tick"), bool(value))
                new = float(state) if clicked else None
            case "slider":
                with form("slider") as in_view:
                    if in_view:
                        form_row(widget.label, widget.label)
                        with ui.disabled_if(reason):
                            new = slider(widget.label, value, widget.low, widget.high, widget.step)
            case "plot":
                self._charts.draw(widget.label, context.user.plots.get(widget.label, {}), ui.em(8))
            case "inspector":
                ui.draw_text(widget.label or widget.target, theme.ACCENT)
                self._fields.show("fields", widget.fields)
        if new is not None:
            context.pending_values.set(widget.name, new, partial(context.user.operate, widget.name))
