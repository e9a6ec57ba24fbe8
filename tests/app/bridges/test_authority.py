"""These tests cover who may use a bridge, and what a served world's journal keeps of it."""

import csv
import os
import sys
from pathlib import Path

import pytest

import oris
from oris.protocol.events import Failure
from oris.protocol.intents import AddAgents, Assign
from tests.server.world.harness import ADA, WorldHarness
from tests.support import command, until, world_of

pytestmark = pytest.mark.bridge

USES = {
    "files": 'writeFile("made", 1)',
    "pipes": 'runCommand(["touch", "made"])',
    "sockets": "new SocketServer(0)",
    "prolog": '(new Prolog).prove("true")',
    "java": 'javaNew("java.lang.Object")',
}


@pytest.mark.parametrize("name", USES)
def test_each_is_off_until_it_is_allowed(bridged, name):
    others = [each for each in ("files", "pipes", "sockets") if each != name]
    run = bridged(*others, include=[name])
    assert run.error(f"{USES[name]};") == f"'{name}' is off: add --allow {name}"
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("prolg", "did you mean 'prolog'"),
        ("streams", "give one of: files, java, pipes, prolog, sockets"),
        ("files=", "nothing follows the ="),
        ("files=absent", "no such folder"),
        ("sockets=http://127.0.0.1", "write HOST or HOST:PORT"),
        ("pipes=no-such-program", "no program called"),
        ("java=absent.jar", "no such jar"),
    ],
)
def test_a_wrong_allowance_is_refused(word, cause):
    with pytest.raises(oris.OrisError, match=cause):
        oris.World().allow(word)


def test_what_is_not_installed_is_one_line(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "jpype", None)
    for name, remedy in {
        "prolog": "apt install swi-prolog",
        "java": r"install '\.\[java\]'",
    }.items():
        with pytest.raises(oris.OrisError, match=remedy):
            oris.World().allow(name)


async def test_a_creator_cannot_use_them_even_through_the_hosts_code(serve, tmp_path):
    text = """include "files.ors"; include "pipes.ors";
        Pipe cat; bool ready;
        void save(string name) { writeFile(name, 1); }
        start { cat = new Pipe(["cat"]); save("hosts"); ready = true; }"""
    served = serve(text, "--allow", "files", "--allow", "pipes")
    async with oris.connect(served.links["creator"]) as user:
        while not await user.eval("ready"):
            await user.next_update()
        await user.submit("""
            start { writeFile("a", 1); }
            start { save("b"); }
            start { cat.writeLine("c"); }
            start { cat.invokeJson("close"); }
            start { parse("start { save(\\"d\\"); }"); }""")
        events = []

        def failures():
            events.extend(each for each in user.take_events() if isinstance(each, Failure))
            return sum(each.count for each in events)

        await until(lambda: failures() == 5, user.next_update, timeout=30)
    assert all("needs the host" in each.message for each in events)
    assert (tmp_path / "hosts").exists()
    assert not any((tmp_path / name).exists() for name in "abd")


def test_a_replay_needs_none_of_them_and_repeats_nothing(tmp_path):
    (tmp_path / "seed.txt").write_text("20")
    (tmp_path / "world.ors").write_text("""
        include "files.ors"; include "pipes.ors"; include "prolog.ors"; include "java.ors";
        class Adder { int next(int n) { return n + 1; } }
        start {
          new Adder;
          int n = toInt(readFile("seed.txt"));
          PrologQuery next = (new Prolog).query("oris('Adder.1', next(N), M)");
          n = next.with("N", n).first().get("M").asInt();
          n = javaClass("java.lang.Math").call("multiplyExact", [java(n), java(2)]).asInt();
          appendFile("log.txt", n);
          print(runCommand(["echo", format(n)]));
          exit();
        }""")
    allowed = [f"--allow={name}" for name in ("files", "pipes", "prolog", "java")]
    served = command("serve", "world.ors", "--state", "state", *allowed, cwd=tmp_path)
    assert (served.returncode, served.stdout) == (0, "42\n"), served.stderr
    (tmp_path / "seed.txt").unlink()
    bare = os.environ | {"PATH": "", "JAVA_HOME": str(tmp_path)}
    replayed = command("replay", "state", "--digest", cwd=tmp_path, env=bare)
    printed, digest = replayed.stdout.splitlines()
    assert printed == "42"
    assert digest in served.stderr
    assert (tmp_path / "log.txt").read_text() == "42"


def test_a_crash_of_the_server_does_not_have_a_call_made_twice(serve, tmp_path):
    served = serve(
        """include "pipes.ors";
        start { waitCycles(13); runCommand(["sh", "-c", "echo once >> log; kill -9 $PPID"]); }
        start { waitCycles(40); exit(); }""",
        *("--allow", "pipes"),
    )
    assert served.process.wait() == -9
    resumed = command(*served.arguments)
    assert resumed.returncode == 0
    assert "the world was saved during a call" in resumed.stderr
    assert (tmp_path / "log").read_text() == "once\n"


def test_in_lockstep_each_call_takes_one_cycle(tmp_path):
    (tmp_path / "world.ors").write_text("""
        include "pipes.ors";
        start { runCommand(["sleep", "0.2"]); println(getClock()); }
        start { while (true) yield(); }""")
    run = command("run", "world.ors", "--allow=pipes", "--lockstep", "--cycles=3", cwd=tmp_path)
    assert run.stdout == "2\n"


def test_a_sweep_passes_its_allowances_on(tmp_path):
    (tmp_path / "world.ors").write_text("""
        include "prolog.ors";
        int n = 0;
        start {
          Solution next = (new Prolog).query("succ(N, M)").with("N", n).first();
          result("sum", next.get("M").asInt());
        }
        start { while (true) yield(); }""")
    options = "--vary=n=1,2", "--seeds=1", "--cycles=2", "--csv=out.csv", "--allow=prolog"
    assert command("sweep", "world.ors", *options, cwd=tmp_path).returncode == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as table:
        assert [row["sum"] for row in csv.DictReader(table)] == ["2", "3"]


def test_a_creator_cannot_slip_code_into_the_hosts_knowledge_base():
    harness = WorldHarness(world_of('include "prolog.ors"; Prolog p = new Prolog;').engine)
    for text, cause in {
        'p.setAttribute("_texts", "[]")': "has no attribute '_texts'",
        'p.query("halt")': "needs the host",
    }.items():
        with pytest.raises(oris.RunError, match=cause):
            harness.eval(text, ADA)
    with pytest.raises(oris.Denied, match="_texts"):
        harness.ask(ADA, Assign, "Prolog.1", "_texts", "[]")


def test_a_creator_cannot_have_the_engine_start_a_program(tmp_path):
    world = world_of('include "pipes.ors";').allow("pipes")
    command = f'["touch", "{tmp_path}/made"]'
    with pytest.raises(oris.OrisError, match=r"cannot wait|needs the host"):
        WorldHarness(world.engine).ask(ADA, AddAgents, "Pipe", 1, arguments={"command": command})
    assert not world.engine.systems.external.calls
