"""This module defines the records of the journal, or write-ahead log, and plays them back.

Apart from its seed, how a world runs depends only on these records: its inputs, and the answers
that it got from outside.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from msgspec import Struct

from oris.protocol.intents import Input, Undo
from oris.server.runtime.external import MISSING, Question, Returned, Task
from oris.server.runtime.file_metadata import ReadPolicy
from oris.server.world.budgets import Budgets
from oris.server.world.hot_reload.data_files import FilesChanged
from oris.server.world.hot_reload.sources import Reloaded


class Format1Undo(Undo, frozen=True, tag="FormerUndo"):
    """This input is an `Undo` that was read from a journal of format 1. No client can send it.

    It keeps its old meaning, for exact replays. With no number, it takes anyone's latest edit if
    the user has none. It leaves the edit's types, its includes and what its `parse` has added, all
    of which later edits in the journal may use.
    """


AnyInput: TypeAlias = (
    Input | Returned | Reloaded | FilesChanged | Budgets | ReadPolicy | Format1Undo
)


class Applied(Struct, frozen=True, tag="Applied"):
    """This record holds an input that was applied after the cycle `clock`."""

    clock: int
    user: int
    input: AnyInput


class Answered(Struct, frozen=True, tag="Answered"):
    """This record holds an answer from outside, such as the time or a file.

    A world numbers its questions in order. An answer of False is never recorded.
    """

    number: int
    answer: Any
    file: str = ""  # The name that was asked for, if it was a file. Format 1 has none.


Record: TypeAlias = Applied | Answered


@dataclass
class _ClockRange:
    """A clock range has the clocks of two successive inputs, between which an answer was given."""

    first: int
    last: float = math.inf


class RecordedSource:
    """A recorded source answers a world from its journal, and touches no clock, file or thread.

    The scheduler's questions about real time, "slice" and "overtime", are answered by number, from
    `_meter_readings`. A later engine asks those at other moments, which shifts all the numbers.
    Files and times are therefore answered in the order in which they were recorded.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        self._inputs: dict[int, list[Applied]] = {}
        self._clock: int | None = None  # The clock is unknown until `take_inputs` is called.
        self._last_time: float | bool = False  # It is repeated when the recorded times run out.
        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        """Appends records that follow all those played so far, and drops any unused answers."""
        self._meter_readings: dict[int, int] = {}
        self._times: deque[tuple[_ClockRange, Any]] = deque()
        self._files: dict[str, deque[tuple[_ClockRange, Any]]] = defaultdict(deque)
        clocks = _ClockRange(0)
        for record in records:
            if isinstance(record, Applied):
                self._inputs.setdefault(record.clock, []).append(record)
                clocks.last, clocks = record.clock, _ClockRange(record.clock)
            elif isinstance(record.answer, bytes | str):
                self._files[record.file].append((clocks, record.answer))
            elif isinstance(record.answer, float):
                self._times.append((clocks, record.answer))
            else:
                self._meter_readings[record.number] = record.answer

    def take_inputs(self, clock: int) -> list[Applied]:
        """Returns the inputs that were applied after that cycle, and forgets them."""
        self._clock = clock
        return self._inputs.pop(clock, [])

    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        """Returns the recorded answer, or a harmless default if there is none.

        Format 1 recorded no names, so all its files are under "".
        """
        if question == "file":
            return self._next(self._files.get(arguments[0]) or self._files[""], MISSING)
        if question == "time":
            self._last_time = self._next(self._times, self._last_time)
            return self._last_time
        reading = self._meter_readings.pop(number, False)
        fits = isinstance(reading, bool) == (question == "slice")  # "overtime" takes an int.
        return reading if fits else False

    def _next(self, answers: deque[tuple[_ClockRange, Any]], default: object) -> Any:
        """Takes the next answer that may be from this cycle, and drops those from earlier ones."""
        if self._clock is not None:
            while answers and answers[0][0].last < self._clock:
                answers.popleft()
            if answers and answers[0][0].first > self._clock:
                return default
        return answers.popleft()[1] if answers else default

    def note_running(self) -> None:
        pass

    def start_call(self, flow: int, call: Callable[[], Any]) -> None:
        pass

    def start_task(self, flow: int, task: Task) -> None:
        pass

    def wait_for(self, flow: int) -> Returned:
        return Returned(flow, error="a replay makes no calls")

    def cancel_tasks(self, but_for: Container[int]) -> None:
        pass

    def release(self, serial: int) -> None:
        pass

    def finished_calls(self) -> list[Returned]:
        return []


class FileOnlySource(RecordedSource):
    """A file-only source gives a world files and no clock, so that its speed cannot affect it."""

    def __init__(self, read: Callable[[str], bytes | str]) -> None:
        super().__init__(())
        self._read = read

    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        return self._read(*arguments) if question == "file" else False
