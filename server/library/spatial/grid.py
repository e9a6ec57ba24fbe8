"""This module has the natives of `Grid`, a lattice whose cells hold any objects."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.library.spatial import poses
from oris.server.runtime.binding import Raw, as_instance
from oris.server.runtime.environment import Environment, require_alive
from oris.server.runtime.native_state import find_state, state_of
from oris.server.runtime.occupancy import CELL_BYTES, GridCells, Occupant
from oris.server.runtime.topic import Topic
from oris.server.space.body import body_of
from oris.server.space.lattice import new_lattice

topic: Final = Topic("grid", "Grids and layers")


def _cells(this: object) -> GridCells:
    cells = find_state(as_instance(this), GridCells)
    if cells is None:
        raise Fault(f"{this} has no cells: its constructor must call Grid::new")
    return cells


def _occupant(this: object, value: object) -> Occupant:
    occupant = _cells(this).occupant_of(require_alive(value))
    if occupant is None:
        raise Fault(f"{value} is not in {this}")
    return occupant


def _put(env: Environment, cells: GridCells, instance: Instance, cell: i64) -> None:
    if cells.occupant_of(instance) is None:
        env.state.charge(ENTRY_BYTES)
    env.state.spend(10)
    cells.put(instance, cell)
    if instance.body is not None:
        body, columns = body_of(instance), cells.lattice.columns
        x, y = float(cell % columns) + 0.5, float(cell // columns) + 0.5  # The cell's centre.
        poses.place(env, body, (x, body.position[1], -y))


class _Put(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells = _cells(flow.refs[r])
        instance = require_alive(flow.refs[r + 1])
        _put(self.env, cells, instance, cells.lattice.cell(flow.ints[i], flow.ints[i + 1]))


class _MoveToEmpty(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells, instance = _cells(flow.refs[r]), require_alive(flow.refs[r + 1])
        flow.ints[i] = min(cells.vacancies, i64(1))  # The result is true if any cell is empty.
        if cells.vacancies > 0:
            _put(self.env, cells, instance, cells.order[self.env.rng.below(cells.vacancies)])


class _ColumnOf(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        occupant = _occupant(flow.refs[r], flow.refs[r + 1])
        flow.ints[i] = occupant.cell % occupant.grid.lattice.columns


class _RowOf(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        occupant = _occupant(flow.refs[r], flow.refs[r + 1])
        flow.ints[i] = occupant.cell // occupant.grid.lattice.columns


class _IsEmpty(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        cells = _cells(flow.refs[r])
        cell = cells.lattice.cell(flow.ints[i], flow.ints[i + 1])
        flow.ints[i] = 1 if cells.contents[cell] is None else 0


class _At(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        env, cells = self.env, _cells(flow.refs[r])
        cell, found = cells.lattice.cell(flow.ints[i], flow.ints[i + 1]), env.space.results.clear()
        cells.collect(cell, cell + 1, -1, env.state.require_class(str(flow.refs[r + 1])), found)
        flow.refs[r] = env.new_object_array(found.as_found())


class _Around(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        env, radius = self.env, flow.ints[i + 2]
        if radius < 0:
            raise Fault(f"a radius cannot be {radius}")
        cells, kind = _cells(flow.refs[r]), env.state.require_class(str(flow.refs[r + 1]))
        lattice, found = cells.lattice, env.space.results.clear()
        columns, centre = lattice.columns, lattice.cell(flow.ints[i], flow.ints[i + 1])
        first_column, width = lattice.span(centre % columns, radius, columns)
        first_row, height = lattice.span(centre // columns, radius, lattice.rows)
        env.state.spend(width * height)
        before_the_edge = min(width, columns - first_column % columns)  # The rest wraps round.
        for row in range(first_row, first_row + height):
            start = lattice.cell(first_column, row)
            cells.collect(start, start + before_the_edge, centre, kind, found)
            if before_the_edge < width:
                start = lattice.cell(0, row)
                cells.collect(start, start + width - before_the_edge, centre, kind, found)
        flow.refs[r] = env.new_object_array(found.as_found())


@topic.native(
    "void Grid::new(int columns, int rows, bool wrap = false)", "A lattice that holds any objects."
)
def new_grid(env: Environment, this: Instance, columns: int, rows: int, wrap: bool) -> None:
    if find_state(this, GridCells) is not None:
        raise Fault(f"{this.name} has its cells already")
    lattice = new_lattice(env.state, columns, rows, wrap, CELL_BYTES)
    state_of(this, GridCells).allocate(lattice)


topic.add(
    "void Grid::put(Object object, int i, int j)",
    "Puts it in a cell, or moves it there. A situated object goes to the cell's centre.",
    _Put,
    assigns="position",
    subject=1,
)
topic.add(
    "bool Grid::moveToEmpty(Object object)",
    "Puts it in an empty cell, drawn uniformly. False if there is none.",
    _MoveToEmpty,
    assigns="position",
    subject=1,
)


@topic.native(
    "void Grid::remove(Object object)",
    "Takes it out, if it is in. A deleted object leaves by itself.",
)
def remove(env: Environment, this: Instance, value: object) -> None:
    if isinstance(value, Instance) and (occupant := _cells(this).occupant_of(value)) is not None:
        occupant.grid.remove(occupant)


@topic.native("bool Grid::has(Object object)", "Whether it is in a cell.")
def has(env: Environment, this: Instance, value: object) -> bool:
    cells = _cells(this)
    return isinstance(value, Instance) and cells.occupant_of(value) is not None


topic.add("int Grid::columnOf(Object object)", "The i of its cell.", _ColumnOf)
topic.add("int Grid::rowOf(Object object)", "The j of its cell.", _RowOf)
topic.add("bool Grid::isEmpty(int i, int j)", "Whether a cell holds nothing.", _IsEmpty)
topic.add(
    "Object[] Grid::at(Class<Object> className, int i, int j)",
    "Those of that class in a cell, in order of arrival.",
    _At,
)
topic.add(
    "Object[] Grid::around(Class<Object> className, int i, int j, int radius = 1)",
    "Those in the square of that radius round a cell, without the cell itself.",
    _Around,
)
