"""This module lets compiled code record values, which Python then puts into rows in bulk."""

from collections.abc import Sequence
from typing import Final, TypeAlias

from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.intrinsics import float_of
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Singleton
from oris.server.kernel.types import u32
from oris.server.runtime.recorder import MAX_NAMES, RowRecorder, StoredRecords, require_short, store
from oris.server.scheduler.clock import Clock

# These are the types of a cell's value.
INT_CELL: Final = 0
FLOAT_CELL: Final = 1
BOOL_CELL: Final = 2
TEXT_CELL: Final = 3  # Its bits are the text's address.

# A cycle, a column's number, a type, the value's bits, and an agent's class and number, or zeros.
_Cell: TypeAlias = tuple[int, int, int, int, int, int]
_CELL_WORDS: Final = 6
_MAX_CELLS: Final = 1024
_MAX_BUFFERED_LENGTH: Final = 256  # The buffer keeps its texts alive, and nobody pays for that.
_CACHED_COLUMNS: Final = 256
_CELL_WORK: Final = 100  # A cell costs this many micro-instructions, most of them later.


class BufferedRecorder(Singleton, RowRecorder, slot=27):
    """This recorder has a buffer of cells, which it empties into its rows before anyone sees those.

    Cells may be of several cycles, so it passes a cycle's rows on by itself once that is over.
    """

    cells: List[_Cell]
    columns: Buffer[tuple[Text | None, u32]]  # A cache of the names' numbers, by their addresses.
    is_crowded: bool  # There have been so many names that a row may be full.
    state: VmState
    clock: Clock

    def __init__(self, state: VmState) -> None:
        Singleton.__init__(self, state.memory)
        RowRecorder.__init__(self)
        self.cells = new(self, List[_Cell])
        self.columns = new_buffer(self, Buffer[tuple[Text | None, u32]], _CACHED_COLUMNS)
        self._numbers: dict[str, int] = {}
        self._cycle: int | None = None  # The cycle of the rows. None is the present one.

    @noinline
    def add(self, agent: Instance | None, name: Text, type: int, bits: int) -> None:
        place = name.address >> 4 & _CACHED_COLUMNS - 1
        if self.columns[place][0] is not name:
            self.columns[place] = name, self._number_of_text(name)
        self.state.charge(ENTRY_BYTES)
        self.state.spend_little(_CELL_WORK)
        length = self.at(Text, bits).length if type == TEXT_CELL else 0
        self.state.spend(length >> 1)  # Python copies it.
        if self.is_crowded or length > _MAX_BUFFERED_LENGTH:
            self._store_now(agent, name, type, bits)
            return
        kind, number = (0, 0) if agent is None else (agent.kind.number, agent.number)
        self.cells.append((self.clock.cycle, self.columns[place][1], type, bits, kind, number))
        if len(self.cells) >= _MAX_CELLS:
            self._empty()

    @host
    def _number_of_text(self, name: Text) -> int:
        return self._number_of(require_short(str(name)))

    def _number_of(self, name: str) -> int:
        if name not in self._numbers and len(self._numbers) >= MAX_NAMES:
            self.is_crowded = True
            return 0
        return self._numbers.setdefault(name, len(self._numbers))

    @host
    def _store_now(self, agent: Instance | None, name: Text, type: int, bits: int) -> None:
        row = self.row if agent is None else self.agent_rows.setdefault(agent.name, {})
        self._number_of(column := str(name))
        store(row, column, self._value(type, bits))

    def _value(self, type: int, bits: int) -> object:
        if type == TEXT_CELL:
            return self.state.texts.decode(bits)
        return float_of(bits) if type == FLOAT_CELL else bits != 0 if type == BOOL_CELL else bits

    @host
    def _empty(self) -> None:
        self.catch_up()

    def catch_up(self) -> None:
        cells = self.cells
        if count := cells.length:
            cells.length, data = 0, cells.items.raw(count)
            words, floats = data.cast("q").tolist(), data.cast("d")[3::_CELL_WORDS].tolist()
            self._fill_rows(words, floats)
        self._turn_to(self.clock.cycle)

    def _fill_rows(self, words: list[int], floats: Sequence[float]) -> None:
        names, classes = [*self._numbers], dict[int, str]()
        cells = zip(*[iter(words)] * _CELL_WORDS, floats, strict=True)
        for cycle, column, type, bits, kind, number, as_float in cells:
            if cycle != self._cycle:
                self._turn_to(cycle)
            row = self._row
            if number:
                if kind not in classes:
                    classes[kind] = self.state.layouts[kind].name
                row = self._agent_rows.setdefault(f"{classes[kind]}.{number}", {})
            if type > FLOAT_CELL:
                row[names[column]] = self._value(type, bits)
            else:  # Most cells are numbers, which are spared a call.
                row[names[column]] = as_float if type == FLOAT_CELL else bits

    def _turn_to(self, cycle: int) -> None:
        earlier, self._cycle = self._cycle, cycle
        if earlier != cycle and earlier is not None:
            self._pass_on(earlier)

    def restore(self, stored: StoredRecords) -> None:
        super().restore(stored)
        self.cells.length, self._cycle = 0, None
        for row in (stored.row, *stored.agent_rows.values()):
            for name in row:
                self._number_of(name)
