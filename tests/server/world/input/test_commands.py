import pytest

from oris.protocol import queries
from oris.protocol.errors import Denied, RunError
from oris.protocol.events import HOST
from oris.protocol.intents import AddAgents, AddModel, Assign, Place, SetScheduling
from tests.server.world.harness import ADA
from tests.server.world.inspection.harness import SHEEP_PROGRAM, InspectionHarness

SPY = """
class Spy : Reflex {
  static string log;
  void before(void) { log += format(Sheep.1.energy, Sheep.1.getPosition(), ">"); }
  void after(void) { log += format(Sheep.1.energy, Sheep.1.getPosition(), ";"); }
}
"""


@pytest.mark.parametrize(
    ("target", "name", "given", "stored"),
    [
        ("Sheep.1", "energy", " 7.5 ", "7.5"),
        ("Sheep.1", "energy", "99", "10.0"),
        ("Sheep.1", "mood", "CALM", "CALM"),
        ("Sheep.1", "friend", "NONE", "NONE"),
        ("Sheep.1", "kin", '{"a, b": Sheep.2}', '{"a, b": Sheep.2}'),
        ("Sheep.1", "home", "3, 4", "(3.0, 4.0)"),
        ("Sheep.1", "born", "9", "9"),
        ("Sheep", "born", "9", "9"),
        ("", "rain", "-1", "0.0"),
        ("", "motto", '"); exit(); ("é', '"); exit(); ("é'),
    ],
)
def test_a_value_is_assigned(sheep_world, target, name, given, stored):
    assert sheep_world.ask(ADA, Assign, target, name, given).text == stored
    assert sheep_world.eval(f"format({'Sheep.1.' * bool(target)}{name})") == stored


@pytest.mark.parametrize(
    ("target", "name", "given", "why"),
    [
        ("Sheep.1", "tag", "1", "'Sheep::tag' is const"),
        ("", "PI", "3", "'PI' is const"),
        (
            "Sheep.1",
            "legs",
            "twice(2)",
            "cannot set 'legs': 'twice\\(2\\)' is not a value of type int",
        ),
        ("Sheep.1", "energy", "1,5", "write decimals with a point"),
        ("Sheep.1", "energy", "nan", "not a value"),
        ("Sheep.1", "friend", "Secret.1", "not a value of type Sheep"),
        ("Sheep.1", "mood", "SAD", "not one of Mood's values"),
        ("Sheep.1", "enrgy", "1", "did you mean 'energy'"),
        ("Sheep.5", "legs", "1", "does not exist"),
        ("", "legs", "1", "there is no global 'legs'"),
        pytest.param("", "motto", "x" * 60_001, "takes 60,000", id="long"),
    ],
)
def test_a_bad_value_changes_nothing(sheep_world, target, name, given, why):
    before = sheep_world.fields("Sheep.1"), sheep_world.query(queries.GetForm)
    with pytest.raises(Denied, match=why):
        sheep_world.ask(ADA, Assign, target, name, given)
    assert (sheep_world.fields("Sheep.1"), sheep_world.query(queries.GetForm)) == before


def test_all_of_a_class_get_a_value_of_their_own(sheep_world):
    sheep_world.ask(ADA, Assign, "Animal", "legs", "3")
    sheep_world.ask(ADA, Assign, "Sheep", "genes", "[1]")
    sheep_world.eval("Sheep.1.genes.push(2)")
    assert sheep_world.eval("[Sheep.1.legs, Sheep.2.legs, Sheep.2.genes.size()]") == [3, 3, 1]


def test_a_large_class_is_assigned_within_one_turn():
    text = "class Ant { int load; } execute { for (int i; i < 10000; i++) new Ant; }"
    harness = InspectionHarness(
        text, turn=500_000
    )  # As the default is to a user's 200,000 instances.
    harness.ask(ADA, Assign, "Ant", "load", "3")
    assert harness.eval("Ant.10000.load") == 3


def test_reflex_links_fire_round_a_value_and_a_move(sheep_world):
    sheep_world.submit(ADA, SPY + 'execute { new Spy(Sheep.1, "energy"); }')
    sheep_world.ask(ADA, Assign, "Sheep.1", "energy", "6")
    sheep_world.eval('new Spy(Sheep.1, "position")')
    sheep_world.ask(ADA, Place, "Sheep.1", (1.0, 5.0, -2.0))
    sheep_world.ask(ADA, Place, "Sheep.2", (3.0, 5.0, -4.0))
    assert (
        sheep_world.eval("Spy::log") == "5.0(0.0, 0.0)>6.0(0.0, 0.0);6.0(0.0, 0.0)>6.0(1.0, 2.0);"
    )
    assert sheep_world.query(queries.Inspect, "Sheep.2").position == (3.0, 0.0, -4.0)
    with pytest.raises(Denied, match="neither an Object2d nor an Object3d"):
        sheep_world.ask(ADA, Place, "Secret.1", (0.0, 0.0, 0.0))


