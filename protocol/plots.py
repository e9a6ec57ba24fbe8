"""This module keeps the recent points of a world's plots, within the same bounds at both ends."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

from oris.protocol.limits import MAX_CURVE_NAME_LENGTH, MAX_CURVE_POINTS, MAX_CURVES

Point: TypeAlias = tuple[int, float]  # Clock and value.


class Curve(Struct, frozen=True, array_like=True):
    """A curve is one series of points on a chart."""

    chart: str
    series: str
    points: list[Point]


class PlotHistory:
    """A plot history holds the latest points of the curves that were most recently drawn on."""

    def __init__(self) -> None:
        self.charts: dict[str, dict[str, list[Point]]] = {}  # By chart and series, oldest first.
        self._curves: dict[tuple[str, str], Curve] = {}  # The least recently used first.

    def add(self, chart: str, series: str, points: Iterable[Point]) -> None:
        name = chart[:MAX_CURVE_NAME_LENGTH], series[:MAX_CURVE_NAME_LENGTH]
        curve = self._curves.pop(name, None) or self._add_curve(*name)
        self._curves[name] = curve
        curve.points.extend(points)
        del curve.points[:-MAX_CURVE_POINTS]

    def extend(self, curves: Iterable[Curve]) -> None:
        for curve in curves:
            self.add(curve.chart, curve.series, curve.points)

    def curves(self) -> tuple[Curve, ...]:
        return tuple(
            self._curves[chart, series] for chart in self.charts for series in self.charts[chart]
        )

    def _add_curve(self, chart: str, series: str) -> Curve:
        if len(self._curves) == MAX_CURVES:
            stalest = self._curves.pop(next(iter(self._curves)))
            del self.charts[stalest.chart][stalest.series]
            if not self.charts[stalest.chart]:
                del self.charts[stalest.chart]
        curve = Curve(chart, series, [])
        self.charts.setdefault(chart, {})[series] = curve.points
        return curve
