"""This module has the natives of `Grid`, a lattice whose cells hold any objects."""

from typing import Final, TypeAlias

from oris.server.interp.vm.arrays import Array, array_with_room
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance, Layout
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.values import CONTAINER_BYTES, ENTRY_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import copy_bytes, select
from oris.server.library.spatial import poses
from oris.server.runtime.environment import require_alive
from oris.server.runtime.occupancy import CELL_BYTES, GridCells, Occupant, collect
from oris.server.runtime.topic import Topic
from oris.server.scheduler.rng import Rng
from oris.server.space.body import body_of
from oris.server.space.lattice import charge_for_lattice
from oris.server.space.space import Space

topic: Final = Topic("grid", "Grids and layers")
_MOVE_WORK: Final = 3  # These are costs in micro-instructions.
_SEARCH_WORK: Final = 3
_MAX_SPARE_ROOM: Final = 64  # A result is charged for its elements, so it may keep no more room.
_Square: TypeAlias = tuple[int, int, int, int]  # Its first column, width, first row and height.


@inline
def _cells(this: Instance) -> GridCells:
    cells = this.find_state(GridCells)
    if cells is None:
        raise Fault(f"{this} has no cells: its constructor must call Grid::new")
    return cells


@topic.kernel(
    "void Grid::new(int columns, int rows, bool wrap = false)", "A lattice that holds any objects."
)
@noinline
def new_grid(state: VmState, this: Instance, columns: int, rows: int, wraps: bool) -> None:
    if this.find_state(GridCells) is not None:
        raise Fault(f"{this.name} has its cells already")
    charge_for_lattice(state, columns, rows, CELL_BYTES)
    this.state(GridCells).allocate(columns, rows, wraps)


@noinline
def _move(state: VmState, cells: GridCells, instance: Instance, column: int, row: int) -> None:
    state.spend_little(_MOVE_WORK)
    occupant = cells.occupant_of(instance)
    if occupant is None:
        state.charge(ENTRY_BYTES)
        occupant = cells.new_occupant(instance)
    else:
        cells.leave(occupant)
    cells.enter(occupant, column, row)
    if instance.body is not None:
        _place_in_cell(state.singleton(Space), instance, column, row)


@noinline
def _place_in_cell(space: Space, instance: Instance, column: int, row: int) -> None:
    body = body_of(instance)
    poses.place(space, body, (column + 0.5, body.position[1], -(row + 0.5)))


@topic.kernel(
    "void Grid::put(Object object, int i, int j)",
    "Puts it in a cell, or moves it there. A situated object goes to the cell's centre.",
    assigns="position",
    subject=1,
)
@inline
def put(state: VmState, this: Instance, value: Instance | None, i: int, j: int) -> None:
    cells = _cells(this)
    _move(state, cells, require_alive(value), *cells.confined(i, j))


