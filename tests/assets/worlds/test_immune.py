import pytest

from tests.assets.worlds.bundled import BundledWorld

FIRST = 31  # The seconds until just before the second dose.


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_second_response_is_faster_and_stronger_but_only_to_the_same_antigen(seed):
    run = BundledWorld("immune", seed)
    run.wait(FIRST)
    assert run.eval("Nurse.1.doses") == 1
    run.eval('for (Drifter each : getInstances("Drifter")) if (!each.isA("BCell")) delete each;')
    run.wait(60)
    results = run.finish()
    for unprimed in "1", "3":
        assert results["peak2"] > 1.8 * results[f"peak{unprimed}"] > 0
        assert results["clearing2"] < 0.75 * results[f"clearing{unprimed}"]


def test_with_short_lived_daughters_there_is_no_memory():
    run = BundledWorld("immune")
    run.slide("lifespan", 1)
    run.wait(FIRST + 30)
    assert run.results["peak2"] < 200
    assert run.results["clearing2"] > 11


def test_amnesia_loses_the_memory():
    run = BundledWorld("immune")
    run.wait(FIRST)
    assert run.eval("Nurse.1.fitting()") > 15
    run.edit("amnesia")
    assert run.eval("Nurse.1.fitting()") <= 4
    run.wait(30)
    assert run.results["clearing2"] > 11


def test_cells_that_fit_more_clear_a_first_dose_quickly():
    run = BundledWorld("immune")
    run.edit("crossreact")
    run.wait(FIRST)
    assert run.results["clearing1"] < 10


def test_a_class_that_presses_at_once_gives_one_dose():
    run = BundledWorld("immune")
    run.join()
    for _ in range(5):
        run.press("Inject.2")
    assert run.eval("[Nurse.1.doses, Nurse.1.shape]") == [1, 7]
    assert set(run.each("Antigen", "it.shape")) == {7}
