import pytest

from tests.assets.worlds.bundled import BundledWorld


def harvest(run):
    run.wait(60)
    return run.finish()["crumbs"]


@pytest.fixture(scope="module")
def usual():
    return harvest(BundledWorld("ants"))


def test_trails_multiply_the_harvest(usual):
    run = BundledWorld("ants")
    run.slide("deposit", 0)
    assert usual > 2 * harvest(run) > 0


def test_wind_spoils_the_trails(usual):
    run = BundledWorld("ants")
    run.edit("wind")
    assert usual > 1.3 * harvest(run)  # A trail that lies along the wind still works.


def test_a_pile_that_is_eaten_is_replaced():
    run = BundledWorld("ants", **{"Food.crumbs": 3})
    run.wait(30)
    assert run.eval('countInstances("Food")') == 3
    assert run.eval("Nest.1.crumbs") > 9


def test_only_people_on_the_ground_leave_footprints():
    run = BundledWorld("ants")
    run.edit("footprints")
    run.join()
    run.wait(0.5)
    assert run.eval("Scent.1.sum()") == 0
    run.join(at=(10.5, 10.5))
    run.wait(0.5)
    assert run.eval("Scent.1.get(10, 10)") > 12


def test_rain_washes_the_scent_away():
    run = BundledWorld("ants")
    run.join()
    run.eval("Scent.1.set(5, 5, 100);")
    run.press("Rain.1")
    assert run.eval("Scent.1.sum()") == 0
