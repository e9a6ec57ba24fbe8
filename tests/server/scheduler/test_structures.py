"""The engine's own sort, id map and tables behave as Python's plain ones do."""

import random

import pytest

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.id_map import IdMap
from oris.server.scheduler.bucket_sort import BucketSorter
from tests.support import world_of

SPREADS = {
    "even": lambda rng: rng.random(),
    "ties": lambda rng: float(rng.randrange(4)),
    "one far from the rest": lambda rng: 1e15 if rng.random() < 0.01 else rng.random(),
    "all magnitudes": lambda rng: 10.0 ** rng.randrange(-300, 15),
    "all equal": lambda rng: 7.0,
}


@pytest.mark.parametrize("spread", SPREADS)
def test_a_sort_is_stable_however_the_keys_are_spread(spread):
    rng, sorter = random.Random(1), BucketSorter()
    for count in [*range(20), 700, 3, 100]:
        keys = [SPREADS[spread](rng) for _ in range(count)]
        sorter.reserve(count)
        for place, key in enumerate(keys):
            sorter.keys[place] = key
        sorter.sort(count)
        assert list(sorter.order)[:count] == sorted(range(count), key=keys.__getitem__)


def test_an_id_map_behaves_as_a_dict():
    rng, id_map, plain = random.Random(2), IdMap(), {}
    for number in range(1, 2000):
        id_map.add(number, str(number))
        plain[number] = str(number)
        for _ in range(rng.choice([0, 0, 1, 5])):
            gone = rng.choice([*plain, number + 1, 0])
            id_map.discard(gone)
            plain.pop(gone, None)
        sought = rng.choice([rng.randrange(number + 2), -1, 2**70])
        assert (id_map.get(sought), len(id_map)) == (plain.get(sought), len(plain))
    assert id_map.values() == list(plain.values())


def test_a_table_shrinks_and_its_survivors_keep_their_values():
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
    assert world.engine.env.state.classes["Ant"].table.rows < 100
    show = "format(Ant.{0}.n, Ant.{0}.at, Ant.{0}.name, Ant.{0}.log)".format
    assert world.eval(show(700)) == "700(700.0, -700.0)a700[700]"
    assert world.eval(show(1001)) == "0(0.0, 0.0)[]"


def test_a_timer_outlasts_the_sweeping_of_cancelled_ones():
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
    flows = world.engine.env.flow_table.flows.values()
    assert len(flows) == 13
    assert not any(isinstance(each, Array) for flow in flows for each in flow.refs)
