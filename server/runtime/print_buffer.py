"""This module holds what the host's code prints, so that printing need not call Python."""

from bisect import bisect_right
from typing import Final, Protocol

from oris.server.interp.vm.text_builder import TextBuilder
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import host, inline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Singleton
from oris.server.kernel.types import u32

_MAX_LENGTH: Final = 1 << 15


class Events(Protocol):
    """This is the event queue, as the print buffer and the natives that print see it."""

    def write(self, author: int, text: str) -> None: ...

    def take_printed(self) -> None: ...


class PrintBuffer(Singleton, slot=32):
    """The print buffer is the newest part of the event queue, which empties it before each use."""

    text: TextBuilder
    ends: List[u32]  # Where each call's text ends. A rate limit drops whole calls.

    def __init__(self, world: Record, events: Events) -> None:
        super().__init__(world.memory)
        self.text, self.ends = new(self, TextBuilder), new(self, List[u32])
        self.events, self._ends = events, self.ends  # Python finds the latter sooner.

    @inline
    def write(self, text: Text, ends_line: bool) -> None:
        self.text.add_text(text)
        if ends_line:
            self.text.add(ord("\n"))
        self.ends.append(self.text.length)
        if self.text.length + len(self.ends) > _MAX_LENGTH:
            self._report_full()

    @host
    def _report_full(self) -> None:
        self.events.take_printed()

    def take(self, room: int) -> list[str]:
        """Empties it, and returns the text of the calls that fit in the room, and of any others."""
        count = self._ends.length
        if count == 0:
            return []
        text, ends = str(self.text), self.ends.items.raw(count)
        fitting = bisect_right(ends, room)
        self.text.clear()
        self.ends.clear()
        if fitting in (0, count):
            return [text]
        return [text[: ends[fitting - 1]], text[ends[fitting - 1] :]]
