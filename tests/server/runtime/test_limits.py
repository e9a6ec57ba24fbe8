"""What a world keeps or sends is bounded, and a native refuses what would break its state."""

import pytest

from oris import RunError
from oris.protocol import intents
from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE, HOST, Speech
from oris.server.runtime import event_queue, history, recorder
from tests.server.world.harness import ADA, BOB, WorldHarness


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (f'record("{"x" * 201}", 1)', "a name may have 200 characters, and this has 201"),
        (f'plot("chart", "{"x" * 201}", 1.0)', "a name may have 200 characters"),
        ("new Semaphore(-1)", "cannot start with -1 permits"),
        ("(new Semaphore(9223372036854775807)).release()", "cannot count more permits"),
        ("parse(long)", "the text has 1,024 characters, and a running world takes 1,000"),
    ],
)
def test_a_native_refuses(expression, error):
    harness = WorldHarness(f'string long = "{" " * 1024}";', text=1000)
    with pytest.raises(RunError, match=error):
        harness.eval(expression)


def test_a_full_table_takes_no_new_name_but_still_its_old_ones(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_NAMES", 1)
    harness = WorldHarness('execute { result("a", 1); }')
    with pytest.raises(RunError, match="names already"):
        harness.eval('result("b", 2)')
    harness.eval('result("a", 3)')
    assert harness.world.systems.recorder.results == {"a": 3}


def test_a_flood_of_events_is_cut_and_the_host_is_told_once():
    limit = event_queue.EVENTS_PER_UPDATE[Speech]
    harness = WorldHarness("Object crier = new Object;")
    harness.submit(ADA, f"execute {{ for (int i = 0; i < {limit + 50}; i++) crier.say(i); }}")
    assert len(harness.told(EVERYONE, Speech)) == limit
    assert harness.reasons(HOST) == f"more than {limit} Speech events in one update are dropped"


def test_deleting_a_held_mutex_fails_its_waiters_and_not_its_holder():
    harness = WorldHarness("""
        Mutex lock = new Mutex; bool finished;
        start { lock.acquire(); waitCycles(3); finished = true; }
        start { yield(); lock.acquire(); }""")
    harness.step(2)
    harness.submit(HOST, "execute { delete lock; }")
    harness.step(3)
    assert harness.reasons(HOST) == "Mutex.1 was deleted while this flow waited for it"
    assert harness.eval("finished")


def test_the_oldest_edits_leave_the_history_and_keep_their_effect(monkeypatch):
    monkeypatch.setattr(history, "MAX_EDITS", 2)
    harness = WorldHarness("")
    for name in "abc":
        harness.submit(ADA, f"int {name} = 1;")
    with pytest.raises(Denied, match="there is no edit 1 in the history"):
        harness.undo(ADA, 1)
    harness.undo(ADA, 3)
    assert harness.eval("a + b") == 2


def test_only_the_latest_users_to_leave_are_remembered(monkeypatch):
    monkeypatch.setattr(history, "MAX_ABSENT_NAMES", 1)
    harness = WorldHarness("")
    for user in (ADA, BOB):
        harness.submit(user, f"int by{user};")
        harness.world.post(user, intents.Leave())
    harness.step()
    assert list(harness.world.systems.history.absent) == ["bob"]
