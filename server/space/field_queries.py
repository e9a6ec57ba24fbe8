"""This module finds the bodies of a class that lie in a viewer's field of view."""

import math
from typing import Final, cast

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance, Layout
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.intrinsics import MAX_INT, bits_of, prefetch, shift_unsigned, unlikely
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Singleton, fields_of
from oris.server.kernel.sorting import Keyed, float_key, sort_by_key
from oris.server.scheduler.turns import on_prefetch
from oris.server.space.body import Body, FieldOfView
from oris.server.space.body_index import BodyIndex, index_of
from oris.server.space.elementary import sin_cos
from oris.server.space.hash_grid import GOLDEN_RATIO, HashGrid
from oris.server.space.space import Space
from oris.server.space.tiling import Tiling, level_of
from oris.server.space.volume import QueryVolume

# A field of view is widened by this many radians, so that rounding cannot lose a body on its edge.
_EDGE: Final = 1e-12
_FIELD_BITS: Final = 6  # Two to this power fields of view are remembered.
_RANK_SHIFT: Final = 60  # A key has a cell's rank from this bit on, and a serial below it.
_MAX_COMPARED: Final = 64  # Among more bodies than this, a tree finds the nearest sooner.
_MAX_EXPECTED: Final = 256  # A guess at a query's results tests no more of a cell's bodies.
_BODY_OFFSET: Final = fields_of(Instance)["body"].offset  # The first attributes follow soon after.


