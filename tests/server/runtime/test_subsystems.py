"""A native gets the subsystems that it names, and a new topic takes one file."""

import subprocess
import sys

from oris.server.interp.vm.types import VOID
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.subsystems import Subsystem
from oris.server.runtime.topic import Topic
from tests.support import world_of

TALLIES = """
from oris.server.interp.vm.heap import Instance
from oris.server.runtime.native_state import NativeState, StateFormat, state_of
from oris.server.runtime.recorder import RowRecorder
from oris.server.runtime.topic import Topic

topic = Topic("tally", "Tallies")

class Tally(NativeState):
    format = StateFormat("tally", 1, "count")

    def __init__(self):
        self.count = 0

@topic.native("int Object::tally()", "Counts its calls.")
def tally(recorder: RowRecorder, this: Instance) -> int:
    state_of(this, Tally).count += 1
    recorder.results["tally"] = state_of(this, Tally).count
    return state_of(this, Tally).count
"""
SAVE_AND_LOAD = """
import oris, oris.server.library
oris.server.library.__path__.append("topics")
world = oris.World.open("world.ors")
world.save("saved")
world = oris.World.load("saved")
print(world.eval("thing.tally()"), world.results)
"""


class Relay(Subsystem):
    def __init__(self, env: Environment, events: EventQueue) -> None:
        self.given = env, events


def injected(systems, function, **options):
    topic = Topic("test", "Test")
    topic.add("void f()", "", function, **options)
    return topic.entries["test.f"].bind(systems, [], VOID).injected


def test_a_subsystem_is_made_once_for_each_world_with_what_it_names():
    first, second = (world_of().engine.systems for _ in range(2))
    assert first[Relay] is first[Relay] is not second[Relay]
    assert first[Relay].given == (first.env, first.events)


def test_a_native_gets_only_what_its_leading_parameters_name():
    def pure(text: str) -> None: ...
    def talks(events: EventQueue, env: Environment, text: str) -> None: ...

    systems = world_of().engine.systems
    assert injected(systems, pure) == []
    assert injected(systems, talks) == [systems.events, systems.env]


def test_a_native_with_no_annotations_gets_the_environment_or_what_its_entry_names():
    systems = world_of().engine.systems
    assert injected(systems, lambda env: None) == [systems.env]
    assert injected(systems, lambda events: None, uses=(EventQueue,)) == [systems.events]


def test_one_file_adds_a_topic_whose_state_is_saved(tmp_path):
    (tmp_path / "topics").mkdir()
    (tmp_path / "topics" / "tallies.py").write_text(TALLIES)
    (tmp_path / "world.ors").write_text("Object thing = new Object; execute { thing.tally(); }")
    line = [sys.executable, "-P", "-c", SAVE_AND_LOAD]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (run.stderr, run.stdout) == ("", "2 {'tally': 2}\n")
