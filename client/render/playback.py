"""This module does snapshot interpolation: it makes smooth motion from pictures that come late."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.protocol.picture import Picture
from oris.scene.transforms import dots, unit

_MIN_INTERVAL = 1 / 30  # In seconds. A server sends updates no more often than this.
_MAX_INTERVAL = 1 / 4  # A longer gap, such as a pause, counts as this long.


class Playback:
    """A playback keeps a playhead about two updates behind the newest picture, and interpolates.

    The playhead is the world's clock through two low-pass filters, of which `_smoothed` is the
    first. So it never runs ahead of what is known, and need not be told when the world pauses or
    changes speed.
    """

    def __init__(self) -> None:
        self._newest = -1  # The clock of the newest picture that has been seen.
        self._smoothed = self._playhead = math.inf  # The first frame clamps these to its picture.
        self._interval = _MIN_INTERVAL  # The usual number of seconds between updates.
        self._waited = 0.0  # The seconds since the last update.
        self._interpolator: _Interpolator | None = None

    def advance(self, pictures: Sequence[Picture], seconds: float) -> Picture:
        """Returns the picture to draw `seconds` after the last. `pictures` has the oldest first."""
        oldest, newest = pictures[0].clock, pictures[-1].clock
        self._measure_interval(sum(each.clock > self._newest for each in pictures), seconds)
        self._newest = newest

        share = 1 - math.exp(-seconds / self._interval)
        self._smoothed = min(max(self._smoothed, oldest), newest)
        self._smoothed += (newest - self._smoothed) * share
        self._playhead = min(max(self._playhead, oldest), newest)
        self._playhead += (self._smoothed - self._playhead) * share

        for before, after in pairwise(pictures):
            if before.clock <= self._playhead < after.clock:
                step = self._interpolator
                if step is None or step.before is not before or step.after is not after:
                    step = self._interpolator = _Interpolator(before, after)
                return step.at((self._playhead - before.clock) / (after.clock - before.clock))
        return pictures[-1]

    def _measure_interval(self, arrivals: int, seconds: float) -> None:
        """Updates the moving average of the time between updates, by a tenth of each change."""
        self._waited += seconds
        if arrivals:
            interval = min(self._waited / arrivals, _MAX_INTERVAL)
            self._interval = max(self._interval + (interval - self._interval) * 0.1, _MIN_INTERVAL)
            self._waited = 0.0


@dataclass(frozen=True)
class InterpolatedPicture(Picture):
    """An interpolated picture has poses between those of two pictures, and the later's shapes."""

    earlier: Picture | None = None
    progress: float = 1.0  # From 0 at `earlier` to 1 at the later picture.


def interpolate(before: Picture, after: Picture, progress: float) -> InterpolatedPicture:
    """Returns the bodies of `after`, posed part of the way there from `before`."""
    return _Interpolator(before, after).at(progress)


class _Interpolator:
    """An interpolator holds the differences between two pictures, for all the frames between."""

    def __init__(self, before: Picture, after: Picture) -> None:
        self.before, self.after = before, after
        shared = min(len(before.serials), len(after.serials))
        # A body that is new to its row has nowhere to come from.
        new = np.flatnonzero(before.serials[:shared] != after.serials[:shared])

        def origins(old: Floats, current: Floats) -> Floats:
            if len(old) == len(current) and not len(new):
                return old
            start = np.concatenate([old[:shared], current[shared:]])
            start[new] = current[new]
            return start

        moves = clamp(after.positions) - clamp(origins(before.positions, after.positions))
        if after.space is not None and after.space.wrap:  # A body takes the short way round.
            for axis, length in (0, after.space.width), (2, after.space.height):
                moves[:, axis] -= length * np.round(moves[:, axis] / length)
        self._position_deltas = moves
        self._scale_deltas = clamp(after.scales) - clamp(origins(before.scales, after.scales))
        start = origins(before.orientations, after.orientations)
        nearer_sign = np.copysign(1, dots(start, after.orientations))  # q and -q are the same turn.
        self._orientation_deltas = after.orientations - start * nearer_sign[:, None]

    def at(self, progress: float) -> InterpolatedPicture:
        before, after, remaining = self.before, self.after, 1 - progress
        changes: dict[str, Any] = {
            "time": after.time - (after.time - before.time) * remaining,
            "positions": after.positions - self._position_deltas * remaining,
            "orientations": unit(after.orientations - self._orientation_deltas * remaining),
            "scales": after.scales - self._scale_deltas * remaining,
        }
        return InterpolatedPicture(**vars(after) | changes, earlier=before, progress=progress)
