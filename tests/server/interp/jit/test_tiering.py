"""Machine code must give the interpreter's results, also when what it assumed stops being true."""

from collections import OrderedDict

import pytest

import oris
from oris.server.interp.jit import compiled, support, tiering
from oris.server.interp.jit.choices import find_choices
from oris.server.interp.jit.escapes import find_temporaries
from oris.server.interp.jit.liveness import live_words
from oris.server.interp.jit.loops import find_loops_to_peel
from oris.server.interp.jit.plan import MAX_NODES, Planner
from oris.server.interp.jit.tiering import Policy

SHEEP = """
int total;
int gain(void) { return 1; }
class Sheep {
  int wool;
  int grow(void) { return gain(); }
  void main(void) { for (int i = 0; i < 5; i++) wool += grow(); total += wool; }
}
execute { for (int i = 0; i < 3; i++) new Sheep; }
"""
EDITS = {
    "a function": "int gain(void) { return 10; }",
    "a method": "int Sheep::grow(void) { return 20; }",
    "one instance": "int Sheep.2::grow(void) { return 30; }",
    "a subclass": "class Ram : Sheep { int grow(void) { return 40; } } execute { new Ram; }",
    "an attribute": "class Sheep { float age = 2; } int Sheep::grow(void) { return (int) age; }",
    "a withdrawal": "int gain(void);",
    "a deletion": "Sheep lost = Sheep.1; execute { delete lost; } int gain() { return lost.wool; }",
    "a reflex link": """class Count : Reflex {
        void new(void) { Reflex::new(Sheep.1, "wool"); } void after(void) { total += 1000; }
    } execute { new Count; }""",
}

ARRAY_HELPERS = """
int total; int[] kept; int[][] rows;
void keep(int[] a) { kept = a; }
void keepSecond(int[] a, int[] b) { total += a.size(); keep(b); }
int sum(int[] a) { int n; for (int x : a) n += x; return n; }
int[] same(int[] a) { return a; }
int[] copied(int[] a) { return a.copy(); }
int[] made(void) { int[] a; for (int i = 0; i < 3; i++) a.push(i); return a; }
int[] passedOn(void) { return made(); }
int[] madeAndKept(void) { int[] a = made(); keep(a); return a; }
int[] madeOrOld(void) { return total > 0 ? made() : kept; }
"""


def open_world(monkeypatch, policy, text):
    monkeypatch.setattr(tiering, "POLICY", policy)
    world = oris.World()
    world.parse(text)
    return world


def compiled_names(world):
    routines = world.engine.env.state.routines.all()
    return {each.code.name for each in routines if each.routine_slot}


def plan_of_f(monkeypatch, text):
    env = open_world(monkeypatch, Policy.NEVER, text).engine.env
    routine = env.state.routines.decoded(env.linker.function("f"))
    return Planner(env.state, env.linker.decoder, lambda selector: None).plan(routine)


def outcome(world):
    return world.eval("total"), world.engine.env.scheduler.executed, world.engine.digest()


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_reaches_code_that_has_inlined_what_it_changes(monkeypatch, edit):
    outcomes = []
    for policy in (Policy.NEVER, Policy.ALWAYS):
        world = open_world(monkeypatch, policy, SHEEP)
        world.step(3)
        assert ("Sheep::main" in compiled_names(world)) == (policy is Policy.ALWAYS)
        before = world.eval("total")
        world.parse(EDITS[edit])
        for _ in range(3):
            while not world.engine.advance(100_000):
                pass
        outcomes.append((before, world.engine.failure_count, *outcome(world)))
    assert outcomes[0] == outcomes[1]


def test_only_hot_code_is_compiled_and_a_later_world_reuses_it(monkeypatch):
    text = "int spin(int n) { int s; for (int i = 0; i < n; i++) s = s * 77 + i; return s; }"
    monkeypatch.setattr(compiled.PlanRecord, "look_in_cache", lambda self, plan: None)
    first = open_world(monkeypatch, Policy.WHEN_HOT, text)
    small = first.eval("spin(10000)")
    assert not compiled_names(first)
    first.eval("spin(5000000)")
    assert compiled_names(first) == {"spin"}
    monkeypatch.setattr(compiled, "MachineCode", None)
    second = open_world(monkeypatch, Policy.WHEN_HOT, text)
    assert (second.eval("spin(10000)"), compiled_names(second)) == (small, {"spin"})


