"""These tests cover `oris run --plot`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oris.output.curves import DecimatedCurve, RunCurves
from oris.protocol.events import Plotted
from tests.app.commands import model, oris

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")


def test_a_long_curve_is_thinned_and_keeps_its_peaks():
    curve = DecimatedCurve()
    for cycle in range(50_000):
        curve.add((cycle, {777: 9.0, 31_001: -9.0}.get(cycle, cycle % 3)))
    points = curve.points()
    assert len(points) <= 8000
    assert {(777, 9.0), (31_001, -9.0)} <= set(points)
    assert max(np.diff([cycle for cycle, _ in points])) <= 32


def test_charts_come_first_and_columns_share_a_panel_by_scale():
    curves = RunCurves()
    curves.add_point(Plotted("herd", "ewes", 1, 300))
    curves.add_row(1, {"ewes": 300, "rams": 90, "share": 0.3, "lambs": 40, "word": "x"})
    panels = [(chart, [*series]) for chart, series in curves.panels()]
    assert panels == [("herd", ["ewes"]), ("", ["rams", "lambs"]), ("", ["share"])]


def test_the_figure_shows_a_rising_curve_rising():
    text = 'start { while (true) { record("n", getClock()); yield(); } }'
    result = oris("run", model(text), "--cycles", 50, "--plot", "out.png")
    assert (result.exit_code, result.stderr) == (0, "saved out.png\n")
    pixels = np.asarray(Image.open("out.png").convert("RGB"))[:, :1000]
    rows, columns = np.nonzero((pixels == (31, 119, 180)).all(axis=2))
    assert np.corrcoef(columns, rows)[0, 1] < -0.99


def test_names_are_drawn_as_they_are():
    text = r'execute { record("_cost $\\frac$", 1); record("inf", INFINITY); }'
    assert oris("run", model(text), "--plot", "out.svg").exit_code == 0
    assert r"_cost $\frac$" in Path("out.svg").read_text("utf-8")


def test_nothing_to_draw_is_said():
    assert "gave no number" in oris("run", model(""), "--plot", "out.png").stderr
    assert not Path("out.png").exists()
