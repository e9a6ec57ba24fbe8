import pytest

from oris.protocol import queries
from oris.protocol.errors import Denied
from oris.protocol.intents import ControlFlow, Restart
from oris.server.world.snapshot.save import world_digest
from tests.server.world.harness import ADA, BOB
from tests.server.world.inspection.harness import InspectionHarness, size_of

WAITERS = """\
Semaphore gate = new Semaphore(0);
class Clerk { void main(void) { waitMessage(); } }
class Walker {
  int steps;
  void main(void) { steps++; }
  void rest(int cycles) {
    string why = "tired";
    waitCycles(cycles);
  }
}
void dive(int depth) { if (depth > 0) dive(depth - 1); else sleep(INFINITY); }
execute { new Clerk; new Walker; }
Walker.1::start {
  float[] pack = [1.5];
  rest(50);
}
start { gate.acquire(); }
start { sleep(1000); }
start { dive(5000); }
"""


@pytest.fixture
def harness():
    harness = InspectionHarness(WAITERS)
    harness.step()
    return harness


def test_each_flow_says_where_it_is_and_why(harness):
    flows = harness.query(queries.ListFlows).items
    assert [(each.owner, each.function, each.line, each.state, each.detail) for each in flows] == [
        ("Clerk.1", "Clerk::main", 2, "waiting", "for a message"),
        ("Walker.1", "Walker::main", 5, "ready", "between two runs"),
        ("Walker.1", "Walker::rest", 8, "sleeping", "until cycle 51"),
        ("", "start", 17, "waiting", "for a semaphore or a mutex"),
        ("", "start", 18, "sleeping", "for 1,000 ms more"),
        ("", "dive", 11, "sleeping", "for ever"),
    ]
    assert harness.query(queries.ListFlows, "MAIN").items == flows[:2]
    assert harness.query(queries.ListFlows, owner="Walker.1").items == flows[1:3]


def test_a_stack_has_lines_and_locals(harness):
    flows = harness.query(queries.ListFlows).items
    inner, outer = harness.query(queries.GetFlow, flows[2].number).stack.items
    assert (inner.this, inner.excerpt, outer.line) == ("Walker.1", "waitCycles(cycles);", 15)
    assert [(each.name, each.text) for each in inner.locals + outer.locals] == [
        ("cycles", "50"),
        ("why", "tired"),
        ("pack", "[1.5]"),
    ]
    deep = harness.query(queries.GetFlow, flows[-1].number)
    assert deep.stack.total == 5002
    assert size_of(deep) < 15_000


def test_a_flow_is_suspended_resumed_killed_and_restarted(harness):
    def steps_after(*request):
        harness.ask(ADA, *request)
        harness.step()
        return harness.eval("Walker.1.steps")

    main = harness.query(queries.Inspect, "Walker.1").flows.items[0].number
    assert steps_after(ControlFlow, main, "suspend") == 1
    assert harness.query(queries.GetFlow, main).flow.state == "suspended"
    assert steps_after(ControlFlow, main, "resume") == 2
    assert steps_after(ControlFlow, main, "kill") == 2
    assert harness.query(queries.Inspect, "Walker.1").stopped
    with pytest.raises(Denied, match=f"flow {main} has ended"):
        steps_after(ControlFlow, main, "resume")
    assert steps_after(Restart, "Walker.1") == 3


def test_the_profile_names_who_uses_the_cycle_and_changes_nothing():
    harnesses = InspectionHarness(""), InspectionHarness("")
    for harness in harnesses:
        for user, name, rounds in (ADA, "heavy", 3000), (BOB, "light", 1000):
            text = f"void {name}(void) {{\n  yield();\n  for (int i; i < {rounds}; i++);\n}}"
            harness.submit(user, text + f"start {{ while (true) {name}(); }}")
    assert harnesses[0].query(queries.GetProfile).cycles == 0
    for harness in harnesses:
        harness.step(200)
    profile = harnesses[0].query(queries.GetProfile)
    heavy = profile.functions[0]
    assert (profile.cycles, heavy.name, heavy.author, heavy.line) == (200, "heavy", "ada", 3)
    assert [(each.name, each.fraction) for each in profile.authors] == [
        ("ada", pytest.approx(0.75, abs=0.1)),
        ("bob", pytest.approx(0.25, abs=0.1)),
    ]
    assert len({world_digest(harness.world.systems) for harness in harnesses}) == 1
