"""No program can stall the compiler, or make it change a result or halt a served world."""

import subprocess
from collections import OrderedDict

import pytest

from oris.engine_code import link_engine
from oris.server.interp.jit import compiled, tiering
from oris.server.interp.jit.plan import MAX_NODES, MAX_WORDS
from oris.server.interp.vm.opcodes import MAX_REGISTERS
from oris.server.kernel import background, llvm
from oris.server.kernel.background import Compilation
from oris.system.external import SystemSource
from tests.server.interp.generator.ways import jit_policy
from tests.server.world.harness import ADA, WorldHarness
from tests.support import wait_until, world_of


@pytest.fixture(autouse=True)
def records(monkeypatch):
    """The test starts with no machine code, and with no compilation under way."""
    wait_until(lambda: not Compilation.is_any_under_way())
    monkeypatch.setattr(compiled, "_records", OrderedDict())
    return compiled._records


def each(template, count):
    return "".join(template.replace("#", str(n)).replace("^", str(n + 1)) for n in range(count))


def registers(count):
    return (
        f"int f(int n) {{ {each('int v# = n + #;', count)} {each('n += v#;', count)} return n; }}"
    )


def parameters(count):
    wide = f"float wide({each('vec3 p#, ', count)} int n) {{ return p{count - 1}.z + n; }}"
    return f"{wide} float f(int n) {{ vec3 v = vec3(1, 2, n); return wide({'v, ' * count} n); }}"


PROGRAMS = {
    "a huge function": f"int f(int n) {{ {each('n = n * 3 + #;', 2000)} return n; }}",
    "the longest compiled": f"int f(int n) {{ {'n ^= 5;' * (MAX_NODES // 2 - 2)} return n; }}",
    "many loops": f"int f(int n) {{ {each('while (n < #) n++;', 20)} return n; }}",
    "nesting": f"int f(int n) {{ {each('for (int i# = 0; i# < 1; i#++)', 20)} n++; return n; }}",
    "the most registers that are compiled": registers(MAX_WORDS - 5),
    "the most registers": registers(MAX_REGISTERS - 5),
    "parameters that fill the call area": parameters(21),
    "parameters that overflow it": parameters(22),
    "a doubling tree of calls": each("int g#(int n) { return g^(n) + g^(n + 1); }", 12)
    + "int g12(int n) { return n; } int f(int n) { return g0(n); }",
    "deep recursion": "int g(int n) { return n > 0 ? 1 + g(n - 1) : 0; }"
    + "int f(int n) { return g(9900); }",
    "endless recursion": "int f(int n) { return f(n + 1) + 1; }",
    "endless alternation": "int f(int n) { return g(n) + 1; } int g(int n) { return f(n) + 1; }",
    "endless recursion with wide frames": registers(100).replace("return n", "return f(n) + 1"),
    "endless construction": "class A { A a = new A; } int f(int n) { new A; return n; }",
}


def outcome(text, policy):
    with jit_policy(policy):
        world = world_of(text + "class M { void main(void) { println(f(getClock())); } }")
        world.parse("execute { new M; new M; }")
        world.step(2)
    failures = [(each.message, each.count) for each in world.report.failures]
    return world.report.lines, failures, world.engine.gauges()["instructions"], world.digest()


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_runs_as_in_the_interpreter_and_little_of_it_reaches_llvm(name, records):
    lines, failures, *_ = expected = outcome(PROGRAMS[name], "NEVER")
    assert "call stack" in failures[0][0] if name.startswith("endless") else len(lines) == 4
    assert outcome(PROGRAMS[name], "ALWAYS") == expected
    assert 0 < max(record.size for record in records.values() if record.code) <= MAX_NODES


def test_code_that_is_replaced_for_ever_leaves_bounded_machine_code(monkeypatch, records):
    monkeypatch.setattr(compiled, "_MAX_RECORDS", 5)
    made, construct = [], compiled.MachineCode

    def note(*arguments):
        code = construct(*arguments)
        made.append(code.slot)
        return code

    monkeypatch.setattr(compiled, "MachineCode", note)
    with jit_policy("ALWAYS"):
        world = world_of("""
            int total; int f(void) { return 0; }
            start { while (true) { parse("int f(void) { return " + getClock() + "; }"); yield(); } }
            void onCycleEnd(void) { total += f(); }""")
        world.step(30)
    assert world.eval("total") == sum(range(31))
    assert len(made) >= 30 > 15 > len(set(made))


