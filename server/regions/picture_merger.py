"""This module merges the regions' pictures into one picture of the whole world."""

from dataclasses import replace
from itertools import count

import numpy as np

from oris.protocol.codec.subsets import merge_pictures
from oris.protocol.picture import Picture, Shape


class PictureMerger:
    """The merger keeps each body's row and each shape's id stable as agents migrate, so that the
    deltas between pictures stay small.
    """

    def __init__(self) -> None:
        self._previous: Picture | None = None
        self._ids: dict[Shape, int] = {}
        self._new_ids = count(1)

    def merge(self, parts: list[Picture]) -> Picture:
        shapes = dict.fromkeys(shape for part in parts for shape in part.shapes.values())
        self._ids = {shape: self._ids.get(shape) or next(self._new_ids) for shape in shapes}
        whole = merge_pictures([*map(self._with_common_ids, parts)], self._previous)
        grounds = tuple(ground for part in parts for ground in part.grounds)
        self._previous = replace(whole, grounds=grounds)
        return self._previous

    def _with_common_ids(self, part: Picture) -> Picture:
        """Replaces a region's own shape ids with the whole world's. 0, for no shape, stays 0."""
        own = sorted(part.shapes)
        common = np.array([0, *(self._ids[part.shapes[each]] for each in own)], np.int64)
        return replace(
            part,
            shape_ids=common[np.searchsorted([0, *own], part.shape_ids)],
            shapes={self._ids[shape]: shape for shape in part.shapes.values()},
        )
