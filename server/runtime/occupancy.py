"""This module tracks which instances are in which cells of a `Grid`.

Whether a cell is empty is as hard to predict as the model itself. So entering a cell, leaving it
and searching it are written with no branch on that.

A grid gets its indexes, of empty cells and of first occupants, only once a program needs them,
since keeping them up is a quarter of the cost of a move.
"""

from array import array
from typing import Any, ClassVar, Final, TypeAlias, cast

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import Instance, InstanceState, Layout
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import MAX_BLOCK_BYTES, Heap, new, new_buffer
from oris.server.kernel.intrinsics import prefetch, select
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record, size_of
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.runtime.native_state import NativeState, StateFormat
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.scheduler.flow_table import FlowTable, on_removed
from oris.server.scheduler.turns import on_prefetch
from oris.server.space.lattice import Lattice

CELL_BYTES: Final = 24  # A cell counts for this much of a world's memory.
_Place: TypeAlias = tuple[Instance, u32]  # An instance, and the number of its cell.
_Head: TypeAlias = tuple[Instance, Layout]
_HEAD_BYTES: Final = size_of(Buffer[_Head])


class Link(Record):
    """A link is a node in the ring that joins a cell and its occupants, in order of arrival.

    Python never views one, since the same address is now a link and now a cell or an occupant.
    """

    next: "Link"
    previous: "Link"


class Cell(Link):
    """A cell is the start and the end of its ring."""

    count: u32
    rank: u32  # Its index in its grid's `order`.


class Occupant(Link):
    """An occupant is one instance's place in one grid."""

    instance: Instance
    kind: Layout  # That of the instance, so that a search need not visit it.
    grid: "GridCells"
    column: u32
    row: u32
    sibling: "Occupant | None"  # The same instance's place in another grid.


