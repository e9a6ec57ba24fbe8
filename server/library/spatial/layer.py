"""This module has the natives of `Layer`, a scalar field that is drawn on the ground."""

import math
from typing import Any, ClassVar, Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.library.vectors import Point
from oris.server.runtime.binding import Raw, as_instance
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.runtime.topic import Topic
from oris.server.space.algebra import Vector, to_plane
from oris.server.space.body import check_number
from oris.server.space.lattice import Lattice, new_lattice

topic: Final = Topic("layer", "Grids and layers")


class LayerCells(NativeState):
    """This state holds a `Layer`'s values, and how they are drawn."""

    format: ClassVar = StateFormat("layer", 1, "lattice values colors range visible")

    def __init__(self) -> None:
        self.lattice = Lattice(0, 0, False)
        self.values = vec[float]()
        self.colors = [0.45, 0.36, 0.24, 0.25, 0.65, 0.2]  # RGB for low (earth), then high (grass).
        self.range: list[float] = []  # Those colours' values, or empty to follow the cells.
        self.visible = True

    def cell_at(self, point: Point) -> i64:
        """Returns the cell under a point, or the nearest cell if the layer does not wrap."""
        lattice = self.lattice
        i: i64 = math.floor(check_number(point[0]))
        j: i64 = math.floor(check_number(point[1]))
        if lattice.wrap:
            return lattice.cell(i, j)
        return lattice.cell(max(0, min(i, lattice.columns - 1)), max(0, min(j, lattice.rows - 1)))

    def byte_size(self) -> int:
        return int(2 * WORD_BYTES * len(self.values))  # `diffuse` needs a second copy.

    def fields(self) -> dict[str, Any]:
        style = {"colors": self.colors, "range": self.range, "visible": self.visible}
        return {"lattice": self.lattice.fields(), "values": list(self.values), **style}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        self.lattice, self.values = Lattice(*fields["lattice"]), vec[float](fields["values"])
        self.colors, self.range, self.visible = fields["colors"], fields["range"], fields["visible"]


def _cells(this: object) -> LayerCells:
    cells = find_state(as_instance(this), LayerCells)
    if cells is None:
        raise Fault(f"{this} has no cells: its constructor must call Layer::new")
    return cells


@topic.native(
    "void Layer::new(int columns, int rows, bool wrap = false)",
    "A float for each cell, all 0. Cell (i, j) covers [i, i+1) x [j, j+1) of the plane.",
)
def new_layer(env: Environment, this: Instance, columns: int, rows: int, wrap: bool) -> None:
    lattice = new_lattice(env.state, columns, rows, wrap, 2 * WORD_BYTES)
    cells = state_of(this, LayerCells)
    cells.lattice, cells.values = lattice, vec[float]([0.0] * lattice.size)


class _Get(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells = _cells(flow.refs[r])
        flow.floats[f] = cells.values[cells.lattice.cell(flow.ints[i], flow.ints[i + 1])]


topic.add("float Layer::get(int i, int j)", "A cell's value.", _Get)


class _Set(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells = _cells(flow.refs[r])
        cells.values[cells.lattice.cell(flow.ints[i], flow.ints[i + 1])] = flow.floats[f]


topic.add("void Layer::set(int i, int j, float value)", "Sets it.", _Set)


@topic.native("float Layer::valueAt(vec3 p)")
def value_under(env: Environment, this: Instance, point: Vector) -> float:
    cells = _cells(this)
    return cells.values[cells.cell_at(to_plane(point))]


class _ValueAt(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells = _cells(flow.refs[r])
        flow.floats[f] = cells.values[cells.cell_at((flow.floats[f], flow.floats[f + 1]))]


topic.add(
    "float Layer::valueAt(vec2 p)",
    "The value of the cell under a point, or of the nearest.",
    _ValueAt,
)


@topic.native("void Layer::addAt(vec3 p, float amount)")
def add_under(env: Environment, this: Instance, point: Vector, amount: float) -> None:
    cells = _cells(this)
    cells.values[cells.cell_at(to_plane(point))] += amount


class _AddAt(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells = _cells(flow.refs[r])
        cells.values[cells.cell_at((flow.floats[f], flow.floats[f + 1]))] += flow.floats[f + 2]


topic.add("void Layer::addAt(vec2 p, float amount)", "Adds to that cell.", _AddAt)


@topic.native("void Layer::scale(float factor)", "Multiplies every cell.")
def scale(env: Environment, this: Instance, factor: float) -> None:
    values = _cells(this).values
    env.state.spend(len(values) // 4)
    for cell in range(len(values)):
        values[cell] *= factor


@topic.native("float Layer::sum()", "The total of all cells.")
def total(env: Environment, this: Instance) -> float:
    values = _cells(this).values
    env.state.spend(len(values) // 4)
    result = 0.0
    for value in values:
        result += value
    return result


@topic.native(
    "void Layer::diffuse(float share)",
    "Each cell gives an eighth of that share to each neighbour. At a hard edge it keeps the rest.",
)
def diffuse(env: Environment, this: Instance, share: float) -> None:
    if not 0.0 <= share <= 1.0:
        raise Fault(f"a share is from 0 to 1, found {share!r}")
    cells = _cells(this)
    lattice, old = cells.lattice, cells.values
    env.state.spend(4 * len(old))
    new = vec[float]([0.0] * len(old))
    for j in range(lattice.rows):
        for i in range(lattice.columns):
            own, gained = old[j * lattice.columns + i], 0.0
            for row in range(j - 1, j + 2):
                for column in range(i - 1, i + 2):
                    if lattice.wrap or lattice.contains(column, row):
                        gained += old[lattice.cell(column, row)] - own
            new[j * lattice.columns + i] = own + gained * share * 0.125
    cells.values = new


@topic.native(
    "void Layer::setColors(vec3 low, vec3 high)", "The colours at the two ends of its scale."
)
def set_colors(env: Environment, this: Instance, low: Vector, high: Vector) -> None:
    _cells(this).colors = [max(0.0, min(check_number(channel), 1.0)) for channel in [*low, *high]]


@topic.native(
    "void Layer::setRange(float low, float high)",
    "The values at those ends. Until then they follow the cells.",
)
def set_range(env: Environment, this: Instance, low: float, high: float) -> None:
    if not check_number(low) < check_number(high):
        raise Fault(f"the range {low!r} to {high!r} is empty")
    _cells(this).range = [low, high]


@topic.native("void Layer::setVisible(bool visible)", "Whether it is drawn.")
def set_visible(env: Environment, this: Instance, visible: bool) -> None:
    _cells(this).visible = visible
