"""A world that oris 0.1 stored keeps its values. It does not say what its bytecode means.

The files under `format-1/version-0.1` were left by a crash, and are never to be made again.
"""

import shutil
from pathlib import Path

import pytest

import oris
from oris.server.library.plugins.registry import Plugins
from oris.server.store import JournalPlayer, PersistentWorld, StateFolder
from oris.system.external import SystemSource
from tests.server.world.harness import ADA, BOB, WorldHarness
from tests.support import EventLog

STORED = Path(__file__).parent / "format-1" / "version-0.1"
AT_THE_SNAPSHOT = {
    "getClock()": 5,
    '[countInstances("Sheep"), Sheep.1.steps, Counter.1.seen, Sheep.2.jumps]': [2, 2, 2, 4],
    "[Sheep.1.wool, Sheep.1.wool.high, grass.get(1, 2)]": [4.0, 10.0, 7.5],
    "format(Sheep.1.mood, Sheep.1.friend.friend, lost, isValid(lost))": "WARYSheep.1Sheep.3false",
    "places": {"café": [(1.0, 2.0, 3.0)]},
    'format(pens.at("Sheep", 1, 1), Sheep.2.getParent())': "[Sheep.2]Sheep.1",
    "format(Sheep.2.cry(), twice(4), Sheep.2.getNbMessages())": "own81",
    "format(Avatar.1.getUser(), Sheep.1.contains(vec2(0.5, 1.9)))": "evetrue",
}


def test_a_snapshot_keeps_every_value_and_restarts_each_main():
    (snapshot,) = STORED.glob("course/*.snapshot")
    with pytest.warns(UserWarning, match=r"flow \d+ had to end, in start"):
        world = oris.World.load(snapshot, report=EventLog())
    assert {text: world.eval(text) for text in AT_THE_SNAPSHOT} == AT_THE_SNAPSHOT
    assert world.eval("gate.acquire(0)")
    world.step()
    assert world.eval("[Sheep.1.steps, Counter.1.seen]") == [3, 3]
    assert world.eval("Sheep.1.getTheta()") == pytest.approx(0.1)
    assert not world.report


def test_a_state_folder_keeps_the_edits_in_its_journal_and_their_history(tmp_path):
    folder = StateFolder(shutil.copytree(STORED, tmp_path / "state"))
    with folder.locked():
        played = JournalPlayer.at_end(folder, Plugins()).world
        harness = WorldHarness(PersistentWorld(played, folder, SystemSource(None)))
        assert harness.eval("[getClock(), late]") == [9, 9]
        assert [each["author"] for each in harness.inquire(ADA, "history")] == ["ada", "bob"]
        harness.undo(BOB)
        assert harness.eval('getSource("twice")') == "int twice(int x) { return 2 * x; }"
        harness.world.close()
