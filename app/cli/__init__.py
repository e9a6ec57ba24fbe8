"""This package is the command line, with a module for each command or group of commands.

Each command imports what it needs only when it runs, so that all start quickly.
"""

import importlib
import io
import os
import sys
from collections import UserDict
from typing import Any

import click

from oris.common.errors import OrisError
from oris.output.terminal import tell
from oris.protocol.errors import CodeError, RunError
from oris.system.gc_tuning import infrequent_gc
from oris.system.signals import ignore_closed_terminal

FAILED = 1  # These are exit statuses. This one is for a run-time error.
REFUSED = 2  # This one is for refused files or options.
INTERRUPTED = 130  # Shells use this one for Ctrl+C.

_MODULE_BY_COMMAND = {
    "demo": "serve",
    "new": "new",
    "check": "run",
    "run": "run",
    "sweep": "sweep",
    "serve": "serve",
    "relay": "relay",
    "join": "join",
    "send": "join",
    "console": "console",
    "history": "history",
    "show": "history",
    "undo": "history",
    "export": "history",
    "host": "host",
    "upload": "host",
    "replay": "replay",
    "asset": "asset",
    "node": "node",
    "doctor": "doctor",
}


class _LazyCommands(UserDict[str, Any]):
    """This mapping imports a command's module when the command is first asked for."""

    def __getitem__(self, name: str) -> Any:
        return getattr(importlib.import_module(f"oris.cli.{self.data[name]}"), name)


class _Commands(click.Group):
    """This group turns errors and interruptions into messages and exit statuses."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except OrisError as error:
            tell(str(error) if isinstance(error, CodeError | RunError) else f"error: {error}")
            context.exit(FAILED if isinstance(error, RunError) else REFUSED)
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)
        except BrokenPipeError:
            # Whoever read the output has had enough. Python's last flush must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            context.exit(FAILED)


@click.group(
    cls=_Commands,
    commands=_LazyCommands(_MODULE_BY_COMMAND),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="oris-vr", prog_name="oris")
def commands() -> None:
    """Shared virtual worlds whose agents are rewritten while they run.

    WORLD is .ors files, a world.xml or its folder, or the name of a bundled world.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    ignore_closed_terminal()
    with infrequent_gc():
        commands(prog_name="oris")
