"""The scheduler adds no bias to a model, and its modes do what they say."""

import pytest

from tests.support import world_of

RACE = """
int lastTaken = 0;
int[] wins = new int[5];
class Racer {
  int lane;
  void new(int given) { lane = given; }
  void main(void) { if (lastTaken < getClock()) { lastTaken = getClock(); wins[lane]++; } }
}
execute { for (int i = 0; i < 5; i++) new Racer(i); }
"""
COUNTER = """
int total = 0;
Mutex lock = new Mutex;
execute {
  setDeepParallel(1);
  for (int i = 0; i < 4; i++) start { for (int n = 0; n < 50; n++) { %s } }
}
"""
CHI_SQUARED_LIMIT = 18.47  # Four degrees of freedom, p = 0.001.


def chi_squared(counts):
    mean = sum(counts) / len(counts)
    return sum((count - mean) ** 2 / mean for count in counts)


@pytest.mark.parametrize("seed", range(3))
def test_in_random_order_all_win_equally_often(seed):
    world = world_of(RACE, seed)
    world.step(1500)
    wins = world.eval("wins")
    assert sum(wins) == 1500
    assert chi_squared(wins) < CHI_SQUARED_LIMIT


def test_in_fixed_order_the_oldest_always_wins():
    world = world_of(RACE + "execute { setRandomOrder(false); }")
    world.step(200)
    assert world.eval("wins") == [200, 0, 0, 0, 0]


def test_winning_a_cycle_says_nothing_of_the_next():
    world = world_of(
        RACE
        + """
        int[] seen = new int[5];
        int last = 0;
        int[] shifts = new int[5];
        void onCycleEnd(void) {
          for (int i = 0; i < 5; i++)
            if (wins[i] > seen[i]) { seen[i]++; shifts[(i - last + 5) % 5]++; last = i; }
        }"""
    )
    world.step(1500)
    assert chi_squared(world.eval("shifts")) < CHI_SQUARED_LIMIT


def test_a_random_wake_favours_no_place_in_the_queue():
    world = world_of("""
        int[] wins = new int[5];
        Semaphore gate = new Semaphore(0, true);
        int[] queue;
        execute {
          for (int i = 0; i < 5; i++) start {
            while (true) {
              queue.push(i);
              gate.acquire();
              wins[queue.indexOf(i)]++;
              queue.removeAt(queue.indexOf(i));
            }
          }
        }
        start { while (true) { waitCycles(2); gate.release(); } }
    """)
    world.step(2000)
    wins = world.eval("wins")
    assert sum(wins) > 990
    assert chi_squared(wins) < CHI_SQUARED_LIMIT


def total_after(increment):
    world = world_of(COUNTER % increment)
    world.run()
    return world.eval("total")


def test_an_unguarded_counter_loses_updates():
    assert 50 <= total_after("total++;") < 200


@pytest.mark.parametrize(
    "guarded", ["execute { total++; }", "lock.acquire(); total++; lock.release();"]
)
def test_a_guarded_counter_loses_none(guarded):
    assert total_after(guarded) == 200


def test_deep_parallel_flows_advance_at_the_same_pace():
    world = world_of("""
        int[] rounds = new int[3];
        execute { setDeepParallel(3); }
        execute { for (int i = 0; i < 3; i++) start { while (true) rounds[i]++; } }
    """)
    world.step(300)
    first, *others = world.eval("rounds")
    assert first > 50
    assert others == [first, first]


def test_preemption_lets_endless_loops_share_the_world():
    world = world_of("""
        int[] rounds = new int[2];
        int turns = 0;
        execute { setPreemptive(1); }
        execute { for (int i = 0; i < 2; i++) start { while (true) rounds[i]++; } }
        start { while (true) { turns++; yield(); } }
    """)
    world.step(5)
    assert world.eval("turns") == 5
    assert min(world.eval("rounds")) > 0


def test_preemption_leaves_execute_whole():
    world = world_of("""
        execute { setPreemptive(0.001); }
        start { execute { for (int i = 0; i < 20000; i++) { } println(getClock()); } }
    """)
    world.run(5)
    assert world.report.lines == ["1"]
