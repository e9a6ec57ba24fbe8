"""Runs the examples of README.md and docs/, and compares what they print with what the page shows.

On every page, the words after a block's opening fence say what to do with it:

    oris               A whole program. It runs as example.ors, with seed 0, for up to 30 cycles.
    oris edit          Sent as edit.ors to the world of the example before. One cycle follows.
    oris world=meadow  The same, sent to a bundled world that has just loaded.
    oris ... cycles=N  That many cycles instead.
    oris typed         Typed into the workbench by tests/client/ui/test_tutorial.py.
    ANY file=NAME      Saved for the page's later examples. Say the name in the prose too.
    output             All that the block before prints, errors included. `...` matches anything.

An example with no `output` must run with no error. Fence a fragment as `text`.

On the pages in `RUN_WHOLE`, these run too, in order and in one folder:

    python             A script, in a process of its own.
    console            Shell commands after `$ `, each followed by all that it prints.
                       `oris serve` runs in the background, on loopback and with its state in a
                       scratch folder, until a line `^C`. `LINK=...` takes its creator's link.
                       `oris join` saves a picture in place of opening a window.
"""

import io
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest

import oris
from oris.output import terminal
from oris.protocol.events import Failure
from tests.docs.pages import PAGES, blocks_of

RUN_WHOLE = (
    "epidemic",
    "sweeps",
    "bridges",
    "tutorial",
    "language",
    "flows",
    "live",
    "space",
    "worlds",
    "python",
    "inspecting",
)
WHOLE_PAGES = [page for page in PAGES if page.stem in RUN_WHOLE]
PYTHON = shlex.quote(sys.executable)
ORIS = f"{PYTHON} -P -m oris"
COMMANDS = f'oris() {{ {ORIS} "$@"; }}; python() {{ {PYTHON} "$@"; }}'


def assert_shows(shown, printed, where):
    shown, printed = (re.sub(r"(?m) +$", "", each).strip("\n") for each in (shown, printed))
    if not re.fullmatch(".*?".join(map(re.escape, shown.split("..."))), printed, re.DOTALL):
        assert printed == shown, where


def save(block, folder):
    path = folder / block.options["file"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(block.text, encoding="utf-8")


def stories():
    """Each program, with the edits that follow it."""
    found = []
    for page in PAGES:
        for block in blocks_of(page):
            elsewhere = "typed" in block.options or (
                "file" in block.options and page in WHOLE_PAGES
            )
            if block.kind != "oris" or elsewhere:
                continue
            if "edit" in block.options and found and found[-1][0].page == page:
                found[-1].append(block)
            else:
                found.append([block])
    return found


def play(block, world, report, is_last):
    """Gives the world as the block leaves it."""
    if "world" in block.options:
        world = oris.World.open(block.options["world"], report=report)
    elif "edit" not in block.options:
        path = Path(block.options.get("file", "example.ors"))
        path.write_text(block.text, encoding="utf-8")
        world = oris.World.open(path, report=report)
        (world.run if is_last else world.step)(int(block.options.get("cycles", 30)))
        return world
    assert world is not None, f"{block}: there is no example before this edit"
    try:
        world.parse(block.text, "edit.ors")
    except (oris.CodeError, oris.RunError) as error:
        if block.output is None:
            raise
        print(error)
    world.step(int(block.options.get("cycles", 1)))
    return world


@pytest.mark.parametrize("story", stories(), ids=lambda story: str(story[0]))
def test_oris_example(story, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks_of(story[0].page):
        if "file" in block.options and block.line < story[0].line:
            save(block, tmp_path)
    world, events = None, []

    def report(event):
        events.append(event)
        terminal.report(event)

    for block in story:
        assert set(block.options) <= {"edit", "world", "cycles", "file"}, block
        events.clear()
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            try:
                world = play(block, world, report, block is story[-1])
            except oris.CodeError as error:
                if block.output is None:
                    raise
                print(error)
        if block.output is None:
            assert not [each for each in events if isinstance(each, Failure)], block
        else:
            assert_shows(block.output, printed.getvalue(), block)


class Shell:
    """A user's terminals, in an empty folder."""

    def __init__(self, scratch):
        self.folder, self.state = scratch / "work", scratch / "state"
        self.folder.mkdir()
        self.variables = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "TERM": "dumb"}
        self.variables["XDG_CACHE_HOME"] = str(scratch / "cache")
        self.serving = ExitStack()
        self.links = {}

    def start(self, script, output=subprocess.PIPE):
        return subprocess.Popen(
            ["sh", "-c", f"{COMMANDS}\n{script}"],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def run(self, command):
        """Gives what it printed."""
        if command.startswith("oris serve "):
            return self.serve(command.removeprefix("oris "))
        if command == "^C":
            self.close()
        elif command.startswith("LINK="):
            self.variables["LINK"] = self.links["creator"]
        elif command.startswith("oris join ") and "--screenshot" not in command:
            printed = self.run(f"{command.removesuffix('&')} --screenshot window.png")
            assert (self.folder / "window.png").exists(), printed
        else:
            return self.start(command).communicate()[0]
        return ""

    def serve(self, arguments):
        """On a terminal, since a server prints its links nowhere else."""
        near, far = pty.openpty()
        screen = self.serving.enter_context(os.fdopen(near, encoding="utf-8"))
        where = f"--host 127.0.0.1 --state {shlex.quote(str(self.state))}"
        server = self.serving.enter_context(self.start(f"exec {ORIS} {arguments} {where}", far))
        self.serving.callback(server.terminate)
        os.close(far)
        printed, self.links = "", {}
        with suppress(OSError):  # The server has ended, and what it printed says why.
            while "host" not in self.links and (line := screen.readline()):
                printed += line
                self.links.update(re.findall(r"(\w+) +(oris://\S+)", line))
        assert self.links, printed
        return printed

    def close(self):
        self.serving.close()


def steps_of(block):
    """Each command, with the lines that its quotes hold open, and then what it prints."""
    for step in re.split(r"(?m)^(?:\$ |(?=\^C$))", block.text)[1:]:
        command, _, shown = step.partition("\n")
        while command.count("'") % 2 and shown:
            more, _, shown = shown.partition("\n")
            command += "\n" + more
        yield command, shown


@pytest.mark.parametrize(
    "page",
    [page for page in WHOLE_PAGES if any(each.kind == "console" for each in blocks_of(page))],
    ids=lambda page: page.name,
)
@pytest.mark.timeout(400)
def test_commands_and_scripts(page, tmp_path):
    with closing(Shell(tmp_path)) as shell:
        for block in blocks_of(page):
            if "file" in block.options:
                save(block, shell.folder)
            elif block.kind == "python":
                (shell.folder / "example.py").write_text(block.text, encoding="utf-8")
                assert_shows(block.output or "", shell.run("python example.py"), block)
            elif block.kind == "console":
                for command, shown in steps_of(block):
                    assert_shows(shown, shell.run(command), f"{block}: {command}")


@pytest.mark.parametrize("page", WHOLE_PAGES, ids=lambda page: page.name)
def test_no_example_is_left_out(page):
    blocks = blocks_of(page)
    for index, block in enumerate(blocks):
        if "file" in block.options:
            name = block.options["file"].partition("/")[0]
            assert any(name in later.text for later in blocks[index + 1 :]), block
        elif block.kind == "python":
            assert any(each.kind == "console" for each in blocks), block
        else:
            assert block.kind in ("oris", "console", "ebnf"), block
