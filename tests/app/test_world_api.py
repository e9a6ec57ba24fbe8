"""These tests use `oris.World` as a script would."""

import gc
import signal
import weakref

import pytest

import oris
from oris.protocol.events import Output
from oris.system.signals import signal_handler
from tests.support import EventLog, world_of


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2", 3),
        ("1 / 2.0", 0.5),
        ("1 < 2", True),
        ('"é" + 1', "é1"),
        ("NONE", None),
        ("vec3(1, 2, 3)", (1.0, 2.0, 3.0)),
        ("[[vec2(1, 2)]]", [[(1.0, 2.0)]]),
        ("Sheep.1", "Sheep.1"),
        ("Sheep.1.energy", 4.0),
        ("moods", {"Sheep.1": ["ILL"]}),
        ("[true]", [True]),
        ("Sheep.1.energy = 99", 9.0),
        ("println()", None),
    ],
)
def test_eval_gives_python_values(text, value):
    world = world_of("""enum State { WELL, ILL } class Sheep { def energy = [0.0, 9.0].number(4); }
        map<Sheep, State[]> moods; execute { moods[new Sheep] = [State.ILL]; }""")
    assert repr(world.eval(text)) == repr(value)


def test_a_refused_text_raises_and_changes_nothing():
    world = world_of("int n = 1;")
    before = world.digest()
    with pytest.raises(oris.CodeError, match=r"edit\.ors:2:9: error"):
        world.parse("int n = 2;\nint m = true;", "edit.ors")
    assert world.digest() == before


def test_a_failing_block_raises_once_the_others_have_run():
    world = world_of("int n;")
    with pytest.raises(oris.RunError, match="zero"):
        world.parse("execute { n = 1 / n; } execute { n = 5; }")
    assert world.eval("n") == 5


def test_a_flows_error_is_reported_and_not_raised():
    world = world_of('start { error("boom"); }')
    world.step(2)
    assert ([each.message for each in world.report.failures], world.clock) == (["boom"], 2)


def test_run_ends_when_no_flow_can_and_gathers_what_was_recorded():
    world = world_of("""execute { record("n", 0); }
        start { record("n", 1); record("n", 2); waitCycles(2); record("word", "é"); }
        void onRunEnd() { result("clock", getClock()); }""")
    world.run()
    assert world.table == [{"cycle": 0, "n": 0}, {"cycle": 1, "n": 2}, {"cycle": 3, "word": "é"}]
    assert world.results == {"clock": 3}


def test_shapes_that_overlap_from_the_start_collide_even_with_no_other_flow():
    world = world_of("""class Rock : Object2d { void onCollision(Object o) { println(o); } }
        execute { setRandomOrder(false); (new Rock).circle(1); (new Rock).circle(1); }""")
    world.run(5)
    assert world.report.lines == ["Rock.2", "Rock.1"]


def test_after_exit_a_world_can_be_asked_and_saved_but_not_stepped(tmp_path):
    world = world_of("int n; start { while (true) { if (++n == 3) exit(7); yield(); } }")
    world.step(10)
    world.save(tmp_path / "saved")
    for each in (world, oris.World.load(tmp_path / "saved")):
        each.step()
        assert (each.exit_status, each.clock, each.eval("n")) == (7, 3, 3)


def test_worlds_share_nothing():
    first, second = world_of("class A { } A a = new A;", 1), world_of("class A { int x; }", 1)
    assert first.eval("random()") == second.eval("random()")
    assert [first.eval("new A"), second.eval("new A")] == ["A.2", "A.1"]


def test_a_discarded_world_is_freed():
    world = world_of("class A : Object2d { void main() { circle(1); } } execute { new A; }")
    world.step()
    systems = weakref.ref(world.engine.systems)
    del world
    gc.collect()
    assert systems() is None


def test_a_cycle_that_is_interrupted_is_completed_before_anything_else():
    text = 'int n; start { print("go"); for (int i = 0; i < 700000; i++) n++; }'
    world = world_of(text)
    world.report = lambda event: isinstance(event, Output) and signal.raise_signal(signal.SIGINT)
    # A shell has the commands that it runs in the background ignore SIGINT.
    with (
        signal_handler([signal.SIGINT], signal.default_int_handler),
        pytest.raises(KeyboardInterrupt),
    ):
        world.step()
    assert world.eval("[n, getClock()]") == [700000, 1]


def test_a_bundled_world_opens_by_name():
    world = oris.World.open("meadow", set={"Sheep.pace": 0.2}, report=EventLog())
    world.step(2)
    assert world.eval('[countInstances("Sheep"), Sheep.1.pace]') == [260, 0.2]
    assert not world.report.failures


def test_a_failed_save_says_why(tmp_path):
    with pytest.raises(oris.OrisError, match=r"cannot write .*: No such file or directory"):
        world_of().save(tmp_path / "lost" / "saved")
