"""One user's mistake costs the others nothing, and its author is told why."""

import pytest

from oris import CodeError, RunError, World
from oris.protocol import intents
from oris.protocol.events import HOST, Failure, Notice
from oris.server.runtime import event_queue
from oris.server.world.budgets import Budgets
from oris.system.external import SystemSource
from tests.server.world.harness import ADA, BOB, WorldHarness, loaded
from tests.support import EventLog

FLOCK = """
int heartbeat;
class Sheep {
  int steps;
  int stride(void) { return 1; }
  void main(void) { steps += stride(); }
}
class Heart { void main(void) { heartbeat++; string scratch = format("beat ", heartbeat); } }
execute { new Heart; for (int i = 0; i < %d; i++) new Sheep; }
"""
SMALL = {"turn": 100_000, "share": 100_000}
MISTAKES = {
    "loop": ("start { while (true) { } }", "without giving up its turn"),
    "loop in execute": ("execute { while (true) { } }", "without giving up its turn"),
    "loop as main": ("void Sheep::main(void) { while (true) { } }", "withdrawn"),
    "loop under the host's main": ("int Sheep::stride(void) { while (true) { } }", "withdrawn"),
    "slow main": (
        "void Sheep::main(void) { for (int i = 0; i < 1000000; i++) { } }",
        "in rotation",
    ),
    "slow under the host's main": (
        "int Sheep::stride(void) { for (int i = 0; i < 1000000; i++) { } return 1; }",
        "in rotation",
    ),
    "recursion": ("int Sheep::stride(void) { return stride() + 1; }", "call stack"),
    "doubling string": ('start { string s = "x"; while (true) s += s; }', "one value may take"),
    "huge array": (
        "void Sheep::main(void) { def a = new float[4000000000]; }",
        "one value may take",
    ),
    "fork": ("void f(void) { start { f(); } start { f(); } } start { f(); }", "flows"),
    "births": (
        "start { while (true) { for (int i = 0; i < 9000; i++) new Object; yield(); } }",
        "instances",
    ),
    "print flood": (
        'void Sheep::main(void) { println("baa baa baa baa baa baa baa"); }',
        "dropped",
    ),
    "many blocks": ("execute { while (true) { } }" * 50, "without giving up its turn"),
}


@pytest.mark.parametrize(("text", "reason"), MISTAKES.values(), ids=MISTAKES)
def test_life_goes_on_and_an_undo_brings_the_agents_back(text, reason):
    harness = WorldHarness(FLOCK % 10_000, flows=5000, objects=20_000)
    harness.step()
    try:
        harness.submit(ADA, text)
        told = ""
    except RunError as error:
        told = str(error)
    harness.step(16)
    assert reason in told + harness.reasons(ADA)
    assert not harness.reasons(BOB)
    assert harness.eval("heartbeat") == harness.world.clock
    assert max(harness.work_of_cycles) <= 2.5 * Budgets().turn

    harness.undo(ADA)
    harness.step(2)
    before = harness.eval("[Sheep.1.steps, Sheep.10000.steps]")
    harness.step(3)
    assert harness.eval("[Sheep.1.steps, Sheep.10000.steps]") == [each + 3 for each in before]
    assert harness.work_of_cycles[-1] < Budgets().turn / 10
    assert len(harness.world.env.flow_table.flows) == 10_001


def test_deep_nesting_and_a_long_text_are_refused():
    harness = WorldHarness(FLOCK % 1)
    with pytest.raises(CodeError, match="nested more than"):
        harness.submit(ADA, "int x = " + "(" * 20_000 + "1" + ")" * 20_000 + ";")
    with pytest.raises(CodeError, match="60,000 at once"):
        harness.submit(ADA, "//" + "x" * 60_000)


def test_the_function_that_holds_the_loop_is_withdrawn_until_it_is_redefined():
    harness = WorldHarness(FLOCK % 10, **SMALL)
    harness.submit(BOB, "int helper(void) { return 1; }")
    harness.submit(ADA, "void Sheep::main(void) { while (true) steps += helper(); }")
    harness.step(8)
    assert "'Sheep::main' overran its budget 3 times" in harness.reasons(ADA)
    assert "'Sheep::main' overran" in harness.reasons(HOST)
    assert harness.eval("helper()") == 1
    harness.submit(ADA, "void Sheep::main(void) { steps = -1; }")
    harness.step()
    assert harness.eval("[Sheep.1.steps, Sheep.10.steps]") == [-1, -1]


