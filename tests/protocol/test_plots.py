from oris.protocol.limits import MAX_CURVE_POINTS, MAX_CURVES
from oris.protocol.plots import PlotHistory


def test_a_curve_keeps_its_last_points():
    plots = PlotHistory()
    points = [(clock, clock / 2) for clock in range(MAX_CURVE_POINTS + 5)]
    for point in points:
        plots.add("population", "sheep", [point])
    assert plots.charts == {"population": {"sheep": points[5:]}}


def test_the_least_recently_used_curve_is_evicted():
    plots = PlotHistory()
    for index in range(MAX_CURVES + 1):
        plots.add("steady", "s", [(index, 0.0)])
        plots.add(f"once {index}", "s", [(index, 0.0)])
    assert list(plots.charts) == ["steady", *(f"once {i}" for i in range(2, MAX_CURVES + 1))]