@topic.kernel(
    "bool Grid::moveToEmpty(Object object)",
    "Puts it in an empty cell, drawn uniformly. False if there is none.",
    assigns="position",
    subject=1,
)
def move_to_empty(state: VmState, rng: Rng, this: Instance, value: Instance | None) -> bool:
    cells, instance = _cells(this), require_alive(value)
    if cells.vacancies == 0:
        return False
    if not cells.has_order:
        state.spend(cells.size)
        cells.make_order()
    index = cells.order[rng.below(cells.vacancies)]
    _move(state, cells, instance, index % cells.columns, index // cells.columns)
    return True


@topic.kernel(
    "void Grid::remove(Object object)",
    "Takes it out, if it is in. A deleted object leaves by itself.",
)
def remove(state: VmState, this: Instance, value: Instance | None) -> None:
    state.spend_little(_MOVE_WORK)
    if value is not None and (occupant := _cells(this).occupant_of(value)) is not None:
        occupant.grid.remove(occupant)


@topic.kernel("bool Grid::has(Object object)", "Whether it is in a cell.")
@inline
def has(this: Instance, value: Instance | None) -> bool:
    cells = _cells(this)
    return value is not None and cells.occupant_of(value) is not None


@inline
def _occupant(this: Instance, value: Instance) -> Occupant:
    """Returns an instance's place. NONE and a deleted instance have none, so one test serves."""
    occupant = _cells(this).occupant_of(value)
    if occupant is None:
        raise Fault(f"{require_alive(value)} is not in {this}")
    return occupant


@topic.kernel("int Grid::columnOf(Object object)", "The i of its cell.")
@inline
def column_of(this: Instance, value: Instance) -> int:
    return _occupant(this, value).column


@topic.kernel("int Grid::rowOf(Object object)", "The j of its cell.")
@inline
def row_of(this: Instance, value: Instance) -> int:
    return _occupant(this, value).row


@topic.kernel("bool Grid::isEmpty(int i, int j)", "Whether a cell holds nothing.")
@inline
def is_empty(this: Instance, i: int, j: int) -> bool:
    cells = _cells(this)
    return cells.cell(cells.index(i, j)).count == 0


@topic.kernel(
    "Object[] Grid::at(Class<Object> className, int i, int j)",
    "Those of that class in a cell, in order of arrival.",
)
def at(state: VmState, this: Instance, class_name: Text, i: int, j: int) -> Array:
    cells = _cells(this)
    index, kind = cells.index(i, j), state.require_class_named(class_name)
    count = cells.cell(index).count
    state.spend(_SEARCH_WORK + count)
    found = array_with_room(state.objects_type, count + 1)
    return _finished(state, found, collect(cells, index, kind, True, found, 0))


@topic.kernel(
    "Object[] Grid::around(Class<Object> className, int i, int j, int radius = 1)",
    "Those in the square of that radius round a cell, without the cell itself.",
)
def around(state: VmState, this: Instance, class_name: Text, i: int, j: int, radius: int) -> Array:
    if radius < 0:
        raise Fault(f"a radius cannot be {radius}")
    cells, kind = _cells(this), state.require_class_named(class_name)
    column, row = cells.confined(i, j)
    west, width = cells.span(column, radius, cells.columns)
    south, height = cells.span(row, radius, cells.rows)
    square, centre = (west, width, south, height), row * cells.columns + column
    is_whole = (west + width <= cells.columns) & (south + height <= cells.rows)
    if not (is_whole and cells.is_sparse()):
        return _search_cells(state, cells, square, centre, kind)
    if not cells.has_heads:  # This happens once, and the grid's constructor has paid for it.
        cells.make_heads()
    if len(kind.descendants) == 1:  # Each of the two calls compiles to a loop of its own.
        return _search_heads(state, cells, square, centre, kind, has_subclasses=False)
    return _search_heads(state, cells, square, centre, kind, has_subclasses=True)


@inline
def _search_heads(
    state: VmState,
    cells: GridCells,
    square: _Square,
    centre: int,
    kind: Layout,
    has_subclasses: bool,
) -> Array:
    """Searches a square that does not wrap, in a grid where no cell is shared."""
    west, width, south, height = square
    state.spend(_SEARCH_WORK + (width * height >> 2))
    found = array_with_room(state.objects_type, min(width * height, cells.occupant_count) + 1)
    items, heads, length = found.items, cells.heads, 0
    start, hidden = south * cells.columns + west, heads[centre]
    heads[centre] = hidden[0], state.at(Layout, 0)  # So no other cell need be compared with it.
    for _ in range(height):
        for index in range(start, start + width):
            instance, its_kind = heads[index]
            items[length] = instance.address
            length += its_kind.is_a(kind) if has_subclasses else its_kind is kind
        start += cells.columns
    heads[centre] = hidden
    return _finished(state, found, length)


@noinline
def _search_cells(
    state: VmState, cells: GridCells, square: _Square, centre: int, kind: Layout
) -> Array:
    _, width, _, height = square
    state.spend(_SEARCH_WORK + width * height)
    count = length = 0
    for up in range(height):
        for across in range(width):
            count += cells.cell(_index_in(cells, square, across, up)).count
    state.spend(count)
    found = array_with_room(state.objects_type, count + 1)
    for up in range(height):
        for across in range(width):
            index = _index_in(cells, square, across, up)
            length = collect(cells, index, kind, index != centre, found, length)
    return _finished(state, found, length)


@inline
def _index_in(cells: GridCells, square: _Square, across: int, up: int) -> int:
    """Returns the number of a square's cell. A square wraps at most once."""
    column, row = square[0] + across, square[2] + up
    column -= select(column < cells.columns, 0, cells.columns)
    row -= select(row < cells.rows, 0, cells.rows)
    return row * cells.columns + column


@inline
def _finished(state: VmState, found: Array, length: int) -> Array:
    state.charge(CONTAINER_BYTES + WORD_BYTES * length)
    found.length = length
    return found if found.capacity <= length + _MAX_SPARE_ROOM else _trimmed(found)


@noinline
def _trimmed(array: Array) -> Array:
    trimmed = array_with_room(array.descriptor, array.length)
    copy_bytes(array, trimmed.items.address, array.items.address, WORD_BYTES * array.length)
    trimmed.length = array.length
    return trimmed
