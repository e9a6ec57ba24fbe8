from functools import cache

from tests.assets.worlds.bundled import BundledWorld

QUICK_LATHE, SLOW_LATHE, SLOW_MILL, QUICK_MILL = range(4)


def worked(edit=None, seconds=300, **settings):
    run = BundledWorld("factory", **{"wear": 0} | settings)
    if edit:
        run.edit(edit)
    run.wait(seconds, step=0.15)
    return run


@cache
def usual():
    run = worked()
    return run.each("Machine", "it.made"), run.finish()


def test_quick_machines_win_most_jobs_and_slow_ones_help_with_a_queue():
    made, results = usual()
    assert made[QUICK_LATHE] > 1.5 * made[SLOW_LATHE]
    assert made[QUICK_MILL] > 1.5 * made[SLOW_MILL] > 0
    assert results["shipped"] > 30
    assert results["failures"] == 0


def test_the_machines_speed_can_be_set_from_outside():
    slowed = worked(seconds=150, **{"Machine.speed": 0.25}).finish()
    assert slowed["leadTime"] > 1.5 * usual()[1]["leadTime"]


def test_a_lottery_is_slower_than_bids():
    assert worked("lottery").finish()["leadTime"] > 1.2 * usual()[1]["leadTime"]


def test_a_broken_machine_loses_its_work_and_no_part_is_lost():
    run = worked(seconds=60, demand=10, repair=120)
    while not run.eval("Machine.1.working"):
        run.step()
    run.eval("Machine.1.body.onClick(new Avatar);")
    made, ordered = run.each("Machine", "it.made"), run.eval('countInstances("Part")')
    shipped = run.eval("leadTimes.size()")
    run.slide("demand", 0)
    run.wait(115, step=0.15)
    assert run.eval("Machine.1.made") == made[QUICK_LATHE]
    assert run.eval("Machine.2.made") > made[SLOW_LATHE]
    run.wait(90, step=0.15)
    assert run.eval('countInstances("Part")') == 0
    assert run.finish()["failures"] > 0
    assert ordered - 2 <= run.results["shipped"] - shipped <= ordered  # Two may have been leaving.


def test_fast_carts_do_not_jam_at_a_dock():
    assert worked(seconds=200, cartSpeed=5, demand=15).finish()["shipped"] > 20


def test_deadlines_get_the_work_back_from_a_liar():
    run = worked("liar", seconds=200, patience=10)
    assert run.eval("Machine.2.made") == 0
    results = run.finish()
    assert results["failures"] >= results["shipped"] > 5


def test_a_newcomer_wins_work_unannounced():
    made = worked("newcomer", seconds=150).each("Machine", "it.made")
    assert made[4] > made[QUICK_MILL]
