"""This module binds points, colours, normals and texture coordinates to corners, by index lists."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oris.scene.errors import SceneError
from oris.scene.faces import Floats, Integers, ranks
from oris.scene.reading import LoadContext
from oris.scene.vrml.graph import VrmlNode

# Each field has the kind of node that it holds, and the name of that node's list.
_LISTS = {
    "coord": ("Coordinate", "point"),
    "color": ("Color", "color"),
    "normal": ("Normal", "vector"),
    "texCoord": ("TextureCoordinate", "point"),
}


@dataclass(frozen=True)
class IndexRuns:
    """Index runs are the faces or polylines of an index list, less those too short to be drawn."""

    points: Integers  # Each corner's point.
    slots: Integers  # Each corner's position in the index list.
    numbers: Integers  # The number of each corner's run, counting short runs too.
    sizes: Integers  # Each run's number of corners.

    @classmethod
    def split(cls, index: Integers, shortest: int) -> Self:
        """Splits an index list at each -1. The last run needs no terminator."""
        ends = np.append(np.flatnonzero(index == -1), len(index))
        starts = np.append(0, ends[:-1] + 1)
        kept = np.flatnonzero(ends - starts >= shortest)
        sizes = (ends - starts)[kept]
        slots = np.repeat(starts[kept], sizes) + ranks(sizes)
        return cls(index[slots], slots, np.repeat(kept, sizes), sizes)


def field_values(node: VrmlNode, field: str, context: LoadContext) -> Floats | None:
    """Returns the values of a geometry's coord, color, normal or texCoord, if it has any."""
    kind, name = _LISTS[field]
    holder = node.child_in(field, [kind], context)
    return holder.floats(name) if holder and len(holder.floats(name)) else None


def check_indices(node: VrmlNode, field: str, indices: Integers, count: int) -> None:
    for index in (indices.min(), indices.max()):
        if not 0 <= index < count:
            cause = f"{field}Index has {index}, but {field} only has entries 0 to {count - 1}"
            raise SceneError(node.location, cause)


def bind(node: VrmlNode, field: str, runs: IndexRuns, context: LoadContext) -> Floats | None:
    """Returns a colour, normal or texture coordinate for each corner, if the node gives them.

    With no index list of its own, the field follows the points, or has one value for each run.
    """
    values = field_values(node, field, context)
    if values is None:
        return None
    flag = f"{field}PerVertex"
    per_vertex = flag not in node.type.defaults or node.flag(flag)
    index = node.integers(f"{field}Index") if f"{field}Index" in node.type.defaults else None
    if index is None or not len(index):
        chosen = runs.points if per_vertex else runs.numbers
        if chosen.max() < len(values):
            return values[chosen]
        context.warn(node.location, f"{field} has too few entries, and is ignored")
        return None
    slots = runs.slots if per_vertex else runs.numbers
    if slots[-1] >= len(index) or (index[slots] == -1).any():
        cause = f"{field}Index does not match coordIndex, so {field} is ignored"
        context.warn(node.location, cause)
        return None
    check_indices(node, field, index[slots], len(values))
    return values[index[slots]]


def bind_colors(node: VrmlNode, runs: IndexRuns, context: LoadContext) -> Floats | None:
    """Returns an opaque RGBA colour for each corner, if the node gives colours."""
    colors = bind(node, "color", runs, context)
    return None if colors is None else np.column_stack([colors.clip(0, 1), np.ones(len(colors))])
