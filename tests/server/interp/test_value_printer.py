"""A clipped value is the start of what `print` writes, and costs the world nothing."""

import json

import pytest

from oris.server.interp.vm.arrays import array_of_values
from oris.server.interp.vm.maps import map_of_entries
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOOL, BOUNDED, STRING, VEC2, array_of, enum_type, map_of
from oris.server.interp.vm.value_printer import Printer, format_clipped, format_value


@pytest.fixture
def state():
    made = VmState()
    made.set_enum("Health", ("WELL", "ILL"))
    Printer(made)
    return made


def array(state, element, *items):
    return array_of_values(state, array_of(element), items)


def routes(state):
    entries = {'a "b"': array(state, VEC2, (1.0, 2.0), (3.0, 4.5)), "": array(state, VEC2)}
    return map_of_entries(state, map_of(STRING, array_of(VEC2)), entries)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (routes, r'{"a \"b\"": [(1.0, 2.0), (3.0, 4.5)], "": []}'),
        (lambda state: map_of_entries(state, map_of(STRING, BOOL), {}), "{}"),
        (lambda state: array(state, BOOL, True, False), "[true, false]"),
        (lambda state: array(state, BOUNDED, (0.5, 0.0, 1.0)), "[0.5]"),
        (lambda state: array(state, enum_type("Health"), 1, 0), "[ILL, WELL]"),
    ],
)
def test_each_length_gives_the_start_of_the_whole_text(state, make, text):
    value, before = make(state), (state.charged, state.work)
    for length in range(len(text)):
        assert format_clipped(state, value, value.type, length) == (text[:length] + "…", True)
    assert format_clipped(state, value, value.type, len(text)) == (text, False)
    assert (state.charged, state.work) == before == (0, 0)
    assert format_value(state, value, value.type) == text
    assert min(state.charged, state.work) > 0


def test_clipping_reads_no_more_of_a_huge_value_than_it_shows(state):
    value = array(state, STRING, "x" * 1000)
    for _ in range(12):  # Shared rows make a text of 10 ** 15 characters.
        value = array(state, value.type, *[value] * 10)
    assert format_clipped(state, value, value.type, 16) == ("[" * 13 + '"xx…', True)


def test_strings_in_containers_are_quoted_as_json_quotes_them(state):
    strings = [*map(chr, range(300)), "".join(map(chr, range(300))), "\U0001f411\ud800"]
    value = array(state, STRING, *strings)
    assert format_value(state, value, value.type) == json.dumps(strings, ensure_ascii=False)
