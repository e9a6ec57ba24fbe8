"""This module feeds the console from a pipe or a file."""

import asyncio
import re
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import BinaryIO

from msgspec.structs import replace

from oris.client.console.commands import Quit
from oris.common.errors import OrisError
from oris.console.entries import EntryBuffer
from oris.console.session import TerminalConsole
from oris.output.terminal import tell
from oris.protocol.errors import CodeError
from oris.protocol.events import Diagnostic
from oris.protocol.limits import MAX_CLIENT_MESSAGE_BYTES
from oris.protocol.source_text import decode_source
from oris.system.waits import await_failures

_LINE_REFERENCE = re.compile(r"(?<= on line )\d+")  # This finds a line's number inside a message.


async def read_pipe(console: TerminalConsole, stream: BinaryIO) -> None:
    """Runs the entries in order, and stops at the first that fails.

    Raises `OrisError` if an entry is refused.
    """
    async for line, text in _read_entries(stream):
        try:
            has_run = await console.enter(text)
        except Quit:
            break
        except CodeError as error:
            raise CodeError([_relocate(each, line) for each in error.diagnostics]) from None
        except OrisError as error:
            raise OrisError(f"line {line}: {error}") from None
        if not has_run:
            tell(f"stopped at line {line}")
            return
    await await_failures(console.user)
    await console.show_events()


def _relocate(diagnostic: Diagnostic, first_line: int) -> Diagnostic:
    """Returns the diagnostic with its lines counted from the start of the input."""
    if diagnostic.source != "<prompt>":
        return diagnostic

    def renumber(text: str) -> str:
        return _LINE_REFERENCE.sub(lambda number: str(int(number[0]) + first_line - 1), text)

    return replace(
        diagnostic,
        source="<stdin>",
        line=max(diagnostic.line, 1) + first_line - 1,
        message=renumber(diagnostic.message),
        hint=renumber(diagnostic.hint),
    )


async def _read_entries(stream: BinaryIO) -> AsyncIterator[tuple[int, str]]:
    """Yields each entry with the number of its first line."""
    entry, first, number = EntryBuffer(), 1, 0
    held: str | None = None  # A complete `if` waits here, in case an `else` follows.
    while data := await _read_line(stream):
        try:
            lines = decode_source(data, "<stdin>").removesuffix("\n").split("\n")
        except CodeError as error:
            raise CodeError([replace(error.diagnostics[0], line=number + 1)]) from None
        for line in lines:
            number += 1
            if held is not None and not re.match(r"\s*(else\b|//|$)", line):
                yield first, held
                entry, first = EntryBuffer(), number
            entry.add(line)
            held = entry.complete_text()
            if held is not None and not entry.may_take_else():
                yield first, held
                entry, first, held = EntryBuffer(), number + 1, None
    if entry.lines:
        yield first, entry.text


async def _read_line(stream: BinaryIO) -> bytes:
    """Reads a line on a daemon thread.

    An executor's thread would keep the process alive while the pipe is silent.
    """
    future: Future[bytes] = Future()
    future.set_running_or_notify_cancel()  # A running future cannot be cancelled.

    def read() -> None:
        try:
            future.set_result(stream.readline(MAX_CLIENT_MESSAGE_BYTES))
        except OSError as error:
            future.set_exception(OrisError(f"cannot read standard input: {error.strerror}"))

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(future)
