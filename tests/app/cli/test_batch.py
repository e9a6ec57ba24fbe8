"""These tests cover `oris check` and `oris run`."""

import codecs
import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from oris.cli import commands
from tests.support import command

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

COUNTER = "int step = 1; int n; start { while (true) { println(n += step); yield(); } }"


def oris(*arguments):
    return CliRunner().invoke(commands, arguments, catch_exceptions=False)


def run(source, *options, verb="run"):
    Path("a.ors").write_bytes(source if isinstance(source, bytes) else source.encode())
    return oris(verb, "a.ors", *options)


def outcome(result):
    return result.exit_code, result.stdout, result.stderr


def test_check_is_silent_and_runs_nothing():
    assert outcome(run('execute { println("ran"); error("boom"); }', verb="check")) == (0, "", "")


@pytest.mark.parametrize("verb", ["check", "run"])
def test_a_refused_file_runs_nothing_and_names_every_mistake(verb):
    result = run('execute { println("ran"); }\nint a = "x";\nint b = c;', verb=verb)
    assert (result.exit_code, result.stdout) == (2, "")
    assert re.findall(r"a\.ors:\d+:\d+: error", result.stderr) == [
        *("a.ors:2:9: error", "a.ors:3:9: error")
    ]


def test_several_files_are_one_text():
    Path("b.ors").write_text("int twice(int x) { return 2 * x; }")
    assert outcome(run("execute { println(twice(4)); }", "b.ors")) == (0, "8\n", "")


def test_check_disassembles():
    assert (
        "twice" in run("int twice(int x) { return 2 * x; }", "--disassemble", verb="check").stdout
    )


@pytest.mark.parametrize(("cycles", "stdout"), [("0", ""), ("3", "1\n2\n3\n")])
def test_cycles(cycles, stdout):
    assert outcome(run(COUNTER, "--cycles", cycles)) == (0, stdout, "")


def test_a_run_ends_when_no_flow_can_run_again():
    source = """Semaphore never = new Semaphore(0);
        start { sleep(100); never.acquire(); } void onRunEnd() { println(getClock()); }"""
    assert outcome(run(source)) == (0, "4\n", "")
    assert "ended after cycle 4" in run(source, "--cycles", "9").stderr


@pytest.mark.parametrize(
    ("source", "status", "stdout"),
    [
        ('start { error("boom"); } start { yield(); println("on"); }', 1, "on\n"),
        ('execute { error("boom"); } execute { println("on"); }', 1, "on\n"),
        ('void onRunEnd() { error("boom"); }', 1, ""),
        ('start { error("boom"); } start { yield(); exit(); println("never"); }', 0, ""),
        ('execute { exit(3); } execute { println("never"); }', 3, ""),
        ('start { exit(4); } void onRunEnd() { println("end"); }', 4, "end\n"),
        ('execute { println(parse("int x = ;")); }', 0, "false\n"),
    ],
)
def test_exit_statuses(source, status, stdout):
    assert outcome(run(source))[:2] == (status, stdout)


def test_only_the_programs_own_output_goes_to_stdout():
    Path("a.ors").write_text(
        'class A { void f() {\n error("boom"); } }\n'
        'start { A a = new A; a.say("hi"); print("é"); result("r", true); a.f(); }',
        "utf-8",
    )
    result = command("run", "a.ors")
    assert (result.returncode, result.stdout) == (1, "é")
    for line in ("A.1: hi", "boom", "at A::f (a.ors:2)", "result r = true"):
        assert line in result.stderr


