"""These tests run the bridge to Java against a real JVM."""

import subprocess

import pytest

from tests.app.bridges.harness import BridgedWorld

pytestmark = pytest.mark.bridge

MATH = 'javaClass("java.lang.Math")'
ARRAYS = 'javaClass("java.util.Arrays")'
ONE_ENTRY = 'javaClass("java.util.Map").call("of", [java("k"), java(true)])'
TWO = 'javaNew("java.math.BigInteger", [java("2")])'
LETTERS = 'javaNew("java.util.ArrayList", [java(["a", "b"])])'
TEXT = 'javaNew("java.lang.StringBuilder")'
RED_BARN = 'javaNew("Barn", [java("red")])'
BARN = """
public class Barn {
  public static int doors = 2;
  public int[] stalls = {3, 4};
  public String name;
  public Barn(String name) { this.name = name; }
  public String print(float x) { return "float"; }
  public String print(double x) { return "double"; }
  public char initial() { return name.charAt(0); }
}
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    (classes / "Barn.java").write_text(BARN)
    subprocess.run(["javac", "Barn.java"], cwd=classes, check=True)
    made = BridgedWorld(f"java={classes}")
    yield made
    made.world.close()


def test_a_models_agents_share_a_java_collection(shared):
    shared.world.parse("""
        JavaObject queue;
        class Patient {
          void new(int urgency) { start { queue.call("add", urgency); arrived++; } }
        }
        int arrived;""")
    assert shared.lines("""
        queue = javaNew("java.util.PriorityQueue");
        for (int i = 0; i < 50; i++) new Patient(i * 37 % 50);
        while (arrived < 50) yield();
        for (int i = 0; i < 3; i++) print(queue.call("poll").asInt(), " ");
        println(queue.call("size").asInt());
    """) == ["0 1 2 47"]


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        (f'{MATH}.getField("PI").asFloat()', "3.141592653589793"),
        (f'{MATH}.call("max", [java(1), java(2.5)]).asFloat()', "2.5"),
        (f'{MATH}.call("max", [java(0.1), java(0)]).asFloat()', "0.1"),
        (f'{MATH}.call("max", [java(1), java(5000000000)]).asInt()', "5000000000"),
        (f'{MATH}.call("abs", -INFINITY).asFloat()', "inf"),
        (f'{LETTERS}.call("remove", 0).asString()', "a"),
        (f'{TEXT}.call("append", 3).call("append", 0.1).call("toString").asString()', "30.1"),
        (f'{TEXT}.call("append", true).call("toString").asString()', "true"),
        (f'{ARRAYS}.call("toString", java([1, 5000000000])).asString()', "[1, 5000000000]"),
        (f'{ARRAYS}.call("toString", java([0.1])).asString()', "[0.1]"),
        (f'{ARRAYS}.call("asList", java(["a", "b"])).call("size").asInt()', "2"),
        ('javaNew("java.util.ArrayList", [java([7, 8])]).call("contains", 8).asBool()', "true"),
        ('javaClass("java.lang.Float").call("isNaN", 0.5).asBool()', "false"),
        ('javaClass("java.lang.Long").call("valueOf", 3).call("toString").asString()', "3"),
        (f'{MATH}.call("sqrt", -1.0).asFloat()', "nan"),
        ('javaClass("java.lang.Long").getField("MIN_VALUE").asInt()', str(-(2**63))),
        ('java("Zoë 🐑").call("toUpperCase").asString()', "ZOË 🐑"),
        ('javaNew("java.util.HashMap").call("get", "x").getKind()', "null"),
        (f'{LETTERS}.call("remove", "b").asBool()', "true"),
        (f'{ONE_ENTRY}.items()[0].call("getValue").asBool()', "true"),
        (f'{TWO}.call("pow", 70).call("toString").asString()', str(2**70)),
        (f'{ARRAYS}.call("toString", java([1, 2]).typed("double[]")).asString()', "[1.0, 2.0]"),
        ('javaClass("java.util.Objects").call("isNull", [java(1)]).asBool()', "false"),
        (f'{RED_BARN}.getField("stalls").items()[1].asInt()', "4"),
        (f'{RED_BARN}.call("initial").asString()', "r"),
        (f'{RED_BARN}.call("print", 1.0).asString()', "double"),
        (f'{RED_BARN}.call("print", java(1.0).typed("float")).asString()', "float"),
    ],
)
def test_any_class_can_be_used(shared, expression, printed):
    assert shared.lines(f"println({expression});") == [printed]


@pytest.mark.parametrize("kind", ["byte", "char", "short", "int", "long", "float", "double"])
def test_a_key_that_came_from_a_map_finds_its_entry(shared, kind):
    assert shared.lines(f"""
        JavaObject table = javaNew("java.util.HashMap");
        table.call("put", [java({'"a"' if kind == "char" else 7}).typed("{kind}"), java("found")]);
        println(table.call("get", table.items()[0].call("getKey")).asString());
    """) == ["found"]


def test_fields_can_be_assigned(shared):
    assert shared.lines("""
        JavaObject barn = javaNew("Barn", [java("red")]), kind = javaClass("Barn");
        barn.setField("name", java("blue")); kind.setField("doors", java(5));
        println(barn.getField("name").asString(), kind.getField("doors").asInt());
    """) == ["blue5"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ('javaNew("no.Such")', "no.Such is not found"),
        (f'{MATH}.call("__class__")', "has no public method '__class__'"),
        (f'{MATH}.call("sqrt", "four")', "No matching overloads"),
        (f'{MATH}.getField("TAU2")', "NoSuchFieldException"),
        ('javaNew("java.util.ArrayList").call("get", 3)', "IndexOutOfBoundsException"),
        ('javaNew("java.util.HashMap").call("get", 1).call("size")', "the object is null"),
        ('javaNew("java.util.HashMap").asInt()', "'java.util.HashMap' is not a whole number"),
    ],
)
def test_an_error_is_that_flows(shared, statement, cause):
    assert cause in shared.error(f"{statement};")


def test_an_object_stays_while_it_is_referred_to_and_no_longer(shared):
    assert shared.lines("""
        JavaObject item = javaNew("java.util.ArrayList", [java([1])]).call("clone");
        JavaObject weak = javaNew("java.lang.ref.WeakReference", [item]);
        JavaObject system = javaClass("java.lang.System");
        collect(); system.call("gc");
        println(item.call("size").asInt(), weak.call("refersTo", [item]).asBool());
        item = NONE;
        JavaObject none;
        do { collect(); system.call("gc"); } while (!weak.call("refersTo", [none]).asBool());
    """) == ["1true"]


def test_a_call_that_waits_blocks_only_its_flow_and_is_interrupted_with_it(shared):
    shared.world.parse("JavaObject gate;")
    shared.lines('gate = javaNew("java.util.concurrent.Semaphore", [java(0)]);')
    flow = shared.begin('gate.call("acquire");')
    shared.lines('while (!gate.call("hasQueuedThreads").asBool()) { }')
    shared.kill(flow)
    shared.lines('while (gate.call("hasQueuedThreads").asBool()) { }')


def test_the_jvms_end_and_a_restart_lose_its_objects_and_nothing_else(bridged, capfd):
    run = bridged("java")
    run.world.parse("JavaObject list, number;")
    make = 'list = javaNew("java.util.ArrayList"); number = list.call("size");'
    run.lines(f'{make} javaClass("java.lang.System").getField("out").call("println", "noise");')
    assert "noise" in capfd.readouterr().err
    halt = 'javaClass("java.lang.Runtime").call("getRuntime").call("halt", 3);'
    assert run.error(halt) == "Java ended, with status 3"
    assert "this java.util.ArrayList is gone" in run.error('list.call("size");')
    assert run.lines(f"println(list.isOpen()); {make} println(list.isOpen());") == ["false", "true"]
    run.restart()
    assert run.lines("println(list.isOpen(), number.asInt());") == ["false0"]
