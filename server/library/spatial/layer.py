"""This module has the natives of `Layer`, a scalar field that is drawn on the ground."""

import math
from array import array
from typing import Any, ClassVar, Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance, InstanceState
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.records import Buffer
from oris.server.library.vectors import Point
from oris.server.runtime.native_state import NativeState, StateFormat
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.runtime.topic import Topic
from oris.server.space.algebra import ZERO, Vector, maximum, minimum, to_plane
from oris.server.space.body import check_number, check_vector
from oris.server.space.lattice import Lattice, charge_for_lattice

topic: Final = Topic("layer", "Grids and layers")
_CELL_BYTES: Final = 2 * WORD_BYTES  # `diffuse` needs a second copy.
_EDGE_WORK: Final = 8  # Diffusing a cell at the edge costs this many micro-instructions.
_EARTH: Final = 0.45, 0.36, 0.24
_GRASS: Final = 0.25, 0.65, 0.2


class LayerCells(Lattice, NativeState, tag=30):
    """This state holds a `Layer`'s values, and how they are drawn."""

    format: ClassVar = StateFormat("layer", 1, "lattice values colors range visible")

    values: Buffer[float]
    spare: Buffer[float]  # `diffuse` writes here, and swaps the two. The first call allocates it.
    colors: tuple[Vector, Vector]  # Red, green and blue for the low end, and then for the high.
    range: tuple[float, float]  # Those colours' values. If they are equal, they follow the cells.
    is_hidden: bool

    def allocate(self, columns: int, rows: int, wraps: bool) -> None:
        self.values = new_buffer(self, Buffer[float], columns * rows)
        self.columns, self.rows, self.wraps = columns, rows, wraps
        self.spare = self.at(Buffer[float], 0)

    @inline
    def index_at(self, point: Point) -> int:
        """Returns the cell under a point, or the nearest cell if the layer does not wrap."""
        i, j = math.floor(check_number(point[0])), math.floor(check_number(point[1]))
        if self.wraps:
            return self.index(i, j)
        return max(0, min(j, self.rows - 1)) * self.columns + max(0, min(i, self.columns - 1))

    def fields(self) -> dict[str, Any]:
        low, high = self.range
        return {
            "lattice": self.stored_shape(),
            "values": self.values.values(self.size),
            "colors": [*self.colors[0], *self.colors[1]],
            "range": [low, high] if low < high else [],
            "visible": not self.is_hidden,
        }

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        (columns, rows, wraps), values = fields["lattice"], array("d", fields["values"])
        if not 0 < columns <= columns * rows == len(values):
            raise ValueError("a layer's values do not fit its lattice")
        self.allocate(columns, rows, wraps)
        self.values.raw(len(values))[:] = values
        self.colors = fields["colors"][:3], fields["colors"][3:]
        self.range, self.is_hidden = fields["range"] or (0.0, 0.0), not fields["visible"]


@on_state_visited.listen
def _measure(walk: HeapWalk, state: InstanceState) -> None:
    if isinstance(state, LayerCells):
        walk.byte_size += _CELL_BYTES * state.size


@inline
def _cells(this: Instance) -> LayerCells:
    cells = this.find_state(LayerCells)
    if cells is None:
        raise Fault(f"{this} has no cells: its constructor must call Layer::new")
    return cells


@topic.kernel(
    "void Layer::new(int columns, int rows, bool wrap = false)",
    "A float for each cell, all 0. Cell (i, j) covers [i, i+1) x [j, j+1) of the plane.",
)
@noinline
def new_layer(state: VmState, this: Instance, columns: int, rows: int, wraps: bool) -> None:
    charge_for_lattice(state, columns, rows, _CELL_BYTES)
    if this.find_state(LayerCells) is None:
        this.state(LayerCells).colors = _EARTH, _GRASS
    _cells(this).allocate(columns, rows, wraps)


@topic.kernel("float Layer::get(int i, int j)", "A cell's value.")
@inline
def get_value(this: Instance, i: int, j: int) -> float:
    cells = _cells(this)
    return cells.values[cells.index(i, j)]


@topic.kernel("void Layer::set(int i, int j, float value)", "Sets it.")
@inline
def set_value(this: Instance, i: int, j: int, value: float) -> None:
    cells = _cells(this)
    cells.values[cells.index(i, j)] = value


@topic.kernel("float Layer::valueAt(vec3 p)")
def value_under(this: Instance, point: Vector) -> float:
    return value_at(this, to_plane(point))


