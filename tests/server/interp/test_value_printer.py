"""A clipped value is the start of what `print` writes, and costs the world nothing."""

import pytest

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOOL, BOUNDED, STRING, VEC2, array_of, enum_type, map_of
from oris.server.interp.vm.value_printer import format_clipped, format_value


def array(element, *items):
    made = Array(array_of(element))
    made.replace(list(items))
    return made


def routes():
    made = Map(map_of(STRING, array_of(VEC2)))
    made.entries = {'a "b"': array(VEC2, (1.0, 2.0), (3.0, 4.5)), "": array(VEC2)}
    return made


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (routes(), r'{"a \"b\"": [(1.0, 2.0), (3.0, 4.5)], "": []}'),
        (Map(map_of(STRING, BOOL)), "{}"),
        (array(BOOL, True, False), "[true, false]"),
        (array(BOUNDED, (0.5, 0.0, 1.0)), "[0.5]"),
        (array(enum_type("Health"), 1, 0), "[ILL, WELL]"),
    ],
)
def test_each_length_gives_the_start_of_the_whole_text(value, text):
    state = VmState()
    state.enums["Health"] = ("WELL", "ILL")
    for length in range(len(text)):
        assert format_clipped(state, value, value.type, length) == (text[:length] + "…", True)
    assert format_clipped(state, value, value.type, len(text)) == (text, False)
    assert (state.charged, state.native_cost) == (0, 0)
    assert format_value(state, value, value.type) == text
    assert min(state.charged, state.native_cost) > 0


def test_clipping_reads_no_more_of_a_huge_value_than_it_shows():
    value = array(STRING, "x" * 1000)
    for _ in range(12):  # Shared rows make a text of 10 ** 15 characters.
        value = array(value.type, *[value] * 10)
    assert format_clipped(VmState(), value, value.type, 16) == ("[" * 13 + '"xx…', True)