def test_a_spent_share_waits_in_rotation_and_the_others_do_not():
    harness = WorldHarness(FLOCK % 30 + "class Dog { int steps; } execute { new Dog; }", **SMALL)
    harness.submit(BOB, "void Dog::main(void) { steps++; }")
    harness.submit(ADA, "void Sheep::main(void) { steps++; for (int i = 0; i < 15000; i++) { } }")
    harness.step(60)
    steps = [harness.eval(f"Sheep.{number}.steps") for number in range(1, 31)]
    assert 5 < min(steps) <= max(steps) <= min(steps) + 3 < 30
    assert harness.eval("Dog.1.steps") == 60
    assert len(harness.told(ADA, Notice)) == 1
    assert "the code of ada has spent its share" in harness.reasons(HOST)


def test_one_slow_instance_does_not_hold_up_the_rest_of_its_class():
    harness = WorldHarness(FLOCK % 30, turn=1_000_000, share=10_000)
    harness.submit(
        ADA, "int Sheep.7::stride(void) { for (int i = 0; i < 9000; i++) { } return 1; }"
    )
    harness.step(10)
    assert {harness.eval(f"Sheep.{number}.steps") for number in range(1, 31)} == {10}


def test_a_hog_is_starved_and_the_others_are_not():
    harness = WorldHarness(FLOCK % 1, memory=32 << 20)
    harness.submit(
        BOB, "int made; start { while (true) { made += new int[100].size(); yield(); } }"
    )
    harness.submit(
        ADA, "float[][] hoard; class Hog { void main(void) { hoard.push(new float[20000]); } }"
    )
    harness.submit(ADA, "execute { for (int i = 0; i < 20; i++) new Hog; }")
    harness.step(100)
    assert "out of memory" in harness.reasons(ADA)
    assert not harness.reasons(BOB)
    assert harness.eval("[heartbeat, made]") == [100, 10_000]
    assert harness.world.env.state.hooks.bytes_in_use() < 32 << 20
    harness.submit(ADA, "execute { hoard.clear(); }")
    assert harness.eval("new float[20000].size()", ADA) == 20_000


def test_the_same_error_from_ten_thousand_agents_arrives_once():
    harness = WorldHarness(FLOCK % 10_000)
    harness.submit(ADA, "void Sheep::main(void) { steps = 1 / (steps - steps); }")
    harness.step(10)
    (failure,) = harness.told(ADA, Failure)
    assert (failure.count, failure.message) == (10_000, "division by zero")


def test_an_error_in_every_cycle_is_reported_now_and_then():
    harness = WorldHarness("")
    harness.submit(ADA, 'void onCycleEnd(void) { error("again"); }')
    harness.step(event_queue.QUIET_CYCLES + 1)
    assert [each.count for each in harness.told(ADA, Failure)] == [1, event_queue.QUIET_CYCLES]


def test_many_requests_do_not_hold_up_a_cycle_or_another_user():
    harness = WorldHarness("", **SMALL)
    for request in range(1, 11):
        harness.world.post(ADA, intents.Submit(request, "execute { while (true) { } }"))
    harness.world.post(BOB, intents.Submit(1, 'execute { print("at once"); }'))
    harness.step()
    assert harness.output(BOB) == "at once"
    assert harness.world.systems.history.count == 2
    harness.step(10)
    assert harness.world.systems.history.count == 11


@pytest.mark.parametrize(
    "call",
    [
        "exit(0)",
        "setStep(1)",
        "setSpace(1, 1, true)",
        "setDeepParallel(1)",
        "setRandomOrder(false)",
    ],
)
def test_the_hosts_calls_need_the_host_all_the_way_up_the_stack(call):
    harness = WorldHarness(
        f"void direct(void) {{ {call}; }} void parsing(string text) {{ parse(text); }}"
    )
    for text in (f"{call};", "direct();"):
        with pytest.raises(RunError, match="needs the host"):
            harness.submit(ADA, f"execute {{ {text} }}")
    harness.submit(ADA, f'execute {{ parsing("execute {{ {call}; }}"); }}')
    assert "needs the host" in harness.reasons(ADA)
    harness.join(3, "root", "host")
    harness.submit(3, "execute { direct(); }")


