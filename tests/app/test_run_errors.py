"""A run-time error is never hidden from the caller of a run."""

import pytest

from oris import RunError, World
from tests.app.commands import model, oris, records
from tests.server.regions.worlds import describe
from tests.support import EventLog

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

HALF_FAIL = """
int turns;
class Agent {
  bool frail;
  void new(bool frail) { this.frail = frail; }
  void main(void) { if (frail && getClock() == 2) error("broken"); turns++; }
}
execute { for (int i = 0; i < 10; i++) new Agent(i % 2 == 0); }
void onCycleEnd(void) { record("turns", turns); }
void onRunEnd(void) { result("turns", turns); }
"""


@pytest.mark.parametrize("method", [World.step, World.run])
def test_errors_are_raised_once_the_cycles_are_done(method):
    world = World.open(model(HALF_FAIL))
    with pytest.raises(RunError, match=r"broken \(and 4 more like it\)") as raised:
        method(world, 5)
    assert [each.count for each in raised.value.failures] == [5]
    assert (world.clock, world.eval("turns")) == (5, 30)
    assert world.results == ({"turns": 30} if method is World.run else {})
    method(world, 1)
    assert world.clock == 6


@pytest.mark.parametrize(
    "text",
    [
        'execute { error("broken"); }',
        'int f(void) { error("broken"); } int x = f();',
        'void onCycleEnd(void) { error("broken"); }',
        'void onRunEnd(void) { error("broken"); }',
        'start { error("broken"); } start { yield(); exit(); }',
    ],
)
@pytest.mark.parametrize("regions", ["", 'columns="2" margin="5"'])
def test_an_error_in_any_part_of_a_run_is_raised(tmp_path, text, regions):
    world = World.open(describe(tmp_path, text, regions))
    with pytest.raises(RunError, match="broken"):
        world.run(3)


def test_an_error_in_a_far_region_is_raised(tmp_path):
    text = """class A : Object2d { void main(void) { error("broken"); } }
        execute { (new A).setPosition(vec2(80, 5)); }"""
    with pytest.raises(RunError, match=r"in A\.1: broken"):
        World.open(describe(tmp_path, text)).step(2)


def test_a_loaded_world_raises_too():
    World.open(model(HALF_FAIL)).save("saved")
    with pytest.raises(RunError, match="broken"):
        World.load("saved").step(2)


def test_a_report_takes_the_errors_and_the_caller_may_choose(capsys):
    heard = EventLog()
    World.open(model(HALF_FAIL), report=heard).run(3)
    assert [each.message for each in heard.failures] == ["broken"]
    World.open("a.ors", raise_errors=False).run(3)
    assert "broken" in capsys.readouterr().err
    with pytest.raises(RunError):
        World.open("a.ors", report=heard, raise_errors=True).run(3)


def test_an_error_that_parse_has_raised_is_not_raised_again():
    world = World()
    with pytest.raises(RunError):
        world.parse('execute { error("broken"); }')
    world.step()
    assert world.clock == 1


def test_endless_errors_are_all_counted_in_bounded_memory():
    world = World.open(model("void onCycleEnd(void) { error(getClock()); }"))
    with pytest.raises(RunError) as raised:
        world.step(500)
    failures = raised.value.failures
    assert (len(failures), sum(each.count for each in failures)) == (101, 500)


def test_stop_on_error_ends_a_run_after_that_cycle():
    result = oris("run", model(HALF_FAIL), "--cycles=9", "--stop-on-error", "--csv=out.csv")
    assert (result.exit_code, records()[1:]) == (1, [["1", "10"], ["2", "15"]])
    assert result.stderr.endswith("ended after cycle 2: there was a run-time error\n")


def test_stop_on_error_runs_no_cycle_after_loading_has_failed():
    text = 'start { println("ran"); } execute { error("broken"); }'
    result = oris("run", model(text), "--stop-on-error")
    assert (result.exit_code, result.stdout) == (1, "")
