"""These tests cover `--set scheduler.mode=...` and the scheduler's other settings."""

from pathlib import Path

import pytest

from oris import World
from tests.app.commands import model, oris
from tests.support import EventLog

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

RACE = """string order; int total;
class Runner {
  void main(void) { order += this == Runner.1 ? "a" : "b"; for (int i = 0; i < 9; i++) total++; }
}
execute { new Runner; new Runner; }"""


def after(cycles, settings, extra="", name="a.ors"):
    model(RACE + extra)
    world = World.open(name, set=settings, report=EventLog())
    world.step(cycles)
    return world


def test_the_order_wins_over_the_program():
    chosen = "start { while (true) { setRandomOrder(true); yield(); } }"
    assert after(20, {"scheduler.order": "fixed"}, chosen).eval("order") == "ab" * 20
    fixed = "execute { setRandomOrder(false); }"
    assert after(20, {"scheduler.order": "random"}, fixed).eval("order") != "ab" * 20


def test_the_mode_wins_over_the_description_and_leaves_the_rest():
    scheduler = '<scheduler mode="deep-parallel" quantum="3" order="fixed"/>'
    Path("world.xml").write_text(f'<world><source file="a.ors"/>{scheduler}</world>')

    def outcome(**settings):
        named = {f"scheduler.{name}": value for name, value in settings.items()}
        world = after(20, named, name="world.xml")
        return world.eval("order"), world.eval("total")

    assert outcome(mode="cooperative") == outcome(mode="cooperative", quantum=5) == ("ab" * 20, 360)
    assert outcome() == outcome(mode="deep-parallel") == outcome(quantum=3) != outcome(quantum=9)


def test_a_snapshot_keeps_the_setting():
    after(1, {"scheduler.order": "fixed"}).save("race.world")
    twin = World.load("race.world", report=EventLog())
    twin.parse("execute { setRandomOrder(true); }")
    twin.step(19)
    assert twin.eval("order") == "ab" * 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["scheduler.order=fifo"], "it is one of random, fixed"),
        (["scheduler.ordre=fixed"], "did you mean 'order'"),
        (["scheduler.quantum=0"], "must be above 0"),
        (["scheduler.quantum=1.5"], "not a value of type int"),
        (["scheduler.quantum=1", "scheduler.slice=1"], "set 'scheduler.mode' too"),
    ],
)
def test_bad_settings(settings, message):
    result = oris("run", model(""), *(f"--set={each}" for each in settings))
    assert (result.exit_code, message in result.stderr) == (2, True)
