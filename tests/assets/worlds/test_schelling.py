from tests.assets.worlds.bundled import BundledWorld


def test_a_mild_preference_segregates_and_none_does_not():
    run = BundledWorld("schelling", wanted=0)
    run.wait(30, step=0.5)
    assert 0.47 < run.finish()["alike"] < 0.53
    run = BundledWorld("schelling")
    run.wait(30, step=0.5)
    assert 0.47 < run.column("alike")[0] < 0.53
    assert run.finish()["alike"] > 0.7
    assert run.results["unhappy"] < 0.05
    run.join()
    run.press("Mix.1")
    assert run.each("Household", "it.likeness()").mean() < 0.55


def test_wanting_more_takes_effect_live_and_mixers_undo_it():
    run = BundledWorld("schelling")
    run.slide("wanted", 0.5)
    run.wait(40, step=0.5)
    assert run.each("Household", "it.likeness()").mean() > 0.8
    run.edit("mixers")
    run.wait(20, step=0.5)
    assert run.each("Household", "it.likeness()").mean() < 0.62


def test_newcomers_find_quarters_of_their_own():
    run = BundledWorld("schelling")
    run.edit("newcomers")
    before = run.each("White", "it.likeness()")
    run.wait(40, step=0.5)
    assert len(before) == 600
    assert before.mean() < 0.35
    assert run.each("White", "it.likeness()").mean() > 0.6
