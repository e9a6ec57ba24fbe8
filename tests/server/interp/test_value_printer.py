"""A clipped value is the start of what `print` writes, and costs the world nothing."""

import pytest

from oris.server.interp.vm.value_printer import format_clipped, format_value
from tests.support import world_of


def global_named_x(text):
    world = world_of(text)
    state = world.engine.env.state
    return state, state.globals.get(next(each for each in state.members if each.name == "x"))


@pytest.mark.parametrize(
    ("declaration", "text"),
    [
        (
            r"""map<string, vec2[]> x;
            execute { x["a \"b\""] = [vec2(1, 2), vec2(3, 4.5)]; x[""] = new vec2[0]; }""",
            r'{"a \"b\"": [(1.0, 2.0), (3.0, 4.5)], "": []}',
        ),
        ("map<string, bool> x;", "{}"),
        ("bool[] x = [true, false];", "[true, false]"),
        ("bounded[] x = [bounded(0.5, 0, 1)];", "[0.5]"),
        ("enum Health { WELL, ILL } Health[] x = [Health.ILL, Health.WELL];", "[ILL, WELL]"),
    ],
)
def test_each_length_gives_the_start_of_the_whole_text(declaration, text):
    state, value = global_named_x(declaration)
    state.charged = state.work = 0
    state.begin_native()
    for length in range(len(text)):
        assert format_clipped(state, value, value.type, length) == (text[:length] + "…", True)
    assert format_clipped(state, value, value.type, len(text)) == (text, False)
    assert (state.charged, state.native_work) == (0, 0)
    assert format_value(state, value, value.type) == text
    assert min(state.charged, state.native_work) > 0


def test_clipping_reads_no_more_of_a_huge_value_than_it_shows():
    # Shared rows make a text of 10 ** 15 characters.
    rows = [f"def row{n + 1} = [{', '.join([f'row{n}'] * 10)}];" for n in range(12)]
    state, value = global_named_x(f'def row0 = ["{"x" * 1000}"]; {"".join(rows)} def x = row12;')
    assert format_clipped(state, value, value.type, 16) == ("[" * 13 + '"xx…', True)
