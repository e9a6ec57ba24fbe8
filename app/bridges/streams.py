"""This module has the natives that sockets and pipes share, which read and write text."""

import asyncio
import codecs
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import oris
from oris.bridges import MAX_BYTES, source
from oris.common.errors import cause_of

_READ_BYTES = 1 << 16

streams = oris.library("streams", source("streams"), host_only=True)


class LineStream:
    """A line stream decodes what a socket or a pipe receives as UTF-8, and splits it into lines."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.is_being_read = False
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._partial: list[str] = []  # These pieces start a line whose end has not come.
        self._partial_size = 0

    async def receive(self, whole_lines: bool) -> list[str]:
        """Returns at least one piece, each with its newline if it has one, or [""] at the end.

        With `whole_lines`, an unfinished last line is kept for the next call.
        """
        if whole_lines or not self._partial:
            while True:
                data = await self.reader.read(_READ_BYTES)
                text = self._decoder.decode(data, final=not data)
                self._partial += filter(None, [text])
                self._partial_size += len(data)
                if not data or ("\n" in text if whole_lines else text):
                    break
                if self._partial_size > MAX_BYTES:
                    raise ValueError(f"a line is longer than {MAX_BYTES >> 20} MiB")
            whole_lines &= bool(data)  # At the end, an unfinished line is given too.
        pieces = io.StringIO("".join(self._partial), newline="\n").readlines()
        self._partial = [pieces.pop()] if whole_lines and not pieces[-1].endswith("\n") else []
        self._partial_size = sum(map(len, self._partial))
        return pieces or [""]


def opened(handle: oris.Handle) -> Any:
    """Returns what the handle holds, or raises if it is closed."""
    if handle.value is None:
        raise oris.OrisError(f"{handle.name} is not open: it was closed, or the world restarted")
    return handle.value


@contextmanager
def failing_to(action: str) -> Iterator[None]:
    """Turns a failure in the block into an `OrisError` that says "cannot ACTION"."""
    try:
        yield
    except UnicodeDecodeError:
        raise oris.OrisError(f"cannot {action}: what came is not UTF-8") from None
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise oris.OrisError(f"cannot {action}: {cause_of(error)}") from None


@streams.native
async def _streamReceive(handle: oris.Handle, whole_lines: bool, ms: float) -> list[str]:
    """Returns the pieces with the oldest last, for `pop` to take, or none after the time-out."""
    stream: LineStream = opened(handle)
    if stream.is_being_read:
        raise oris.OrisError(f"another flow is reading {handle.name}")
    stream.is_being_read = True
    try:
        with failing_to(f"read {handle.name}"):
            timeout = asyncio.timeout(max(ms, 0) / 1000 if ms < math.inf else None)
            try:
                async with timeout:
                    return (await stream.receive(whole_lines))[::-1]
            except TimeoutError:
                if timeout.expired():
                    return []
                raise  # The connection itself has timed out.
    finally:
        stream.is_being_read = False


@streams.native
async def _streamWrite(handle: oris.Handle, text: str) -> None:
    writer = opened(handle).writer
    with failing_to(f"write to {handle.name}"):
        if writer.is_closing():
            raise ValueError("its output is closed")
        writer.write(text.encode())
        await writer.drain()


@streams.native
async def _streamCloseOutput(handle: oris.Handle) -> None:
    with failing_to(f"close the output of {handle.name}"):
        opened(handle).writer.write_eof()


@streams.native
async def _streamClose(handle: oris.Handle) -> None:
    handle.close()


@streams.native
async def _streamIsOpen(handle: oris.Handle) -> bool:
    return handle.value is not None
