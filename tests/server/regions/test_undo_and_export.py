"""An undo reaches every region, and a world of regions exports as a single one does."""

import pytest

import oris
from oris.protocol.intents import Undo
from tests.server.regions.worlds import WALKER, describe, errors, opened, regions_of
from tests.server.world.export.harness import exported
from tests.support import EventLog, command

THREE = 'columns="3" margin="5"'
WORLD = f"""{WALKER}
enum Mood {{ CALM }}
class Walker {{ Mood mood; Object friend; }}
class Post {{ Mood mood; }}
class Note : Message {{ Mood mood; }}
execute {{ new Walker(32); new Walker(35); new Walker(68); new Post; }}
"""


def undo(world, edit=0):
    return world._ask(Undo(0, edit)).text.split("\n")[1:]


def check_save_and_load(world, folder):
    world.save(folder / "saved")
    twin = oris.World.load(folder / "saved", report=EventLog())
    for each in (world, twin):
        each.step(3)
        each.engine.picture()
        each.save(folder / "saved")
    assert oris.World.load(folder / "saved").digest() == twin.digest() == world.digest()
    assert errors(world) == []


def test_a_class_goes_from_every_region_and_can_be_defined_afresh(tmp_path):
    world = opened(tmp_path, WORLD, THREE)
    edit = """class Runner : Walker { }
    execute { Walker.1.friend = new Runner(64, 1); new Runner(30, 1); new Runner(90); }"""
    for _ in range(2):
        world.parse(edit)
        world.step(3)
        assert world.eval('format(getInstances("Runner"))').count("Runner") == 3
        assert undo(world)[0] == "the instances of Runner are deleted with their class"
        check_save_and_load(world, tmp_path)
        assert world.eval('[countInstances("Walker"), (int) isValid(Walker.1.friend)]') == [3, 0]


def test_the_losses_of_every_region_are_told(tmp_path):
    world = opened(tmp_path, WORLD, THREE)
    world.parse("enum Mood { ANGRY } class Post : Object2d { }")
    world.eval("Walker.3.mood = Mood.ANGRY;")
    world.eval("Post.1.setPosition(vec2(34, 5));")
    world.step(2)
    assert undo(world, 1) == ["whatever held a lost value of Mood now holds Mood.CALM"]
    check_save_and_load(world, tmp_path)
    assert world.eval("format(Walker.3.mood)") == "CALM"


def test_undo_revives_a_main_in_another_region(tmp_path):
    world = opened(tmp_path, WORLD + "int n = 1; void Walker.3::main(void) { pace += 1 / n; }")
    world.parse("int n = 0;")
    with pytest.raises(oris.RunError):
        world.eval("1 / n")
    world.step()
    undo(world)
    world.step(4)
    assert world.eval("Walker.3.pace") == 4


def test_an_export_is_a_world_of_regions_again(tmp_path):
    world = opened(tmp_path, WORLD, THREE)
    world.parse("int Walker.3::luck = 2; int laps = 4;")
    again, sources = exported(world, tmp_path)
    assert "Walker.3::luck" in sources["single-instances.ors"]
    assert (again.eval("laps"), len(regions_of(again))) == (4, 3)


def test_history_show_and_export_read_the_folder_of_a_killed_server(serve, tmp_path):
    served = serve(None, "serve", describe(tmp_path, WORLD), "--state", tmp_path / "state")
    edit = 'include "allen.ors"; int laps(void) { return 4; }'
    assert command("send", served.links["creator"], "--name", "ada", "-e", edit).returncode == 0
    served.kill()
    assert " ada " in command("history", served.state).stdout
    assert command("show", served.state, "laps").stdout.endswith("int laps(void) { return 4; }\n")
    assert "no definition of 'lops'" in command("show", served.state, "lops").stderr
    assert command("export", served.state, tmp_path / "out").returncode == 0
    assert oris.World.open(tmp_path / "out").eval("laps()") == 4


@pytest.mark.parametrize("kind", ["Alarm", "Note"])
def test_a_message_on_its_way_fits_the_types_that_are_left(tmp_path, kind):
    world = opened(tmp_path, WORLD, THREE)
    world.parse(
        "enum Mood { ANGRY } class Alarm : Note { } void Walker.1::main(void) {"
        f" Note note = new {kind}; note.mood = Mood.ANGRY; note.sendTo(Walker.3); }}"
    )
    world.step()
    undo(world)
    check_save_and_load(world, tmp_path)
    if kind == "Note":
        assert world.eval("format(((Note) Walker.3.getNextMessage()).mood)") == "CALM"
    assert world.eval("Walker.3.getNbMessages()") == 0
