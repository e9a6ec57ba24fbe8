"""These tests run the bridge to Prolog against the real SWI-Prolog."""

from pathlib import Path

import pytest

from tests.app.bridges.harness import BridgedWorld, is_running

pytestmark = pytest.mark.bridge

HOUSE = """
door(hall, yard). door(yard, barn). door(hall, kitchen). door(kitchen, barn).
route(Here, Here, _, []).
route(Here, There, Me, [go(Next)|Rest]) :-
    door(Here, Next), oris(Me, isOpen(Next), true), route(Next, There, Me, Rest).
"""
ROBOT = """
string locked = "yard";
Prolog house;
class Robot {
  string room = "hall";
  string[] visited;
  bool isOpen(string next) { return next != locked; }
  void main(void) {
    if (room == "barn") return;
    PrologQuery route = house.query("route(Here, barn, Me, Plan)");
    Solution plan = route.with("Here", room).with("Me", this).first();
    for (Term step : plan.get("Plan").items()) visited.push(room = step.items()[0].asString());
  }
}
"""


@pytest.fixture(scope="module")
def shared():
    made = BridgedWorld("prolog")
    made.world.parse("""
        Prolog p = new Prolog;
        enum Mood { CALM, CROSS }
        class Sheep : Object2d {
          int energy = 7;
          float graze(int bites, float each = 0.5) { yield(); return bites * each; }
          void rest(void) { energy++; }
          Mood[] moods(Mood last) { return [Mood.CALM, last]; }
          map<string, int> flock(Sheep s) { map<string, int> m; m[s.getName()] = 1; return m; }
          int nested(void) { return p.query("X = 5").first().get("X").asInt(); }
          int broken(void) { return 1 / (energy - energy); }
        }
        Sheep sheep = new Sheep;""")
    yield made
    made.world.close()


def value_of(goal, given=""):
    return f'p.query("{goal}"){given}.first().get("X")'


@pytest.mark.parametrize(("locked", "way"), [("yard", "kitchen"), ("kitchen", "yard")])
def test_an_agent_plans_in_prolog_by_what_it_sees_in_the_world(bridged, locked, way):
    Path("house.pl").write_bytes(b"\xef\xbb\xbf" + HOUSE.replace("\n", "\r\n").encode())
    run = bridged("prolog")
    run.world.parse(ROBOT)
    run.lines(f'locked = "{locked}"; house = new Prolog; house.consult("house.pl"); new Robot;')
    run.until('Robot.1.room == "barn"')
    assert run.world.eval("Robot.1.visited") == [way, "barn"]


@pytest.mark.parametrize(
    ("goal", "reading", "printed"),
    [
        ("X is 2 ** 62", "asInt()", str(2**62)),
        ("X is 1 rdiv 4", "asFloat()", "0.25"),
        ("X = 2.0", "getKind()", "float"),
        ("X = true", "asBool()", "true"),
        ("X = null", "getKind()", "string"),
        ("X = _", "getKind()", "null"),
        ("X = 'Zoë 🐑'", "asString()", "Zoë 🐑"),
        ("X is inf", "asString()", "1.0Inf"),
        ("X = [1, a-b, [c]]", "items()[1].getFunctor()", "-"),
        ("X = f(a, g(1)).", "items()[1].asString()", "g(1)"),
        ("oris('Sheep.1', energy, X)", "asInt()", "7"),
        ("oris('Sheep.1', graze(3), X)", "asFloat()", "1.5"),
        ("oris('Sheep.1', moods('CROSS'), X)", "asString()", "[CALM,CROSS]"),
        ("oris('Sheep.1', flock('Sheep.1'), X)", "asString()", "[Sheep.1-1]"),
        ("oris('Sheep.1', nested, X)", "asInt()", "5"),
        ("S = 'Sheep.1', oris(S, setPosition([1, 2])), oris(S, getY, X)", "asFloat()", "2.0"),
    ],
)
def test_values_come_back(shared, goal, reading, printed):
    assert shared.lines(f"println({value_of(goal)}.{reading});") == [printed]


def test_given_text_is_an_atom_and_never_code(shared):
    text = "a'), halt, ('\\\\"
    given = f'.with("T", "{text}")'
    assert shared.lines(f"println({value_of('atom_length(T, X)', given)}.asInt());") == ["14"]


def test_a_term_goes_back_as_it_came(shared):
    given = f'.with("T", {value_of("X = f([1, 2.5], b)")})'
    assert shared.lines(f"println({value_of('T = f([_, X], b)', given)}.asFloat());") == ["2.5"]


def test_solutions_come_in_order_and_may_be_limited(shared):
    assert shared.lines("""
        for (Solution s : p.query("between(1, inf, X)").all(3)) print(s.get("X").asInt());
        println(" ", p.query("member(X, [a, b])").all().size(), " ", p.prove("fail"));
    """) == ["123 2 false"]


