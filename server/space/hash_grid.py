"""This module has the hash grid, which is the fast index for queries of about one range.

It keeps each body's position in single precision, and so finds a few bodies that lie just outside
the range. It says when it may have, and its caller then tests them exactly.
"""

import math
from typing import Final

from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import Heap, new, new_buffer
from oris.server.kernel.intrinsics import bit_length, copy_bytes, prefetch, shift_unsigned, unlikely
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record, size_of
from oris.server.kernel.types import u16, u32
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.lanes import LANES, find_lane, keep_near, single_bits
from oris.server.space.tiling import AXIS_BITS, MAX_RANGE, Coordinates, Tiling, flat_cell_of, key_of

GOLDEN_RATIO: Final = -0x61C8864680B583EB  # Multiplying by this spreads a lattice's keys evenly.
_MIN_SLOTS: Final = 64
_MIN_CAPACITY: Final = 4
_MAX_CAPACITY: Final = 1 << 15
_ROW_WORD: Final = 4  # The bytes of one entry in a column.
_CACHE_LINE: Final = 64
_ERROR: Final = 2.0**-21  # No distance is off by more than this share of the numbers that make it.
_BANKRUPT: Final = -(1 << 62)


class Cell(Record):
    """A cell is a slot of a grid's table. Its bodies are rows, oldest first.

    One block holds their columns, each as long as the capacity: the addresses of the instances, and
    then x, z and, unless the grid is flat, y.
    """

    key: int  # It is 0 in a slot that has never been used.
    columns: Buffer[u32]
    count: u16
    capacity: u16

    @inline
    def column(self, number: int, row: int) -> Buffer[u32]:
        """Returns a column from some row on."""
        offset = _ROW_WORD * (number * self.capacity + row)
        return self.at(Buffer[u32], self.columns.address + offset)