def test_a_reader_that_stops_early_causes_no_traceback():
    Path("a.ors").write_text(COUNTER)
    line = [sys.executable, "-P", "-m", "oris", "run", "a.ors"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"1\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_digest_is_a_last_line_of_its_own_and_follows_the_seed():
    source = 'float x = random(); execute { print("open"); }'
    options = [(), ("--seed", "0"), ("--csv", "out.csv"), ("--seed", "-113")]
    outputs = [run(source, "--digest", *each).stdout for each in options]
    assert re.fullmatch(r"open\n[0-9a-f]{64}\n", outputs[0])
    assert outputs[0] == outputs[1] == outputs[2] != outputs[3]


def test_the_last_setting_of_a_name_wins():
    assert run(COUNTER, "--cycles", "1", "--set", "step=2", "--set", "step=-5").stdout == "-5\n"


def test_a_turn_limit_is_off_until_asked_for():
    source = 'start { for (int i = 0; i < 9999; i++) { } println("done"); }'
    assert outcome(run(source)) == (0, "done\n", "")
    assert outcome(run(source, "--turn-limit", "1000"))[:2] == (1, "")


def table():
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_the_table():
    source = r"""execute { record("n", 0); }
        start { record("n", 9); record("n", -1.5); yield(); record("é, \"x\"", "=a\nb"); exit(2); }
        void onRunEnd() { record("done", true); }"""
    assert run(source, "--csv", "out.csv").exit_code == 2
    assert table() == [
        ["cycle", "n", 'é, "x"', "done"],
        ["0", "0", "", ""],
        ["1", "-1.5", "", ""],
        ["2", "", "'=a\nb", "true"],
    ]


def test_a_refused_run_leaves_the_old_table_alone():
    Path("out.csv").write_text("old\n")
    assert run("int x = ;", "--csv", "out.csv").exit_code == 2
    assert table() == [["old"]]
    assert sorted(each.name for each in Path().iterdir()) == ["a.ors", "out.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "step"], "write name=value"),
        (["--set", "stop=1"], "did you mean 'step'"),
        (["--set", "step=x"], "not a value of type int"),
        (["--cycles", "-1"], "--cycles"),
        (["--seed", "1.5"], "--seed"),
        (["--csv", "lost/out.csv"], "cannot write lost/out.csv"),
        (["--csv", "."], "it is a folder"),
        (["--csv", "a.ors"], "cannot write a table as a.ors"),
        (["--allow-read", "lost"], "does not exist"),
        (["--plugin", "lost.py"], "cannot load the plug-in lost.py"),
        (["world.xml"], "a world has one description, and it comes first"),
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(options, message):
    result = run('int step; execute { println("ran"); }', *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lost.ors", "cannot read lost.ors: No such file or directory"),
        ("lost.xml", "cannot read lost.xml: No such file or directory"),
        ("x" * 300 + ".ors", "File name too long"),
        ("x" * 300, "there is no file or bundled world"),
        ("medow", "did you mean 'meadow'"),
        (".", "is a folder with no world.xml"),
    ],
    ids=lambda each: each[:20],
)
def test_a_name_that_is_no_world(name, message):
    result = oris("run", name)
    assert (result.exit_code, message in result.stderr) == (2, True)


SOURCE = '// Été\nexecute {\n  println("é");\n}\n'


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_source_is_read_as_people_save_it(start, newline):
    assert outcome(run(start + SOURCE.replace("\n", newline).encode())) == (0, "é\n", "")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SOURCE.encode("cp1252"), "a.ors:1: error: byte 0xC9 is not UTF-8"),
        (SOURCE.encode("utf-16"), "save the file as UTF-8"),
        (b"\x89PNG\r\n", "is not UTF-8"),
        (b" " * 40_000_000, "is too large"),
    ],
    ids=["Windows", "UTF-16", "binary", "huge"],
)
def test_a_source_that_cannot_be_read_says_why(data, message):
    result = run(data)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_profile_names_the_costly_function_and_line(tmp_path):
    (tmp_path / "costs.ors").write_text("""int heavy(void) {
          int total;
          for (int i = 0; i < 5000; i++) total += i % 7;
          return total;
        }
        class Worker { void main(void) { heavy(); } }
        execute { for (int i = 0; i < 10; i++) new Worker; }""")
    plain, profiled = (
        command("run", tmp_path / "costs.ors", "--cycles", 20, "--digest", *options)
        for options in ([], ["--profile"])
    )
    assert profiled.stdout == plain.stdout
    assert re.search(r"(?m)^ *(99\.\d|100\.0)% +\S+%  heavy$", profiled.stderr)
    assert re.search(r"(?m)^ +0\.\d% +100\.0%  Worker::main$", profiled.stderr)
    assert re.search(r"own  line\n *\S+%  \S*costs.ors:3  for \(int i = 0;", profiled.stderr)


def test_a_profile_outlasts_flows_that_end_themselves(tmp_path):
    (tmp_path / "brief.ors").write_text("""
        class Brief { void main(void) { killFlow(getFlow()); } }
        execute { for (int i = 0; i < 5000; i++) new Brief; }""")
    run = command("run", tmp_path / "brief.ors", "--profile")
    assert run.returncode == 0
    assert "s of CPU" in run.stderr


def test_a_profile_of_next_to_nothing_says_so(tmp_path):
    (tmp_path / "empty.ors").write_text("")
    assert "Too little code ran" in command("run", tmp_path / "empty.ors", "--profile").stderr
