"""This module runs `oris` in this process or in another, and reads what it wrote."""

import csv
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from click.testing import CliRunner

from oris.cli import commands

ORIS = [sys.executable, "-P", "-m", "oris"]


def oris(*arguments):
    return CliRunner().invoke(commands, [*map(str, arguments)], catch_exceptions=False)


def model(text, name="a.ors"):
    Path(name).write_text(text, "utf-8")
    return name


def records(name="out.csv"):
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@contextmanager
def started(*arguments):
    """In a process group of its own, as a shell starts a command."""
    with subprocess.Popen(
        [*ORIS, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def terminal_shows(wanted, *arguments):
    """Interrupts the command once its stderr, a terminal, has that text. Gives its stdout."""
    near, far = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    line = [*ORIS, *arguments]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=far, env=variables) as process:
        os.close(far)
        shown = b""
        try:
            while wanted.encode() not in shown:
                shown += os.read(near, 4096)
        finally:
            process.terminate()
        printed = process.communicate()[0].decode()
    os.close(near)
    return printed