def test_a_start_block_of_the_hosts_lends_no_authority_even_after_a_restart(tmp_path):
    harness = WorldHarness("void later(float s) { start { waitCycles(2); start { setStep(s); } } }")
    harness.submit(ADA, "execute { later(0.5); }")
    harness.step(1)
    (tmp_path / "saved").write_bytes(harness.world.save())
    harness.step(5)
    assert "needs the host" in harness.reasons(ADA) + harness.reasons(HOST)
    resumed = World.load(tmp_path / "saved", report=EventLog())
    resumed.step(5)
    assert harness.eval("getStep()") == resumed.eval("getStep()") == 1 / 30
    harness.submit(HOST, "execute { later(0.25); }")
    harness.step(5)
    assert harness.eval("getStep()") == 0.25


@pytest.mark.parametrize(
    "text",
    [
        'float root(float x) = native "math.sqrt";',
        "void Object2d::forward(float distance) { }",
        "class Mine { } class Object : Mine { }",
    ],
)
def test_only_the_host_binds_natives_and_replaces_the_library(text):
    with pytest.raises(CodeError, match="needs the host"):
        WorldHarness("").submit(ADA, text)


@pytest.mark.parametrize(
    "template",
    [
        'include "%s";',
        'execute { (new Object3d).loadShape("%s"); }',
        'execute { (new Object3d).setTexture("%s"); }',
        'execute { dress("%s"); }',
    ],
)
def test_a_users_code_reaches_no_file_of_the_hosts(template, tmp_path):
    (tmp_path / "secret.wrl").write_text("#VRML V2.0 utf8\nShape { geometry Box { } }")
    world = loaded("void dress(string file) { (new Object3d).loadShape(file); }", tmp_path)
    harness = WorldHarness(world)
    for name in ("secret.wrl", tmp_path / "secret.wrl", "@oris/../secret.wrl", "@oris/../setup.py"):
        with pytest.raises((CodeError, RunError), match="there is no file"):
            harness.submit(ADA, template % name)
    assert not world.systems.content.hashes


def fake_wall_time(monkeypatch, source, read):
    answer = source.answer
    monkeypatch.setattr(
        source,
        "answer",
        lambda n, asked, *rest: read() if asked == "time" else answer(n, asked, *rest),
    )


def test_a_fault_of_the_engine_ends_one_flow(monkeypatch):
    harness = WorldHarness(FLOCK % 1)
    fake_wall_time(monkeypatch, harness.world.systems.external.source, lambda: 1 / 0)
    with pytest.raises(RunError, match="oris itself failed"):
        harness.eval("getWallTime()", ADA)
    harness.step()
    assert harness.eval("heartbeat") == 1


def test_a_native_that_is_slower_than_its_formula_is_charged_for_the_time(monkeypatch):
    """Each call takes a millisecond, by a clock that nothing else moves."""
    harness, calls = WorldHarness("int calls;"), []
    harness.world.systems.external.source = SystemSource(None)
    fake_wall_time(
        monkeypatch, harness.world.systems.external.source, lambda: calls.append(0) or 0.0
    )
    monkeypatch.setattr("time.thread_time_ns", lambda: len(calls) * 1_000_000)
    with pytest.raises(RunError, match="without giving up its turn"):
        harness.submit(ADA, "execute { while (true) getWallTime(); }")
    assert 100 < len(calls) < 400


def test_a_small_turn_limit_does_not_bind_the_engines_own_work():
    wall = "execute { Object3d wall = new Object3d; wall.box(1, 9, 9); wall.setSolid(true); }"
    harness = WorldHarness(wall, turn=5000)
    harness.submit(ADA, "execute { new Avatar.setPosition(vec3(-5, 0, 0)); }")
    harness.submit(ADA, "execute { Avatar.1.setVelocity(vec3(3000, 0, 0)); }")
    harness.step()
    assert -1.2 < harness.eval("Avatar.1.getPosition().x") < -0.5


def test_the_same_function_is_blamed_in_a_world_that_was_loaded(tmp_path):
    harness = WorldHarness("", **SMALL)
    harness.submit(
        ADA, "void f(void) { start { waitCycles(2); while (true) { } } } execute { f(); }"
    )
    harness.step()
    (tmp_path / "saved").write_bytes(harness.world.save())
    resumed = World.load(tmp_path / "saved", report=EventLog())
    harness.step(3)
    resumed.step(3)
    [(name, author, _, count)] = overruns = harness.world.systems.budgets.save()
    assert (name.startswith("start"), author, count) == (True, ADA, 1)
    assert resumed.engine.systems.budgets.save() == overruns
