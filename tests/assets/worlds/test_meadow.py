import numpy as np

from tests.assets.worlds.bundled import BundledWorld


def test_sheep_gather_unless_they_want_room():
    run, aloof = BundledWorld("meadow"), BundledWorld("meadow")
    run.step()
    scattered = run.results["company"]
    aloof.slide("room", 3.5)
    for each in run, aloof:
        each.wait(12)
    assert run.finish()["company"] > 1.2 * scattered
    assert aloof.finish()["company"] < scattered


def test_sheep_run_from_a_person_but_goldie_follows():
    run = BundledWorld("meadow")
    run.join(at=(0, 0))
    run.edit("goldie")
    run.eval("Sheep.1.setPosition(vec2(8, 0));")
    assert run.eval('Avatar.1.neighbors("Sheep", 4).size()') > 3
    run.wait(12)
    assert run.eval('Avatar.1.neighbors("Sheep", 4)') == ["Sheep.1"]


def test_the_flock_runs_in_a_ring():
    run = BundledWorld("meadow")
    run.edit("ring")
    run.wait(10)
    turning = run.each("Sheep", "it.getX() * it.getVelocity().y - it.getY() * it.getVelocity().x")
    assert np.mean(turning > 0) > 0.95
