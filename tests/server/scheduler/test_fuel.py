"""Where `advance` runs out of fuel has no effect on the world."""

import itertools

import pytest

from tests.support import world_of

BUSY = """
Mutex lock = new Mutex(true);
int total = 0;
class Gift : Message { float worth = random(); void delete(void) { total++; } }
class Spy : Reflex { void after(void) { total += 2; } }
class Trader {
  float wealth = 1;
  void new(void) { setSensitivity("Gift", "admire"); new Spy(this, "wealth"); }
  void admire(Gift gift) { wealth += gift.worth; if (random() < 0.1) error("envy"); }
  void main(void) {
    lock.acquire(100);
    execute { new Gift().broadcast(); }
    start { sleep(random(0, 90)); new Gift().sendTo(this); }
    waitMessage("Gift", 60);
    if (random() < 0.3) { new Trader; delete this; }
    parse("int level = " + randomInt(0, 2) + "; execute { total += level; collect(); }");
  }
}
void onCycleEnd(void) { total += countInstances("Gift"); }
execute { for (int i = 0; i < 4; i++) new Trader; }
"""


def digest_after(mode, fuels, seed=3):
    world = world_of(f"execute {{ {mode} }}" + BUSY, seed)
    fuel = itertools.cycle(fuels)
    for _ in range(60):
        while not world.engine.advance(next(fuel)):
            pass
    return world.digest(), world.eval("total")


@pytest.mark.parametrize("mode", ["", "setDeepParallel(7);", "setRandomOrder(false);"])
def test_the_digest_does_not_depend_on_the_fuel(mode):
    whole = digest_after(mode, [10**9])
    assert whole[1] > 0
    for fuels in ([1], [2, 3, 50], [997]):
        assert digest_after(mode, fuels) == whole
    assert digest_after(mode, [10**9], seed=4) != whole
