"""This module collects a run's curves in bounded memory, and draws them for `oris run --plot`."""

import math
from pathlib import Path

from oris.output import figures
from oris.output.tables import CLOCK, Row, column_for
from oris.output.terminal import tell
from oris.protocol.events import Plotted

_MAX_SPANS = 4000  # A curve keeps this many spans, which is more than a panel has pixels.
_MAX_CURVES = 200
_MAX_HEIGHT_RATIO = 20  # Columns whose heights differ more do not share a panel.

Point = tuple[int, float]  # A point is a cycle and a value.


class DecimatedCurve:
    """A decimated curve keeps the lowest and the highest point of each span of cycles.

    The spans double in length as the run grows, so memory is bounded and no peak is lost.
    """

    def __init__(self) -> None:
        self._cycles_per_span = 1
        self._spans: dict[int, tuple[Point, Point]] = {}

    def add(self, point: Point) -> None:
        span = point[0] // self._cycles_per_span
        low, high = self._spans.get(span, (point, point))
        self._spans[span] = (
            point if point[1] < low[1] else low,
            point if point[1] > high[1] else high,
        )
        if len(self._spans) > _MAX_SPANS:
            points, self._spans = self.points(), {}
            self._cycles_per_span *= 2
            for each in points:
                self.add(each)

    def points(self) -> list[Point]:
        return sorted({point for ends in self._spans.values() for point in ends})

    def height(self) -> float:
        return max(abs(value) for _, value in self.points())


Panel = tuple[str, dict[str, DecimatedCurve]]  # A panel has its chart's name, and its curves.


class RunCurves:
    """A RunCurves holds the series that a run gave to `plot`, and the columns that it recorded."""

    def __init__(self) -> None:
        # The keys are a chart and a series, or None and a recorded column.
        self._curves: dict[tuple[str | None, str], DecimatedCurve] = {}

    def add_point(self, event: Plotted) -> None:
        self._add(event.chart, event.series, (event.clock, event.value))

    def add_row(self, clock: int, row: Row) -> None:
        for name, value in row.items():
            if isinstance(value, int | float):
                self._add(None, column_for(name, [CLOCK]), (clock, float(value)))

    def _add(self, chart: str | None, name: str, point: Point) -> None:
        key = chart, name
        if math.isfinite(point[1]) and (key in self._curves or len(self._curves) < _MAX_CURVES):
            self._curves.setdefault(key, DecimatedCurve()).add(point)

    def panels(self) -> list[Panel]:
        """Returns a panel for each chart, and then the other columns, grouped by their scale."""
        charts: dict[str, dict[str, DecimatedCurve]] = {}
        for (chart, name), curve in self._curves.items():
            if chart is not None:
                charts.setdefault(chart, {})[name] = curve
        charted = {name for chart in charts.values() for name in chart}
        groups: list[dict[str, DecimatedCurve]] = []
        for (chart, name), curve in self._curves.items():
            if chart is None and name not in charted:
                group = next((each for each in groups if _has_room(each, curve)), {})
                if not group:
                    groups.append(group)
                group[name] = curve
        return [*charts.items(), *(("", group) for group in groups)]

    def draw(self, path: Path, title: str) -> None:
        panels = figures.truncate(figures.MAX_PANELS, self.panels(), "panels")
        if not panels:
            tell(f"warning: {path} is not drawn: the run gave no number to record() or plot()")
            return
        with figures.panels(path, len(panels), figures.label(title)) as all_axes:
            for axes, (chart, curves) in zip(all_axes, panels, strict=True):
                entries = []
                for name in figures.truncate(figures.MAX_SERIES, [*curves], f"curves of '{chart}'"):
                    cycles, values = zip(*curves[name].points(), strict=True)
                    (line,) = axes.plot(cycles, values, marker="o" if len(cycles) == 1 else "")
                    entries.append((line, name))
                axes.set(xlabel=CLOCK, ylabel=figures.label(chart))
                axes.locator_params("x", integer=True)
                if axes is not all_axes[0]:
                    axes.sharex(all_axes[0])
                figures.add_legend(axes, entries)
            all_axes[0].autoscale(axis="x")


def _has_room(group: dict[str, DecimatedCurve], curve: DecimatedCurve) -> bool:
    """Says whether a curve can join a panel: a colour is left, and their heights are alike."""
    heights = [height for each in (*group.values(), curve) if (height := each.height())] or [0.0]
    return len(group) < figures.MAX_SERIES and max(heights) <= _MAX_HEIGHT_RATIO * min(heights)
