"""This module draws all that is transparent from back to front, in a bounded number of calls."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats

MAX_RUNS = 32  # The order is exact unless it would take more draw calls than this.


class TransparentDraw(NamedTuple):
    """A transparent draw is a sorted list of instances, triangles or emitters.

    One draw call can draw any run of its items, so that other draws' items can come between.
    """

    depths: Floats  # Each item's depth, with the farthest first.
    draw: Callable[[slice], None]


def draw_back_to_front(draws: Sequence[TransparentDraw]) -> None:
    done = [0] * len(draws)
    for index, count in _runs([each.depths for each in draws]) if draws else ():
        draws[index].draw(slice(done[index], done[index] + count))
        done[index] += count


def _runs(depths: list[Floats]) -> Iterator[tuple[int, int]]:
    """Merges the lists by depth, and yields each run as a list's index and a count of its items."""
    merged = np.concatenate(depths)
    order = np.argsort(-merged, kind="stable")
    owners = np.repeat(np.arange(len(depths)), list(map(len, depths)))[order]  # Each item's list.
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    if len(starts) <= max(MAX_RUNS, len(depths)):
        counts = np.diff(starts, append=len(owners))
        yield from zip(owners[starts].tolist(), counts.tolist(), strict=True)
        return
    # An exact order would take too many calls. So the depth range is cut into slabs, and within a
    # slab each list has one run, placed by its mean depth.
    for slab in np.array_split(np.arange(len(order)), max(MAX_RUNS // len(depths), 1)):
        counts = np.bincount(owners[slab])
        means = np.bincount(owners[slab], merged[order[slab]]) / np.maximum(counts, 1)
        yield from ((int(n), int(counts[n])) for n in np.argsort(-means) if counts[n])
