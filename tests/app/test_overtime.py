"""Code is charged for slow natives, and never for the coarseness of the system's clock."""

import itertools

import pytest

import oris
from oris.protocol.events import HOST
from oris.server.space.body_index import index_of
from oris.server.world.budgets import Budgets
from oris.system.external import SLOWEST_INSTRUCTION_NS, SystemSource
from tests.server.world.harness import ADA, FUEL, UntimedSource, WorldHarness, loaded

WORK, READINGS = 20_000, 4000
TICKS = [1, 15_625_000]  # Linux has the first, and Windows the second.


def charges(monkeypatch, tick, instruction_ns):
    now = 0
    monkeypatch.setattr("time.thread_time_ns", lambda: now // tick * tick)
    external, added = SystemSource(None), []
    external.note_running()
    for number in range(READINGS):
        now += WORK * instruction_ns
        added.append(int(external.answer(number, "overtime", WORK)))
        if number % 7 == 0:  # The server does other work between two cycles.
            now += 3_000_000
            external.note_running()
    return added


@pytest.mark.parametrize("tick", TICKS)
def test_work_within_its_price_is_charged_nothing_more(monkeypatch, tick):
    assert sum(charges(monkeypatch, tick, 10)) == 0


@pytest.mark.parametrize("tick", TICKS)
@pytest.mark.parametrize("slowness", [20, 500])
def test_slow_work_is_charged_about_its_time(monkeypatch, tick, slowness):
    added = charges(monkeypatch, tick, slowness * SLOWEST_INSTRUCTION_NS)
    assert sum(added) == pytest.approx((slowness - 1) * WORK * READINGS, rel=0.15)


def test_memory_that_the_heap_has_never_had_is_excused_once(monkeypatch):
    text = "class A { void main(void) { int[] big = new int[2000000]; } } execute { new A; }"
    world, counted = loaded(text), []
    world.post(HOST, Budgets())
    world.apply_inputs(FUEL)
    monkeypatch.setattr(UntimedSource, "answer", lambda *asked: counted.append(asked[3]) or False)
    for _ in range(20):
        world.advance(FUEL)
    assert counted[0] > 3 * counted[-1] > 3 * 2_000_000


RING = """class Dot : Object2d { } class Eye : Object2d { } Eye eye = new Eye; int calls;
execute {
  for (int i = 0; i < 100000; i++) {
    Dot dot = new Dot; dot.circle(0.001); dot.setPosition(vec2(cos(i), sin(i)) * 50);
  }
}"""
CACHED_CALLS = [
    'eye.viewFirst("Dot", 7, 100)',
    'eye.neighbors("Dot", 49.999)',
    'eye.throwRay("Dot", vec2(1, 0), 1)',
    'getInstances("Dot")',
]


def calls_at_readings(monkeypatch, world, call):
    """Returns how many calls a creator's loop had made at each reading of the real time."""
    harness, readings = WorldHarness(world), []
    harness.submit(ADA, f"start {{ while (calls < 600) {{ {call}; calls++; }} }}")
    row = world.env.state.globals
    (member,) = (each for each in row.layout.members if each.name == "calls")
    with monkeypatch.context() as patch:
        patch.setattr(UntimedSource, "answer", lambda *_: readings.append(row.get(member)) or False)
        harness.step()
    return readings


@pytest.mark.parametrize("call", CACHED_CALLS)
def test_the_time_is_read_soon_whatever_a_cache_holds(monkeypatch, tmp_path, call):
    """Each of these may have to look at every body, which 150 times takes about 0.1 s."""
    world = loaded(f"{RING} execute {{ {call}; }}")
    (tmp_path / "saved").write_bytes(world.save())
    twin = oris.World.load(tmp_path / "saved").engine
    twin.systems.external.source = UntimedSource(None)
    readings = calls_at_readings(monkeypatch, world, call)
    assert max(b - a for a, b in itertools.pairwise([0, *readings, 600])) < 150
    assert calls_at_readings(monkeypatch, twin, call) == readings


def test_a_search_that_visits_every_body_ends_its_turn_by_overtime(monkeypatch):
    """The clock here runs by the tree's own count of what it has looked at."""
    harness = WorldHarness(f"{RING} execute {{ {CACHED_CALLS[0]}; }}")
    tree = index_of(harness.world.env.state.classes["Dot"]).tree
    monkeypatch.setattr("time.thread_time_ns", lambda: 7 * tree.visits)
    harness.world.systems.external.source = SystemSource(None)
    harness.submit(ADA, f"start {{ while (true) {CACHED_CALLS[0]}; }}")
    harness.step()
    assert "without giving up its turn" in harness.reasons(ADA)
    assert 100_000_000 < 7 * tree.visits < 300_000_000


def test_contacts_that_visit_every_body_end_their_phase_by_overtime(monkeypatch):
    """The discs lie just inside the ring, and touch only one another."""
    harness = WorldHarness(f"""{RING} int hits;
        class Old : Object2d {{
          void new(void) {{ circle(1); setPosition(vec2(500, 0)); }}
          void onCollision(Object other) {{ hits++; }}
        }}
        class Disc : Object2d {{ void onCollision(Object other) {{ }} }}""")
    harness.submit(HOST, "execute { new Old; }")
    harness.step()
    harness.submit(ADA, "execute { new Old; }")
    harness.submit(ADA, "execute { for (int i = 0; i < 3000; i++) (new Disc).circle(49.949); }")

    def visits():
        return sum(tree.visits for _, tree in harness.world.env.broad_phase.trees)

    def visits_in_a_cycle():
        before = visits()
        harness.step()
        return visits() - before

    untimed = visits_in_a_cycle()
    monkeypatch.setattr("time.thread_time_ns", lambda: 7 * visits())
    harness.world.systems.external.source = SystemSource(None)
    assert visits_in_a_cycle() < 50_000_000 < untimed / 3
    assert harness.eval("hits") == 2
