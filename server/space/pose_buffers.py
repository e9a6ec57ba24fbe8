"""This module copies the bodies' poses and looks into the flat arrays of a picture."""

import math
from typing import Any, Final

import numpy as np

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.intrinsics import prefetch
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.sorting import Keyed
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.space.algebra import IDENTITY, ZERO, Rotation, Vector
from oris.server.space.body import Body
from oris.server.space.space import Space

# A look is the address of a shape's record, with these flags in its low bits. It is 0 for no shape.
IS_FLAT: Final = 1
IS_SCENERY: Final = 2
LOOK_FLAGS: Final = IS_FLAT | IS_SCENERY
_PREFETCH_DISTANCE: Final = 8


class PoseBuffers(Record):
    """Pose buffers have a column for each part of a picture, with a row for each body."""

    count: int
    capacity: int
    positions: Buffer[Vector]
    orientations: Buffer[Rotation]
    scales: Buffer[float]
    serials: Buffer[int]  # An unused row has 0.
    colors: Buffer[u32]
    looks: Buffer[u32]
    makers: Buffer[u32]  # The user whose code made each, or 0 for the host.
    labelled: List[u32]  # These are the rows that have labels.

    @export
    def fill(self, space: Space, scenery: Layout) -> None:
        rows = space.rows
        self.count, self.labelled = len(rows), new(self, List[u32])
        if self.count > self.capacity:
            self._reallocate(rows.capacity)
        for row in range(self.count):
            ahead = rows[min(row + _PREFETCH_DISTANCE, self.count - 1)]
            if ahead is not None:
                prefetch(ahead.instance.address)
                prefetch(ahead.facing_address)
            body = rows[row]
            if body is None:  # Even an unused row has a valid quaternion.
                self.positions[row], self.orientations[row], self.scales[row] = ZERO, IDENTITY, 0.0
                self.serials[row] = self.colors[row] = self.looks[row] = self.makers[row] = 0
            else:
                self._copy(body, row, scenery)

    def _copy(self, body: Body, row: int, scenery: Layout) -> None:
        self.positions[row], self.scales[row] = body.position, body.scale
        self.orientations[row] = _flat_orientation(body) if body.flat else body.rotation
        self.serials[row], self.colors[row] = body.instance.serial, body.color
        flags = IS_FLAT * body.flat | IS_SCENERY * body.instance.kind.is_a(scenery)
        self.looks[row] = 0 if body.shape_record is None else body.shape_record.address | flags
        account = body.instance.account
        self.makers[row] = 0 if account is None else account.user
        if body.details is not None and body.details.label_text is not None:
            self.labelled.append(row)

    def _reallocate(self, capacity: int) -> None:
        self.capacity = capacity
        self.positions = new_buffer(self, Buffer[Vector], capacity)
        self.orientations = new_buffer(self, Buffer[Rotation], capacity)
        self.scales = new_buffer(self, Buffer[float], capacity)
        self.serials = new_buffer(self, Buffer[int], capacity)
        self.colors = new_buffer(self, Buffer[u32], capacity)
        self.looks = new_buffer(self, Buffer[u32], capacity)
        self.makers = new_buffer(self, Buffer[u32], capacity)

    def column(self, buffer: "Buffer[Any]", dtype: str) -> np.ndarray:
        """Returns a copy of one of its buffers, as a flat array. It is for Python alone."""
        return np.frombuffer(buffer.raw(self.count), dtype).copy()


def _flat_orientation(body: Body) -> Rotation:
    """Returns a flat body's rotation in a picture, where all face -Z. Its yaw is theta - PI / 2.

    Half of that angle needs no sine of its own: (sin a, 1 + cos a) points along it, and so does
    (1 - cos a, sin a), which is the more exact of the two when the angle is over a quarter turn.
    """
    ahead = body.forward()
    sine, cosine = -ahead[0], -ahead[2]  # Those of the yaw.
    y, w = (sine, 1.0 + cosine) if cosine >= 0.0 else (cosine - 1.0, -sine)
    size = math.sqrt(y * y + w * w)
    return 0.0, y / size, 0.0, w / size


def names_of(space: Space, rows: np.ndarray) -> list[str]:
    """Returns the names of the bodies in some rows, with "" for a free row. It makes no views."""
    table = new_buffer(space, Buffer[Keyed], len(rows))
    pairs = np.frombuffer(table.raw(len(rows)), np.int64).reshape(-1, 2)
    pairs[:, 0] = rows
    _identify(space, table, len(rows))
    kinds, numbers = pairs.T.tolist()
    prefixes = {kind: f"{space.at(Layout, kind).name}." for kind in set(kinds) if kind}
    return [f"{prefixes[kind]}{n}" if kind else "" for kind, n in zip(kinds, numbers, strict=True)]


@export
def _identify(space: Space, table: Buffer[Keyed], count: int) -> None:
    """Replaces each row's index in a table by its body's class and number, or by zeros."""
    for at in range(count):
        body = space.rows[table[at][0]]
        table[at] = (0, 0) if body is None else (body.instance.kind.address, body.instance.number)
