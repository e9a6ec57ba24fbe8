"""Allen's algebra, against his paper's figures and against trying every layout."""

import random
from collections import Counter
from functools import cache
from itertools import combinations, product

import pytest

import oris
from tests.assets.lib.intervals import RELATIONS, relation
from tests.assets.lib.libraries import world_with

SPANS = list(combinations(range(8), 2))  # Eight instants hold the ends of four intervals.


@pytest.fixture(scope="module")
def world():
    return world_with("allen", "IntervalNetwork net;")


def relate(world, constraints):
    calls = "".join(f'net.relate("{a}", "{" or ".join(how)}", "{b}");' for a, how, b in constraints)
    world.parse(f"execute {{ net = new IntervalNetwork; {calls} }}")


@cache
def scenarios():
    """Each way in which four intervals can lie, as the relation of each pair."""
    lie = {pair: relation(*pair) for pair in product(SPANS, repeat=2)}
    return [
        dict(zip(product(range(4), repeat=2), map(lie.get, product(each, repeat=2)), strict=True))
        for each in product(SPANS, repeat=4)
        if len(used := {end for span in each for end in span}) == max(used) + 1
    ]


def solutions(constraints):
    found = scenarios()
    for a, how, b in constraints:
        found = [each for each in found if each[a, b] in how]
    return found


def test_the_relation_of_two_intervals(world):
    pairs = list(product(combinations(range(4), 2), repeat=2))
    calls = ", ".join(f"allenRelation{(*first, *second)}" for first, second in pairs)
    assert world.eval(f"[{calls}]") == [relation(*pair) for pair in pairs]


def test_the_composition_table(world):
    calls = {
        pair: 'allenCompose("{}", "{}")'.format(*pair) for pair in product(RELATIONS, repeat=2)
    }
    table = dict(zip(calls, world.eval(f"[{', '.join(calls.values())}]"), strict=True))
    assert Counter(map(len, table.values())) == {1: 97, 3: 42, 5: 24, 9: 3, 13: 3}
    assert table["overlaps", "overlaps"] == ["before", "meets", "overlaps"]
    assert table["meets", "met-by"] == ["finished-by", "equals", "finishes"]
    seen = {(each[0, 1], each[1, 2], each[0, 2]) for each in scenarios()}
    assert {(*pair, third) for pair, thirds in table.items() for third in thirds} == seen


def test_john_and_the_light_switch(world):
    """Allen's example: he was not in the room as I touched the switch, but was as the light went
    out."""
    switch = [("S", ["overlaps", "meets"], "L"), ("S", ["before", "meets", "met-by", "after"], "R")]
    relate(world, [*switch, ("L", ["overlaps", "starts", "during"], "R")])
    assert world.eval('net.between("S", "R")') == ["before", "meets"]
    assert world.eval('net.between("L", "R")') == ["overlaps", "starts"]


# Allen's figure 5.
DECEPTIVE = [
    (3, ["starts", "meets"], 0),
    (3, ["overlaps"], 1),
    (3, ["starts", "meets"], 2),
    (1, ["during", "contains"], 0),
    (1, ["during", "contains"], 2),
    (0, ["finishes", "finished-by"], 2),
]


def test_a_network_that_is_path_consistent_and_has_no_solution(world):
    assert solutions(DECEPTIVE) == []
    relate(world, DECEPTIVE)
    assert world.eval("net._labels().imposeAll(net._constraints)") is True
    assert world.eval("net.isConsistent()") is False
    assert world.eval('net.between("0", "1")') == []


def test_random_networks_against_every_layout(world):
    assert len(scenarios()) == 23917  # OEIS A055203.
    chance, consistent = random.Random(2), 0
    for _ in range(80):
        constraints = [
            (a, chance.sample(RELATIONS, chance.randint(2, 8)), b)
            for a, b in [(0, 1), *(chance.sample(range(4), 2) for _ in range(5))]
        ]
        relate(world, constraints)
        found = solutions(constraints)
        consistent += bool(found)
        assert world.eval("net.isConsistent()") is bool(found)
        assert set(world.eval('net.between("0", "1")')) == {each[0, 1] for each in found}
        written = {f"{a} {' or '.join(how)} {b}": (a, how, b) for a, how, b in constraints}
        blamed = [written[each] for each in world.eval("net.conflict()")]
        assert bool(solutions(blamed)) is bool(found)
        assert all(solutions([each for each in blamed if each is not out]) for out in blamed)
    assert 15 < consistent < 65


def test_an_interval_equals_itself_and_nothing_else(world):
    relate(world, [("a", ["equals", "meets"], "a"), ("a", ["before"], "a")])
    assert world.eval("net.conflict()") == ["a before a"]


def test_an_unknown_relation_is_refused(world):
    with pytest.raises(oris.RunError, match="'while' is no relation; they are before, meets, "):
        relate(world, [("a", ["while"], "b")])
