"""The engine's own sort, id map and timers behave as Python's plain ones do."""

import random

import pytest

from oris.server.interp.vm.flow import CYCLE_TIMER, TIME_TIMER, Flow, new_flow
from oris.server.interp.vm.id_map import IdMap, new_id_map
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.lists import List
from oris.server.kernel.sorting import Keyed, float_key, sort_by_key
from oris.server.scheduler.clock import Clock
from tests.server.kernel.test_heap import bytes_in_large_blocks
from tests.support import world_of

SPREADS = {
    "even": lambda rng: rng.random(),
    "ties": lambda rng: float(rng.randrange(4)),
    "one far from the rest": lambda rng: 1e15 if rng.random() < 0.01 else rng.random(),
    "all magnitudes": lambda rng: 10.0 ** rng.randrange(-300, 15),
    "both signs": lambda rng: rng.choice([-0.0, 0.0, rng.uniform(-9, 9), -float("inf")]),
    "all equal": lambda rng: 7.0,
}


@pytest.mark.parametrize("spread", SPREADS)
def test_a_sort_is_stable_however_the_keys_are_spread(spread):
    rng, heap = random.Random(1), Heap()
    for count in [*range(30), 700, 100]:
        keys = [SPREADS[spread](rng) for _ in range(count)]
        pairs = new(heap, List[Keyed])
        pairs.extend((float_key(key), place) for place, key in enumerate(keys))
        sort_by_key(pairs)
        assert [place for _, place in pairs] == sorted(range(count), key=keys.__getitem__)


def numbered_flow(heap, number):
    flow = new_flow(heap, None)
    flow.number = number
    return flow


@pytest.mark.parametrize("is_in_order", [True, False])
def test_an_id_map_behaves_as_a_dict(is_in_order):
    rng, heap, plain, gone = random.Random(2), Heap(), {}, []
    id_map, numbers = new_id_map(heap, IdMap[Flow]), [*range(1, 3000)]
    for number in numbers if is_in_order else rng.sample(numbers, len(numbers)):
        plain[number] = numbered_flow(heap, number)
        id_map.add(plain[number])
        for _ in range(rng.choice([0, 0, 0, 1, 3]) if len(plain) > 3 else 0):
            gone.append(plain.pop(rng.choice([*plain])))
            id_map.discard(gone[-1])
            id_map.discard(rng.choice(gone))
        if gone and not is_in_order and rng.random() < 0.1:  # A migrant comes back.
            id_map.add(back := gone.pop(rng.randrange(len(gone))))
            plain[back.number] = back
        sought = rng.choice([rng.choice(numbers), number, 0, -1, 2**62])
        assert (id_map.get(sought), len(id_map)) == (plain.get(sought), len(plain))
    assert id_map.values() == [plain[number] for number in sorted(plain)]


def test_an_id_map_lets_go_of_what_is_discarded():
    heap = Heap()
    id_map = new_id_map(heap, IdMap[Flow])
    for number in range(1, 5000):
        id_map.add(flow := numbered_flow(heap, number))
        id_map.discard(flow)
    assert id_map.items.capacity < 100


@pytest.mark.parametrize("timer", [CYCLE_TIMER, TIME_TIMER])
def test_timers_end_by_deadline_and_then_by_age_unless_they_are_cancelled(timer):
    rng, heap, waiting, deadlines = random.Random(3), Heap(), [], {}
    clock = Clock(heap.memory)
    clock.set_step(0.001)  # So a cycle is a millisecond.
    numbers = rng.sample(range(1, 10_000), 2000)
    while numbers or waiting:
        for _ in range(min(10, len(numbers))):
            waiting.append(flow := numbered_flow(heap, numbers.pop()))
            deadlines[flow] = float(clock.cycle + rng.randrange(1, 30))
            clock.set_timer(flow, timer, deadlines[flow])
        for flow in rng.sample(waiting, min(3, len(waiting))):
            clock.cancel_timer(flow)
            waiting.remove(flow)
        waiting.sort(key=lambda flow: (deadlines[flow], flow.number))
        assert [*map(clock.deadline_of, waiting)] == [deadlines[flow] for flow in waiting]
        while waiting and deadlines[waiting[0]] <= clock.cycle + 1:
            assert clock.due_next_cycle() is waiting[0]
            clock.cancel_timer(waiting.pop(0))
        assert (clock.due_next_cycle(), clock.has_timers()) == (None, bool(waiting))
        clock.cycle += 1


def test_the_survivors_of_many_deletions_keep_their_values():
    world = world_of("""
        class Ant { int n; vec2 at; string name; int[] log; }
        execute {
          for (int i = 1; i <= 1000; i++) {
            Ant ant = new Ant;
            ant.n = i; ant.at = vec2(i, -i); ant.name = "a" + i; ant.log.push(i);
          }
          for (Ant ant : getInstances("Ant")) if (ant.n % 100 != 0) delete ant;
          new Ant;
        }""")
    state = world.engine.env.state
    state.free_unused_blocks()
    world.parse('execute { for (int i = 0; i < 5000; i++) { int[] scrap = [i]; "b" + i; } }')
    assert len(state.classes["Ant"].instances.items) < 100
    show = "format(Ant.{0}.n, Ant.{0}.at, Ant.{0}.name, Ant.{0}.log)".format
    assert world.eval(show(700)) == "700(700.0, -700.0)a700[700]"
    assert world.eval(show(1001)) == "0(0.0, 0.0)[]"


def test_a_timer_outlasts_many_cancelled_ones():
    world = world_of("""
        Semaphore gate = new Semaphore(0);
        execute {
          for (int i = 0; i < 200; i++) { start { gate.acquire(1e6); } start { sleep(100); } }
          start { yield(); for (int i = 0; i < 200; i++) gate.release(); }
          start { sleep(1000); result("woke", getClock()); }
        }""")
    world.run()
    assert world.results == {"woke": 31}


def test_a_flow_that_waits_does_not_inherit_a_deep_stack():
    world = world_of("""
        int down(int n) { return n == 0 ? 0 : 1 + down(n - 1); }
        class Sleeper { void main(void) { sleep(1e6); } }
        class Thinker { void main(void) { down(2000); new Sleeper; } }
        execute { setRandomOrder(false); new Thinker; }""")
    world.step(2)
    before = world.engine.env.state.hooks.bytes_in_use()
    world.step(10)
    assert world.engine.env.state.hooks.bytes_in_use() - before < 10 * 2000


def test_a_flow_that_waits_does_not_hold_on_to_the_garbage_of_others():
    world = world_of("""
        class Sleeper { void main(void) { sleep(1e6); } }
        class Clerk {
          void main(void) { string a, b, c; float[] scrap = new float[10000]; new Sleeper; }
        }
        execute { setRandomOrder(false); new Clerk; }""")
    world.step(12)
    env = world.engine.env
    env.state.free_unused_blocks()
    assert len(env.flow_table.flows) == 13
    assert bytes_in_large_blocks(env.state.heap) < 3 * 80_000  # The shared stack may keep one.
