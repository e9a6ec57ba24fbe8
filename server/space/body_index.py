"""This module decides which indexes a class's bodies get, and keeps those current.

A hash grid is the fastest, but serves one level of ranges, and slows down among crowds that are not
found. A k-d tree serves any query in about logarithmic time. Both are caches that give the same
results, so each is built when it is wanted, and dropped when it is idle or, for a grid, wasteful.
Grids are built on credit, which the tree's queries repay. So no program can make the work of
building exceed a multiple of what it has been charged.
"""

from typing import Final, cast

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import unlikely
from oris.server.kernel.lists import List
from oris.server.kernel.records import Tagged
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.hash_grid import HashGrid, new_grid
from oris.server.space.kd_tree import KdEntry, KdTree, new_tree

_MAX_GRIDS: Final = 6
_MAX_IDLE_MOVES: Final = 16  # An index is dropped when each body has moved this often unsought.
_MAX_DOUBLINGS: Final = 8  # Each wasteful grid doubles the debt for the next, up to this often.
# These estimate work in micro-instructions.
_BUILDING_WORK: Final = 16  # A grid takes this for each body,
_TREE_SEARCH_WORK: Final = 100  # a tree this for each query,
_TREE_FIND_WORK: Final = 8  # and this for each result, with its share of the sort.


class BodyIndex(Tagged, tag=10):
    """A body index finds the bodies of exactly one class, ghosts included."""

    kind: Layout
    rows: List[Body | None]  # These are the bodies of all classes.
    first_grid: HashGrid | None
    tree: KdTree | None
    size: int
    grid_count: int
    idle_moves: int  # The moves since the tree's last query.
    debt: int  # The work of building grids that has yet to be repaid.
    failures: int  # How many grids were wasteful.

    # Upkeep.

    @inline
    def add(self, body: Body) -> None:
        self.size += 1
        if self.first_grid is not None or self.tree is not None:
            self._add_to_indexes(body)

    @noinline
    def _add_to_indexes(self, body: Body) -> None:
        grid = self.first_grid
        while grid is not None:
            grid.add(body)
            grid = self._review(grid)
        if self.tree is not None:
            body.ensure_details().entry = self.tree.add(body, 0.0)

    def remove(self, body: Body) -> None:
        self.size -= 1
        grid, details = self.first_grid, body.details
        while grid is not None:
            grid.remove(body, body.position)
            grid = self._review(grid)
        if details is not None and details.entry is not None:
            cast(KdEntry, details.entry).remove()
            details.entry = None

    @inline
    def move(self, body: Body, old: Vector) -> None:
        grid = self.first_grid
        while grid is not None:
            grid.move(body, old)
            grid = self._review(grid)
        if self.tree is not None:
            self._move_in_tree(body)

    @noinline
    def _move_in_tree(self, body: Body) -> None:
        self.idle_moves += 1
        cast(KdEntry, body.ensure_details().entry).update()
        if self.idle_moves > _MAX_IDLE_MOVES * len(self.rows):
            self.tree = None
            for each in self._bodies():
                each.ensure_details().entry = None

    @inline
    def _review(self, grid: HashGrid) -> HashGrid | None:
        """Drops a grid that has just been changed if it is idle or wasteful. Returns the next."""
        grid.idle_moves += 1
        if unlikely((grid.credit < 0) | (grid.idle_moves > _MAX_IDLE_MOVES * len(self.rows))):
            self._drop(grid)
        return grid.next

    @noinline
    def _drop(self, grid: HashGrid) -> None:
        if grid.credit < 0:
            self.debt += self._building_work() << min(self.failures, _MAX_DOUBLINGS)
            self.failures += 1
        else:  # The moves have paid for it.
            self.debt = max(self.debt - self._building_work(), 0)
        self.grid_count -= 1
        before = self.first_grid
        if before is grid:
            self.first_grid = grid.next
        else:
            while cast(HashGrid, before).next is not grid:
                before = cast(HashGrid, before).next
            cast(HashGrid, before).next = grid.next
        grid.clear()

    def clear(self) -> None:
        """Drops every index. The caller must clear the bodies' entries."""
        while self.first_grid is not None:
            self._drop(self.first_grid)
        self.tree = None

    # Choosing.

    @inline
    def grid_for(self, level: int, is_flat: bool) -> HashGrid | None:
        """Returns the grid for a level of ranges, unless the tree must serve."""
        grid = self.first_grid
        while grid is not None:
            if (grid.level == level) & (grid.is_flat == is_flat):
                return grid
            grid = grid.next
        return self._build_grid(level, is_flat)

    @inline
    def note_saving(self, grid: HashGrid, found: int, tested: int) -> None:
        """Credits a grid with a query, for which so many bodies then needed an exact test."""
        saved = _TREE_SEARCH_WORK + _TREE_FIND_WORK * found - 4 * tested
        grid.credit = min(grid.credit + saved, self._building_work())
        if unlikely(grid.credit < 0):
            self._drop(grid)

    def note_tree_query(self, found: int) -> None:
        self.debt = max(self.debt - _TREE_SEARCH_WORK - _TREE_FIND_WORK * found, 0)

    @inline
    def _building_work(self) -> int:
        return _BUILDING_WORK * (len(self.rows) + 100)

    @noinline
    def _build_grid(self, level: int, is_flat: bool) -> HashGrid | None:
        work = self._building_work()
        if self.grid_count == _MAX_GRIDS or self.debt >= _MAX_GRIDS * work:
            return None
        grid = new_grid(self, level, is_flat)
        grid.next, self.first_grid = self.first_grid, grid
        self.grid_count, self.debt, grid.credit = self.grid_count + 1, self.debt + work, work
        for body in self._bodies():
            grid.add(body)
            if grid.credit < 0:
                self._drop(grid)
                return None
        return grid

    @noinline
    def require_tree(self) -> KdTree:
        tree, self.idle_moves = self.tree, 0
        if tree is None:
            tree = self.tree = new_tree(self)
            for body in self._bodies():
                body.ensure_details().entry = tree.add(body, 0.0)
        return tree

    @noinline
    def _bodies(self) -> List[Body]:
        """Returns the class's bodies, oldest first."""
        bodies, last, is_sorted = new(self, List[Body]), 0, True
        bodies.reserve(self.size)
        for body in self.rows:
            if body is not None and body.instance.kind is self.kind:
                bodies.append(body)
                last, is_sorted = body.instance.serial, is_sorted & (last < body.instance.serial)
        if not is_sorted:
            pairs = new(self, List[Keyed])
            for each in bodies:
                pairs.append((each.instance.serial, each.address))
            sort_by_key(pairs)
            for at in range(len(pairs)):
                bodies[at] = self.at(Body, pairs[at][1])
        return bodies


@inline
def index_of(kind: Layout) -> BodyIndex | None:
    return cast("BodyIndex | None", kind.body_index)
