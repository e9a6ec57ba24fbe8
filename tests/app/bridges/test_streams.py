"""These tests cover the bridges to sockets and to programs."""

import socket
import sys
from pathlib import Path

import pytest

from oris.system.external import MAX_THREADS
from tests.app.bridges.harness import is_running

pytestmark = pytest.mark.bridge

SLEEPER = '["sh", "-c", "echo $$ > pid.new; mv pid.new pid; exec sleep 600"]'


@pytest.fixture
def peer():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(30)
        yield listening


@pytest.fixture
def connected(bridged, peer):
    """A world whose Socket `s` is connected to a socket of the test's."""
    port = peer.getsockname()[1]
    run = bridged(f"sockets=127.0.0.1:{port}")
    run.world.parse("Socket s;")
    run.lines(f's = new Socket("127.0.0.1", {port});')
    with peer.accept()[0] as far:
        far.settimeout(30)
        yield run, far


def test_lines_are_whole_however_they_were_cut(connected):
    run, far = connected
    far.sendall(b"one\r\ncaf\xc3")
    assert run.lines('println(s.readLine(), s.hasLine(20)); s.writeLine(1, "a");') == ["onefalse"]
    assert far.recv(10) == b"1a\n"
    far.sendall(b"\xa9\n\nlast")
    far.close()
    assert run.lines("while (s.hasLine()) println([s.readLine()]); println(s.atEnd());") == [
        *('["café"]', '[""]', '["last"]', "true")
    ]
    assert run.error("s.readLine();") == "Socket.1 has no more lines"


def test_text_with_no_end_of_line_can_be_read(connected):
    run, far = connected
    far.sendall(b"ok\n>")
    assert run.lines("println(s.readLine(), s.read(), [s.read(10)]);") == ['ok>[""]']


def test_a_killed_read_leaves_the_socket_open(connected):
    run, far = connected
    flow = run.begin("s.readLine();")
    run.world.step(2)
    assert run.error("s.readLine();") == "another flow is reading Socket.1"
    run.kill(flow)
    run.until(lambda: not run.world.engine.systems.external.calls)
    far.sendall(b"late\n")
    assert run.lines("println(s.readLine());") == ["late"]


@pytest.mark.parametrize(
    "ending", ["s.close();", "delete s;", "s.setCollectable(true); s = NONE; collect();"]
)
def test_a_socket_closes_with_its_instance(connected, ending):
    run, far = connected
    run.lines(ending)
    assert far.recv(1) == b""


def test_a_restart_closes_a_socket_and_fails_its_read(connected):
    run, far = connected
    run.begin("s.readLine();")
    run.world.step(2)
    run.restart()
    assert far.recv(1) == b""
    run.world.step()
    assert "the world was saved during a call" in run.heard.failures[0].message
    assert run.lines("println(s.isOpen());") == ["false"]
    assert "Socket.1 is not open" in run.error('s.write("x");')


def test_what_is_not_text_is_an_error(connected):
    run, far = connected
    far.sendall(b"\xff\n")
    assert "not UTF-8" in run.error("s.readLine();")


def test_only_the_allowed_address_is_reached(bridged, peer):
    port = peer.getsockname()[1]
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))  # It does not listen.
        closed = other.getsockname()[1]
        run = bridged(f"sockets=127.0.0.1:{closed}")
        assert "Connection refused" in run.error(f'new Socket("127.0.0.1", {closed});')
    for made in f'Socket("127.0.0.1", {port})', f"SocketServer({port})":
        assert f"add --allow sockets=127.0.0.1:{port}" in run.error(f"new {made};")
    peer.setblocking(False)
    with pytest.raises(BlockingIOError):
        peer.accept()


def test_more_flows_can_wait_than_there_are_threads(bridged):
    run, count = bridged("sockets=127.0.0.1"), MAX_THREADS + 8
    run.world.parse("SocketServer server; int waiting, served;")
    run.lines(f"""
        server = new SocketServer(0);
        Socket[] clients;
        for (int i = 0; i < {count}; i++) start {{
          Stream each = server.accept(); waiting++;
          each.writeLine(each.readLine() + "!");
        }}
        for (int i = 0; i < {count}; i++) start {{
          clients.push(new Socket("127.0.0.1", server.getPort()));
        }}
        while (waiting < {count} || clients.size() < {count}) yield();
        for (Socket each : clients) start {{
          each.writeLine(each);
          if (each.readLine() == each + "!") served++;
        }}
        while (served < {count}) yield();
    """)
    assert "SocketServer.1 is not open" in run.error(
        "start { waitCycles(2); server.close(); } server.accept();"
    )


def test_arguments_never_pass_through_a_shell(bridged):
    words = '"$HOME", "a b; touch gotcha", "*", "`id`"'
    assert bridged("pipes=printf").lines(f'print(runCommand(["printf", "%s\\n", {words}]));') == [
        *("$HOME", "a b; touch gotcha", "*", "`id`")
    ]
    assert not Path("gotcha").exists()


def test_a_program_is_talked_to(bridged):
    assert bridged("pipes").lines("""
        Pipe cat = new Pipe(["cat"]);
        cat.writeLine("one"); println(cat.readLine());
        cat.write("two\\nthree"); cat.closeOutput();
        println([cat.readAll()], cat.wait());
        string much = "0123456789";
        for (int i = 0; i < 16; i++) much += much;
        println(runCommand(["cat"], much) == much, runCommand(["true"], much));
    """) == ["one", '["two\\nthree"]0', "true"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ('["false"]', "'false' ended with status 1"),
        ('["true"]', "add --allow pipes="),
        ('["no-such-program"]', "no program called 'no-such-program'"),
        ("new string[0]", "needs a program's name"),
        (f'["{sys.executable}", "-Sc", "while 1: print(9999 * chr(46))"]', "more than 16 MiB"),
    ],
)
def test_a_programs_failure_is_that_flows(bridged, command, cause):
    run = bridged("pipes=false", f"pipes={sys.executable}")
    assert cause in run.error(f"runCommand({command});")


@pytest.mark.parametrize("ending", ["kill", "delete", "close"])
def test_no_program_outlives_what_started_it(bridged, ending):
    run = bridged("pipes")
    flow = run.begin(f"runCommand({SLEEPER});" if ending == "kill" else f"new Pipe({SLEEPER});")
    run.until(Path("pid").exists)
    pid = int(Path("pid").read_text())
    assert is_running(pid)
    if ending == "close":
        run.world.close()
    else:
        run.world.eval(f"killFlow({flow})" if ending == "kill" else "delete Pipe.1;")
    run.until(lambda: not is_running(pid))