@topic.kernel(
    "float Layer::valueAt(vec2 p)", "The value of the cell under a point, or of the nearest."
)
def value_at(this: Instance, point: Point) -> float:
    cells = _cells(this)
    return cells.values[cells.index_at(point)]


@topic.kernel("void Layer::addAt(vec3 p, float amount)")
def add_under(this: Instance, point: Vector, amount: float) -> None:
    add_at(this, to_plane(point), amount)


@topic.kernel("void Layer::addAt(vec2 p, float amount)", "Adds to that cell.")
def add_at(this: Instance, point: Point, amount: float) -> None:
    cells = _cells(this)
    cells.values[cells.index_at(point)] += amount


@topic.kernel("void Layer::scale(float factor)", "Multiplies every cell.")
@noinline
def scale(state: VmState, this: Instance, factor: float) -> None:
    cells = _cells(this)
    state.spend(cells.size // 8)
    values = cells.values
    for index in range(cells.size):
        values[index] *= factor


@topic.kernel("float Layer::sum()", "The total of all cells.")
@noinline
def total(state: VmState, this: Instance) -> float:
    cells, result = _cells(this), 0.0
    state.spend(cells.size // 4)
    for index in range(cells.size):
        result += cells.values[index]
    return result


@topic.kernel(
    "void Layer::diffuse(float share)",
    "Each cell gives an eighth of that share to each neighbour. At a hard edge it keeps the rest.",
)
def diffuse(state: VmState, this: Instance, share: float) -> None:
    if not 0.0 <= share <= 1.0:
        raise Fault(f"a share is from 0 to 1, found {share!r}")
    cells = _cells(this)
    columns, rows = cells.columns, cells.rows
    state.spend(cells.size // 2 + _EDGE_WORK * 2 * (columns + rows))
    if cells.spare.address == 0:
        cells.spare = new_buffer(cells, Buffer[float], cells.size)
    for j in range(rows):
        is_inner = 0 < j < rows - 1
        if is_inner:
            _diffuse_inner_cells(cells, j, share)
        for i in range(0, columns, max(columns - 1, 1) if is_inner else 1):
            _diffuse_edge_cell(cells, i, j, share)
    cells.values, cells.spare = cells.spare, cells.values


@noinline
def _diffuse_inner_cells(cells: LayerCells, j: int, share: float) -> None:
    """Diffuses a row without its ends. It adds in the order that `_diffuse_edge_cell` does."""
    old, new, columns = cells.values, cells.spare, cells.columns
    for index in range(j * columns + 1, (j + 1) * columns - 1):
        own = old[index]
        gained = _add_differences(0.0, old, index - columns, own)
        gained = _add_differences(gained, old, index, own)
        gained = _add_differences(gained, old, index + columns, own)
        new[index] = own + gained * share * 0.125


@inline
def _add_differences(total: float, values: Buffer[float], middle: int, own: float) -> float:
    return total + (values[middle - 1] - own) + (values[middle] - own) + (values[middle + 1] - own)


@noinline
def _diffuse_edge_cell(cells: LayerCells, i: int, j: int, share: float) -> None:
    own, gained = cells.values[cells.index(i, j)], 0.0
    for row in range(j - 1, j + 2):
        for column in range(i - 1, i + 2):
            if cells.wraps or cells.contains(column, row):
                gained += cells.values[cells.index(column, row)] - own
    cells.spare[cells.index(i, j)] = own + gained * share * 0.125


@topic.kernel(
    "void Layer::setColors(vec3 low, vec3 high)", "The colours at the two ends of its scale."
)
def set_colors(this: Instance, low: Vector, high: Vector) -> None:
    _cells(this).colors = _color(low), _color(high)


def _color(channels: Vector) -> Vector:
    return maximum(ZERO, minimum(check_vector(channels), (1.0, 1.0, 1.0)))


@topic.kernel(
    "void Layer::setRange(float low, float high)",
    "The values at those ends. Until then they follow the cells.",
)
def set_range(this: Instance, low: float, high: float) -> None:
    if not check_number(low) < check_number(high):
        raise Fault(f"the range {low!r} to {high!r} is empty")
    _cells(this).range = low, high


@topic.kernel("void Layer::setVisible(bool visible)", "Whether it is drawn.")
def set_visible(this: Instance, visible: bool) -> None:
    _cells(this).is_hidden = not visible
