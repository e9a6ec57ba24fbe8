import numpy as np

from tests.assets.worlds.bundled import BundledWorld


def test_order_comes_from_alignment_and_goes_without_it():
    run = BundledWorld("flocking")
    run.wait(30)
    assert run.column("order")[0] < 0.25
    assert np.mean(run.column("order")[-10:]) > 0.8
    assert np.ptp(run.each("Bird", "it.getPosition().y")) > 3
    run.slide("alignment", 0)
    run.wait(15)
    assert np.mean(run.column("order")[-10:]) < 0.4


def test_birds_shun_the_hawk():
    def near_the_hawk(run):
        counts = []
        for _ in range(30):
            run.wait(0.2)
            counts.append(run.eval('Hawk.1.neighbors("Bird", 4).size()'))
        return np.mean(counts)

    wary, heedless = BundledWorld("flocking"), BundledWorld("flocking")
    wary.edit("hawk")
    heedless.edit("hawk")
    heedless.parse(BundledWorld("flocking").eval('getSource("Bird::react")'))
    assert near_the_hawk(wary) < near_the_hawk(heedless) / 2


def test_the_flock_follows_a_person():
    run = BundledWorld("flocking")
    run.join(at=(80, 20))
    run.edit("follow")
    run.wait(12)
    assert abs(run.each("Bird", "it.getPosition().x").mean() - 80) < 25


def test_the_button_scatters_them():
    run = BundledWorld("flocking", **{"Bird.heading": (1, 0, 0)})
    run.join()
    assert run.eval("order()") > 0.9
    run.press("Scatter.1")
    assert run.eval("order()") < 0.3
