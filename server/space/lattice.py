"""This module has the arithmetic of cells that oRis's `Grid` and `Layer` share."""

from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import InstanceState
from oris.server.interp.vm.state import VmState
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.types import u32

_MAX_SIDE: Final = 1 << 31  # No memory holds a longer side, and the area still fits in an int.


class Lattice(InstanceState):
    """A lattice numbers the cells of a rectangle row by row, and may wrap at its edges."""

    wraps: bool
    columns: u32
    rows: u32

    @property
    def size(self) -> int:
        return self.columns * self.rows

    @inline
    def contains(self, i: int, j: int) -> bool:
        return is_index(i, self.columns) & is_index(j, self.rows)

    @inline
    def confined(self, i: int, j: int) -> tuple[int, int]:
        """Returns a column and a row, wrapping or raising if they are outside."""
        return (i, j) if self.contains(i, j) else self._wrapped(i, j)

    @noinline
    def _wrapped(self, i: int, j: int) -> tuple[int, int]:
        if not self.wraps:
            raise Fault(f"({i}, {j}) is outside a lattice of {self.columns} by {self.rows}")
        return i % self.columns, j % self.rows

    @inline
    def index(self, i: int, j: int) -> int:
        """Returns the number of the cell in column i and row j, wrapping or raising if outside."""
        column, row = self.confined(i, j)
        return row * self.columns + column

    @inline
    def span(self, centre: int, radius: int, size: int) -> tuple[int, int]:
        """Returns the start and the length of a neighbourhood on one axis, with no repeats.

        The start is inside the lattice, but the end is past it if the neighbourhood wraps.
        """
        radius = min(radius, size)
        first = centre - radius
        if self.wraps:
            count = min(2 * radius + 1, size)
            return 0 if count == size else first + size * (first < 0), count
        return max(first, 0), min(centre + radius + 1, size) - max(first, 0)

    def stored_shape(self) -> list[object]:
        """Returns what a snapshot keeps of it. It is for Python alone."""
        return [self.columns, self.rows, self.wraps]


def charge_for_lattice(state: VmState, columns: int, rows: int, cell_bytes: int) -> None:
    if columns < 1 or rows < 1:
        raise Fault(f"a lattice cannot be {columns} by {rows}")
    state.charge_items(min(columns, _MAX_SIDE) * min(rows, _MAX_SIDE), cell_bytes)
