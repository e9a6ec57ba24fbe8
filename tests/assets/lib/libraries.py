"""Worlds that include one of the agent libraries."""

import json

from tests.support import world_of


def world_with(library, text="", seed=0):
    return world_of(f'include "{library}.ors";\n{text}', seed)


def printed(library, text, cycles=100, seed=0, failures=()):
    """The lines that a program prints. Its flows must fail with just those messages."""
    world = world_with(library, text, seed)
    world.step(cycles)
    assert [each.message for each in world.report.failures] == list(failures)
    return world.report.lines


def literal(value):
    """A string, a number or a list of them, in oRis."""
    return json.dumps(value, ensure_ascii=False)
