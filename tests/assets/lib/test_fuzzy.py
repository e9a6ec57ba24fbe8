"""Fuzzy controllers against scikit-fuzzy, and against answers worked out by hand."""

import random

import numpy as np
import pytest
import skfuzzy
from skfuzzy import control

import oris
from tests.assets.lib.libraries import literal, world_with

TIPPER = """
FuzzyController tipper = new FuzzyController;
execute {
  tipper.input("quality", 0, 10).terms(["poor", "average", "good"]);
  tipper.input("service", 0, 10).terms(["poor", "average", "good"]);
  tipper.output("tip", 0, 25)
    .triangle("low", 0, 0, 13).triangle("medium", 0, 13, 25).triangle("high", 13, 25, 25);
  tipper.rule("if quality is poor or service is poor then tip is low");
  tipper.rule("if service is average then tip is medium");
  tipper.rule("IF service IS good OR quality IS good THEN tip IS high");
}
"""
BRAKES = """
FuzzyController car = new FuzzyController;
execute {
  car.input("gap", 0, 50)
    .trapezoid("near", 0, 0, 5, 25).bell("fair", 25, 7).trapezoid("far", 20, 40, 50, 50);
  car.input("speed", 0, 30).terms(["slow", "brisk", "fast"]);
  car.output("brake", 0, 1)
    .triangle("none", 0, 0, 0.4).bell("some", 0.45, 0.12).trapezoid("hard", 0.5, 0.8, 1, 1);
  car.output("horn", -5, 5).terms(["off", "on"]);
  car.rule("if gap is near and speed is not slow then brake is hard and horn is on");
  car.rule("if gap is fair or gap is near and speed is slow then brake is some");
  car.rule("if not (gap is near or speed is fast) then brake is none with 0.6");
  car.rule("if (gap is far or gap is fair) and speed is fast then brake is some with 0.3");
  car.rule("if not gap is near or speed is slow then horn is off");
}
"""
METHODS = {
    "CENTROID": ("centroid", 0.0005),
    "BISECTOR": ("bisector", 0.0005),
    # The highest points are found among samples, of which the range has 200.
    "MEAN_OF_MAXIMA": ("mom", 0.006),
    "FIRST_MAXIMUM": ("som", 0.006),
    "LAST_MAXIMUM": ("lom", 0.006),
}


def reference_car(method):
    gap = control.Antecedent(np.linspace(0, 50, 2001), "gap")
    speed = control.Antecedent(np.linspace(0, 30, 61), "speed")
    brake = control.Consequent(np.linspace(0, 1, 1001), "brake", method)
    horn = control.Consequent(np.linspace(-5, 5, 1001), "horn", method)
    gap["near"] = skfuzzy.trapmf(gap.universe, [0, 0, 5, 25])
    gap["fair"] = skfuzzy.gaussmf(gap.universe, 25, 7)
    gap["far"] = skfuzzy.trapmf(gap.universe, [20, 40, 50, 50])
    speed.automf(names=["slow", "brisk", "fast"])
    brake["none"] = skfuzzy.trimf(brake.universe, [0, 0, 0.4])
    brake["some"] = skfuzzy.gaussmf(brake.universe, 0.45, 0.12)
    brake["hard"] = skfuzzy.trapmf(brake.universe, [0.5, 0.8, 1, 1])
    horn.automf(names=["off", "on"])
    rules = [
        control.Rule(gap["near"] & ~speed["slow"], [brake["hard"], horn["on"]]),
        control.Rule(gap["fair"] | (gap["near"] & speed["slow"]), brake["some"]),
        control.Rule(~(gap["near"] | speed["fast"]), brake["none"] % 0.6),
        control.Rule((gap["far"] | gap["fair"]) & speed["fast"], brake["some"] % 0.3),
        control.Rule(~gap["near"] | speed["slow"], horn["off"]),
    ]
    return control.ControlSystemSimulation(control.ControlSystem(rules))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:skfuzzy")
