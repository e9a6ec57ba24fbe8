"""Generated programs print what an independent evaluator says they print."""

import pytest

from tests.server.interp.program_generator import TooLarge, program
from tests.support import world_of


def programs(seeds):
    for seed in seeds:
        try:
            yield program(seed)
        except TooLarge:
            continue


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_the_engine_agrees_with_the_evaluator(first):
    completed = 0
    for text, lines, fails in programs(range(first, first + 10)):
        world = world_of(text)
        world.run()
        assert (world.report.lines, bool(world.report.failures)) == (lines, fails), text
        completed += not fails
    assert completed >= 3


def test_one_instruction_a_turn_changes_no_result():
    for text, lines, fails in programs(range(100, 108)):
        world = world_of("execute { setDeepParallel(1); }" + text)
        world.run()
        assert (world.report.lines, bool(world.report.failures)) == (lines, fails), text
