"""A native gets the subsystems that it names, and a new topic takes one file."""

import subprocess
import sys

import pytest

import oris
from oris.server.interp.vm.types import STRING, VOID
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.regions import RemoteOutbox
from oris.server.runtime.subsystems import Subsystem
from oris.server.runtime.topic import Topic
from oris.server.space.space import Space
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


class QuotedRelay(Subsystem):
    def __init__(self, env: "Environment", relay: "Relay") -> None:
        self.given = env, relay


def injected(systems, function, **options):
    """Returns what the function is given before the one argument of `void f(string text)`."""
    topic = Topic("test", "Test")
    topic.add("void f(string text)", "", function, **options)
    native, *_ = topic.entries["test.f"].implement([STRING], VOID)
    return [systems[each] for each in native.uses]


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
    assert injected(systems, lambda env, text: None) == [systems.env]
    assert injected(systems, lambda events, text: None, uses=(EventQueue,)) == [systems.events]


def test_annotations_may_be_text_as_the_future_import_makes_them():
    def talks(events: "EventQueue", text: "str") -> "None": ...

    systems = world_of().engine.systems
    assert injected(systems, talks) == [systems.events]
    assert systems[QuotedRelay].given == (systems.env, systems[Relay])


def lacks_first_annotation(env, text: str) -> None: ...
def has_only_a_later_annotation(env, events: EventQueue, text: str) -> None: ...
def asks_too_late(text, events: EventQueue) -> None: ...
def asks_for_no_subsystem(space: Space, text: str) -> None: ...
def lacks_an_argument(env: Environment) -> None: ...
def asks_for_a_regions_subsystem(outbox: RemoteOutbox, text: str) -> None: ...
def asks_for_an_unknown_name(events: "Events", text: str) -> None: ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lacks_first_annotation, r"test.f is given \(string\): missing .* 'text'"),
        (has_only_a_later_annotation, r"test.f is given \(string\): missing .* 'events'"),
        (asks_too_late, r"test.f is given \(string\): missing .* 'events'"),
        (asks_for_no_subsystem, r"test.f is given \(string\): missing .* 'text'"),
        (lacks_an_argument, r"test.f is given \(Environment, string\): too many"),
        (lambda text: None, r"test.f is given \(Environment, string\): too many"),
        (asks_for_a_regions_subsystem, "abstract class RemoteOutbox"),
        (asks_for_an_unknown_name, "'Events' is not defined"),
    ],
)
def test_a_native_that_cannot_be_called_is_refused_as_it_is_bound(function, complaint):
    with pytest.raises((TypeError, NameError), match=complaint):
        injected(world_of().engine.systems, function)


def test_a_subsystem_that_is_in_use_cannot_be_replaced():
    systems = world_of().engine.systems
    with pytest.raises(TypeError, match="ExternalIO is in use already"):
        systems.add(ExternalIO(systems.external.source))


def subclasses(base):
    return [each for kind in base.__subclasses__() for each in (kind, *subclasses(kind))]


@pytest.mark.parametrize("kind", [each for each in subclasses(Subsystem) if hasattr(each, "save")])
def test_snapshots_save_and_restore_each_subsystem_that_can(kind, monkeypatch, tmp_path):
    called = set()

    def spy(method):
        return lambda *arguments: called.add(method.__name__) or method(*arguments)

    monkeypatch.setattr(kind, "save", spy(kind.save))
    monkeypatch.setattr(kind, "restore", spy(kind.restore))
    world_of().save(tmp_path / "saved")
    oris.World.load(tmp_path / "saved")
    assert called == {"save", "restore"}


def test_one_file_adds_a_topic_whose_state_is_saved(tmp_path):
    (tmp_path / "topics").mkdir()
    (tmp_path / "topics" / "tallies.py").write_text(TALLIES)
    (tmp_path / "world.ors").write_text("Object thing = new Object; execute { thing.tally(); }")
    line = [sys.executable, "-P", "-c", SAVE_AND_LOAD]
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (run.stderr, run.stdout) == ("", "2 {'tally': 2}\n")
