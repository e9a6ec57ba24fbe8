import random

import pytest

from oris.server.net.pacing import MAX_LAG_SECONDS, Pacer


def run(step, cost, seconds):
    """The time at which each cycle ends, and whether it is shown, on a clock that wakes late."""
    lateness = random.Random(0)
    now, pacer, cycles = 1000.0, Pacer(1000.0), []
    while now < 1000 + seconds:
        now += cost(len(cycles))
        cycles.append((now - 1000, pacer.end_cycle(step(len(cycles)), now)))
        if pacer.cycle_due > now:
            now = pacer.cycle_due + lateness.uniform(0, 0.01)
    return cycles


@pytest.mark.parametrize(
    ("step", "updates"), [(1 / 30, 1800), (1 / 60, 1800), (0.02, 1800), (0.001, 1800), (0.25, 240)]
)
def test_a_minute_holds_the_right_numbers_of_cycles_and_updates(step, updates):
    cycles = run(lambda _: step, lambda _: 0.0002, seconds=60)
    assert len(cycles) == pytest.approx(60 / step, abs=1 + 0.01 / step)
    assert sum(shown for _, shown in cycles) == pytest.approx(updates, abs=2)


def test_at_the_usual_step_every_cycle_is_shown():
    assert all(shown for _, shown in run(lambda _: 1 / 30, lambda _: 0.02, seconds=60))


def test_a_long_stall_is_not_made_up_for():
    cycles = run(lambda _: 1 / 30, lambda index: 10 if index == 5 else 0.001, seconds=11)
    last_second = [end for end, _ in cycles if end > 10]
    assert len(last_second) <= 30 * (1 + MAX_LAG_SECONDS)


def test_an_overloaded_world_is_still_shown_thirty_times_a_second():
    cycles = run(lambda _: 0.001, lambda _: 0.005, seconds=11)
    assert sum(shown for end, shown in cycles if end > 1) == pytest.approx(300, abs=2)


def test_a_change_of_step_brings_no_burst_of_updates():
    cycles = run(lambda index: 1.0 if index < 10 else 0.001, lambda _: 0.0, seconds=11)
    assert sum(shown for end, shown in cycles if end >= 10) == pytest.approx(30, abs=2)
