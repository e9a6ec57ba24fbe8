"""Code is charged for slow natives, and never for the coarseness of the system's clock."""

import pytest

from oris.protocol.events import HOST
from oris.server.world.budgets import Budgets
from oris.system.external import SLOWEST_INSTRUCTION_NS, SystemSource
from tests.server.world.harness import FUEL, UntimedSource, loaded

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
