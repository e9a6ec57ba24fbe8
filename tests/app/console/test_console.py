import os
import pty
import re
import select
import subprocess
import sys
import termios

import pytest

from oris.console.entries import EntryBuffer
from tests.app.serving.processes import ServerProcess
from tests.server.world.inspection.harness import SHEEP_PROGRAM
from tests.support import command


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("1 + 2", "1 + 2"),
        ("1 +", None),
        ("int x = 3 // Three.", "int x = 3; // Three."),
        ("println(1); println(2)", "println(1); println(2);"),
        ("void f(void)", None),
        ("while (true)", None),
        ("class A", None),
        ('f("{", /* ( */ 1) // [', 'f("{", /* ( */ 1) // ['),
        ("void f(void) {\n  /* }\n } */", None),
        ("/* a\n*/ 1", "/* a\n*/ 1"),
        ("// Nothing.", ""),
        ("1 + )", "1 + )"),
        ('"open', '"open'),
        (":as (", ":as ("),
    ],
)
def test_an_entry_is_sent_once_it_is_whole(text, sent):
    assert EntryBuffer(text).complete_text() == sent


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    (folder / "farm.ors").write_text(SHEEP_PROGRAM, encoding="utf-8")
    state = folder / "state"
    served = ServerProcess(state, "serve", folder / "farm.ors", "--state", state).start()
    yield served
    served.kill()
    assert "Traceback" not in served.said


def piped(served, text, role="creator"):
    ran = command("console", "-", input=f"{served.links[role]}\n{text}")
    return ran.returncode, ran.stdout, ran.stderr


def test_a_pipe_is_read_entry_by_entry(served):
    script = """\
\ufefftwice(21)\r
int thrice(int n)
{
  return 3 * n;
}
if (thrice(1) == 4) println("no");

else print("é\\u001b")
:as Sheep.2
legs = 3; energy = 1
void speak(void) { println(this, " has ", legs); }
speak()
:promote speak
:as
Sheep.1.speak()
:show Sheep::speak
:undo
:inspect Secret.1
:flows Sheep.2
:quit
exit()"""
    status, printed, errors = piped(served, script)
    assert (status, errors) == (0, "")
    *lines, flow = printed.splitlines()
    assert lines == [
        "42",
        "é\\x1bSheep.2 has 3",
        "edit 5 gives 'speak' to Sheep",
        "Sheep.1 has 4",
        'void Sheep::speak(void) { println(this, " has ", legs); }',
        "edit 5 is undone, by edit 6",
        "Secret.1 : Secret, Object",
        '  string code = "1234";',
    ]
    assert re.search(r"Sheep\.2  Sheep::main \(.*farm\.ors:35\)  ready", flow)


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("1\n:flows\tnone\nvoid f(void) {", 2, "the '{' on line 3 is still open"),
        ("1\nvoid f(void) {\n  wrong();\n}\n2", 2, "<stdin>:3:3: error: unknown function 'wrong'"),
        ("1\n:as Sheep.9\n2", 2, "error: line 2: Sheep.9 does not exist"),
        ("1\nvoid f(void) {", 2, "expected '}', found the end of the text"),
        ("1\nint half(int n) {\n  return 1 / n;\n}\nhalf(0)\n2", 1, "    2 | return 1 / n;"),
        ('1\nstart { error("later"); }', 1, "run-time error: later"),
    ],
)
def test_a_pipe_stops_at_its_first_error(served, script, status, said):
    ran = piped(served, script)
    assert ran[:2] == (status, "1\n")
    assert said in ran[2]


def test_an_actor_is_told_why_not(served):
    status, _, said = piped(served, "1", role="actor")
    assert (status, "needs a creator's" in said) == (2, True)


class Terminal:
    def __init__(self, link, home):
        self.near, far = pty.openpty()
        termios.tcsetwinsize(far, (40, 120))
        variables = {"TERM": "xterm", "XDG_STATE_HOME": str(home), "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "oris", "console", link],
            **dict.fromkeys(["stdin", "stdout", "stderr"], far),
            env=os.environ | variables,
        )
        os.close(far)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.near)

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.near], [], [], 60)[0], self.unread
            self.unread += os.read(self.near, 1 << 16)
        self.unread = self.unread.partition(text.encode())[2]

    def type(self, keys, *shown):
        os.write(self.near, keys.encode())
        for each in shown:
            self.expect(each)


def test_a_terminal_has_completion_several_lines_live_output_and_history(served, tmp_path):
    ready = "\x1b[?2004h"  # Each prompt turns bracketed paste on.
    with Terminal(served.links["creator"], tmp_path) as terminal:
        terminal.type("", ready, "oris>")
        terminal.type("twi\t", "ce")
        terminal.type("(617)\r", "1234", ready)
        terminal.type(":as sheep.1\t", "Sheep.1")
        terminal.type("\r\r", ready, "Sheep.1>")  # The first takes the completion.
        terminal.type(
            'start {\rwaitCycles(5);\rprintln("la", "ter, ", this);\r}\r', "later, Sheep.1", ready
        )
        terminal.type("dropped\x03", ready)
        terminal.type("leggs\r", "did you mean 'legs'?", ready)
        terminal.type("1000 + 222\r1000 + 111\r", "1222", ready, "1111", ready)
        terminal.type("\x04")
        assert terminal.process.wait() == 0
    history = tmp_path / "oris" / "console-history"
    assert "+start {\n+  waitCycles(5);\n" in history.read_text()
    assert history.stat().st_mode & 0o077 == 0
    with Terminal(served.links["host"], tmp_path) as terminal:
        terminal.type("", ready, "oris>")
        terminal.type("\x1b[A", "111")
        terminal.type("\r", "1111", ready)
        served.stop()
        terminal.expect("the server has stopped")
        assert terminal.process.wait() == 2