class GridCells(Lattice, NativeState, tag=6):
    """This state holds the contents of a `Grid`'s cells."""

    format: ClassVar = StateFormat("grid", 2, "lattice occupants empty_cells")

    first_cell: u32  # The address of the block in which the cells lie side by side.
    occupant_count: u32
    vacancies: u32  # This many cells are empty.
    has_order: bool
    has_heads: bool  # A query sets this, so it must show in no price and in no snapshot.
    # The cells' numbers, with the empty ones first, so that a random empty one needs no search.
    # There is one spare entry, so that `vacancies` is always an index.
    order: Buffer[u32]
    # Each cell's first instance and its class, or zeros. A search of single occupants reads no more
    # than these.
    heads: Buffer[_Head]

    @export
    def allocate(self, columns: int, rows: int, wraps: bool) -> None:
        self.first_cell = self.singleton(Heap).allocate(size_of(Cell) * columns * rows, True)
        self.columns, self.rows, self.wraps = columns, rows, wraps  # Nothing can fail from here on.
        self.vacancies = self.size
        for index in range(self.size):
            cell = self.cell(index)
            cell.next = cell.previous = cell

    @export
    @noinline
    def make_order(self) -> None:
        self.order, empty = new_buffer(self, Buffer[u32], self.size + 1), 0
        self.has_order = True
        for index in range(self.size):
            cell = self.cell(index)
            cell.rank = select(cell.count == 0, empty, self.vacancies + index - empty)
            empty += cell.count == 0
            self.order[cell.rank] = index

    @noinline
    def make_heads(self) -> None:
        # The collector need not scan these, since it reaches the same records through the cells.
        address = self.singleton(Heap).allocate(_HEAD_BYTES * self.size, False)
        self.heads, self.has_heads = self.at(Buffer[_Head], address), True
        for index in range(self.size):
            self.heads[index] = _head_of(self.cell(index))

    @inline
    def cell(self, index: int) -> Cell:
        return self.at(Cell, self.first_cell + size_of(Cell) * index)

    @inline
    def index_of(self, occupant: Occupant) -> int:
        return occupant.row * self.columns + occupant.column

    @inline
    def occupant_of(self, instance: Instance) -> Occupant | None:
        first = self.at(Occupant, instance.occupant)
        if first.sibling is not None:
            return self._find_among_siblings(first)
        return first if first.grid is self else None

    @noinline
    def _find_among_siblings(self, occupant: Occupant | None) -> Occupant | None:
        """Walks them all, since the price must not depend on their order, which is not saved."""
        found: Occupant | None = None
        while occupant is not None:
            self.singleton(VmState).spend_little(1)
            found = occupant if occupant.grid is self else found
            occupant = occupant.sibling
        return found

    @inline
    def new_occupant(self, instance: Instance) -> Occupant:
        """Returns a place in this grid for an instance that has none. It must enter a cell next."""
        occupant = new(self, Occupant)
        occupant.instance, occupant.kind, occupant.grid = instance, instance.kind, self
        occupant.sibling, instance.occupant = self.at(Occupant, instance.occupant), occupant.address
        self.occupant_count += 1
        return occupant

    @inline
    def enter(self, occupant: Occupant, column: int, row: int) -> None:
        occupant.column, occupant.row = column, row
        index = self.index_of(occupant)
        cell = self.cell(index)
        last, was_empty = cell.previous, cell.count == 0
        occupant.previous, occupant.next = last, cell
        last.next = cell.previous = occupant
        cell.count += 1
        self.vacancies -= was_empty
        if self.has_order:
            self._swap_if(was_empty, index, self.vacancies)
        if self.has_heads:
            self.heads[index] = _head_of(cell)

    @inline
    def leave(self, occupant: Occupant) -> None:
        index = self.index_of(occupant)
        cell, before, after = self.cell(index), occupant.previous, occupant.next
        before.next, after.previous = after, before
        cell.count -= 1
        is_empty = before is after
        if self.has_order:
            self._swap_if(is_empty, index, self.vacancies)
        if self.has_heads:
            self.heads[index] = _head_of(cell)
        self.vacancies += is_empty

    @inline
    def _swap_if(self, condition: bool, index: int, rank: int) -> None:
        """Swaps a cell in `order` with the one that has that rank, or else with itself."""
        cell, order = self.cell(index), self.order
        other, old_rank = select(condition, order[rank], index), cell.rank
        new_rank = select(condition, rank, old_rank)
        order[old_rank], self.cell(other).rank = other, old_rank
        order[new_rank], cell.rank = index, new_rank

    @noinline
    def remove(self, occupant: Occupant) -> None:
        self.leave(occupant)
        self.occupant_count -= 1
        instance = occupant.instance
        before = self.at(Occupant, instance.occupant)
        if before is occupant:
            instance.occupant = 0 if occupant.sibling is None else occupant.sibling.address
        else:
            while before.sibling is not None and before.sibling is not occupant:
                before = before.sibling
            before.sibling = occupant.sibling
        self.singleton(Heap).free(occupant.address)  # The next one finds its memory in the cache.

    @inline
    def is_sparse(self) -> bool:
        """Tells whether no cell has more than one occupant."""
        return self.occupant_count + self.vacancies == self.size

    @noinline
    def clear(self) -> None:
        for index in range(self.size):
            while self.cell(index).count > 0:
                self.remove(cast(Occupant, self.cell(index).next))

    @export
    def _occupants(self) -> List[_Place]:
        """Returns the places cell by cell, and in each in order of arrival."""
        found = new(self, List[_Place])
        for index in range(self.size):
            link: Link = self.cell(index)
            for _ in range(self.cell(index).count):
                link = link.next
                found.append((cast(Occupant, link).instance, index))
        return found

    @export
    def _restore_occupant(self, instance: Instance, index: int) -> None:
        self.enter(self.new_occupant(instance), index % self.columns, index // self.columns)

    @export
    def _restore_order(self, empty_cells: List[u32]) -> bool:
        """Puts the empty cells in that order, and tells whether they are just those."""
        for rank in range(len(empty_cells)):
            cell = self.cell(empty_cells[rank])
            if cell.count != 0 or cell.rank < rank:
                return False
            self._swap_if(True, empty_cells[rank], rank)
        return len(empty_cells) == self.vacancies

    def fields(self) -> dict[str, Any]:
        occupants = dict(self._occupants())
        empty = self.order.values(self.vacancies) if self.has_order else None
        return {"lattice": self.stored_shape(), "occupants": occupants, "empty_cells": empty}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        columns, rows, wraps = fields["lattice"]
        occupants, empty_cells, size = fields["occupants"], fields["empty_cells"], columns * rows
        indexes = [0, *occupants.values(), *(empty_cells or ())]
        most = MAX_BLOCK_BYTES // size_of(Cell)  # More would not fit in one block.
        if not (0 < columns <= size <= most and min(indexes) >= 0 and max(indexes) < size):
            raise ValueError("a grid's cells do not fit its lattice")
        self.allocate(columns, rows, wraps)
        for instance, index in occupants.items():
            if not isinstance(instance, Instance):
                raise ValueError(f"a grid cannot hold {instance!r}")
            self._restore_occupant(instance, index)
        if empty_cells is not None:
            self.make_order()
            order = new(self, List[u32])
            order.reserve(count := len(empty_cells))
            order.length, order.items.raw(count)[:] = count, array("I", empty_cells)
            if not self._restore_order(order):
                raise ValueError("a grid's empty cells do not fit its occupants")


@inline
def _head_of(cell: Cell) -> _Head:
    first = cell.at(Occupant, select(cell.next is cell, 0, cell.next.address))
    return first.instance, first.kind


@inline
def collect(
    grid: GridCells, index: int, kind: Layout, is_wanted: bool, found: Array, length: int
) -> int:
    """Writes a cell's instances of a class to an array from `length` on, and returns their end.

    The array needs room for all of the cell's instances, and one more.
    """
    cell = grid.cell(index)
    first, first_kind = _head_of(cell)
    found.items[length] = first.address
    length += is_wanted & first_kind.is_a(kind)
    if cell.count > 1 and is_wanted:
        link = cell.next.next
        while link is not cell:
            occupant = cast(Occupant, link)
            found.items[length] = occupant.instance.address
            length += occupant.kind.is_a(kind)
            link = link.next
    return length


@export
def remove_from_grids(instance: Instance) -> None:
    while instance.occupant != 0:
        occupant = instance.at(Occupant, instance.occupant)
        occupant.grid.remove(occupant)


@on_removed.listen
def _release(table: FlowTable, instance: Instance) -> None:
    remove_from_grids(instance)
    grid = instance.find_state(GridCells)
    if grid is not None:
        grid.clear()


@on_state_visited.listen
def _visit_occupants(walk: HeapWalk, state: InstanceState) -> None:
    if isinstance(state, GridCells):
        walk.byte_size += CELL_BYTES * state.size + ENTRY_BYTES * state.occupant_count
        for index in range(state.size):
            cell = state.cell(index)
            link = cell.next
            while link is not cell:
                walk.visit(cast(Occupant, link).instance.address)
                link = link.next


@on_prefetch.listen
@inline
def _prefetch_place(owner: Instance, stage: int) -> None:
    """Fetches an agent's occupant, and then its cell and those in the rows on either side."""
    if owner.occupant != 0:
        occupant = owner.at(Occupant, owner.occupant)
        if stage == 0:
            prefetch(occupant.address)
        elif stage == 1:
            grid, index = occupant.grid, occupant.grid.index_of(occupant)
            for rows in range(-1, 2):
                prefetch(grid.cell(index + rows * grid.columns).address)
                if grid.has_heads:
                    prefetch(grid.heads.address + _HEAD_BYTES * (index + rows * grid.columns))
            prefetch(occupant.next.address)
            prefetch(occupant.previous.address)
