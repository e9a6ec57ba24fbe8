import numpy as np
import pytest

from oris.protocol.intents import Move, TakeOver
from tests.assets.worlds.bundled import BundledWorld


@pytest.fixture(scope="module")
def usual():
    run = BundledWorld("wolves")
    run.wait(200)
    return run


def test_wolves_rise_and_fall_after_sheep(usual):
    sheep, wolves = (np.array(usual.column(name)) for name in ("sheep", "wolves"))
    for numbers in sheep, wolves:
        early, late = np.array_split(numbers, 2)
        assert early.max() > 2 * early.min()
        assert late.max() > 2 * late.min()
    assert sheep.min() > 0

    def likeness(lag):
        return np.corrcoef(sheep[300:-300], np.roll(wolves, -lag)[300:-300])[0, 1]

    best = max(range(-250, 250, 10), key=likeness)
    assert 50 <= best <= 220  # Tenths of a second.
    assert likeness(best) > 0.3


def test_with_no_wolves_the_grass_holds_the_sheep_steady(usual):
    run = BundledWorld("wolves")
    run.edit("cull")
    run.wait(80)
    settled = np.array(run.column("sheep")[300:])
    assert max(run.column("wolves")) == 0
    assert settled.max() < 1.4 * settled.min()
    assert settled.mean() > 1.4 * usual.finish()["meanSheep"]
    run.slide("regrowth", 0.03)
    run.wait(20)
    assert run.column("sheep")[-1] < settled.min() / 2


def test_every_animal_stays_within_its_bounds():
    run = BundledWorld("wolves", **{"Wolf.delta": 10, "Sheep.delta": 10})
    run.wait(5)
    x, y = run.each("Animal", "it.getX()"), run.each("Animal", "it.getY()")
    assert (min(x.min(), y.min()), x.max(), y.max()) == (0, 60, 40)


def test_a_slider_that_is_moved_on_the_wolves_holds_for_their_cubs():
    run = BundledWorld("wolves", strays=0)
    assert set(run.each("Wolf", "it.delta")) == {3}
    run.eval('for (Wolf wolf : getInstances("Wolf")) { wolf.delta = 4; wolf.reach = 1; }')
    run.wait(8)
    assert run.eval('countInstances("Wolf")') > 12
    assert (set(run.each("Wolf", "it.delta")), set(run.each("Wolf", "it.reach"))) == ({4}, {1})


def test_strays_bring_both_kinds_back():
    run = BundledWorld("wolves")
    run.eval('for (Animal each : getInstances("Animal")) delete each;')
    run.wait(150)
    assert max(run.column("sheep")) > 100
    assert max(run.column("wolves")) > 0


def test_sheep_that_flee_are_more(usual):
    run = BundledWorld("wolves")
    run.edit("flee")
    run.wait(35)
    assert run.column("sheep")[-1] > 1.5 * usual.column("sheep")[349]


def test_a_shepherd_keeps_wolves_off():
    run = BundledWorld("wolves", lambing=0)
    run.join(at=(30, 20))
    run.eval("for (int n = 0; n < 100; n++) (new Wolf).hunger = 0;")
    assert run.each("Wolf", "it.distanceTo(Avatar.1)").min() < 5
    run.edit("shepherd")
    run.wait(4)
    assert run.each("Wolf", "it.distanceTo(Avatar.1)").min() > 8


def test_a_wolf_goes_on_from_where_a_user_left_it():
    run = BundledWorld("wolves", **{"Wolf.x": 10, "Wolf.y": 10})
    run.join()
    run.engine.post(1, TakeOver(1, "Wolf.1"))
    run.engine.post(1, Move((5.0, 0.0, -5.0), None, False))
    run.wait(1)
    assert run.eval("vec2(Wolf.1.x, Wolf.1.y)") == pytest.approx((15, 15), abs=1)