def test_each_knowledge_base_is_its_own(shared):
    assert shared.lines("""
        Prolog a = new Prolog, b = new Prolog;
        a.load("colour(red)."); b.load("colour(blue).");
        println(a.prove("colour(red)"), b.prove("colour(red)"));
    """) == ["truefalse"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ('p.prove("nope(1)")', "there is no predicate nope/1"),
        ('p.prove("foo(")', "Syntax error"),
        ('p.prove("true. fail.")', "one goal"),
        ('p.prove("")', "one goal"),
        ('p.prove("throw(up)")', "threw up"),
        ('p.prove("X = f(X)")', "cyclic"),
        ('p.query("true").with("Y", 1).holds()', "no variable called Y"),
        (value_of("X = a") + ".asInt()", "'a' is not a whole number"),
        (value_of("X is 2 ** 64") + ".asInt()", "too large"),
        ('p.load("half.\\nb :- .")', "<clauses>:2:5: Syntax error"),
        ('p.load(":- fail.")', "<clauses>:1: Goal (directive) failed"),
        ('p.consult("absent.pl")', "cannot read 'absent.pl'"),
        ("p.prove(\"oris('Wolf.1', bite)\")", "no such instance"),
        ("p.prove(\"oris('Sheep.1', bite)\")", "has no method or attribute 'bite'"),
        ("p.prove(\"oris('Sheep.1', graze(many), _)\")", "'many' is not a value of type int"),
        ("p.prove(\"oris('Sheep.1', broken, _)\")", "by zero"),
    ],
)
def test_an_error_is_that_flows(shared, statement, cause):
    assert cause in shared.error(f"{statement};")
    assert shared.lines('println(p.prove("\\\\+ catch(half, _, fail)"));') == ["true"]


@pytest.mark.parametrize("goal", ["abort", "thread_exit(1)"])
def test_a_goal_that_ends_its_own_thread_is_an_error(shared, goal):
    assert shared.error(f'(new Prolog).prove("{goal}");') == "Prolog: the query was aborted"


def test_an_endless_query_blocks_only_its_flow_and_stops_with_it(shared):
    shared.lines('p.load(":- dynamic spin/1.");')
    goal = "setup_call_cleanup(assertz(spin(on)), (repeat, sleep(0.01), fail), assertz(spin(off)))"
    flow, ticks = shared.begin(f'p.prove("{goal}");'), shared.world.eval("ticks")
    assert shared.lines('while (!p.prove("spin(on)")) { } println(p.prove("spin(off)"));') == [
        "false"
    ]
    assert shared.world.eval("ticks") > ticks
    shared.kill(flow)
    shared.lines('while (!p.prove("spin(off)")) { }')


def test_a_query_is_stopped_in_silence(bridged, capfd):
    run = bridged("prolog")
    run.world.parse("Prolog p = new Prolog;")
    run.lines("""
        p.load(":- dynamic spinner/1.");
        int spinning = start { p.prove("thread_self(T), assertz(spinner(T)), repeat, fail"); };
        while (!p.prove("spinner(_)")) { }
        killFlow(spinning);
        while (p.prove("spinner(T), is_thread(T)")) { }""")
    assert capfd.readouterr().err == ""


def test_a_crash_fails_the_calls_under_way_and_the_clauses_come_back(bridged):
    run = bridged("prolog")
    run.world.parse("Prolog p = new Prolog, noted = new Prolog;")
    (pid,) = run.lines(f"""
        p.load("colour(red)."); noted.prove("assertz(seen(1))"); p.prove("member(_, [1])");
        println({value_of("current_prolog_flag(pid, X)")}.asInt());""")
    assert run.error(f'p.prove("process_kill({pid}, kill)");') == "Prolog ended, with signal 9"
    assert run.lines('println(p.prove("colour(red)"), p.isOpen(), noted.isOpen());') == [
        "truetruefalse"
    ]
    assert "has lost what its queries asserted" in run.error('noted.prove("seen(1)");')


def test_a_restart_ends_a_query_and_its_process_and_main_starts_again(bridged):
    run = bridged("prolog")
    run.world.parse("""
        Prolog p = new Prolog;
        class Walker {
          int begun, done;
          void walk(void) { begun++; while (begun == 1 && ticks >= 0) yield(); }
          void main(void) { p.prove("walks('Walker.1')"); done++; }
        }""")
    (pid,) = run.lines(f"""
        p.load("walks(Me) :- oris(Me, walk)."); new Walker;
        println({value_of("current_prolog_flag(pid, X)")}.asInt());""")
    run.until("Walker.1.begun == 1")
    run.restart()
    assert not is_running(int(pid))
    run.world.eval("ticks = -1000000")
    run.until("Walker.1.done > 0")
    assert [each.message for each in run.heard.failures] == [
        "the world was restarted during a query"
    ]