class HashGrid(Tiling, tag=13):
    """A hash grid holds one class's bodies by cell, in a table with linear probing.

    A crowded cell makes it slow. So it keeps an account of the work that it has saved and wasted,
    in micro-instructions, and its owner drops it once `credit` is negative.
    """

    next: "HashGrid | None"
    slots: Buffer[tuple[int, int]]  # The cells, each in two words.
    slot_count: u32  # It is a power of two, unless the table is dense.
    shift: u32  # This many bits are cut from a hash to give a slot.
    stride: u32  # A dense table has a slot for every cell of the plane, and this many to a row.
    used: u32  # The slots that have a key, even those that are empty by now.
    credit: int
    visits: int  # The rows that its queries have tested.
    idle_moves: int  # The moves since its last query.

    @inline
    def _slot(self, index: int) -> Cell:
        return self.at(Cell, self.slots.address + size_of(Cell) * index)

    @inline
    def _home(self, key: int) -> int:
        if self.stride != 0:  # A border of unused slots serves the queries that reach past a wall.
            x, y = flat_cell_of(key + key_of((1, 1, 0)))
            return x + y * self.stride
        return shift_unsigned(key * GOLDEN_RATIO, self.shift)

    @inline
    def _cell(self, key: int) -> Cell:
        """Returns the cell with a key, or the unused slot where it would go."""
        index = self._home(key)
        cell = self._slot(index)
        while unlikely((cell.key != key) & (cell.key != 0)):
            index = index + 1 & self.slot_count - 1
            cell = self._slot(index)
            self.credit -= 1
        return cell

    @noinline
    def rehash(self) -> None:
        """Drops the empty cells, and makes the table three to six times as large as the rest.

        It makes the table dense instead if that is not much larger.
        """
        old, old_count, self.used = self.slots.address, self.slot_count, 0
        for index in range(old_count):
            self.used += self._slot(index).count != 0
        bits = bit_length(max(3 * self.used, _MIN_SLOTS) - 1)
        self.shift, self.slot_count, self.stride = 64 - bits, 1 << bits, 0
        if self.is_flat and self.plane.width > 0.0:
            columns, rows, _ = self.cell_of((self.plane.width, 0.0, -self.plane.height))
            if (columns + 3.0) * (rows + 4.0) <= 4 * self.slot_count:
                self.slot_count, self.stride = (columns + 3) * (rows + 4), columns + 3
        self.slots = new_buffer(self, type(self.slots), self.slot_count)
        for index in range(old_count):
            cell = self.at(Cell, old + size_of(Cell) * index)
            if cell.count != 0:
                moved = self._cell(cell.key)
                moved.key, moved.columns = cell.key, cell.columns
                moved.count, moved.capacity = cell.count, cell.capacity

    def clear(self) -> None:
        """Lets go of every cell, since a field of view may go on referring to the grid."""
        self.slots = new_buffer(self, type(self.slots), 2)
        self.slot_count, self.shift, self.stride = 2, 63, 0

    # Upkeep.

    @noinline
    def add(self, body: Body) -> None:
        key, instance = self.key_of(body.position), body.instance
        if 2 * self.used >= self.slot_count and self.stride == 0:
            self.rehash()
        cell = self._cell(key)
        self.used += cell.key == 0
        cell.key, count = key, cell.count
        if count == cell.capacity:
            if count >= _MAX_CAPACITY:
                self.credit = _BANKRUPT
                return
            self._resize(cell, count + max(count >> 3, 1) * _MIN_CAPACITY)
        row = self._place_for(cell, instance.serial)
        self._shift_rows(cell, row, row + 1)
        cell.columns[row] = instance.address
        self._write(cell, row, body.position)

    @inline
    def _place_for(self, cell: Cell, serial: int) -> int:
        """Returns how many of a cell's bodies are older than a serial."""
        low, count = 0, cell.count
        if count == 0 or self.at(Instance, cell.columns[count - 1]).serial < serial:
            return count
        while count > 1:  # A binary search with no branch to mispredict.
            half = count >> 1
            low += half * (self.at(Instance, cell.columns[low + half - 1]).serial < serial)
            count -= half
        return low

    @noinline
    def remove(self, body: Body, position: Vector) -> None:
        """Removes a body, which the grid last saw at that position."""
        cell = self._cell(self.key_of(position))
        row = self._row_of(cell, body)
        if row < cell.count:
            self._shift_rows(cell, row + 1, row)
            if 2 * cell.count + _MIN_CAPACITY < cell.capacity or cell.count == 0:
                self._resize(cell, cell.count + _MIN_CAPACITY - 1 & -_MIN_CAPACITY)

    @inline
    def move(self, body: Body, old: Vector) -> None:
        key = self.key_of(old)
        if key != self.key_of(body.position):
            self.remove(body, old)
            self.add(body)
            return
        cell = self._cell(key)
        row = self._row_of(cell, body)
        if row < cell.count:
            self._write(cell, row, body.position)

    @inline
    def _row_of(self, cell: Cell, body: Body) -> int:
        row = 0
        while row < cell.count:
            lane = find_lane(cell.column(0, row), body.instance.address)
            row += lane
            if lane != LANES:
                break
        self.credit -= row >> 6
        assert row < cell.count or self.credit < 0
        return row

    @inline
    def _write(self, cell: Cell, row: int, position: Vector) -> None:
        columns, capacity = cell.columns, cell.capacity
        columns[capacity + row] = single_bits(position[0])
        columns[2 * capacity + row] = single_bits(position[2])
        if not self.is_flat:
            columns[3 * capacity + row] = single_bits(position[1])

    def _column_count(self) -> int:
        return 3 if self.is_flat else 4

    def _shift_rows(self, cell: Cell, source: int, target: int) -> None:
        """Moves a cell's rows from `source` on to `target`."""
        moved = cell.count - source
        if moved > 0:
            for number in range(self._column_count()):
                start, end = cell.column(number, source), cell.column(number, target)
                copy_bytes(self, end.address, start.address, _ROW_WORD * moved)
            self.credit -= moved >> 4
        cell.count = target + moved

    @noinline
    def _resize(self, cell: Cell, capacity: int) -> None:
        """Moves a cell's rows to a new block. No block is scanned, since space has their bodies."""
        heap, address = self.singleton(Heap), 0
        if capacity > 0:
            address = heap.allocate_dirty(_ROW_WORD * capacity * self._column_count(), False)
        for number in range(self._column_count()):
            target = address + _ROW_WORD * number * capacity
            copy_bytes(self, target, cell.column(number, 0).address, _ROW_WORD * cell.count)
        if cell.capacity > 0:
            heap.free(cell.columns.address)
        cell.columns, cell.capacity = self.at(Buffer[u32], address), capacity

    # Queries.

    @inline
    def _keys_near(self, first: Coordinates, more: Coordinates) -> tuple[int, int, int]:
        """Returns the first key of a query, the bits in which the others differ, and their axes."""
        key = key_of(first)
        return key, key ^ key_of(self.next_cell(first)), more[0] | more[1] << 1 | more[2] << 2

    @noinline
    def gather(self, viewer: Body, reach: float, found: List[int], most: int) -> tuple[int, bool]:
        """Appends the addresses of the other instances within reach, in the tiling's order.

        It tests at most `most` rows of each cell. It returns how many it tested, or -1 if it cannot
        serve that query, and whether it may have added some that are out of reach.
        """
        x, y, z = centre = viewer.position
        first, more = self.cells_near(centre, reach)
        if unlikely(more[0] | more[1] | more[2] > 1):
            return -1, False
        reach = min(reach, MAX_RANGE)
        error = _ERROR * (abs(x) + abs(y) + abs(z) + reach + self.extent) + 1e-18
        inner, outer = max(reach - error, 0.0), reach + error
        squares, own = (inner * inner, outer * outer), viewer.instance.address
        period_x, period_z, is_flat = self.plane.period_x, self.plane.period_z, self.is_flat
        key, changes, axes = self._keys_near(first, more)
        length, tested, corner, is_doubtful = len(found), 0, 0, False
        while True:
            cell = self._cell(key ^ changes & AXIS_BITS[corner])
            count, row = min(cell.count, most), 0
            if unlikely(length + count + LANES > found.capacity):
                found.length = length
                found.reserve(length + count + LANES)
            at, stride, items = cell.columns.address, _ROW_WORD * cell.capacity, found.items.address
            while True:  # Even an empty cell has one round, which costs less than a branch.
                words = self.at(Buffer[u32], at)
                target = self.at(Buffer[int], items + WORD_BYTES * length)
                along, across = (at + stride, x, period_x), (at + 2 * stride, z, period_z)
                if is_flat:
                    near = keep_near(words, count - row, (along, across), squares, own, target)
                else:
                    all_axes = along, across, (at + 3 * stride, y, math.inf)
                    near = keep_near(words, count - row, all_axes, squares, own, target)
                length, is_doubtful = length + near[0], is_doubtful | near[1]
                row, at = row + LANES, at + _ROW_WORD * LANES
                if row >= count:
                    break
            tested, corner = tested + count, _next_corner(corner, axes)
            if corner == 0:
                break
        found.length = length
        return tested, is_doubtful

    @inline
    def note_query(self, tested: int) -> None:
        self.idle_moves = 0
        self.credit -= tested >> 3
        self.visits += tested

    @noinline
    def prefetch(self, centre: Vector, reach: float, has_slots: bool) -> None:
        """Prefetches the slots of a query's cells, or their first rows if the slots have been."""
        first, more = self.cells_near(centre, reach)
        if more[0] | more[1] | more[2] > 1:
            return
        key, changes, axes = self._keys_near(first, more)
        for corner in range(4 if self.is_flat else 8):  # Repeats cost less than a branch would.
            cell = self._slot(self._home(key ^ changes & AXIS_BITS[corner & axes]))
            if has_slots:
                start = cell.columns.address
                size = _ROW_WORD * ((self._column_count() - 1) * cell.capacity + LANES) - 1
                for line in range(4):
                    prefetch(start + min(_CACHE_LINE * line, size))
            else:
                prefetch(cell.address)


@inline
def _next_corner(corner: int, axes: int) -> int:
    """Returns the next larger subset of the bits of `axes`, or 0 after the last."""
    return corner - axes & axes


def new_grid(world: Record, level: int, is_flat: bool) -> HashGrid:
    grid = new(world, HashGrid)
    grid.set_up(level, is_flat)
    grid.rehash()
    return grid
