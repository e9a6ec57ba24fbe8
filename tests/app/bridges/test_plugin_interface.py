"""These tests cover the parts of the plug-in interface that the bridges are built on."""

import asyncio

import pytest

import oris
from oris import natives
from oris.protocol.intents import Inquire, Undo
from oris.server.library.plugins.registry import Plugins
from oris.server.net import Server
from tests.support import isolate_libraries, world_of


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setattr(natives, "_registered", Plugins())
    isolate_libraries(monkeypatch)


@pytest.fixture
def lamps():
    """What became of each lamp."""
    log = []
    source = "class Lamp { void light(void) { _light(this); } } int watts(void) { return 60; }"
    library = oris.library("lamps", source, guard=str.upper)

    @library.native
    async def _light(call: oris.Call, lamp: oris.Handle) -> None:
        log.append((lamp.name, list(call.allowed)))
        lamp.keep(True, lambda: log.append((lamp.name, "out")))

    return log


def test_a_world_has_a_library_only_once_it_is_included(lamps):
    world = world_of()
    with pytest.raises(oris.CodeError, match="watts"):
        world.eval("watts()")
    world.parse('include "lamps.ors";')
    assert world.eval("watts()") == 60
    with pytest.raises(oris.CodeError, match="_light"):
        world.parse("start { _light(new Lamp); }")


def test_a_handle_closes_with_its_instance_or_its_world(lamps):
    world = world_of('include "lamps.ors"; start { (new Lamp).light(); (new Lamp).light(); }')
    world.allow("lamps=hall").run()
    world.eval("delete Lamp.1;")
    world.close()
    assert lamps == [
        ("Lamp.1", ["HALL"]),
        ("Lamp.2", ["HALL"]),
        ("Lamp.1", "out"),
        ("Lamp.2", "out"),
    ]


def test_a_library_is_saved_exported_and_never_undone(lamps, tmp_path):
    world = world_of('include "lamps.ors"; int twice(void) { return 2 * watts(); }')
    assert 'include "lamps.ors";' in world._ask(Inquire(0, "export")).value["top-level.ors"]
    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved")
    assert (twin.eval("twice()"), twin.digest()) == (120, world.digest())
    world._ask(Undo(0))
    assert world.eval("watts()") == 60
    del natives._libraries["lamps"]
    with pytest.raises(oris.OrisError, match=r"needs the plug-in that gives lamps\.ors"):
        oris.World.load(tmp_path / "saved")


def test_a_worlds_own_file_hides_a_library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "files.ors").write_text("int mine = 1;")
    assert world_of('include "files.ors";').eval("mine") == 1


def test_a_library_has_no_globals():
    oris.library("counted", "int count = 1;")
    with pytest.raises(oris.CodeError, match="no globals"):
        world_of('include "counted.ors";')


def test_a_run_ends_once_the_flow_of_an_endless_call_is_killed():
    ended = []

    @oris.native
    async def forever() -> int:
        try:
            return await asyncio.Future()
        finally:
            ended.append(True)

    world = world_of("start { int f = start { forever(); }; sleep(100); killFlow(f); }")
    world.run()
    assert (ended, world.report.failures) == ([True], [])


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ('"sum", "[[1, 2], 0.5]"', "[3.5]"),
        ('"sum", "[[]]"', "[1.0]"),
        ('"name"', '["Zoë"]'),
        ('"rest"', "[]"),
        ('"getPosition"', "[[0.0, 0.0]]"),
    ],
)
def test_a_method_is_called_through_json(call, result):
    world = world_of("""class A : Object2d {
        string name = "Zoë";
        void rest(void) { }
        float sum(int[] all, float more = 1) { for (int each : all) more += each; return more; }
    }""")
    assert world.eval(f"(new A).invokeJson({call})") == result


@pytest.mark.parametrize(
    "arguments",
    ["{}", "[", "[1, 2]", "[]", "[1.5]", "[null]", pytest.param("[" * 50_000, id="deep")],
)
def test_wrong_json_arguments_are_a_run_time_error(arguments):
    world = world_of("class A { void take(int n) { } }")
    with pytest.raises(oris.RunError, match=r"JSON list|cannot take|not a value of type int"):
        world.eval(f'(new A).invokeJson("take", "{arguments}")')


async def test_checking_a_text_that_includes_one_leaves_the_world_without_it():
    world = oris.World()
    async with Server(world.engine) as server, oris.connect(server.links["host"]) as host:
        assert not await host.check('include "pipes.ors"; start { new Pipe(["cat"]).wait(); }')
        (wrong,) = await host.check('include "pipes.ors"; start { new Pipe(1); }')
        assert "'command' of 'Pipe::new'" in wrong.message
        with pytest.raises(oris.CodeError, match="Pipe"):
            await host.submit("Pipe pipe;")
