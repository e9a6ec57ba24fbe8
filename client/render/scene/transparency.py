"""Puts all that is see-through in one order, from back to front, in a bounded number of calls."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats

MAX_RUNS = 32


class TransparentDraw(NamedTuple):
    """Things that one call can draw any run of: instances, triangles or emitters."""

    depths: Floats  # Of each, the farthest first.
    draw: Callable[[slice], None]


def draw_back_to_front(veils: Sequence[TransparentDraw]) -> None:
    drawn = [0] * len(veils)
    for number, count in _runs([veil.depths for veil in veils]) if veils else ():
        veils[number].draw(slice(drawn[number], drawn[number] + count))
        drawn[number] += count


def _runs(depths: list[Floats]) -> Iterator[tuple[int, int]]:
    """Which veil is next, and how many of its things."""
    every = np.concatenate(depths)
    order = np.argsort(-every, kind="stable")
    owners = np.repeat(np.arange(len(depths)), list(map(len, depths)))[order]
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    if len(starts) <= max(MAX_RUNS, len(depths)):
        counts = np.diff(starts, append=len(owners))
        yield from zip(owners[starts].tolist(), counts.tolist(), strict=True)
        return
    # They are too mingled. Slabs of depth keep their order, and each has one call for each veil.
    for slab in np.array_split(np.arange(len(order)), max(MAX_RUNS // len(depths), 1)):
        counts = np.bincount(owners[slab])
        means = np.bincount(owners[slab], every[order[slab]]) / np.maximum(counts, 1)
        yield from ((int(n), int(counts[n])) for n in np.argsort(-means) if counts[n])
