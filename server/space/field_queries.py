"""This module finds the bodies of a class that lie in a viewer's field of view."""

import math
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Layout
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.sorting import Keyed, float_key, sort_by_key
from oris.server.space.body import Body, FieldOfView
from oris.server.space.body_index import index_of
from oris.server.space.elementary import sin_cos
from oris.server.space.space import Space
from oris.server.space.volume import QueryVolume

# A field of view is widened by this many radians, so that rounding cannot lose a body on its edge.
_EDGE: Final = 1e-12


class FieldQueries(Singleton, slot=17):
    """This singleton runs the queries of perception, in buffers that they all reuse."""

    space: Space
    volume: QueryVolume
    pairs: List[Keyed]
    last_field: FieldOfView | None

    def __init__(self, space: Space) -> None:
        super().__init__(space.memory)
        self.volume, self.pairs = new(self, QueryVolume), new(self, List[Keyed])

    @inline
    def look(self, viewer: Body, aperture: float, range: float) -> None:
        field = self.last_field
        if field is None or field.range != range or field.aperture != aperture:
            field = self.last_field = _new_field(self, aperture, range)
        self.space.require_known(viewer.position, range)
        viewer.field_of_view, volume = field, self.volume
        volume.centre, volume.radius, volume.viewer = viewer.position, range, viewer
        volume.ignores_height, volume.is_cone = viewer.flat, field.is_cone
        if field.is_cone:
            volume.forward, volume.sine, volume.cosine = viewer.forward(), field.sine, field.cosine

    @noinline
    def oldest_first(self, kind: Layout) -> List[Keyed]:
        self.pairs.clear()
        for each in kind.descendants:
            index = index_of(each)
            if index is not None and index.size > 0:
                index.require_tree(self.space.rows).query(self.volume, self.pairs)
        sort_by_key(self.pairs)
        return self.pairs

    def nearest_first(self, kind: Layout) -> List[Keyed]:
        pairs = self.oldest_first(kind)
        for at in range(len(pairs)):
            body = self.at(Body, pairs[at][1])
            distance = math.sqrt(self.volume.squared_distance(body.position))
            pairs[at] = float_key(distance), body.address
        sort_by_key(pairs)
        return pairs

    def nearest(self, kind: Layout) -> Body | None:
        best: Body | None = None
        for each in kind.descendants:
            index = index_of(each)
            if index is not None and index.size > 0:
                best = index.require_tree(self.space.rows).nearest(self.volume, best)
        return best


@noinline
def _new_field(world: FieldQueries, aperture: float, range: float) -> FieldOfView:
    if not range >= 0.0:
        raise Fault(f"a range cannot be {range!r}")
    if not aperture >= 0.0:
        raise Fault(f"an aperture cannot be {aperture!r}")
    field, half = new(world, FieldOfView), 0.5 * aperture + _EDGE
    field.aperture, field.range, field.is_cone = aperture, range, half < math.pi
    if field.is_cone:
        field.sine, field.cosine = sin_cos(half)
    return field