@pytest.mark.parametrize("defuzzifier", METHODS)
def test_it_agrees_with_scikit_fuzzy(defuzzifier):
    method, tolerance = METHODS[defuzzifier]
    world, reference, chance = world_with("fuzzy", BRAKES), reference_car(method), random.Random(1)
    for name in ("brake", "horn"):
        world.eval(f'car.variable("{name}").defuzzifier = Defuzzifier.{defuzzifier}')
    for _ in range(30):
        gap, speed = chance.uniform(-5, 55), chance.uniform(-3, 33)
        reference.inputs({"gap": gap, "speed": speed})
        reference.compute()
        for name, span in (("brake", 1), ("horn", 10)):
            decided = world.eval(f'car.decide([{gap}, {speed}], "{name}")')
            assert decided == pytest.approx(reference.output[name], abs=tolerance * span)


@pytest.fixture
def world():
    return world_with("fuzzy", TIPPER)


def test_the_tipping_problem(world):
    """scikit-fuzzy's manual gives 19.85, from a universe of whole numbers."""
    assert world.eval("tipper.decide([6.5, 9.8])") == pytest.approx(19.85, abs=0.02)
    strengths = [line[:4] for line in world.eval("tipper.explain([6.5, 9.8])").splitlines()]
    assert strengths == ["0.00", "0.04", "0.96"]


def test_a_lone_triangle_gives_the_mean_of_its_corners(world):
    assert world.eval("tipper.decide([10, 10])") == pytest.approx((13 + 25 + 25) / 3)


@pytest.mark.parametrize(
    ("words", "strength"),
    [("very", "0.06"), ("somewhat", "0.50"), ("not very", "0.94"), ("very not", "0.56")],
)
def test_hedges(world, words, strength):
    world.parse(f"""execute {{
        tipper.clearRules(); tipper.rule("if service is {words} good then tip is high"); }}""")
    assert world.eval("tipper.explain([0, 6.25])").startswith(strength)


def test_a_term_that_is_given_again_changes_the_rules_that_use_it(world):
    world.eval("tipper.decide([10, 10])")
    world.eval('tipper.variable("tip").triangle("high", 20, 22, 24)')
    assert world.eval("tipper.decide([10, 10])") == pytest.approx(22)


def test_a_term_may_run_on_for_ever(world):
    world.eval('tipper.variable("tip").trapezoid("big", 10, 20, INFINITY, INFINITY)')
    memberships = [f'tipper.variable("tip").membership("big", {x})' for x in (15, 1e9)]
    assert world.eval(f"[{', '.join(memberships)}]") == [0.5, 1]


def test_when_no_rule_fires(world):
    world.parse("execute { tipper.clearRules(); }")
    with pytest.raises(oris.RunError, match=r"no rule gives 'tip' a value for \[1.0, 2.0\]"):
        world.eval("tipper.decide([1, 2])")
    world.eval('tipper.variable("tip").otherwise(15)')
    assert world.eval("tipper.decide([1, 2])") == 15


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        ("service is good then tip is high", "expected 'if', found 'service'"),
        ("if tip is high then tip is low", "'tip' is not an input; those are [\"quality\", "),
        ("if service is great then tip is high", "'service' has no term 'great'; it has [\"poor\""),
        ("if (service is good then tip is high", "expected ')', found 'then'"),
        ("if service is good", "expected 'then', found the end"),
        ("if service is good then tip is high or", "expected the end, found 'or'"),
        ("if service is good then tip is high with 2", "a weight is from 0 to 1"),
    ],
)
def test_a_wrong_rule_is_refused_whole(world, rule, why):
    with pytest.raises(oris.RunError) as raised:
        world.parse(f"execute {{ tipper.rule({literal(rule)}); }}")
    assert f'in the rule "{rule}": {why}' in str(raised.value)
    assert len(world.eval("tipper.explain([0, 0])").splitlines()) == 3


@pytest.mark.parametrize(
    ("call", "why"),
    [
        ("decide([1])", "expected a value for each of"),
        ("decide([1, INFINITY - INFINITY])", "the input 'service' is nan"),
        ('decide([1, 2], "bill")', "decide needs one of the outputs"),
        ('input("tip", 0, 1)', "there is a variable 'tip' already"),
        ('input("wait", 1, 1)', "needs a finite range"),
        ('input("wait time", 0, 1)', "is not one word"),
        ('variable("tip").triangle("very", 0, 1, 2)', "is a word of the rules"),
        ('variable("tip").triangle("odd", 2, 1, 3)', "must go from low to high"),
    ],
)
def test_a_wrong_call_says_why(world, call, why):
    with pytest.raises(oris.RunError, match=why):
        world.eval(f"tipper.{call}")
