"""This module does interest management: in a large world, a user is sent only what is near them.

The world is cut into square cells, and a user's area of interest is the nine cells round them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from oris.protocol.codec.tables import Integers
from oris.protocol.picture import Picture, SpaceBounds, Vector, row_of

CellKey: TypeAlias = tuple[int, int]  # A cell's x and z, counted in cells.
_Int = TypeVar("_Int", int, Integers)

MIN_CELL_METRES = 128.0
# A watched cell is one that any user is sent. It takes a fixed time to encode, about that of 1,000
# bodies, however little is in it.
MAX_WATCHED_CELLS = 64
BODIES_PER_WATCHED_CELL = 1000
LARGE_WORLD_BODIES = 2000
MAX_LANDMARKS = 256  # A landmark is a body that every user is sent, however far away it is.

_RARE_SHAPE_BODIES = 16  # A body is a landmark if no more than this many have its shape.
_HUGE_SCALE = 32.0  # A body of at least this scale is a landmark too.
_HYSTERESIS_CELLS = 1 / 8  # Walking to and fro over a border must not swap cells at every turn.
_MAX_CELL_METRES = 2.0**100
_FIELD_BITS = 21  # A cell's x and z and a body's row make one number, which is quick to sort.
_MAX_CELL_INDEX = (1 << _FIELD_BITS - 1) - 2  # A signed field holds it and its neighbours.


def is_large(picture: Picture, was_large: bool) -> bool:
    """Returns whether the world has many bodies, spread wider than a user sees.

    Once it is large, it stays so until it is a quarter below the threshold.
    """
    live = picture.serials != 0
    count = np.count_nonzero(live)
    if was_large:
        return bool(count > LARGE_WORLD_BODIES * 3 // 4)
    if count <= LARGE_WORLD_BODIES:
        return False
    xz_in_cells = picture.positions[live][:, ::2] / MIN_CELL_METRES
    return bool(np.ptp(xz_in_cells, axis=0).max() > 3)  # A user sees three cells across.


class CellAxis(NamedTuple):
    """A cell axis is the range of cells along x or z. Its end cells hold all beyond them."""

    first: int = -_MAX_CELL_INDEX
    last: int = _MAX_CELL_INDEX
    wraps: bool = False

    def clamp(self, position: float) -> float:
        """Limits a position, counted in cells, to between the first cell and the last's middle."""
        return min(max(position, self.first), self.last + 0.5)

    def neighbourhood(self, cell: int) -> list[int]:
        near = cell - 1, cell, cell + 1
        if not self.wraps:
            return list(near)
        return sorted(
            {self.first + (each - self.first) % (self.last - self.first + 1) for each in near}
        )


class Tiling(NamedTuple):
    """A tiling says how a world is cut into cells, and which of them are neighbours."""

    metres: float  # The side of a cell.
    x: CellAxis = CellAxis()
    z: CellAxis = CellAxis()

    @classmethod
    def of(cls, space: SpaceBounds | None, metres: float = MIN_CELL_METRES) -> "Tiling":
        """Tiles a space. If it wraps, its last cells take the remainder, so none is too narrow."""
        if space is None or not space.wrap:
            return cls(metres)
        across, down = (
            min(max(1, math.floor(side / metres)), _MAX_CELL_INDEX)
            for side in (space.width, space.height)
        )
        return cls(metres, CellAxis(0, across - 1, True), CellAxis(-down, -1, True))

    def next_metres(self, watched_cells: int, bodies: int) -> float:
        """Returns the side of the next update's cells, which grow while too many are watched.

        They shrink again only if four times as many would still be within the limit.
        """
        limit = max(MAX_WATCHED_CELLS, bodies // BODIES_PER_WATCHED_CELL)
        if watched_cells > limit:
            return min(2 * self.metres, _MAX_CELL_METRES)
        return max(self.metres / 2, MIN_CELL_METRES) if 4 * watched_cells <= limit else self.metres

    def neighbourhood(self, centre: CellKey) -> list[CellKey]:
        return [
            (x, z) for x in self.x.neighbourhood(centre[0]) for z in self.z.neighbourhood(centre[1])
        ]


class InterestGrid:
    """An interest grid is a spatial index of one picture's rows by cell.

    Landmarks are in no cell, since everyone is sent them. How far a shape reaches is not known
    here, so they are the bodies that look like few others or are scaled far up, as terrain is.
    """

    def __init__(self, picture: Picture, tiling: Tiling) -> None:
        rows = np.flatnonzero(picture.serials)
        shape_ids = picture.shape_ids[rows]
        shapes, counts = np.unique(shape_ids, return_counts=True)
        rare = np.isin(shape_ids, shapes[counts <= _RARE_SHAPE_BODIES])
        huge = np.abs(picture.scales[rows]) >= _HUGE_SCALE
        notable = np.flatnonzero((rare | huge) & (shape_ids != 0))
        oldest = notable[np.argsort(picture.serials[rows[notable]])[:MAX_LANDMARKS]]
        self.landmarks: Integers = rows[oldest]

        rows = np.delete(rows, oldest)
        x, z = (
            np.floor(metres[rows] / tiling.metres).clip(axis.first, axis.last).astype(np.int64)
            for metres, axis in zip(picture.positions.T[::2], (tiling.x, tiling.z), strict=True)
        )
        self._keys = np.sort(_sort_key(x, z) + rows)
        self._rows = self._keys & (1 << _FIELD_BITS) - 1  # A key's lowest field is its row.

    def rows_in(self, cell: CellKey) -> Integers:
        x, z = cell
        start, end = self._keys.searchsorted([_sort_key(x, z), _sort_key(x, z + 1)]).tolist()
        rows: Integers = self._rows[start:end]
        return rows


def _sort_key(x: _Int, z: _Int) -> _Int:
    return ((x << _FIELD_BITS) + z) << _FIELD_BITS


@dataclass
class InterestPoint:
    """An interest point is where a user sees from: their body, or else their last `Look`."""

    point: Vector | None = None
    _row: int = 0  # Where the body was in the last picture, which is the place to look first.
    _centre: CellKey | None = None

    def centre(self, picture: Picture, body: str | None, tiling: Tiling) -> CellKey | None:
        """Returns the middle cell of the area of interest, or None if they see everything."""
        point = self.point
        if (row := row_of(picture, body, self._row)) is not None:
            self._row, point = row, picture.positions[row].tolist()
        if point is None:
            return None
        x, z = tiling.x.clamp(point[0] / tiling.metres), tiling.z.clamp(point[2] / tiling.metres)
        if self._centre is None or _has_left(self._centre, x, z):
            self._centre = math.floor(x), math.floor(z)
        return self._centre


def _has_left(cell: CellKey, x: float, z: float) -> bool:
    """Returns whether a point is clearly outside a cell, whose middle is 0.5 from each edge."""
    return max(abs(x - cell[0] - 0.5), abs(z - cell[1] - 0.5)) > 0.5 + _HYSTERESIS_CELLS