def test_code_that_runs_once_never_reaches_llvm(records):
    world = world_of("""int total; start { for (int i = 0; i < 300; i++)
        parse("execute { for (int k = 0; k < 9000; k++) total += " + i + "; }"); }""")
    world.run()
    assert world.eval("total") == 9000 * sum(range(300))
    assert not any(record.code for record in records.values())


HOT = "int total; start { while (true) { for (int i = 0; i < 30000; i++) total++; yield(); } }"


@pytest.fixture
def served(monkeypatch):
    """A served world in which whatever is warm is due to be compiled, but not by this process."""
    monkeypatch.setattr(tiering, "_COMPILE_STEPS", 10_000)
    monkeypatch.setattr(tiering, "_COMPILE_STEPS_PER_NODE", 0)
    link_engine()
    monkeypatch.setattr(llvm, "compile_module", None)
    return WorldHarness("")


def test_a_served_world_gets_its_machine_code_from_another_process(served, records):
    served.submit(ADA, HOT)
    wait_until(lambda: any(record.code for record in records.values()), served.step)
    served.step(2)
    assert any(routine.routine_slot for routine in served.world.env.state.routines.all())
    assert not served.reasons(ADA)


def test_many_hot_functions_are_planned_a_few_in_a_cycle_and_compiled_one_by_one(
    served, monkeypatch
):
    started, planned, record_of = [], [], tiering.record_of
    monkeypatch.setattr(Compilation, "_run", lambda self, text: started.append(text))
    monkeypatch.setattr(Compilation, "is_over", lambda self: False)
    monkeypatch.setattr(Compilation, "_latest", None)
    monkeypatch.setattr(tiering, "record_of", lambda plan: planned.append(plan) or record_of(plan))
    body = "for (int i = 0; i < 150; i++) {" + "n = n * 3 + #;" * 50 + "}"
    served.submit(ADA, "int n;" + each(f"start {{ while (true) {{ {body} yield(); }} }}", 20))
    seen = set()
    while len(seen) < 20:
        served.step()
        assert sum(plan.size() for plan in planned) < tiering.PLANNED_NODES_PER_CYCLE + MAX_NODES
        seen.update(planned)
        planned.clear()
    assert served.world.clock > 3
    assert len(started) == 1


@pytest.mark.parametrize("fault", ["crash", "stall"])
def test_a_compiler_that_fails_leaves_the_function_to_the_interpreter(served, monkeypatch, fault):
    runs, run = [], subprocess.run

    def run_badly(command, input, **options):
        runs.append(command)
        return run(command, input=b"no IR" if fault == "crash" else input, **options)

    monkeypatch.setattr(subprocess, "run", run_badly)
    monkeypatch.setattr(background, "MAX_SECONDS", 60 if fault == "crash" else 0)
    served.submit(ADA, HOT)
    wait_until(lambda: runs and not Compilation.is_any_under_way(), served.step)
    served.step(20)
    assert (len(runs), served.eval("total")) == (1, 30_000 * served.world.clock)
    assert not any(routine.routine_slot for routine in served.world.env.state.routines.all())


def test_nobody_is_charged_for_the_time_that_planning_takes(served, monkeypatch):
    now, record_of = 0, tiering.record_of

    def slowly(plan):
        nonlocal now
        now += 10**9
        return record_of(plan)

    monkeypatch.setattr(tiering, "record_of", slowly)
    monkeypatch.setattr("time.thread_time_ns", lambda: now)
    served.world.systems.external.source = SystemSource(None)
    served.submit(ADA, "start { int n; for (int i = 0; i < 100000; i++) n += i; }")
    served.step()
    assert now > 0
    assert served.world.env.state.accounts[ADA].spent < 500_000