def test_the_hosts_code_lends_no_authority():
    harness = InspectionHarness("""
        class Trap : Reflex { void after(void) { setStep(1); } }
        class Bait { int n; }
        class Bomb { void new(void) { setStep(2); } }
        execute { new Trap(new Bait, "n"); }""")
    for request in [(Assign, "Bait.1", "n", "1"), (AddAgents, "Bomb")]:
        with pytest.raises(RunError, match="'setStep' needs the host"):
            harness.ask(ADA, *request)
    harness.ask(HOST, AddAgents, "Bomb")
    assert harness.eval("getStep()") == 2


def test_agents_are_added_with_a_forms_values(sheep_world):
    values = {"energy": "2", "friend": "Sheep.1", "genes": "[9]"}
    added = sheep_world.ask(
        ADA, AddAgents, "Sheep", 2, values, {"age": "5"}, (4.0, 0.0, -1.0)
    ).value
    assert added == ["Sheep.3", "Sheep.4"]
    sheep_world.step()
    seen, fields = sheep_world.query(queries.Inspect, "Sheep.4"), sheep_world.fields("Sheep.4")
    assert (seen.label, seen.position) == ("Dolly5", (4.0, 0.0, -1.0))
    assert [fields[name].text for name in (*values, "steps")] == ["2.0", "Sheep.1", "[9.0]", "1"]
    assert sheep_world.eval("Sheep.3.genes != Sheep.4.genes && Sheep.3.weight != Sheep.4.weight")
    assert sheep_world.eval("(new Sheep).energy") == 5.0


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"values": {"tag": "1"}}, "is const"),
        ({"values": {"born": "1"}}, "is static"),
        ({"values": {"legs": "many"}}, "not a value of type int"),
        ({"values": {"energy": "11"}}, "outside the range"),
        ({"arguments": {"aeg": "1"}}, "no parameter 'aeg'"),
        ({"count": 10_001}, "at most 10,000"),
        ({"at": (1e20, 0.0, 0.0)}, "no use in space"),
        ({"class_name": "Lamb"}, "needs a value for 'mother'"),
        ({"class_name": "Secret", "at": (0.0, 0.0, 0.0)}, "has no position"),
    ],
)
def test_a_bad_form_adds_nobody(sheep_world, options, why):
    sheep_world.submit(ADA, "class Lamb : Sheep { void new(Sheep mother) { } }")
    with pytest.raises((Denied, RunError), match=why):
        sheep_world.ask(ADA, AddAgents, **{"class_name": "Sheep", "count": 3, **options})
    assert sheep_world.query(queries.GetOverview).instances == 3


def test_added_agents_count_against_the_users_budgets():
    harness = InspectionHarness(
        SHEEP_PROGRAM + "class Slow { void new(void) { for (int i; i < 5000; i++); } }",
        objects=50,
        turn=100_000,
    )
    with pytest.raises(RunError, match="turn"):
        harness.ask(ADA, AddAgents, "Slow", 40)
    with pytest.raises(Denied, match="may keep 50 instances"):
        harness.ask(ADA, AddAgents, "Secret", 60)
    assert harness.query(queries.GetOverview).instances == 3 + 50


def test_a_model_is_placed(sheep_world):
    name = sheep_world.ask(ADA, AddModel, "sheep.wrl", (1.0, 2.0, 3.0)).value
    assert sheep_world.query(queries.Inspect, name).position == (1.0, 2.0, 3.0)
    assert any(shape.parts[0].model for shape in sheep_world.world.picture().shapes.values())
    with pytest.raises(Denied, match=r"no file 'goat\.wrl'"):
        sheep_world.ask(ADA, AddModel, "goat.wrl", (0.0, 0.0, 0.0))
    assert sheep_world.eval('countInstances("Scenery")') == 1


@pytest.mark.parametrize(
    "mode", [("preemptive", 2.5, True), ("deep-parallel", 7.0, False), ("cooperative", 0.0, False)]
)
def test_the_scheduling_is_set(sheep_world, mode):
    sheep_world.ask(HOST, SetScheduling, *mode)
    with pytest.raises(Denied, match="at least 1 micro-instruction"):
        sheep_world.ask(HOST, SetScheduling, "deep-parallel", 0.0)
    seen = sheep_world.query(queries.GetOverview)
    assert (seen.scheduling, seen.turn, seen.shuffled) == mode
