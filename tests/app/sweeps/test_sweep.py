"""These tests cover `oris sweep`."""

import os
import signal
import sys
from pathlib import Path

import pytest

from oris import OrisError, natives
from oris.sweeps import pool, sweep, table
from tests.app.commands import model, oris, records, started, terminal_shows
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

DICE = """float x = 1; string log;
class Die { int sides = 6; void main(void) { log += this.getName() + randomInt(1, sides); } }
execute { new Die; new Die; println("noise"); }
void onRunEnd(void) { result("log", log); result("x", -x * random()); }"""
SWEEP = ["sweep", "a.ors", "--vary", "x=1:3", "--cycles", "2", "--csv", "out.csv"]
# A run with x=2 waits for the test, which can then act in the middle of the sweep.
GATE = """
import os, pathlib, time, oris

@oris.native
def gate() -> None:
    pathlib.Path("waiting").write_text(str(os.getpid()))
    while not os.path.exists("open"):
        time.sleep(0.01)
"""
GATED = DICE + "execute { if (x == 2) gate(); }"
GATED_SWEEP = [*SWEEP, "--plugin", "gate.py", "--jobs", "1"]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def at_the_gate():
    """Gives the number of the process that waits there."""
    wait_until(lambda: Path("waiting").exists() and Path("waiting").read_text())
    return int(Path("waiting").read_text())


def has_ended(process):
    try:
        return ") Z " in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return True


def test_each_row_is_what_oris_run_gives():
    varied = ["x=-0.1:0:0.1", "Die.sides=1000", "scheduler.order=random,fixed"]
    options = [f"--vary={each}" for each in varied]
    options += ["--set=scheduler.mode=deep-parallel", "--cycles=60"]
    result = oris("sweep", model(DICE), *options, "--seed=7", "--seeds=2", "--csv=out.csv")
    assert (result.exit_code, result.output) == (0, "saved out.csv: 8 ok\n")
    header, *rows = records()
    assert header == ["x", "Die.sides", "scheduler.order", "seed", "status", "log", "result:x"]
    assert [row[:5] for row in rows] == [
        [x, "1000", order, seed, "ok"]
        for x in ("-0.1", "0")
        for order in ("random", "fixed")
        for seed in "78"
    ]
    assert len({row[5] for row in rows}) == 4
    for row in rows:
        settings = [f"--set={name}={text}" for name, text in zip(header[:3], row, strict=False)]
        again = oris("run", "a.ors", *settings, *options[3:], "--seed", row[3])
        assert again.stderr == f"result log = {row[5]}\nresult x = {row[6]}\n"


def test_runs_that_go_wrong_are_recorded_and_the_rest_finish(monkeypatch):
    monkeypatch.setattr("oris.cli.sweep._CYCLE_SECONDS", 5)
    monkeypatch.setattr(natives, "_registered", natives.plugins())  # No other test gets `die`.
    model("import os, oris\n@oris.native\ndef die() -> None: os.kill(os.getpid(), 9)", "die.py")
    text = """int x; start {
      if (x == 1) while (true) { }
      if (x == 2) die();
      if (x == 3) error("boom");
      if (x == 4) exit(3);
      result("x2", 2 * x);
    }"""
    options = ["--vary=x=1:5", "--cycles=1", "--csv=out.csv", "--plugin=die.py", "--jobs=2"]
    result = oris("sweep", model(text), *options)
    assert result.exit_code == 1
    assert [row[2:] for row in records()[1:]] == [
        *([status, ""] for status in ("hung", "crashed", "failed", "failed")),
        ["ok", "10"],
    ]
    assert "failed: oris run a.ors --seed 0 --set x=3 --cycles 1 --plugin die.py " in result.stderr
    for cause in ("a cycle took over 5 s", "its process ended: Killed", "boom", "exit(3)"):
        assert cause in result.stderr
    assert "4 of 5 runs are done" in oris("sweep", "a.ors", *options).stderr


