"""This module draws `oris sweep --plot`: each result's mean and spread, against a varied name."""

import math
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from oris.output import figures
from oris.output.terminal import tell
from oris.sweeps.grid import ParameterGrid, is_number
from oris.sweeps.jobs import JobOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Samples = dict[str, dict[str, list[float]]]  # A result's values, by curve and then by x value.


def spread_of(sample: list[float]) -> tuple[float, float]:
    """Returns the mean and the standard deviation of a result over the seeds."""
    if not sample:
        return math.nan, math.nan  # NaN leaves a gap in the curve.
    return statistics.mean(sample), statistics.stdev(sample) if len(sample) > 1 else 0.0


def axis_of(grid: ParameterGrid) -> str:
    """Returns the varied name for the x axis: the first with several numbers, or else the first."""
    numeric = (
        n for n, values in grid.varied.items() if len(values) > 1 and all(map(is_number, values))
    )
    return next(numeric, next(iter(grid.varied), ""))


def samples_of(grid: ParameterGrid, outcomes: Iterable[JobOutcome]) -> dict[str, Samples]:
    """Returns each result's samples. Only finite numbers and bools count, from runs that are ok."""
    axis = axis_of(grid)
    samples: dict[str, Samples] = {}
    for outcome in sorted(outcomes, key=lambda each: grid.place(each.number)):
        values = grid.job(outcome.number).values
        series = ", ".join(f"{name} = {text}" for name, text in values.items() if name != axis)
        for name, value in outcome.results.items():
            if outcome.status == "ok" and not isinstance(value, str) and math.isfinite(value):
                by_value = samples.setdefault(name, {}).setdefault(series, {})
                by_value.setdefault(values.get(axis, ""), []).append(float(value))
    return samples


def draw(grid: ParameterGrid, outcomes: list[JobOutcome], path: Path, world: str) -> None:
    samples, axis = samples_of(grid, outcomes), axis_of(grid)
    if not samples:
        tell(f"warning: {path} is not drawn: no run that is ok gave a number to result()")
        return
    results = figures.truncate(figures.MAX_PANELS, [*samples], "results")
    every_series = dict.fromkeys(series for name in results for series in samples[name])
    shown = figures.truncate(figures.MAX_SERIES, [*every_series], "curves")
    title = f"{figures.label(world)}: {grid.seeds} seed{'s' if grid.seeds > 1 else ''}"
    title += ", mean ± standard deviation" if axis and grid.seeds > 1 else ""
    if left_out := sum(each.status != "ok" for each in outcomes):
        title += f"\nwithout the {left_out} of {len(outcomes)} runs that are not ok"
    with figures.panels(path, len(results), title) as panels:
        for axes, name in zip(panels, results, strict=True):
            if axis:
                _draw_curves(axes, grid.varied[axis], {s: samples[name].get(s, {}) for s in shown})
                axes.set(xlabel=figures.label(axis), ylabel=figures.label(name))
            else:  # Nothing varies, so there is one curve and one x value, both named "".
                axes.hist(samples[name][""][""], bins="sturges", edgecolor="white")
                axes.set(xlabel=figures.label(name), ylabel="runs")


def _draw_curves(axes: "Axes", values: list[str], samples: Samples) -> None:
    """Draws a line in a band for numeric values, and points with error bars for any others."""
    is_numeric = all(map(is_number, values))
    values = sorted(values, key=float) if is_numeric else values
    entries = []
    for at, (series, by_value) in enumerate(samples.items()):
        spreads = [spread_of(by_value.get(value, [])) for value in values]
        means = [mean for mean, _ in spreads]
        low, high = ([mean + sign * deviation for mean, deviation in spreads] for sign in (-1, 1))
        if is_numeric and len(values) > 1:
            places = [*map(float, values)]
            (line,) = axes.plot(places, means, marker="o", markersize=3.5)
            axes.fill_between(places, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
        else:
            offset = 0.4 * ((at + 0.5) / len(samples) - 0.5)  # Series stand side by side.
            places = [place + offset for place in range(len(values))]
            (line,) = axes.plot(places, means, "o")
            axes.vlines(places, low, high, color=line.get_color())
            axes.set_xticks(range(len(values)), [*map(figures.label, values)])
            axes.set_xlim(-0.5, len(values) - 0.5)
        entries.append((line, series))
    if "" not in samples:  # A lone curve has no name, and needs no legend.
        figures.add_legend(axes, entries)
