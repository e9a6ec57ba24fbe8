"""Fuzzy cognitive maps, against Dickerson and Kosko's dolphins (1994) and plain matrix algebra."""

import numpy as np
import pytest

import oris
from tests.assets.lib.libraries import literal, world_with

DOLPHIN = ["cluster", "fatigue", "rest", "threat", "run"]
EDGES = [
    [0, 1, 0, -1, 0],
    [0, 0, 1, 0, -1],
    [0, -1, 0, 1, -1],
    [1, 0, -1, 0, 1],
    [-1, 1, 0, -1, 0],
]


def mind(edges, squash, setting=""):
    names = DOLPHIN[: len(edges)]
    links = "".join(
        f'mind.link("{names[i]}", "{names[j]}", {weight});'
        for (i, j), weight in np.ndenumerate(np.array(edges))
    )
    made = f"def mind = new CognitiveMap({literal(names)}, Squash.{squash});"
    return world_with("cognitivemaps", f"{made} execute {{ {links} {setting} }}")


def stepped(world):
    world.parse("execute { mind.step(); }")
    return world.eval("mind.levels().values()")


def test_a_passing_threat_starts_the_dolphins_cycle_of_four():
    world = mind(EDGES, "BIVALENT", 'mind.set("threat", 1);')
    assert [stepped(world) for _ in range(4)] == [
        [1, 0, 0, 0, 1],
        [0, 1, 0, 0, 0],
        [0, 0, 1, 0, 0],
        [0, 0, 0, 1, 0],
    ]
    assert world.eval("mind.settle()") == 4


def test_a_held_concept_keeps_its_level_until_it_is_set():
    world = mind(EDGES, "BIVALENT", 'mind.hold("threat", 1);')
    assert [stepped(world)[3] for _ in range(5)] == [1] * 5
    world.parse('execute { mind.set("threat", 1); }')
    assert 0 in [stepped(world)[3] for _ in range(5)]


@pytest.mark.parametrize(
    ("squash", "function"),
    [("SIGMOID", lambda x: 1 / (1 + np.exp(-x))), ("TANH", np.tanh), ("TRIVALENT", np.sign)],
)
def test_a_step_is_a_squashed_product(squash, function):
    edges = np.random.default_rng(1).uniform(-1, 1, (5, 5))
    setting = """mind.steepness = 3; mind.memory = 0.5;
        mind.setThreshold("rest", 0.2); mind.set("cluster", 0.7);"""
    world, levels = mind(edges, squash, setting), np.array([0.7, 0, 0, 0, 0])
    for _ in range(6):
        levels = function(3 * (levels @ edges + 0.5 * levels - [0, 0, 0.2, 0, 0]))
        assert stepped(world) == pytest.approx(levels)


def test_a_fixed_point():
    """x = 1 / (1 + exp(-x)) at 0.659046."""
    world = mind([[1]], "SIGMOID")
    assert world.eval("mind.settle()") == 1
    assert world.eval('mind.get("cluster")') == pytest.approx(0.659046, abs=1e-6)


@pytest.mark.parametrize(("weight", "period"), [(-0.5, 1), (-0.85, 1), (-0.97, 1), (-1.5, 2)])
def test_a_swing_that_dies_away_is_no_cycle(weight, period):
    assert mind([[weight]], "TANH", 'mind.set("cluster", 1);').eval("mind.settle(5000)") == period


def test_too_few_steps_show_nothing_and_huge_sums_are_safe():
    assert mind([[1]], "SIGMOID").eval("mind.settle(3)") == 0
    assert stepped(mind([[-1e6]], "SIGMOID", 'mind.set("cluster", 1);')) == [0]


def test_an_unknown_concept_is_named():
    with pytest.raises(oris.RunError, match=r"there is no concept 'fear' among \[\"cluster\"\]"):
        mind([[0]], "TANH").eval('mind.get("fear")')