def test_a_timeout_ends_a_run_whose_cycles_never_stop():
    options = ["sweep", model("start { while (true) yield(); }"), "--csv=out.csv"]
    assert "it took over 0.5 s" in oris(*options, "--timeout=0.5").stderr
    assert "it took over 0.6 s" in oris(*options, "--timeout=0.6").stderr
    assert records() == [["seed", "status"], ["0", "hung"]]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_resumes(ending):
    oris("sweep", model(DICE), *SWEEP[2:-1], "whole.csv")
    model(GATED), model(GATE, "gate.py")
    with started(*GATED_SWEEP) as process:
        worker = at_the_gate()
        if ending == signal.SIGINT:
            assert oris(*SWEEP[:1], model(DICE, "b.ors"), *SWEEP[2:]).stderr == (
                "error: another sweep is writing out.csv now\n"
            )
            os.killpg(process.pid, ending)
            stopped = "stopped with 1 of 3 runs in out.csv: the same command goes on\n"
            assert (process.communicate()[1], process.returncode) == (stopped, 130)
        else:
            process.kill()
        wait_until(lambda: has_ended(worker))
    assert records() == records("whole.csv")[:2]
    Path("open").touch()
    with started(*GATED_SWEEP) as process:
        assert process.communicate()[1].startswith("resuming: 1 of 3 runs are done\n")
    assert records() == records("whole.csv")


def test_more_seeds_extend_a_sweep_and_fewer_lose_nothing():
    oris("sweep", model(DICE), *SWEEP[2:-1], "whole.csv", "--seeds=2")
    oris(*SWEEP)
    assert oris(*SWEEP, "--seeds=2").stderr.startswith("resuming: 3 of 6 runs are done\n")
    assert records() == records("whole.csv")
    for text in (Path("out.csv").read_text(), ""):
        model(text, "out.csv")
        before = files()
        assert "holds runs of 2 seeds" in oris(*SWEEP).stderr
        assert files() == before


def test_a_table_that_cannot_be_replaced_for_a_while_does_not_stop_the_sweep(monkeypatch):
    calls, replacing = [], table.replacing

    def refusing_once(path):
        calls.append(path)
        if len(calls) == 2:
            raise OrisError(f"cannot write {path}: Access is denied")
        return replacing(path)

    monkeypatch.setattr(table, "replacing", refusing_once)
    model(DICE)
    assert oris(*SWEEP, "--jobs=1").stderr == "saved out.csv: 3 ok\n"
    assert len(records()) == 4


