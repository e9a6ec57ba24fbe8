"""Who is in which cell of a grid."""

from typing import Any, ClassVar, Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.interp.vm.heap import ENTRY_BYTES, Instance, Layout
from oris.server.runtime.native_state import NativeState, StateFormat
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.space.lattice import Lattice
from oris.server.space.query_results import QueryResults

CELL_BYTES: Final = 24


class Occupant:
    """One instance's place in one grid."""

    def __init__(self, instance: Instance, cells: "GridCells") -> None:
        self.instance = instance
        self.next: Occupant | None = None  # In its cell, in order of arrival.
        self.previous: Occupant | None = None  # The first one's is the last, unless it is alone.
        self.grid = cells
        self.cell: i64 = -1
        self.others: dict[GridCells, Occupant] | None = (
            None  # An instance's first seat lists its others.
        )


class GridCells(NativeState):
    format: ClassVar = StateFormat(
        "grid", 1, lattice="lattice", occupants="places", empty_cells="empty"
    )

    def __init__(self) -> None:
        self.lattice = Lattice(0, 0, False)
        # For each cell: None, its only occupant, or the first seat of several.
        self.contents: list[object] = []
        self.occupant_count: i64 = 0
        self.vacancies: i64 = 0
        # Every cell, the empty ones first: neither a draw nor a walk of the rest has to search.
        self.order = vec[i64]()
        self.in_order = vec[i64]()

    def allocate(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.contents = [None] * int(lattice.size)
        self.vacancies = lattice.size
        self.order = vec[i64]([cell for cell in range(lattice.size)])  # noqa: C416
        self.in_order = self.order[:]

    def _move_in_order(self, cell: i64, place: i64) -> None:
        """It changes places with the cell that is there."""
        other, old_place = self.order[place], self.in_order[cell]
        self.order[old_place], self.in_order[other] = other, old_place
        self.order[place], self.in_order[cell] = cell, place

    def occupant_of(self, instance: Instance) -> Occupant | None:
        first = _first_occupant(instance)
        if first is None or first.grid is self:
            return first
        return None if first.others is None else first.others.get(self)

    def _new_occupant(self, instance: Instance) -> Occupant:
        seat, first = Occupant(instance, self), _first_occupant(instance)
        self.occupant_count += 1
        if first is None:
            instance.occupant = seat
        elif first.others is None:
            first.others = {self: seat}
        else:
            first.others[self] = seat
        return seat

    def put(self, instance: Instance, cell: i64) -> None:
        seat = self.occupant_of(instance)
        if seat is None:
            seat = self._new_occupant(instance)
        else:
            self._leave(seat)
        seat.cell, content = cell, self.contents[cell]
        if content is None:
            self.contents[cell] = instance
            self.vacancies -= 1
            self._move_in_order(cell, self.vacancies)
        else:
            first = self.contents[cell] = self._first_in(content)
            latest = seat.previous = first if first.previous is None else first.previous
            latest.next = first.previous = seat

    def _first_in(self, content: object) -> Occupant:
        seat = self.occupant_of(content) if isinstance(content, Instance) else content
        assert isinstance(seat, Occupant)
        return seat

    def remove(self, seat: Occupant) -> None:
        self._leave(seat)
        self.occupant_count -= 1
        first = _first_occupant(seat.instance)
        others = None if first is None else first.others
        if not others:
            seat.instance.occupant = None
        elif first is seat:
            _, heir = others.popitem()
            seat.instance.occupant, heir.others = heir, others
        else:
            del others[self]

    def _leave(self, seat: Occupant) -> None:
        cell, after, before = seat.cell, seat.next, seat.previous
        if before is None:
            self.contents[cell] = None
            self._move_in_order(cell, self.vacancies)
            self.vacancies += 1
            return
        first = self._first_in(self.contents[cell])
        if first is seat and after is not None:
            first = after
        else:
            before.next = after
        (first if after is None else after).previous = before
        seat.next = seat.previous = None
        if first.next is None:
            first.previous = None
        self.contents[cell] = first.instance if first.next is None else first

    def collect(self, start: i64, end: i64, but: i64, kind: Layout, found: QueryResults) -> None:
        """Those of that class in a run of cells, but for one cell."""
        occupants = self.contents
        for cell in range(start, end):
            content = occupants[cell]
            if cell == but or content is None:
                continue
            if isinstance(content, Instance):
                if content.kind is kind or content.kind.is_a(kind):
                    found.add(content)
                continue
            seat: Occupant | None = self._first_in(content)
            while seat is not None:
                if seat.instance.kind.is_a(kind):
                    found.add(seat.instance)
                seat = seat.next

    def _occupants(self) -> list[Occupant]:
        """Cell by cell, in an order that a snapshot does not keep."""
        seats = []
        for place in range(self.vacancies, self.lattice.size):
            seat: Occupant | None = self._first_in(self.contents[self.order[place]])
            while seat is not None:
                seats.append(seat)
                seat = seat.next
        return seats

    def references(self) -> list[object]:
        return [seat.instance for seat in self._occupants()]

    def byte_size(self) -> int:
        return int(CELL_BYTES * self.lattice.size + ENTRY_BYTES * self.occupant_count)

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        for seat in self._occupants():
            self.remove(seat)

    def fields(self) -> dict[str, Any]:
        places = {seat.instance: _cell_of(seat) for seat in sorted(self._occupants(), key=_cell_of)}
        empty = list(self.order[: self.vacancies])
        return {"lattice": self.lattice.fields(), "places": places, "empty": empty}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        self.allocate(Lattice(*fields["lattice"]))
        for instance, cell in fields["places"].items():
            self.put(instance, cell)
        for place, cell in enumerate(fields["empty"]):
            self._move_in_order(cell, place)


def _cell_of(seat: Occupant) -> int:
    return int(seat.cell)


def _first_occupant(instance: Instance) -> Occupant | None:
    seat = instance.occupant
    return seat if isinstance(seat, Occupant) else None


def remove_from_grids(instance: Instance) -> None:
    """Takes it out of every grid."""
    while (seat := _first_occupant(instance)) is not None:
        seat.grid.remove(seat)
