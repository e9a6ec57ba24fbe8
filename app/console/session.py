"""This module prints a console's results, and the world's events, to the terminal."""

import asyncio
from contextlib import suppress
from typing import NoReturn

import click

from oris.client import User
from oris.client.console.commands import Console
from oris.common.control_chars import escape_controls
from oris.common.errors import OrisError
from oris.output.terminal import Reporter, tell
from oris.protocol.errors import RunError, describe_failure
from oris.protocol.events import Failure

_MAX_CALLS_TRIED = 3  # So many of a failure's innermost calls are asked for a source line.


class TerminalConsole(Console):
    """A terminal console prints results on stdout and errors on stderr.

    With `ends_lines`, it ends any unfinished line of output, which a prompt would overwrite.
    """

    def __init__(self, user: User, ends_lines: bool) -> None:
        super().__init__(user)
        self.has_seen_failure = False
        self._ends_lines = ends_lines
        self._report = Reporter()
        self._output_lock = asyncio.Lock()  # Keeps the order while a failure's line is fetched.

    async def relay_events(self) -> NoReturn:
        """Prints events as they arrive. Raises `OrisError` once the connection has ended."""
        while True:
            try:
                await self.user.next_update()
            finally:
                await self.show_events()

    async def show_events(self) -> None:
        async with self._output_lock:
            for event in self.user.take_events():
                if isinstance(event, Failure):
                    await self.show_failure(event)
                else:
                    self._report(event)
            if self._ends_lines:
                self._report.end_line()

    async def show_failure(self, failure: Failure) -> None:
        """Prints a run-time error, with the source line at which it happened."""
        self.has_seen_failure, lines = True, describe_failure(failure).split("\n")
        for at, call in enumerate(failure.stack[:_MAX_CALLS_TRIED]):
            with suppress(OrisError, IndexError):
                found = await self.user.locate(call.function, call.source, call.line)
                excerpt = found.text.split("\n")[found.line - 1].strip()[:200]
                below_call = len(lines) - len(failure.stack) + at + 1  # The stack ends the text.
                lines.insert(below_call, f"{call.line:5} | {excerpt}")
                break
        tell("\n".join(lines))

    async def enter(self, text: str) -> bool:
        """Runs an entry and prints its result. Returns False after a run-time error.

        Any other `OrisError` is raised, and so is `Quit`.
        """
        failures: tuple[Failure, ...] = ()
        shown = ""
        try:
            shown = await self.run(text)
        except RunError as error:
            failures, shown = error.failures, error.text
        finally:
            await self.show_events()
        for failure in failures:
            await self.show_failure(failure)
        if shown:
            self._report.end_line()
            click.echo(escape_controls(shown))
        return not failures
