"""This module makes pictures of subsets of a world's bodies, and merges such pictures again.

A body keeps its row for as long as it stays in a subset, as it does in the whole picture.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain

import numpy as np

from oris.protocol.codec.tables import Integers
from oris.protocol.picture import Picture


def _subset(picture: Picture, rows: Integers, previous: Picture | None) -> Picture:
    """Returns a picture of the bodies in `rows`. Any that `previous` holds keep their row there."""
    held = np.zeros(0, np.int64) if previous is None else previous.serials
    sources, _ = assign_rows(rows, picture.serials[rows], held)
    taken = sources >= 0  # A free row's -1 selects the last body, so `* taken` sets it to zero.
    serials = picture.serials[sources] * taken
    shape_ids = picture.shape_ids[sources] * taken

    if previous is not None and np.array_equal(serials, held):
        names = previous.names
    else:
        names = [picture.names[row] if row >= 0 else "" for row in sources.tolist()]
    labelled = np.flatnonzero(np.isin(sources, list(picture.labels)) & taken).tolist()
    return replace(
        picture,
        serials=serials,
        positions=picture.positions.take(sources, axis=0),
        orientations=picture.orientations.take(sources, axis=0),
        scales=picture.scales[sources],
        colors=picture.colors.take(sources, axis=0),
        shape_ids=shape_ids,
        names=names,
        labels={row: picture.labels[int(sources[row])] for row in labelled},
        shapes={key: picture.shapes[key] for key in np.unique(shape_ids).tolist() if key},
    )


def merge_pictures(parts: Sequence[Picture], previous: Picture | None) -> Picture:
    """Returns one picture of all the parts' bodies, with the first's clock, grounds and space."""
    starts = accumulate((len(part.serials) for part in parts), initial=0)
    placed = zip(parts, starts, strict=False)
    stacked = replace(
        parts[0],
        serials=np.concatenate([part.serials for part in parts]),
        positions=np.concatenate([part.positions for part in parts]),
        orientations=np.concatenate([part.orientations for part in parts]),
        scales=np.concatenate([part.scales for part in parts]),
        colors=np.concatenate([part.colors for part in parts]),
        shape_ids=np.concatenate([part.shape_ids for part in parts]),
        names=list(chain.from_iterable(part.names for part in parts)),
        labels={start + row: text for part, start in placed for row, text in part.labels.items()},
        shapes={key: shape for part in parts for key, shape in part.shapes.items()},
    )
    return _subset(stacked, np.flatnonzero(stacked.serials), previous)


def assign_rows(rows: Integers, serials: Integers, held: Integers) -> tuple[Integers, Integers]:
    """Gives a row in a subset to each of the bodies that have these `rows` and `serials`.

    `held` has the serials in the subset's rows so far. The first result has, for each row of the
    subset, one of `rows` or -1. The second has the rows of the newcomers, which take the lowest
    that are free.
    """
    if not len(rows):
        return rows, rows
    by_age = serials.argsort()
    # A binary search finds each held serial's index in `serials`, or a wrong one if it has left.
    nearest = by_age.take(serials[by_age].searchsorted(held), mode="clip")
    kept = (serials[nearest] == held).nonzero()[0]
    is_new = np.ones(len(rows), bool)
    is_new[nearest[kept]] = False
    newcomers = rows[is_new]
    sources = np.full(len(held) + len(newcomers), -1, np.int64)
    sources[kept] = rows[nearest[kept]]
    new_rows = (sources < 0).nonzero()[0][: len(newcomers)]
    sources[new_rows] = newcomers
    last_taken = (sources >= 0).nonzero()[0][-1]
    return sources[: last_taken + 1], new_rows
