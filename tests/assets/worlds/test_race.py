import numpy as np

from tests.assets.worlds.bundled import BundledWorld

CHI_SQUARED = 20.5  # With five degrees of freedom, a fair race passes it once in 1,000.


def wins(run, seconds=600):
    run.wait(seconds)
    return [np.array(run.eval(f"Referee.1.under{order}.wins")) for order in ("Fixed", "Random")]


def is_fair(counts):
    assert counts.sum() > 200
    return ((counts - counts.mean()) ** 2 / counts.mean()).sum() < CHI_SQUARED


def test_fixed_order_always_favours_the_oldest_and_random_order_nobody():
    run = BundledWorld("race")
    fixed, shuffled = wins(run)
    assert fixed[0] == fixed.sum() > 200
    assert is_fair(shuffled)
    assert run.results["oldestShareFixed"] == 1
    assert run.results["oldestShareRandom"] == shuffled[0] / shuffled.sum()


def test_a_sweep_over_the_order_finds_the_bias():
    shares = []
    for order in "fixed", "random":
        run = BundledWorld("race", **{"scheduler.order": order})
        run.wait(200)
        shares.append(run.finish()["oldestShare"])
    assert shares[0] == 1
    assert 0.08 < shares[1] < 0.26


def test_dither_hides_the_bias_but_does_not_end_it():
    run = BundledWorld("race")
    run.slide("dither", 0.4)
    fixed, shuffled = wins(run)
    assert fixed[0] < fixed.sum() / 2
    assert (is_fair(fixed), is_fair(shuffled)) == (False, True)


def test_a_lottery_is_fair_under_both():
    run = BundledWorld("race")
    run.edit("lottery")
    assert all(map(is_fair, wins(run)))


def test_a_real_advantage_shows_under_both():
    run = BundledWorld("race")
    run.edit("headstart")
    for counts in wins(run, 60):
        assert counts[5] >= counts.sum() - 1 > 10  # The first race had begun.


def test_the_scores_are_cleared_and_take_a_new_dog():
    run = BundledWorld("race")
    run.join()
    run.wait(5)
    run.press("Clear.1")
    assert run.eval("Referee.1.underFixed.wins.sum") <= 1
    run.eval("new Dog;")
    assert wins(run, 200)[1][6] > 0
