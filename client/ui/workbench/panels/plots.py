"""This module draws the charts that a program makes with `plot`."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from imgui_bundle import ImVec2, imgui, implot

from oris.client.render.arrays import Floats
from oris.client.ui.overlay import widgets as ui
from oris.client.ui.workbench.context import DockPanel, PanelContext
from oris.protocol.limits import MAX_CURVES
from oris.protocol.plots import Point

_MAX_VALUE = 1e150  # The span of an axis must stay finite.
_NO_PLOTS = 'Nothing is plotted. A program draws here with plot("Chart", "series", value)'
_SERIES_COLORS = (
    (0.47, 0.78, 1.0, 1.0),
    (1.0, 0.7, 0.35, 1.0),
    (0.59, 0.9, 0.55, 1.0),
    (0.94, 0.59, 0.86, 1.0),
    (1.0, 0.5, 0.48, 1.0),
    (0.45, 0.9, 0.87, 1.0),
    (0.95, 0.92, 0.5, 1.0),
    (0.72, 0.66, 1.0, 1.0),
)


def columns(points: Sequence[Point]) -> tuple[Floats, Floats]:
    """Returns the clocks and the values as arrays. A value that is not finite becomes a gap."""
    clocks, values = np.array(points, float).reshape(-1, 2).T.copy()
    return clocks, np.where(np.isfinite(values), np.clip(values, -_MAX_VALUE, _MAX_VALUE), np.nan)


class ChartDrawer:
    """A chart drawer draws line charts with ImPlot, and caches each series' arrays."""

    def __init__(self) -> None:
        # A series' arrays are valid while its last point is the one that is stored with them.
        self._columns: dict[tuple[str, str], tuple[Point, tuple[Floats, Floats]]] = {}

    def draw(self, title: str, series: Mapping[str, Sequence[Point]], height: float) -> None:
        """Draws the title and each series' latest value, with the lines beneath."""
        top = imgui.get_cursor_pos_y()
        drawn = [(name, points) for name, points in series.items() if points]
        curves = list(zip(drawn, cycle(_SERIES_COLORS)))
        ui.draw_text(title)
        for (name, points), color in curves:
            latest = f"{name} {points[-1][1]:.4g}".strip()
            ui.same_line_if_fits(latest)
            ui.draw_text(latest, color)

        size = ImVec2(-1, max(height - (imgui.get_cursor_pos_y() - top), ui.em(4)))
        flags = implot.Flags_.no_legend | implot.Flags_.no_inputs | implot.Flags_.no_frame
        implot.push_style_var(implot.StyleVar_.plot_padding, ImVec2(0, ui.em(0.3)))
        implot.push_style_var(implot.StyleVar_.fit_padding, ImVec2(0, 0.1))
        imgui.push_font(None, imgui.get_style().font_size_base * 0.85)
        if implot.begin_plot(ui.label("", title or "chart"), size, flags):
            implot.setup_axes("", "", implot.AxisFlags_.auto_fit, implot.AxisFlags_.auto_fit)
            for number, ((name, points), color) in enumerate(curves):
                spec = implot.Spec(line_color=color, line_weight=ui.em(0.11))
                implot.plot_line(f"##{number}", *self._columns_of((title, name), points), spec)
            implot.end_plot()
        imgui.pop_font()
        implot.pop_style_var(2)

    def _columns_of(self, key: tuple[str, str], points: Sequence[Point]) -> tuple[Floats, Floats]:
        if key not in self._columns or self._columns[key][0] is not points[-1]:
            if len(self._columns) > MAX_CURVES:
                self._columns.clear()
            self._columns[key] = points[-1], columns(points)
        return self._columns[key][1]


class PlotsPanel(DockPanel):
    """The plots panel stacks all of the world's charts."""

    title = "Plots"

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        self._charts = ChartDrawer()

    def draw(self) -> None:
        if not (charts := self._user.plots):
            ui.placeholder(_NO_PLOTS)
            return
        spacing = imgui.get_style().item_spacing.y
        share = (imgui.get_content_region_avail().y + spacing) / len(charts) - spacing
        height = min(max(share, ui.em(6)), imgui.get_content_region_avail().x * 0.75)
        for title, series in charts.items():
            self._charts.draw(title, series, height)