def test_a_pool_on_windows_has_no_more_workers_than_one_wait_can_take(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        on_windows = pool.LocalPool(64)
    assert (on_windows._size, pool.LocalPool(64)._size) == (61, 64)


def test_sources_that_no_relative_path_joins_are_read(monkeypatch):
    def on_another_drive(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", on_another_drive)
    Path("far").mkdir()
    model('include "c.ors";', "far/b.ors"), model("execute { println(x); }", "far/c.ors")
    assert oris("run", model("int x = 7;"), "far/b.ors").output == "7\n"


def test_varied_text_stays_text_and_numbers_stay_numbers():
    text = 'string code; bool on; float x; start { result("code2", code); }'
    options = ["--vary=code=007,1-2", "--vary=on=true", "--vary=x=-0.5", "--csv=out.csv"]
    oris("sweep", model(text), *options)
    rows = [[code, "true", "-0.5", "0", "ok", code] for code in ("'007", "'1-2")]
    assert records()[1:] == rows


def test_a_terminal_gets_a_progress_bar():
    model(GATED), model(GATE, "gate.py")
    assert terminal_shows("1 of 3 runs", *GATED_SWEEP) == ""


def test_an_edit_during_a_sweep_stops_it():
    model(GATED), model(GATE, "gate.py")
    with started(*GATED_SWEEP) as process:
        at_the_gate()
        model(GATED.replace("sides = 6", "sides = 60"))
        Path("open").touch()
        assert "a.ors changed during the sweep" in process.communicate()[1]
    assert [row[0] for row in records()] == ["x", "1", "2"]


@pytest.mark.parametrize("torn", [["out.csv"], ["out.csv.sweep"], ["out.csv", "out.csv.sweep"]])
def test_a_torn_last_line_is_mended(torn):
    model(DICE)
    oris(*SWEEP, "--jobs=1")
    whole = records()
    for path in map(Path, torn):
        path.write_bytes(path.read_bytes()[:-9])
    assert oris(*SWEEP).exit_code == 0
    assert records() == whole
    assert "3 of 3 runs are done" in oris(*SWEEP).stderr


def test_whatever_changed_is_named_and_nothing_is_overwritten(monkeypatch):
    model('include "b.ors"; start { result("n", readTable("data.csv").size()); }')
    model("float x, y;", "b.ors"), model("a\n1\n", "data.csv")
    oris(*SWEEP)
    before = files()

    def refusal(*arguments):
        result = oris(*arguments)
        assert result.exit_code == 2
        return result.stderr

    for option in ("--seed=1", "--cycles=3", "--set=y=1", "--vary=y=1"):
        assert f"which differs in {option.partition('=')[0]}:" in refusal(*SWEEP, option)
    assert "holds a sweep" in refusal("run", "a.ors", "--csv", "out.csv")
    for name in ("a.ors", "b.ors", "data.csv"):
        Path(name).write_bytes(before[name] + b" ")
        assert f"holds runs from before {name} changed" in refusal(*SWEEP)
        Path(name).write_bytes(before[name])
    with monkeypatch.context() as patch:
        patch.setattr(sweep, "engine_hash", lambda: "another")
        assert "differs in the version of oris" in refusal(*SWEEP)
    assert files() == before

    Path("out.csv").unlink()
    assert oris(*SWEEP, "--seed=1").output == "saved out.csv: 3 ok\n"


def test_a_file_that_was_missing_or_a_plug_ins_helper_counts_as_a_change():
    model('float x; start { readTable("data.csv"); }')
    model("import helper", "natives.py"), model("", "helper.py")
    line = [*SWEEP[:3], "x=1", *SWEEP[4:], "--plugin=natives.py"]

    def complaint():
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", os.pathsep.join([*sys.path, str(Path.cwd())]))
            with started(*line) as process:
                return process.communicate()[1]

    assert "1 failed" in complaint()
    model("a\n1\n", "data.csv")
    assert "from before data.csv changed" in complaint()
    Path("data.csv").unlink()
    model("RATE = 2", "helper.py")
    assert "from before helper.py changed" in complaint()


def test_a_foreign_or_edited_file_is_left_alone():
    model(DICE)
    for name in ("out.csv", "out.csv.sweep"):
        model("x,seed,status\n", name)
        before = files()
        assert oris(*SWEEP).exit_code == 2
        assert files() == before
        Path(name).unlink()
    oris(*SWEEP)
    ours = Path("out.csv").read_text()
    for edited in (ours.replace(",ok,", ",odd,", 1), ours + "my note\n", "other,data\n1,2\n"):
        model(edited, "out.csv")
        assert "is not as its sweep wrote it" in oris(*SWEEP).stderr
        assert Path("out.csv").read_text() == edited


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--vary=z=1,2", "--vary: error: there is no global 'z'"),
        ("--vary=order=random,fixed", "did you mean 'scheduler.order'"),
        ("--vary=n=1:2:0.5", "'1.5' is not a value of type int"),
        ("--vary=share=0:1.2:0.01", "1.2 is outside its range"),
        ("--vary=scheduler.mode=cooperative,fast", "it is one of cooperative"),
        ("--plot=out.csv", "is named for two outputs"),
        ("--csv=out.xlsx", "end its name with .csv"),
        ("--csv=lost/out.csv", "cannot write lost/out.csv"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(option, message):
    model("int n; def share = [0.0, 1.0].number;")
    result = oris("sweep", "a.ors", "--csv=out.csv", option)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [*files()] == ["a.ors"]
