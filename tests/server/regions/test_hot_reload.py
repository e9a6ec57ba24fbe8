"""A saved source file reaches every region, even if it changes no definition."""

import pytest

import oris
from oris.protocol.events import HOST, Notice, Rejection
from oris.server.world.hot_reload.sources import Reloaded
from tests.server.regions.worlds import WALKER, errors, regions_of
from tests.support import EventLog

PAIR = WALKER + "execute { new Walker(10, 1); new Walker(70, 1); }\n"


def save(world, text):
    """Hot-reloads the world's file with this text, and returns what the host is told."""
    (path,) = world.engine.sources()
    world.report.clear()
    world.engine.post(HOST, Reloaded(((path, text),)))
    world.step()
    assert errors(world) == []
    return [each for each in world.report if isinstance(each, Notice | Rejection)]


def positions(world):
    return [world.eval(f"Walker.{number}.getX()") for number in (1, 2)]


def systems_of(world):
    return [each._world.systems for each in regions_of(world)]


@pytest.mark.parametrize(
    ("text", "notices"),
    [(PAIR + "// Only a comment is new.", 0), (PAIR.replace("70", "80"), 1)],
    ids=["a comment", "a changed block"],
)
def test_a_save_that_changes_no_definition_is_recorded_and_is_no_edit(split, text, notices):
    world, single = split(PAIR), split(PAIR, "")
    told = save(world, text)
    assert (told, len(told)) == (save(single, text), notices)
    assert (world.engine.edit_count, [*world.engine.sources().values()]) == (0, [text])
    for systems in systems_of(world):
        assert [each.text for each in systems.history.files.values()] == [text]
    assert positions(world) == [11, 71]

    # The next save is compared with that one, so the changed block is not reported again.
    backwards = text.replace("forward(pace)", "forward(-pace)")
    assert save(world, backwards) == save(single, backwards)
    assert positions(world) == [10, 70]


def test_restoring_a_refused_file_clears_the_refusal_everywhere(split, tmp_path):
    world = split(PAIR)

    def refusals():
        world.digest()  # A query delivers what the regions have sent each other.
        stores = [world.engine.content, *(each.content for each in systems_of(world))]
        return [len(each.metadata.refused) for each in stores]

    assert [*map(type, save(world, PAIR + "int a = missing;"))] == [Rejection]
    assert refusals() == [1, 1, 1]
    assert save(world, PAIR) == []
    assert refusals() == [0, 0, 0]

    world.save(tmp_path / "saved")
    twin = oris.World.load(tmp_path / "saved", report=EventLog())
    world.step(3)
    twin.step(3)
    assert twin.digest() == world.digest()
