"""A failure in a deep stack shows that stack's ends, and Python never looks at the rest."""

from unittest import mock

import pytest

import oris
from oris.server.interp.vm.flow import Flow
from tests.support import EventLog


def failures_of(text):
    world = oris.World(report=EventLog(), raise_errors=False)
    world.parse(text)
    world.step()
    return world.report.failures


@pytest.mark.parametrize("depth", [0, 18, 19, 20, 21, 500])
def test_a_stack_of_over_21_calls_loses_its_middle(depth):
    (failure,) = failures_of(
        f"int f(int n) {{ return n == 0 ? 1 / n : f(n - 1) + 1; }} start {{ f({depth}); }}"
    )
    names, count = [call.function for call in failure.stack], depth + 2
    gap = [f"... {count - 20} more calls ..."]
    assert names[:-1] == (["f"] * (count - 1) if count <= 21 else ["f"] * 10 + gap + ["f"] * 9)


def test_destructors_that_each_fail_in_turn_take_few_frames():
    text = "int n; class A { void delete(void) { if (++n < 300) delete new A; n /= 0; } }"
    with mock.patch.object(Flow, "view_of", autospec=True, side_effect=Flow.view_of) as view_of:
        failures = failures_of(text + " start { delete new A; }")
    assert failures
    assert 300 < view_of.call_count < 300 * 30
