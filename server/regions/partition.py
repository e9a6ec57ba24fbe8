"""This module decomposes the plane into a grid of equal rectangles, one for each region."""

import math

from oris.server.space.algebra import Vector
from oris.server.space.plane import Area, Plane, new_area
from oris.server.world.loading.spec import Split

_SLACK = 1e-9  # This fraction of the plane's size exceeds any rounding error at a border.


class Partition:
    """A partition maps positions to regions, which are numbered row by row from the origin.

    Columns run along x, and rows along -z. The margin is the width of a halo.
    """

    def __init__(self, split: Split, plane: Plane) -> None:
        self._split = split
        self._plane = plane
        self.margin = split.margin
        self._slack = _SLACK * max(plane.width, plane.height)

    def region_at(self, position: Vector) -> int:
        columns, rows = self._split.columns, self._split.rows
        column = min(int(position[0] / self._plane.width * columns), columns - 1)
        row = min(int(-position[2] / self._plane.height * rows), rows - 1)
        return row * columns + column

    def known_to(self, region: int) -> Area:
        """Returns the area that a region sees: its rectangle and halo."""
        return self._grown(region, self.margin + self._slack)

    def private_to(self, region: int, reach: float = 0.0) -> Area:
        """Returns a region's interior, which is farther than `reach` from every other's halo."""
        return self._grown(region, -self.margin - reach - 2 * self._slack)  # Halos have slack too.

    def surely_in(self, region: int) -> Area:
        """Returns a region's rectangle, less the edge in which rounding decides `region_at`."""
        return self._grown(region, -self._slack)

    def possibly_in(self, region: int) -> Area:
        """Returns a region's rectangle, with that edge."""
        return self._grown(region, self._slack)

    def _grown(self, region: int, margin: float) -> Area:
        row, column = divmod(region, self._split.columns)
        plane = self._plane
        return new_area(
            plane,
            *self._span(column, self._split.columns, plane.width, margin),
            *self._span(row, self._split.rows, plane.height, margin),
        )

    def _span(self, at: int, count: int, size: float, margin: float) -> tuple[float, float]:
        """Returns the ends of strip number `at`, of `count` in `size`, widened by the margin.

        An end is infinite if nothing lies beyond it.
        """
        low, high = size * at / count - margin, size * (at + 1) / count + margin
        if not self._plane.wrap:
            is_first, is_last = at == 0 or low <= 0, at == count - 1 or high >= size
            return -math.inf if is_first else low, math.inf if is_last else high
        return (-math.inf, math.inf) if count == 1 or high - low >= size else (low, high)


def is_near(area: Area, point: Vector, reach: float) -> bool:
    """Tells whether a point lies in an area that is grown by `reach` on each side."""
    plane = area.plane
    in_x = _holds(area.west - reach, area.east + reach, point[0], plane.period_x)
    return in_x and _holds(area.south - reach, area.north + reach, 0.0 - point[2], plane.period_z)


def _holds(low: float, high: float, value: float, period: float) -> bool:
    if period < math.inf and (low <= value - period <= high or low <= value + period <= high):
        return True
    return low <= value <= high
