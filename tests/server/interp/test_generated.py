"""Generated programs do as an independent evaluator says, and the same however they are run."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.interp.generator.comparison import differences, generate, run_all
from tests.server.interp.generator.edges import ON_NUMBERS
from tests.server.interp.generator.ways import QUICK_WAYS, WAYS

BATCH = 25
TOOL = Path(__file__).parents[3] / "tools" / "differential.py"


def compared(family, seeds, ways=QUICK_WAYS):
    programs, batch = generate(family, seeds)
    outcomes = run_all(batch, ways)
    return [*differences(programs, outcomes)], outcomes["plain"]


@pytest.mark.parametrize("first", range(0, 200, BATCH))
def test_every_way_agrees_with_the_evaluator(first):
    found, outcome = compared("evaluated", range(first, first + BATCH))
    assert found == []
    assert len(outcome.lines) > 2 * len(outcome.failures) > 0


def test_every_operation_on_numbers_agrees_with_the_evaluator_at_the_edges():
    ways = ["plain", "sliced", "saved", "compiled"]  # With a quantum, it would take too long.
    found, outcome = compared("edges", range(len(ON_NUMBERS)), ways)
    assert found == []
    assert len(outcome.lines) > len(outcome.failures) > 0


@pytest.mark.parametrize("first", range(0, 100, BATCH))
def test_every_way_agrees_on_wild_programs(first):
    found, outcome = compared("wild", range(first, first + BATCH))
    assert found == []
    assert len(outcome.lines) > len(outcome.failures) > 0


@pytest.mark.parametrize("first", range(0, 75, BATCH))
def test_every_way_agrees_on_models_and_their_grids_are_sound(first):
    found, outcome = compared("models", range(first, first + BATCH))
    assert found == []
    assert outcome.instructions > 1000 * len(outcome.failures) > 0


@pytest.mark.parametrize("first", range(1000, 1012, 3))
@pytest.mark.parametrize("family", ["evaluated", "wild", "models"])
def test_machine_code_agrees_with_the_interpreter(family, first):
    found, outcome = compared(family, range(first, first + 3), WAYS)
    assert found == []
    assert outcome.lines


@pytest.mark.parametrize("family", ["evaluated", "wild", "models"])
def test_a_seed_gives_the_same_program_in_any_batch(family):
    [_, second, third], _ = generate(family, range(3))
    assert generate(family, [2])[0] == [third]
    assert second.text.replace("_1", "_2") != third.text


@pytest.fixture(scope="module")
def agreeing():
    programs, batch = generate("evaluated", range(10))
    return programs, run_all(batch, ["plain", "saved"])


@pytest.mark.parametrize("field", ["lines", "failures"])
def test_a_wrong_prediction_is_reported_with_its_seed(agreeing, field):
    programs, outcomes = agreeing
    wrong = programs[3]._replace(**{field: [*getattr(programs[3], field), "more"]})
    report = next(differences([wrong], outcomes))
    assert report.startswith(f"seed 3: plain against the evaluator: {field}: ")
    assert report.endswith("expected 'more', found None")


@pytest.mark.parametrize(
    "change", [{"lines": []}, {"failures": []}, {"instructions": 0}, {"digests": []}], ids=str
)
def test_a_way_that_differs_is_reported(agreeing, change):
    programs, outcomes = agreeing
    changed = outcomes | {"saved": outcomes["saved"]._replace(**change)}
    [report] = differences(programs, changed)
    assert report.startswith(f"saved against plain: {next(iter(change))}: ")


def test_a_served_way_may_come_first_though_its_errors_are_others():
    programs, batch = generate("evaluated", range(10))
    outcomes = run_all(batch, ["tight", "plain", "quanta"])
    assert outcomes["tight"].failures != outcomes["plain"].failures
    assert [*differences(programs, outcomes)] == []
    failures = [
        (message, owner, stack * 2) for message, owner, stack in outcomes["quanta"].failures
    ]
    outcomes["quanta"] = outcomes["quanta"]._replace(failures=failures)
    assert ": quanta: stacks: " in next(differences(programs, outcomes))


def run_tool(*arguments):
    line = [sys.executable, TOOL, *arguments, "--batch", "2", "--jobs", "1", "--ways", "plain"]
    return subprocess.run(line, capture_output=True, text=True, encoding="utf-8")


def test_the_tool_compares_with_another_installation():
    result = run_tool("4", "--against", sys.executable)
    assert (result.returncode, result.stdout) == (0, "4 programs in 2 batches, 0 with a fault\n")


def test_the_tool_reports_a_worker_that_dies_and_goes_on():
    result = run_tool("4", "--first", "10", "--timeout", "0.000001")
    assert result.returncode == 1
    assert "seeds 10 to 11: plain: the process ended" in result.stdout
    assert "seeds 12 to 13: plain: the process ended" in result.stdout