class FieldQueries(Singleton, slot=17):
    """This singleton runs the queries of perception, in buffers that they all reuse.

    A query starts with `look`. It leaves the addresses of the instances that it finds in `found`.
    """

    space: Space
    found: List[int]
    expected: List[int]  # What a coming turn will probably find.
    pairs: List[Keyed]
    volume: QueryVolume
    tiling: Tiling
    fields: Buffer[FieldOfView | None]  # Some recent ones, by their hashes.

    def __init__(self, space: Space) -> None:
        super().__init__(space.memory)
        self.found, self.pairs = new(self, List[int]), new(self, List[Keyed])
        self.expected = new(self, List[int])
        self.volume, self.tiling = new(self, QueryVolume), new(self, Tiling)
        self.fields = new_buffer(self, Buffer[FieldOfView | None], 1 << _FIELD_BITS)

    @inline
    def look(self, viewer: Body, aperture: float, reach: float) -> FieldOfView:
        """Checks a query, and notes its field of view in the body for the workbench to draw."""
        field = viewer.field_of_view
        if field is None or field.range != reach or field.aperture != aperture:
            field = self._field_of(aperture, reach)
        self.space.require_known(viewer.position, reach)
        viewer.field_of_view = field
        self.found.clear()
        return field

    @noinline
    def _field_of(self, aperture: float, reach: float) -> FieldOfView:
        mixed = (bits_of(aperture) >> 32) + (bits_of(reach) >> 24)
        slot = shift_unsigned(mixed * GOLDEN_RATIO, 64 - _FIELD_BITS)
        field = self.fields[slot]
        if field is not None and field.range == reach and field.aperture == aperture:
            return field
        if not reach >= 0.0:
            raise Fault(f"a range cannot be {reach!r}")
        if not aperture >= 0.0:
            raise Fault(f"an aperture cannot be {aperture!r}")
        field = self.fields[slot] = new(self, FieldOfView)
        half = 0.5 * aperture + _EDGE
        field.aperture, field.range, field.is_cone = aperture, reach, half < math.pi
        if field.is_cone:
            field.sine, field.cosine = sin_cos(half)
        return field

    @inline
    def find_all(self, viewer: Body, field: FieldOfView, kind: Layout) -> None:
        """Finds the bodies in a field, class by class, and within a class in its tiling's order."""
        for each in kind.descendants:
            index = index_of(each)
            if index is not None and index.size > 0:
                self._find_in(index, viewer, field)

    @inline
    def _find_in(self, index: BodyIndex, viewer: Body, field: FieldOfView) -> None:
        start = len(self.found)
        grid, is_doubtful = self._gather(index, viewer, field)
        if unlikely(grid is None):
            self._find_in_tree(index, viewer, field)
            return
        tested = 0
        if is_doubtful or field.is_cone:
            tested = len(self.found) - start
            self._keep_exact(self._volume_of(viewer, field), start)
        index.note_saving(cast(HashGrid, grid), len(self.found) - start, tested)

    @inline
    def _gather(
        self, index: BodyIndex, viewer: Body, field: FieldOfView
    ) -> tuple[HashGrid | None, bool]:
        """Has a grid find what may be in range. Returns it, if any, and whether it has doubts."""
        grid = field.grid = index.grid_for(level_of(field.range), viewer.flat)
        if grid is None:
            return None, False
        tested, is_doubtful = grid.gather(viewer, field.range, self.found, MAX_INT)
        grid.note_query(tested)
        return grid if tested >= 0 else None, is_doubtful

    @noinline
    def prefetch_neighbours(self, grid: HashGrid, viewer: Body, reach: float) -> None:
        """Fetches the instances that a query would find, and the bodies of the last call's."""
        expected = self.expected
        for address in expected:
            prefetch(cast(Body, self.at(Instance, address).body).address)
        expected.clear()
        grid.gather(viewer, reach, expected, _MAX_EXPECTED)
        for address in expected:
            prefetch(address + _BODY_OFFSET)
            prefetch(address + _BODY_OFFSET + 24)

    @inline
    def _body_at(self, at: int) -> Body:
        return cast(Body, self.at(Instance, self.found[at]).body)

    def _volume_of(self, viewer: Body, field: FieldOfView) -> QueryVolume:
        volume = self.volume
        volume.centre, volume.radius, volume.viewer = viewer.position, field.range, viewer
        volume.ignores_height, volume.is_cone = viewer.flat, field.is_cone
        if field.is_cone:
            volume.forward, volume.sine, volume.cosine = viewer.forward(), field.sine, field.cosine
        return volume

    @noinline
    def _keep_exact(self, volume: QueryVolume, start: int) -> None:
        found, kept = self.found, start
        for at in range(start, len(found)):
            position, found[kept] = self._body_at(at).position, found[at]
            kept += volume.holds(position, volume.squared_distance(position), 0.0)
        found.length = kept

    @noinline
    def _find_in_tree(self, index: BodyIndex, viewer: Body, field: FieldOfView) -> None:
        pairs, tiling = self.pairs, self.tiling
        pairs.clear()
        index.require_tree().query(self._volume_of(viewer, field), pairs)
        index.note_tree_query(len(pairs))
        tiling.set_up(level_of(field.range), viewer.flat)
        first, _ = tiling.cells_near(viewer.position, field.range)
        for at in range(len(pairs)):
            serial, body = pairs[at][0], self.at(Body, pairs[at][1])
            rank = tiling.rank(first, body.position)
            pairs[at] = (rank << _RANK_SHIFT) + serial, body.instance.address
        sort_by_key(pairs)
        for _, address in pairs:
            self.found.append(address)

    @noinline
    def sort_nearest_first(self, viewer: Body, field: FieldOfView) -> None:
        """Sorts what was found by distance, and the oldest first among those equally near."""
        found, pairs, volume = self.found, self.pairs, self._volume_of(viewer, field)
        pairs.clear()
        for at in range(len(found)):
            distance = math.sqrt(volume.squared_distance(self._body_at(at).position))
            pairs.append((float_key(distance), found[at]))
        sort_by_key(pairs)
        start = 0
        for at in range(len(pairs)):
            found[at] = pairs[at][1]
            if at + 1 == len(pairs) or pairs[at + 1][0] != pairs[at][0]:
                if at > start:
                    self._sort_oldest_first(start, at + 1)
                start = at + 1

    @noinline
    def _sort_oldest_first(self, start: int, end: int) -> None:
        found, ties = self.found, new(self, List[Keyed])
        ties.reserve(end - start)
        for at in range(start, end):
            ties.append((self.at(Instance, found[at]).serial, found[at]))
        sort_by_key(ties)
        for at in range(start, end):
            found[at] = ties[at - start][1]

    @noinline
    def find_nearest(self, viewer: Body, field: FieldOfView, kind: Layout) -> Body | None:
        """Returns the nearest body in a field. The oldest wins a tie."""
        best: Body | None = None
        volume = self._volume_of(viewer, field)
        for each in kind.descendants:
            index = index_of(each)
            if index is not None and index.size > 0:
                self.found.clear()
                grid, _ = self._gather(index, viewer, field)
                if grid is not None:
                    index.note_saving(grid, 0, len(self.found))
                if grid is not None and len(self.found) <= _MAX_COMPARED:
                    best = self._nearest_found(volume, best)
                else:
                    best = index.require_tree().nearest(volume, best)
                    index.note_tree_query(0)
        return best

    def _nearest_found(self, volume: QueryVolume, best: Body | None) -> Body | None:
        """Does for the bodies that were found what `KdTree.nearest` does for a tree's."""
        for at in range(len(self.found)):
            body = self._body_at(at)
            square = volume.squared_distance(body.position)
            if volume.holds(body.position, square, 0.0):
                distance = math.sqrt(square)
                is_older = best is None or body.instance.serial < best.instance.serial
                if distance < volume.radius or is_older:
                    best, volume.radius = body, distance
        return best


@on_prefetch.listen
@inline
def _prefetch_surroundings(owner: Instance, stage: int) -> None:
    """Fetches an agent's body, and then what its last query would read if it were made again.

    That is the slots of a grid, then their rows, and then the neighbours.
    """
    body = cast("Body | None", owner.body)
    if body is None:
        return
    if stage == 0:
        prefetch(body.address)
        return
    if stage == 1:
        prefetch(body.facing_address)
    field = body.field_of_view
    if field is not None and field.grid is not None:
        grid = cast(HashGrid, field.grid)
        if stage == 3:
            owner.singleton(FieldQueries).prefetch_neighbours(grid, body, field.range)
        else:
            grid.prefetch(body.position, field.range, has_slots=stage == 2)
