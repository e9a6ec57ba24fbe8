"""These tests cover `--vary`, and the figure that is drawn from its grid."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure

from oris import OrisError
from oris.sweeps.figure import axis_of, draw, samples_of, spread_of
from oris.sweeps.grid import ParameterGrid, parse_varied
from oris.sweeps.jobs import JobOutcome

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0.02:0.3:0.02", [str(hundredths / 100) for hundredths in range(2, 31, 2)]),
        ("0.1:0.3:0.1", ["0.1", "0.2", "0.3"]),
        ("0:1:0.3", ["0", "0.3", "0.6", "0.9"]),
        ("0.5:-0.5:-0.5", ["0.5", "0", "-0.5"]),
        ("1e2:3e2:1e2", ["100", "200", "300"]),
        ("1e-7:2e-7:1e-7", ["0.0000001", "0.0000002"]),
        (" 1, 2 ,5:7", ["1", "2", "5", "6", "7"]),
        ("9007199254740993:9007199254740994", ["9007199254740993", "9007199254740994"]),
        ('(1, 2),[3, 4],{"a,]": 1}', ["(1, 2)", "[3, 4]", '{"a,]": 1}']),
        ('ILL,"12:30","a,b",""', ["ILL", "12:30", "a,b", ""]),
    ],
)
def test_values(text, values):
    assert parse_varied([f"x={text}"], []) == {"x": values}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("x", "write NAME=1,2,5"),
        ("x=1,,2", "a value is empty"),
        ("x=0,1,0,2", "0 comes twice.*decimals take a point"),
        ("x=0:1:0", "never lead from 0 to 1"),
        ("x=5:1", "never lead from 5 to 1"),
        ("x=0.1:0.5", "needs its step"),
        ("x=0:0.1:1", "the order is FROM:TO:STEP"),
        ("x=1:b:2", "a range is FROM:TO:STEP"),
        ("x=0:1e99:1e-99", "at most 1,000,000 runs"),
        ("seed=1,2", "--seeds varies the seed"),
        ("Wolf::delta=1,2", "is given twice"),
    ],
)
def test_bad_values(option, message):
    with pytest.raises(OrisError, match=message):
        parse_varied([option], ["Wolf.delta"])


def test_too_many_combinations():
    with pytest.raises(OrisError, match="2,000,000 runs"):
        ParameterGrid(parse_varied(["a=1:1000", "b=1:1000"], []), 0, 2)


def test_a_figure_takes_the_runs_that_are_ok_against_the_first_numbers():
    grid = ParameterGrid({"mode": ["a", "b"], "x": ["1", "2"]}, 0, 3)
    outcomes = [
        JobOutcome(number, "failed" if number == 5 else "ok", results={"y": number, "word": "w"})
        for number in range(11)
    ]
    assert axis_of(grid) == "x"
    assert samples_of(grid, outcomes) == {
        "y": {"mode = a": {"1": [0, 4, 8], "2": [1, 9]}, "mode = b": {"1": [2, 6, 10], "2": [3, 7]}}
    }
    assert spread_of([2.0, 4.0, 6.0]) == (4, 2)


@pytest.mark.parametrize("values", [["2", "1", "3"], ["ewe", "ram", "lamb"]])
def test_the_figure_draws_the_mean_and_the_spread(values, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **options: drawn.extend(figure.axes))
    outcomes = [JobOutcome(number, "ok", results={"y": number}) for number in range(9)]
    draw(ParameterGrid({"x": values}, 0, 3), outcomes, Path("out.png"), "a.ors")
    (axes,) = drawn
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "y")
    assert [*axes.lines[0].get_ydata()] == ([4, 3, 5] if values[0] == "2" else [3, 4, 5])
    edges = {y for path in axes.collections[0].get_paths() for _, y in path.vertices}
    assert edges == {0, 1, 2, 6, 7, 8}
