"""Agents carry out plans, and their actions lie in time as the plans ask."""

import random

import pytest

import oris
from tests.assets.lib.intervals import RELATIONS, relation
from tests.assets.lib.libraries import printed, world_with

TEAM = """
class Hand : Teammate {
  int beats;
  void work(void) { waitCycles(randomInt(0, 6)); }
  void toil(void) { waitCycles(10); println(this, " has toiled"); }
  void beat(void) { beats++; }
}
Plan plan = new Plan;
execute { new Hand; new Hand; }
"""
RUN = 'start { println(plan.run(2000), " ", plan.failure); }'


def spans(world):
    actions = world.eval("plan.actions.keys()")
    times = (f'[plan.actions["{each}"].began, plan.actions["{each}"].ended]' for each in actions)
    return dict(zip(actions, world.eval(f"[{', '.join(times)}]"), strict=True))


def carried_out(world, constraints, mode="setCooperative()"):
    names = sorted({name for a, _, b in constraints for name in (a, b)})
    adding = "".join(f'plan.add("{name}", "hand", "work");' for name in names)
    relating = "".join(
        f'plan.relate("{a}", "{" ".join(how)}", "{b}");' for a, how, b in constraints
    )
    world.parse(f"""execute {{ {mode}; plan = new Plan; {adding} {relating} }}
        start {{ plan.cast("hand", Hand.1); plan.run(); }}""")
    world.run()
    assert not world.report.failures
    return spans(world)


@pytest.mark.parametrize("mode", ["setCooperative()", "setDeepParallel(40)"])
def test_any_consistent_plan_is_kept_to_whatever_the_work_takes(mode):
    world, chance, kept = world_with("plans", TEAM), random.Random(3), set()
    for _ in range(12):
        hidden = {name: sorted(chance.sample(range(6), 2)) for name in "abcdef"}
        constraints = [
            (
                a,
                [*chance.sample(RELATIONS, chance.randint(0, 2)), relation(hidden[a], hidden[b])],
                b,
            )
            for a, b in (chance.sample("abcdef", 2) for _ in range(9))
        ]
        times = carried_out(world, constraints, mode)
        for a, how, b in constraints:
            assert relation(times[a], times[b]) in how
            kept.add(relation(times[a], times[b]))
    assert kept == set(RELATIONS)


def test_the_first_choice_that_fits_is_taken_and_unrelated_actions_do_not_wait():
    constraints = [("a", ["after", "before"], "b"), ("c", ["meets", "after"], "d")]
    times = carried_out(world_with("plans", TEAM), [*constraints, ("d", ["before", "after"], "e")])
    assert [relation(times[a], times[b]) for a, _, b in constraints] == ["after", "meets"]
    assert times["b"][0] == times["c"][0] == 1


HOLDING = """execute {
  plan.sustain("beat", "drummer");
  plan.add("toil", "rower");
  plan.relate("beat", "contains", "toil");
  plan.cast("drummer", Hand.1);
  plan.cast("rower", Hand.2);
}"""


@pytest.mark.parametrize("pause", ["", "yield();"])
def test_a_sustained_action_goes_on_in_each_cycle_for_as_long_as_it_is_needed(pause):
    ending = f"""void Hand::onActionEnd(string action) {{ println(this, " ends ", action); }}
        void Hand.1::beat(void) {{ beats++; {pause} }}"""
    world = world_with("plans", TEAM + HOLDING + ending + RUN)
    world.step(60)
    began, ended = spans(world)["beat"]
    assert world.eval("Hand.1.beats") in (ended - began - 1, ended - began)
    assert ended - began > 10
    assert set(world.report.lines) == {
        *("Hand.2 has toiled", "Hand.2 ends toil", "Hand.1 ends beat", "true ")
    }


@pytest.mark.parametrize(
    ("mishap", "why", "failures"),
    [
        ("start { waitCycles(5); delete Hand.2; }", "rower failed at 'toil'", []),
        ("start { waitCycles(5); delete Hand.1; }", "drummer failed at 'beat'", []),
        ('void Hand.2::toil(void) { error("cramp"); }', "rower failed at 'toil'", ["cramp"]),
        ("execute { Hand.2.suspend(); }", "time ran out", []),
        ('start { waitCycles(5); plan.abandon("storm"); }', "storm", []),
    ],
)
def test_a_failure_ends_the_run_and_all_its_work(mishap, why, failures):
    assert printed("plans", TEAM + HOLDING + mishap + RUN, failures=failures) == [f"false {why}"]


@pytest.mark.parametrize(
    "change",
    [
        """void Plan::onFail(Action action) { cast(action.role, new Hand); }
           start { waitCycles(5); delete Hand.2; }""",
        'start { waitCycles(5); plan.cast("rower", new Hand); }',
    ],
)
def test_another_takes_over_a_role(change):
    assert printed("plans", TEAM + HOLDING + change + RUN) == ["Hand.3 has toiled", "true "]


def test_an_agent_is_busy_while_its_action_is_under_way():
    world, busy = world_with("plans", TEAM + HOLDING + RUN), []
    for cycles in (1, 5, 20):
        world.step(cycles)
        busy.append(world.eval("[plan.isBusy(Hand.1), plan.isBusy(Hand.2)]"))
    assert busy == [[True, False], [True, True], [False, False]]


def test_a_plan_can_run_again():
    again = "start { plan.run(); println(plan.run()); }"
    assert printed("plans", TEAM + HOLDING + again) == [*["Hand.2 has toiled"] * 2, "true"]


def test_a_change_counts_from_the_next_run():
    change = """start { waitCycles(3); plan.unrelate("toil", "beat");
        plan.relate("toil", "before", "beat"); plan.add("rest", "rower", "work"); }"""
    world = world_with("plans", TEAM + HOLDING + change + RUN)
    for expected, rests in (("contains", False), ("after", True)):
        world.step(60)
        times = spans(world)
        assert relation(times["beat"], times["toil"]) == expected
        assert (times["rest"][1] > 0) is rests
        world.parse(RUN)


def test_an_inconsistent_plan_is_refused_with_just_the_constraints_at_fault():
    more = """execute {
      plan.add("rest", "rower", "work"); plan.add("eat", "rower", "work");
      plan.relate("toil", "before", "rest");
      plan.relate("eat", "after", "toil");
      plan.relate("rest", "before or meets", "beat");
    }"""
    why = "beat contains toil; toil before rest; rest before or meets beat"
    failure = f"the plan is refused: these cannot all hold: {why}"
    assert printed("plans", TEAM + HOLDING + more + RUN, failures=[failure]) == []


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("", ""),
        ("delete Hand.1;", "nobody has the role 'drummer'"),
        ('plan.add("sing", "rower");', "Hand.2 has the role 'rower', and no method 'sing'"),
    ],
)
def test_a_plan_needs_its_cast(change, problem):
    world = world_with("plans", f"{TEAM}{HOLDING} execute {{ {change} }}")
    assert world.eval("plan.problem()") == problem


@pytest.mark.parametrize(
    ("call", "why"),
    [
        ('relate("beat", "meets", "tiol")', "the plan has no action 'tiol' among"),
        ('cast("cox", Hand.1)', "the plan has no role 'cox' among"),
        ('add("beat", "rower")', "the plan has an action 'beat' already"),
    ],
)
def test_a_slip_is_named(call, why):
    with pytest.raises(oris.RunError, match=why):
        world_with("plans", f"{TEAM}{HOLDING} execute {{ plan.{call}; }}")
