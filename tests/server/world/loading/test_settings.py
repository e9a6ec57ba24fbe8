"""A setting, as from `--set`, replaces an initialiser when `oris.World.open` loads a world."""

import pytest

import oris
from tests.server.world.folders import opened, refusal, write

MODEL = """
enum State { WELL, ILL }
int i = 1; float f = 1.0; bool b; string s = "old"; vec2 v2; vec3 v3; State state;
int[] ints = [1]; string[] words; float[][] rows; map<string, int> table; Sheep pet = new Sheep;
const int SIZE = 3; def inferred = 1.5;
int twice = 2 * i;
def ceiling = [0.0, 100.0].number(10);
def level = [0.0, ceiling].number;
class Sheep { int energy = 10; static int limit = 5; def pace = [1.0, 3.0].random; }
class Lamb : Sheep { }
execute { println("ran"); }
"""


@pytest.fixture
def model(tmp_path):
    return write(tmp_path, {"model.ors": MODEL}) / "model.ors"


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("i", "-113", -113),
        ("i", " +7 ", 7),
        ("f", "3", 3.0),
        ("f", "-1.5e-3", -0.0015),
        ("b", "true", True),
        ("s", 'a=b, "é"\\n', 'a=b, "é"\\n'),
        ("s", "", ""),
        ("v2", "(1, 2.5)", (1, 2.5)),
        ("v3", "vec3(1, 2, 3)", (1, 2, 3)),
        ("state", "ILL", "ILL"),
        ("state", "State.ILL", "ILL"),
        ("ints", "[]", []),
        ("words", '[a, "b, c"]', ["a", "b, c"]),
        ("rows", "[[1], [2, 3.5]]", [[1], [2, 3.5]]),
        ("table", '{"a": 1, b: 2}', {"a": 1, "b": 2}),
        ("pet", "NONE", None),
        ("SIZE", "9", 9),
        ("inferred", "2", 2.0),
        ("ceiling", "100", 100.0),
        ("Sheep::limit", "8", 8),
    ],
)
def test_each_type_can_be_set(model, name, text, value):
    found = opened(model, set={name: text}).eval(name)
    assert (found, type(found)) == (value, type(value))


def test_python_values_can_be_given(model):
    given = {"b": True, "f": 1e-7, "v2": (1, 2), "words": ['"', "É"], "table": {"K": 1}}
    world = opened(model, set=given)
    assert {name: world.eval(name) for name in given} == given


def test_a_setting_is_in_place_before_anything_runs(model):
    world = opened(model, set={"i": 4, "Sheep.energy": 1, "Lamb.energy": 2})
    assert world.eval("[twice, pet.energy, (new Lamb).energy]") == [8, 1, 2]


def test_a_bounded_number_keeps_its_range(model):
    world = opened(model, set={"Sheep.pace": 2})
    assert world.eval("[pet.pace, pet.pace.low, pet.pace.high]") == [2, 1, 3]


def test_a_range_follows_the_settings_that_it_is_made_from(model):
    assert opened(model, set={"level": 30, "ceiling": 50}).eval("level") == 30
    assert "0.0 to 5.0" in refusal(model, set={"level": 8, "ceiling": 5}).message


def test_a_setting_outlasts_saving_and_the_same_text_again(model, tmp_path):
    opened(model, set={"Sheep.energy": 1}).save(tmp_path / "saved")
    world = oris.World.load(tmp_path / "saved")
    world.parse("class Sheep { int energy = 10; }")
    assert world.eval("(new Sheep).energy") == 1
    world.parse("class Sheep { int energy = 20; }")
    assert world.eval("(new Sheep).energy") == 20


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("j", "1", "there is no global 'j'"),
        ("", "1", "there is no global ''"),
        ("PI", "3", "there is no global 'PI'"),
        ("energy", "1", "there is no global 'energy'"),
        ("Sheep.wool", "1", "Sheep has no attribute 'wool'"),
        ("Goat.energy", "1", "Goat"),
        ("Sheep.1.energy", "1", "Sheep.1"),
        ("i", "1.0", "not a value of type int"),
        ("i", "9223372036854775808", "not a value of type int"),
        ("i", "1 + 1", "not a value of type int"),
        ("f", "1e999", "not a value of type float"),
        ("f", "nan", "not a value of type float"),
        ("b", "1", "not a value of type bool"),
        ("s", "caf\udce9", "not UTF-8"),
        ("v2", "(1, 2, 3)", "not a value of type vec2"),
        ("state", "DEAD", "not one of State's values: WELL, ILL"),
        ("ints", "[1, x]", "not a value of type int"),
        ("pet", "Sheep.1", "no instance exists yet"),
        ("ceiling", "100.5", "100.5 is outside its range, 0.0 to 100.0"),
        ("Lamb.pace", "0", "0 is outside its range, 1.0 to 3.0"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_runs(model, name, text, message):
    diagnostic = refusal(model, set={name: text})
    assert message in diagnostic.message
    assert diagnostic.source == "--set"
