"""These tests cover how a run waits for blocking calls."""

import time
from pathlib import Path

import pytest

from oris.system import external
from tests.support import command

pytestmark = pytest.mark.bridge

REPORT = """
    include "files.ors"; include "prolog.ors";
    class Adder { int next(int n) { return n + 1; } }
    start { new Adder; waitCycles(2); exit(); }
    void onRunEnd(void) {
      Solution next = (new Prolog).query("oris('Adder.1', next(41), N)").first();
      appendFile("report.txt", next.get("N").asInt());
      println(readFile("report.txt"));
      readFile("absent");
    }"""


@pytest.mark.parametrize("words", [["run"], ["serve", "--state", "state"]])
def test_the_end_of_a_run_may_use_bridges(tmp_path, words):
    (tmp_path / "world.ors").write_text(REPORT)
    ended = command(*words, "world.ors", "--allow=files", "--allow=prolog", cwd=tmp_path)
    assert ended.stdout == "42\n"
    assert "cannot read 'absent'" in ended.stderr
    if "serve" in words:
        assert command("replay", "state", cwd=tmp_path).stdout == ""
    assert (tmp_path / "report.txt").read_text() == "42"


def test_a_call_under_way_when_a_run_ends_returns_in_the_next(bridged):
    run = bridged("pipes", "files")
    run.world.parse('string said; void onRunEnd(void) { writeFile("end", runCommand(["echo"])); }')
    run.begin('said = runCommand(["echo", "early"]);')
    run.world.run(1)
    assert Path("end").read_text() == "\n"
    run.until('said == "early\\n"')


def test_a_call_that_goes_on_and_on_stops_slowing_a_run(bridged, monkeypatch):
    run = bridged("sockets")
    run.world.parse("SocketServer server;")
    run.lines("server = new SocketServer(0);")
    flow = run.begin("server.accept();")
    run.world.step()
    monkeypatch.setattr(external, "_STALE_TASK_SECONDS", 0.0)
    monkeypatch.setattr(external, "_TASK_WAIT_SECONDS", 30.0)
    began = time.monotonic()
    run.world.step()
    assert time.monotonic() - began < external._TASK_WAIT_SECONDS
    assert run.world.eval(f"isFlowAlive({flow})")
