"""This module tracks which instances are in which cells of a `Grid`."""

from typing import Any, ClassVar, Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.interp.vm.heap import Instance, Layout
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.kernel.directives import host
from oris.server.kernel.heap import new
from oris.server.kernel.records import Tagged
from oris.server.runtime.native_state import NativeState, StateFormat
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.scheduler.flow_table import FlowTable, on_removed
from oris.server.space.lattice import Lattice
from oris.server.space.query_results import QueryResults

CELL_BYTES: Final = 24  # A cell has a word in each of `contents`, `order` and `ranks`.


class Occupant(Tagged, tag=6):
    """An occupant is one instance's place in one grid, and a node in its cell's linked list.

    The list is in order of arrival. Its head's `previous` is its tail, so that appending needs no
    search, or None if the head is alone.
    """

    def set_up(self, instance: Instance, grid: "GridCells") -> None:
        self.instance = instance
        self.next: Occupant | None = None
        self.previous: Occupant | None = None
        self.grid = grid
        self.cell: i64 = -1
        # An instance points to one occupant, which has here the occupants for its other grids.
        self.others: dict[GridCells, Occupant] | None = None


class GridCells(NativeState):
    """This state holds the contents of a `Grid`'s cells."""

    format: ClassVar = StateFormat("grid", 1, "lattice occupants empty_cells")

    def __init__(self) -> None:
        self.lattice = Lattice(0, 0, False)
        # Each cell has None, its only instance, or the first `Occupant` of several.
        self.contents: list[object] = []
        self.occupant_count: i64 = 0
        self.vacancies: i64 = 0  # This many cells are empty.
        # `order` lists the cells with the empty ones first, so that a random empty one needs no
        # search. `ranks` has each cell's index in it.
        self.order = vec[i64]()
        self.ranks = vec[i64]()

    def allocate(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.contents = [None] * int(lattice.size)
        self.vacancies = lattice.size
        self.order = vec[i64]([cell for cell in range(lattice.size)])  # noqa: C416
        self.ranks = self.order[:]

    def _move_in_order(self, cell: i64, place: i64) -> None:
        """Swaps a cell in `order` with the one at that place."""
        other, old_place = self.order[place], self.ranks[cell]
        self.order[old_place], self.ranks[other] = other, old_place
        self.order[place], self.ranks[cell] = cell, place

    def occupant_of(self, instance: Instance) -> Occupant | None:
        first = _first_occupant(instance)
        if first is None or first.grid is self:
            return first
        return None if first.others is None else first.others.get(self)

    def _new_occupant(self, instance: Instance) -> Occupant:
        occupant, first = new(instance, Occupant), _first_occupant(instance)
        occupant.set_up(instance, self)
        self.occupant_count += 1
        if first is None:
            instance.occupant = occupant
        elif first.others is None:
            first.others = {self: occupant}
        else:
            first.others[self] = occupant
        return occupant

    def put(self, instance: Instance, cell: i64) -> None:
        occupant = self.occupant_of(instance)
        if occupant is None:
            occupant = self._new_occupant(instance)
        else:
            self._leave(occupant)
        occupant.cell, content = cell, self.contents[cell]
        if content is None:
            self.contents[cell] = instance
            self.vacancies -= 1
            self._move_in_order(cell, self.vacancies)
        else:
            first = self.contents[cell] = self._first_in(content)
            latest = occupant.previous = first if first.previous is None else first.previous
            latest.next = first.previous = occupant

    def _first_in(self, content: object) -> Occupant:
        """Returns the head of a cell's list, given the `contents` of a cell that is not empty."""
        occupant = self.occupant_of(content) if isinstance(content, Instance) else content
        assert isinstance(occupant, Occupant)
        return occupant

    def remove(self, occupant: Occupant) -> None:
        self._leave(occupant)
        self.occupant_count -= 1
        first = _first_occupant(occupant.instance)
        others = None if first is None else first.others
        if not others:
            occupant.instance.occupant = None
        elif first is occupant:
            _, successor = others.popitem()
            occupant.instance.occupant, successor.others = successor, others
        else:
            del others[self]

    def _leave(self, occupant: Occupant) -> None:
        """Unlinks an occupant from its cell's list."""
        cell, after, before = occupant.cell, occupant.next, occupant.previous
        if before is None:  # It was alone.
            self.contents[cell] = None
            self._move_in_order(cell, self.vacancies)
            self.vacancies += 1
            return
        first = self._first_in(self.contents[cell])
        if first is occupant and after is not None:
            first = after
        else:
            before.next = after
        (first if after is None else after).previous = before  # The head points to the tail.
        occupant.next = occupant.previous = None
        if first.next is None:
            first.previous = None
        self.contents[cell] = first.instance if first.next is None else first

    def collect(
        self, start: i64, end: i64, skipped: i64, kind: Layout, found: QueryResults
    ) -> None:
        """Adds a class's instances in a range of cells to `found`. `skipped` is a cell, or -1."""
        contents = self.contents
        for cell in range(start, end):
            content = contents[cell]
            if cell == skipped or content is None:
                continue
            if isinstance(content, Instance):
                if content.kind is kind or content.kind.is_a(kind):
                    found.add(content)
                continue
            occupant: Occupant | None = self._first_in(content)
            while occupant is not None:
                if occupant.instance.kind.is_a(kind):
                    found.add(occupant.instance)
                occupant = occupant.next

    def _occupants(self) -> list[Occupant]:
        """Returns all occupants cell by cell, in an order that a snapshot does not keep."""
        occupants = []
        for place in range(self.vacancies, self.lattice.size):
            occupant: Occupant | None = self._first_in(self.contents[self.order[place]])
            while occupant is not None:
                occupants.append(occupant)
                occupant = occupant.next
        return occupants

    def references(self) -> list[object]:
        return [occupant.instance for occupant in self._occupants()]

    def byte_size(self) -> int:
        return int(CELL_BYTES * self.lattice.size + ENTRY_BYTES * self.occupant_count)

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        for occupant in self._occupants():
            self.remove(occupant)

    def fields(self) -> dict[str, Any]:
        cells = {each.instance: _cell_of(each) for each in sorted(self._occupants(), key=_cell_of)}
        empty = list(self.order[: self.vacancies])
        return {"lattice": self.lattice.fields(), "occupants": cells, "empty_cells": empty}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        self.allocate(Lattice(*fields["lattice"]))
        for instance, cell in fields["occupants"].items():
            self.put(instance, cell)
        for place, cell in enumerate(fields["empty_cells"]):
            self._move_in_order(cell, place)


def _cell_of(occupant: Occupant) -> int:
    return int(occupant.cell)


def _first_occupant(instance: Instance) -> Occupant | None:
    occupant = instance.occupant
    return occupant if isinstance(occupant, Occupant) else None


@host
def remove_from_grids(instance: Instance) -> None:
    while (occupant := _first_occupant(instance)) is not None:
        occupant.grid.remove(occupant)


@on_removed.listen
def _leave_grids(table: FlowTable, instance: Instance) -> None:
    if instance.occupant is not None:
        remove_from_grids(instance)
