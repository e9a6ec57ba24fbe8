"""Maps behave as Python's dicts do, and no choice of keys makes their chains long."""

import random

import pytest

import oris
from oris.server.interp.vm.arrays import Array, array_of_values
from oris.server.interp.vm.maps import Map, map_of_entries
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import FLOAT, INT, STRING, VEC2, VEC3, array_of, map_of
from oris.server.kernel.units import export
from tests.support import world_of

KEYS = {
    INT: [*range(-100, 100), *(n << 56 for n in range(-100, 100))],
    FLOAT: [0.0, -0.0, float("inf"), *(n / 4 for n in range(-150, 150))],
    VEC2: [(x, y) for x in (0.0, -0.0, 1.0, 2.5) for y in map(float, range(-40, 40))],
    VEC3: [(1.0, y, z) for y in (0.0, -0.0, 1.0) for z in map(float, range(100))],
    STRING: [letter * n + end for letter in "aé€\0" for n in range(40) for end in ("", "b")],
}
PATTERNS = {
    "consecutive": (INT, range(20_000)),
    "high bits": (INT, [n << 48 for n in range(20_000)]),
    "multiples": (INT, [n * 65536 * 65537 for n in range(20_000)]),
    "whole floats": (FLOAT, [*map(float, range(20_000))]),
    "cells": (VEC2, [(float(n % 140), float(n // 140)) for n in range(20_000)]),
    "heights": (VEC3, [(0.0, 0.0, float(n)) for n in range(20_000)]),
    "two words": (
        STRING,
        [f"{n:015b}".replace("0", "Aa").replace("1", "BB") for n in range(20_000)],
    ),
}


@export
def remove_first(table: Map, keys: Array) -> bool:
    entry = table.find(keys.load(0))
    if entry is not None:
        table.remove(entry)
    return entry is not None


@export
def count_probes(table: Map) -> int:
    """Returns how many entries are passed in finding each key once."""
    probes = 0
    for index in range(table.used):
        entry = table.buckets[table.entry(index).hash & table.mask]
        while entry is not None and entry is not table.entry(index):
            entry, probes = entry.next, probes + 1
    return probes


@pytest.mark.parametrize("key_type", KEYS, ids=str)
def test_a_map_has_the_entries_and_the_order_of_a_dict(key_type):
    rng, state, model = random.Random(0), VmState(), {}
    table = map_of_entries(state, map_of(key_type, STRING), {})
    for step in range(4000):
        key = rng.choice(KEYS[key_type])
        keys = array_of_values(state, array_of(key_type), [key])
        if rng.random() < (0.8 if step % 2000 < 700 else 0.05):
            model[key] = str(step)
            table.put_all(keys, array_of_values(state, array_of(STRING), [str(step)]))
        else:
            assert remove_first(table, keys) == (model.pop(key, None) is not None)
        assert table.size == len(model) >= (table.used - 16) / 2
        if step % 100 == 0:
            state.free_unused_blocks()
            # Unlike `==`, `repr` tells which of the two zeros a key is.
            assert (
                repr([*table.items()]) == repr([*table.entries.items()]) == repr([*model.items()])
            )


@pytest.mark.parametrize(("key_type", "keys"), PATTERNS.values(), ids=PATTERNS)
def test_keys_with_a_pattern_spread_as_random_ones_do(key_type, keys):
    table = map_of_entries(VmState(), map_of(key_type, INT), dict.fromkeys(keys, 0))
    assert table.size == len(keys)
    assert count_probes(table) < len(keys) / 2  # Random keys give about 0.15 for each.


def test_each_world_hashes_in_its_own_way_and_no_result_shows_it():
    text = """execute {
      map<string, int> m;
      for (int i = 0; i < 3000; i++) { m["k" + i * i % 701] = i; m.remove("k" + i % 97); }
      println(m);
    }"""
    worlds = [world_of(text) for _ in range(2)]
    first, second = ((each.report.lines, each.engine.digest()) for each in worlds)
    assert first == second
    hashes = [[each.engine.env.state.texts.of(key).hash_code() for key in "abc"] for each in worlds]
    assert hashes[0] != hashes[1]


@pytest.mark.parametrize("change", ["m[1] = 5", "m[2] = 5", "m.remove(1)", "m.clear()"])
def test_a_frozen_map_refuses_a_change(change):
    world = world_of("map<int, int> m; execute { m[1] = 1; }")
    references = world.engine.env.state.globals.references()
    (table,) = filter(lambda each: isinstance(each, Map), references)
    table.freeze()
    with pytest.raises(oris.RunError, match="cannot change a map that is in another region"):
        world.parse(f"execute {{ {change}; }}")
    assert world.eval("m") == {1: 1}
