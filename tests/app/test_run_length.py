"""These tests check how many cycles a run has, with and without a limit."""

import pytest

from oris import World
from tests.app.commands import model, oris, records
from tests.server.regions.worlds import describe
from tests.support import EventLog, world_of

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

CLOCK = "void onRunEnd(void) { println(getClock()); }"
COUNTING = 'int n; void onCycleEnd(void) { n++; } void onRunEnd(void) { result("n", n); }'
CHANGING = {
    "onCycleEnd": "void onCycleEnd(void) { }",
    "onCycleEnd after the last flow": "start { yield(); } void onCycleEnd(void) { }",
    "velocity": "execute { (new Object2d).setVelocity(vec2(1, 0)); }",
    "acceleration": "execute { (new Object3d).setAcceleration(vec3(0, -1, 0)); }",
    "spin": "start { (new Object2d).setAngularVelocity(1); }",
    "particles": "execute { (new ParticleSystem).emit(5); }",
}


@pytest.mark.parametrize("name", CHANGING)
def test_a_run_has_all_its_cycles_while_anything_changes(name):
    assert oris("run", model(CHANGING[name] + CLOCK), "--cycles", 50).output == "50\n"


def test_a_world_that_stands_still_ends_early():
    text = "start { (new Object3d).sphere(1); yield(); }" + CLOCK
    result = oris("run", model(text), "--cycles", 10**12)
    assert (result.stdout, result.stderr) == ("2\n", "ended after cycle 2: no flow can run again\n")


def test_a_body_moves_for_every_cycle():
    world = world_of("Object2d b = new Object2d; execute { b.setVelocity(vec2(3, 0)); }")
    world.run(60)
    assert world.eval("b.getPosition().x") == pytest.approx(6)


def test_bodies_that_an_edit_brings_together_collide():
    world = world_of("""class Ball : Object2d {
          void new(float x) { circle(1); setPosition(vec2(x, 0)); }
          void onCollision(Object other) { println(this); }
        }
        execute { new Ball(0); new Ball(9); }""")
    world.step(3)
    world.eval("Ball.2.setPosition(vec2(1, 0))")
    world.run(5)
    assert sorted(world.report.lines) == ["Ball.1", "Ball.2"]


def test_each_run_of_a_sweep_has_all_its_cycles():
    oris("sweep", model(COUNTING), "--vary=n=0,100", "--cycles=50", "--csv=out.csv")
    assert [row[-1] for row in records()[1:]] == ["50", "150"]


@pytest.mark.parametrize(
    ("text", "clock"),
    [
        (COUNTING, 20),
        (
            """Object2d b = new Object2d;
            execute { b.setPosition(vec2(70, 0)); b.setVelocity(vec2(1, 0)); }""",
            20,
        ),
        ("start { }", 1),
    ],
)
def test_regions_run_as_long_as_one_world(tmp_path, text, clock):
    world = World.open(describe(tmp_path, text), report=EventLog())
    world.run(20)
    assert world.clock == clock


def test_with_no_number_a_run_ends_with_its_flows():
    text = "start { yield(); } void onCycleEnd(void) { if (getClock() > 99) exit(1); }"
    assert oris("run", model(text + CLOCK)).output == "2\n"


def test_with_no_number_and_no_flow_a_run_waits_for_its_exit():
    text = "void judge(void) { if (getClock() == 7) exit(); } void onCycleEnd(void) { judge(); }"
    assert oris("run", model(text + CLOCK)).output == "7\n"


def test_regions_wait_for_their_exit_too(tmp_path):
    world = World.open(describe(tmp_path, "void onCycleEnd(void) { if (getClock() == 7) exit(); }"))
    world.run()
    assert (world.clock, world.exit_status) == (7, 0)


def test_a_run_that_nothing_would_end_says_that_it_needs_a_number():
    assert (
        "no cycle ran, since there is no flow: give --cycles" in oris("run", model(COUNTING)).stderr
    )