@pytest.mark.parametrize("change", ["nothing", "the code", "a unit"])
def test_a_later_process_finds_the_code_of_a_plan_unless_that_is_out_of_date(monkeypatch, change):
    wide = "".join(f"int v{n} = n + {n};" for n in range(70))  # A set of its words exceeds 64 bits.
    text = f"float spin(int n) {{ {wide} float s; while (n-- > 0) s += sqrt(n + v69); return s; }}"
    monkeypatch.setattr(compiled, "_records", OrderedDict())
    expected = open_world(monkeypatch, Policy.ALWAYS, text).eval("spin(30000)")
    monkeypatch.setattr(compiled, "_records", OrderedDict())
    if change == "a unit":
        monkeypatch.setattr(support.unit(), "key", "another")
    elif change == "the code":
        text = text.replace("v69);", "v68);")
    later = open_world(monkeypatch, Policy.WHEN_HOT, text)
    found = later.eval("spin(30000)") == expected, compiled_names(later) == {"spin"}
    assert found == (change != "the code", change == "nothing")


def test_a_long_routine_never_reaches_llvm(monkeypatch):
    text = f"int long(int x) {{ {'x = x * 3 + 1;' * MAX_NODES} return x % 2; }}"
    world = open_world(monkeypatch, Policy.ALWAYS, text)
    assert world.eval("long(0) + long(0)") == 0
    assert "long" not in compiled_names(world)


def test_recursion_goes_as_deep_as_in_the_interpreter(monkeypatch):
    text = "int depth(int n) { return n == 0 ? 0 : 1 + depth(n - 1); }"
    world = open_world(monkeypatch, Policy.ALWAYS, text)
    assert world.eval("depth(9999)") == 9999
    with pytest.raises(oris.OrisError, match="more than 10000 deep"):
        world.eval("depth(10000)")


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("int[] a = [1, 2]; for (int x : a) total += x;", 2),
        ("int[] a = [1, 2]; total = a.size() + a[0];", 1),
        ("int[] a = [1, 2]; kept = a;", 0),
        ("int[] a = [1, 2]; int[] b = total > 0 ? a : kept; keep(b);", 0),
        ("int[] a = [1, 2]; kept = a.copy();", 0),
        ("int[] a = [1, 2]; rows.push(a);", 0),
        ("total = sum([1, 2]);", 1),
        ("total = sum(made());", 1),
        ("total = sum(passedOn());", 1),
        ("total = sum(same([1, 2]));", 0),
        ("kept = copied([1, 2]);", 0),
        ("total = sum(madeAndKept());", 0),
        ("total = sum(madeOrOld());", 0),
        ("keepSecond([1], [2]);", 1),
    ],
)
def test_an_array_is_temporary_only_if_nothing_else_can_see_it(monkeypatch, body, count):
    plan = plan_of_f(monkeypatch, f"{ARRAY_HELPERS} void f(void) {{ {body} }}")
    assert len(find_temporaries(plan, live_words(plan)).sites) == count


@pytest.mark.parametrize(
    ("body", "choices", "loops"),
    [
        ("for (int each : [3, 8, 1, 9]) if (each > 2) n++;", 1, 1),
        ("for (int i = 0; i < 9; i++) if (i > 4) n += i; else x = x * 2 + 1;", 1, 1),
        ("for (int i = 0; i < 9; i++) if (i > 4) n += 100 / i;", 0, 1),
        ("do { n++; if (n == 3) continue; x += n; } while (n < 5 || x < 40);", 1, 1),
        ("while (n < 4) { n++; for (int i = 0; i < n; i++) { if (i == 2) break; x++; } }", 0, 1),
        ("while (n < 9) n += n < 0 ? g() : 2;", 0, 0),
    ],
)
def test_rearranged_code_stops_where_the_interpreter_does(monkeypatch, body, choices, loops):
    text = f"""float total; int g(void) {{ return 1; }}
        void f(void) {{ int n; float x; {body} total += n + x; }}
        start {{ while (true) f(); }}"""
    plan = plan_of_f(monkeypatch, text)
    assert (len(find_choices(plan)), len(find_loops_to_peel(plan))) == (choices, loops)
    text += " execute { setDeepParallel(47); }"
    worlds = [open_world(monkeypatch, each, text) for each in (Policy.NEVER, Policy.ALWAYS)]
    for _ in range(100):
        for world in worlds:
            world.step()
        assert outcome(worlds[0]) == outcome(worlds[1])
    assert "f" in compiled_names(worlds[1])


@pytest.mark.parametrize("statements", range(1, 5))
def test_short_flows_run_whole_wherever_a_run_of_the_machine_ends(monkeypatch, statements):
    text = f"""int total; class A {{ void main(void) {{
        for (int i = 0; i < 30000; i++) start {{ {"total++; " * statements} }} }} }}
        execute {{ new A; }}"""
    worlds = [open_world(monkeypatch, each, text) for each in (Policy.NEVER, Policy.ALWAYS)]
    for world in worlds:
        world.step(5)
        assert world.eval("total") == 4 * 30_000 * statements
    assert outcome(worlds[0]) == outcome(worlds[1])
