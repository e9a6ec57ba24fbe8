"""This module has `oris console`, which is a prompt on a served world."""

import io
import sys
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from oris.cli.remote import RemoteWorld, name_option
from oris.protocol.errors import Denied

if TYPE_CHECKING:
    from oris.client import User


@click.command()
@click.argument("link")
@click.option("--as", "target", default="", metavar="INSTANCE", help="Act as this instance.")
@name_option("Who the edits are from.")
def console(link: str, target: str, name: str) -> None:
    """Evaluate and change a running world at a prompt, or from a pipe. Needs a creator's link."""
    if RemoteWorld(link, name).run(lambda user: _run_console(user, target)):
        sys.exit(1)


async def _run_console(user: "User", target: str) -> bool:
    """Runs the console, and says whether piped code failed."""
    from oris.console.session import TerminalConsole
    from oris.system.waits import until_first

    if reason := user.why_not("read"):
        raise Denied(reason)
    is_terminal = sys.stdin.isatty()
    session = TerminalConsole(user, ends_lines=is_terminal)
    await session.enter(f":as {target}")
    if is_terminal:
        from oris.console.prompt import run_prompt

        await until_first(run_prompt(session), session.relay_events())
        return False
    from oris.console.pipe import read_pipe

    # The stream is detached, or Python would abort at exit on finding that a thread still reads it.
    stream = cast("io.TextIOWrapper[BinaryIO]", sys.stdin).detach()
    await until_first(read_pipe(session, stream), session.relay_events())
    return session.has_seen_failure
