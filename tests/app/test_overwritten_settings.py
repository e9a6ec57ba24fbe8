"""A setting that only the run shows to be overwritten unread is refused, and no other is."""

from pathlib import Path

import pytest

from oris import CodeError, RunError, World
from tests.app.commands import model, oris, records
from tests.server.regions.worlds import describe
from tests.support import EventLog

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")


def wolves(block, members=""):
    return f"class Wolf {{ float gain = 1; {members} }} execute {{ {block} }}"


def opened(text, name="g", value=2):
    return World.open(model(text), set={name: value}, report=EventLog())


LOST_IN_LOADING = {
    "a switch": "float g; bool demo = true; execute { if (demo) g = 5; }",
    "a counted loop": "float g; int n = 3; execute { for (int i = 1; i <= n; i++) g = i; }",
    "after a message": "float g; execute { (new Message).sendTo(new Object); g = 5; }",
    "by parse": 'float g; execute { parse("float other; execute { g = 5; }"); }',
}
LOST_LATER = {
    "after a wait": "float g; start { yield(); g = 5; println(g); }",
    "each cycle": 'float g; void onCycleEnd(void) { g = 5; record("g", g); }',
    "a main": "float g; class A { void main(void) { g = 5; println(g); } } execute { new A; }",
}
LOST_ATTRIBUTES = {
    "a default argument": wolves("new Wolf;", "void new(bool b = true) { if (b) gain = 5; }"),
    "by index": wolves(
        "Wolf[] a; for (int i = 0; i < 5; i++) { a.push(new Wolf); a[i].gain = 5; }"
    ),
    "inherited from a parent": wolves(
        "(new Wolf).gain = 5;", "void main(void) { Wolf cub = new Wolf; cub.gain = gain; }"
    ),
    "a subclass": wolves("Wolf[] a = [new Grey]; a[0].gain = 5;") + "class Grey : Wolf { }",
    "read in another class": wolves("Wolf[] a = [new Wolf]; a[0].gain = (new Sheep).gain;")
    + "class Sheep { float gain; }",
}
KEPT_ATTRIBUTES = {
    "one instance": wolves("Wolf[] a = [new Wolf, new Wolf]; a[0].gain = 5;"),
    "read by name": wolves('Wolf[] a = [new Wolf]; a[0].getAttribute("gain"); a[0].gain = 5;'),
    "a later birth": wolves("Wolf[] a = [new Wolf]; a[0].gain = 5;")
    + "start { waitCycles(2); Wolf cub = new Wolf; println(cub.gain); cub.gain = 5; }",
    "read by a link": wolves('Wolf[] a = [new Wolf]; new Link(a[0], "gain"); a[0].gain = 5;')
    + "class Link : Reflex { void before(void) { println(Wolf.1.gain); } }",
    "read after an edit of its class": wolves(
        'Wolf[] a = [new Wolf]; parse("int Wolf::age;"); a[0].gain += 1;'
    ),
    "read after its table is made smaller": wolves(
        """Wolf[] a = [new Wolf];
        for (int i = 1; i < 200; i++) { a.push(new Wolf); a[i].gain = 5; }
        for (int i = 1; i < 200; i++) delete a[i];
        a[0].gain += 1;"""
    ),
}


@pytest.mark.parametrize("name", LOST_IN_LOADING)
def test_a_global_that_loading_overwrites_is_refused_at_once(name):
    with pytest.raises(CodeError, match=r"cannot set 'g': .*:1 overwrites it before anything"):
        opened(LOST_IN_LOADING[name])


@pytest.mark.parametrize("name", LOST_LATER)
def test_a_global_that_a_cycle_overwrites_is_refused_once(name):
    world = opened(LOST_LATER[name])
    with pytest.raises(CodeError, match="cannot set 'g'"):
        world.step(3)
    world.step()
    assert world.clock == 4


@pytest.mark.parametrize("name", LOST_ATTRIBUTES)
def test_an_attribute_that_no_instance_keeps_is_refused_when_the_run_ends(name):
    world = opened(LOST_ATTRIBUTES[name], "Wolf.gain")
    world.step()
    with pytest.raises(CodeError, match=r"cannot set 'Wolf\.gain'"):
        world.run(3)


@pytest.mark.parametrize("name", KEPT_ATTRIBUTES)
def test_an_attribute_that_is_read_or_kept_is_taken(name):
    world = opened(KEPT_ATTRIBUTES[name], "Wolf.gain")
    world.run(5)
    assert (world.lost_settings(), world.engine.failure_count) == ({}, 0)


@pytest.mark.parametrize(
    ("declaration", "value"),
    [("int g", 2), ("const int g = 1", 2), ("string g", "x"), ("int[] g", [1]), ("bool g", True)],
)
def test_a_watched_global_has_its_value(declaration, value):
    world = opened(f"{declaration}; start {{ yield(); println(g); }}", value=value)
    world.run()
    assert (len(world.report.lines), world.eval("g")) == (1, value)


def test_a_caller_may_change_a_setting_by_hand():
    world = opened("float g; start { yield(); println(g); }")
    world.eval("g = 3")
    world.run()
    assert world.report.lines == ["3.0"]


def test_an_error_is_reported_in_place_of_the_setting_that_it_left_unread():
    text = 'float g; start { error("no"); println(g); } start { yield(); g = 5; }'
    with pytest.raises(RunError):
        World.open(model(text), set={"g": 2}).run()


def test_loading_is_watched_in_a_world_of_regions(tmp_path):
    with pytest.raises(CodeError, match="cannot set 'g'"):
        World.open(describe(tmp_path, LOST_IN_LOADING["a switch"]), set={"g": 2})


def test_a_run_names_the_line_and_keeps_its_rows():
    result = oris(
        "run", model(LOST_LATER["each cycle"]), "--set=g=2", "--cycles=2", "--csv=out.csv"
    )
    assert "--set: error: cannot set 'g'" in result.stderr
    assert (result.exit_code, len(records())) == (2, 3)


def test_a_sweep_whose_runs_all_lose_a_value_ends_with_an_error_also_when_resumed():
    text = LOST_LATER["after a wait"] + 'void onRunEnd(void) { result("r", g); }'
    for _ in range(2):
        result = oris("sweep", model(text), "--vary=g=1,2", "--csv=out.csv")
        assert "--vary: error: cannot set 'g'" in result.stderr
        assert (result.exit_code, Path("out.csv").exists()) == (2, True)


def test_a_sweep_may_have_a_control_that_overwrites_a_value():
    text = """bool treats; float dose;
        execute { if (!treats) dose = 0; result("given", dose); }"""
    varied = "--vary=treats=false,true", "--vary=dose=1,2"
    assert oris("sweep", model(text), *varied, "--csv=out.csv").exit_code == 0
    assert [row[-1] for row in records()[1:]] == ["0.0", "0.0", "1.0", "2.0"]
