"""This module has the arithmetic of cells that oRis's `Grid` and `Layer` share."""

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.state import VmState


class Lattice:
    """A lattice numbers the cells of a rectangle row by row, and may wrap at its edges."""

    def __init__(self, columns: i64, rows: i64, wrap: bool) -> None:
        self.columns = columns
        self.rows = rows
        self.wrap = wrap
        self.size = columns * rows

    def fields(self) -> list[object]:
        return [int(self.columns), int(self.rows), self.wrap]

    def contains(self, i: i64, j: i64) -> bool:
        return 0 <= i < self.columns and 0 <= j < self.rows

    def cell(self, i: i64, j: i64) -> i64:
        """Returns the number of the cell in column i and row j, wrapping or raising if outside."""
        return j * self.columns + i if self.contains(i, j) else self._wrapped_cell(i, j)

    def _wrapped_cell(self, i: i64, j: i64) -> i64:
        if not self.wrap:
            raise Fault(f"({i}, {j}) is outside a lattice of {self.columns} by {self.rows}")
        return j % self.rows * self.columns + i % self.columns

    def span(self, centre: i64, radius: i64, size: i64) -> tuple[i64, i64]:
        """Returns the start and the length of a neighbourhood on one axis, with no repeats."""
        radius = min(radius, size)
        if self.wrap:
            count = min(2 * radius + 1, size)
            return i64(0) if count == size else centre - radius, count
        first = max(centre - radius, i64(0))
        return first, min(centre + radius + 1, size) - first


def new_lattice(state: VmState, columns: int, rows: int, wrap: bool, cell_bytes: i64) -> Lattice:
    if columns < 1 or rows < 1:
        raise Fault(f"a lattice cannot be {columns} by {rows}")
    state.charge_items(min(columns * rows, 1 << 50), cell_bytes)  # The cap keeps it within an i64.
    return Lattice(columns, rows, wrap)
