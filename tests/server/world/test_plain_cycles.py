"""It never shows whether the kernel's loop ran a cycle, or Python did."""

from itertools import groupby

import pytest

import oris
from oris import world as api
from oris.protocol.events import Output
from oris.server.kernel.heap import PAGE_BYTES
from oris.server.runtime import buffered_recorder, recorder
from oris.server.world.world import SingleWorld
from tests.support import EventLog, world_of

CYCLES = 40
COUNTER = """
int n;
class Counter { void main(void) { n += randomInt(0, 3); } }
execute { new Counter; new Counter; }
"""
PROGRAMS = {
    "waits": "start { waitCycles(7); sleep(300); n = -1; }",
    "rows": """void onCycleEnd(void) {
      if (n % 2 == 0) record("n", n);
      if (n % 3 == 0) record("text", "n is ", n);
      if (n % 5 == 0) { record(Counter.2, "half", n / 2.0); record(Counter.1, "odd", n % 2 == 1); }
    }""",
    "many cells": """void onCycleEnd(void) {
      for (int i = 0; i < 700; i++) record(format(i % 9), i);
    }""",
    "output": "void onCycleEnd(void) { if (n % 7 == 0) println(n); }",
    "an error in a turn": 'start { waitCycles(9); error("late"); }',
    "an error at the end": 'void onCycleEnd(void) { if (n % 7 == 0) error("seven"); n++; }',
    "an error that is caught": """
      class Deaf { void onMessage(void) { error("deaf"); } }
      void onCycleEnd(void) { if (n % 7 == 0) new Message.sendTo(new Deaf); n++; }""",
    "exit in a turn": 'start { waitCycles(9); record("last", n); exit(3); }',
    "exit at the end": 'void onCycleEnd(void) { record("n", n); if (getClock() == 9) exit(3); }',
    "an edit at the end": """void onCycleEnd(void) {
      if (getClock() == 9) parse("void onCycleEnd(void) { n *= -1; }");
      n++;
    }""",
    "garbage": """
      class Note : Message { void delete(void) { n++; } }
      void onCycleEnd(void) { new Note; for (int i = 0; i < 300; i++) new Message; }""",
    "a deleted lock": """Semaphore gate = new Semaphore(0);
      start { gate.acquire(); } start { waitCycles(9); delete gate; }""",
    "a change of mode": "start { waitCycles(9); setDeepParallel(2); setRandomOrder(false); }",
    "motion": """class Ball : Object3d { }
      start { Ball ball = new Ball; waitCycles(9); ball.setVelocity(vec3(1, 0, 0)); }
      void onCycleEnd(void) { record("x", Ball.1.getPosition().x); }""",
    "watched motion": """class Ball : Object3d { }
      class Gauge : Reflex {
        void new(Ball b) { Reflex::new(b, "position"); }
        void after(void) { n++; }
      }
      start { Ball b = new Ball; b.setVelocity(vec3(1, 0, 0)); waitCycles(9); new Gauge(b); }""",
    "collisions": """class Ball : Object3d {
        void new(void) { sphere(1); setVelocity(vec3(random() * 9, 0, 0)); }
        void onCollision(Object other) { n = n * 2 % 1000; setPosition(vec3(-random() * 9, 0, 0)); }
      }
      execute { for (int i = 0; i < 9; i++) new Ball; }
      void onCycleEnd(void) { record("n", n); }""",
    "plots": 'void onCycleEnd(void) { plot("chart", "n", n); if (n % 7 == 0) println(n); }',
    "collisions come later": """class Ball : Object3d { void new(void) { sphere(1); } }
      start {
        new Ball; new Ball;
        waitCycles(9);
        parse("void Ball.1::onCollision(Object other) { n = -100; }");
      }""",
}


def outcome_of(text):
    world = world_of(COUNTER + text)
    world.raise_errors = False
    world.step(CYCLES)
    # Printed text comes in pieces that depend on where the engine pauses.
    runs = groupby(world.report, lambda event: isinstance(event, Output))
    events = ["".join(each.text for each in run) if is_text else [*run] for is_text, run in runs]
    return world.clock, world.table, world.agent_table, events, world.digest()


@pytest.mark.parametrize("fuel", [37, 2_000_000])
@pytest.mark.parametrize("text", PROGRAMS.values(), ids=PROGRAMS)
def test_a_run_is_the_same_with_no_plain_cycles(text, fuel, monkeypatch):
    monkeypatch.setattr(api, "_FUEL", fuel)
    quick = outcome_of(text)
    monkeypatch.setattr(SingleWorld, "_is_plain", lambda self: False)
    assert quick == outcome_of(text)


def test_idle_cycles_need_few_returns_to_python_and_end_with_the_last_flow():
    world, clocks = world_of("start { waitCycles(100000); }"), []
    world.run(on_progress=lambda: clocks.append(world.clock))
    assert clocks[-1] == 100_001
    assert len(clocks) < 10


def test_flows_that_have_ended_take_no_memory():
    world = world_of("""
      class A { void main(void) { int a, b; start { a++; } start { a += b; } } }
      execute { for (int i = 0; i < 500; i++) new A; }
    """)
    heap = world.engine.env.state.heap
    world.step(100)
    before = heap.end_page
    world.step(1500)
    assert (heap.end_page - before) * PAGE_BYTES < 2 << 20


def test_after_cycle_still_sees_every_cycle():
    world, clocks = world_of(COUNTER), []
    world.run(5, lambda: clocks.append(world.clock))
    assert clocks == [1, 2, 3, 4, 5]


def test_a_run_stops_in_the_cycle_of_its_first_error():
    world = oris.World(report=EventLog())
    world.parse(COUNTER + PROGRAMS["an error in a turn"])
    world.run(CYCLES, stop_on_error=True)
    assert world.clock == 10


def test_cells_keep_their_types_and_their_cycles():
    world = world_of("""
      class A { } A a = new A;
      start { yield(); record("x", 1); record(a, "on", true); waitCycles(3); record("x", 0.5); }
    """)
    world.step(8)
    assert repr([[*row.values()] for row in world.table]) == "[[2, 1], [5, 0.5]]"
    assert repr([[*row.values()] for row in world.agent_table]) == "[[2, 'A.1', True]]"


def test_a_full_row_takes_no_new_column_but_the_next_row_does(monkeypatch):
    for module in (recorder, buffered_recorder):
        monkeypatch.setattr(module, "MAX_NAMES", 2)
    world = world_of('execute { record("a", 1); record("b", "text"); }')
    with pytest.raises(oris.RunError, match="2 names already"):
        world.eval('record("c", 3)')
    world.eval('record("a", 4)')
    world.step()
    world.eval('record("c", 5)')
    assert [[*row.items()][1:] for row in world.table] == [[("a", 4), ("b", "text")], [("c", 5)]]
