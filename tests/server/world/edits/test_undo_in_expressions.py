"""An undo that changes a type also repairs the temporaries of half-evaluated expressions."""

import pytest

from tests.server.world.harness import ADA, BOB, WorldHarness

WORLD = """
enum Mood { CALM, WARY }
class Sheep { Mood mood; Mood[] log; map<int, Mood> by; Mood feel(void) { return mood; } }
Sheep ewe = new Sheep;
int two = 2;
Mood[] moods(void) { return [ewe.mood, ewe.mood]; }
Mood same(Mood mood, int delay) { return mood; }
int pause(void) { waitCycles(2); return 0; }
"""
EDIT = """enum Mood { ANGRY }
execute { ewe.mood = Mood.ANGRY; ewe.log.push(ewe.mood); ewe.by[0] = ewe.mood; }"""


def printed_after_undo(world, edit, statement, cycles):
    """The enum then gains another value, which must not take the lost one's place."""
    harness = WorldHarness(world)
    harness.submit(ADA, edit)
    harness.submit(BOB, f"start {{ {statement} }}")
    harness.step(cycles)
    if harness.output(BOB):
        return None
    harness.undo(ADA)
    harness.submit(ADA, "enum Mood { SAD }")
    harness.step(100)
    assert harness.reasons(BOB) == ""
    return harness.output(BOB)


@pytest.mark.parametrize(
    ("statement", "printed"),
    [
        ("print(same(ewe.mood, pause()));", "CALM"),
        ("print(same(ewe.feel(), pause()));", "CALM"),
        ("print(same(ewe.log[0], pause()), same(ewe.by[0], 0));", "CALMCALM"),
        ("print(same(ewe.log.pop(), pause()));", "CALM"),
        ("print(same((Mood) two, pause()));", "CALM"),
        ("print(same(two > 1 ? ewe.mood : Mood.WARY, pause()));", "CALM"),
        ("print(moods()[pause()]);", "CALM"),
        ("print([[ewe.mood], [same(Mood.WARY, pause())]]);", "[[CALM], [WARY]]"),
        ("Mood last; for (Mood each : moods()) { pause(); last = each; } print(last);", "CALM"),
        ("int n = (int) ewe.mood; print(max(n, pause()));", "2"),
        ("print(max(two < 1 ? (int) ewe.mood : 2, pause()));", "2"),
        ("print(max(two < 1 ? (int) ewe.mood : two, pause()));", "2"),
    ],
)
def test_a_flow_that_waits_in_an_expression(statement, printed):
    assert printed_after_undo(WORLD, EDIT, statement, 1) == printed


@pytest.mark.parametrize("value", ["ewe.mood", "same(ewe.feel(), two + 1)", "moods()[1]"])
def test_a_flow_that_is_stopped_after_any_instruction(value):
    world = WORLD + "execute { setDeepParallel(1); }"
    statement, seen = f"ewe.log[0] = {value}; print(ewe.log[0]);", []
    while printed := printed_after_undo(world, EDIT, statement, len(seen) + 1):
        seen.append(printed)
    # At the last stops, the value has become text already.
    assert seen == sorted(seen, reverse=True)
    assert set(seen[:-2]) == {"CALM"}
    assert "SAD" not in seen


@pytest.mark.parametrize("value", ["body", "(Object2d) (Object) body", "[body][0]"])
def test_a_reference_whose_instance_has_lost_the_base(value):
    world = WORLD + "Object2d body; Object2d first(Object2d it, int delay) { return it; }"
    edit = "class Sheep : Object2d { } execute { body = ewe; }"
    assert printed_after_undo(world, edit, f"print(first({value}, pause()));", 1) == "NONE"
