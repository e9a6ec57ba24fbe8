"""Each bundled world, with its edits, can be undone and exported."""

import pytest

import oris
from oris.loader import bundled_worlds
from oris.protocol.exports import SINGLE_INSTANCES_FILE
from oris.protocol.intents import Undo
from oris.server.world.snapshot.definitions import program_text
from tests.assets.worlds.bundled import BundledWorld
from tests.server.world.export.harness import exported
from tests.support import EventLog


def code_of(world):
    return sorted(program_text(world.engine.systems.env.program))


def edits_of(world):
    return sorted(path.stem for path in (world.folder / "edits").iterdir())


@pytest.mark.parametrize("name", bundled_worlds())
def test_a_world_has_its_own_code_again_once_its_edits_are_undone(name, tmp_path):
    world = BundledWorld(name)
    before = code_of(world)
    for word in edits_of(world):
        world.edit(word)
        world.step(2)
    for _ in edits_of(world):
        world._ask(Undo(0))
        world.step()
    assert code_of(world) == before
    world.save(tmp_path / "saved")
    assert oris.World.load(tmp_path / "saved", report=EventLog()).digest() == world.digest()


@pytest.mark.parametrize("name", bundled_worlds())
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_export_has_the_worlds_code_and_none_of_the_librarys(name, is_edited, tmp_path):
    world = BundledWorld(name)
    for word in edits_of(world) if is_edited else ():
        world.edit(word)
    again, sources = exported(world, tmp_path)
    again.run(2)
    assert not again.report.failures
    aside = sources.get(SINGLE_INSTANCES_FILE, "").replace("\n// ", "\n")
    kept = [text for text in code_of(world) if text not in aside]
    assert sorted("\n".join(kept).split("\n")) == sorted("\n".join(code_of(again)).split("\n"))
    assert not {"Panel.ors", "Lookout.ors", "Object.ors", "Steerer.ors"} & sources.keys()
