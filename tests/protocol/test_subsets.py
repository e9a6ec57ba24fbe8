"""These tests check that a subset's stream carries exactly the bodies that it is given."""

import numpy as np
import pytest

from oris.protocol.codec.delta import Decoder, Encoder, SubsetEncoder
from oris.protocol.picture import Part, Shape, SpaceBounds
from tests.protocol.pictures import picture_of

ROWS = 30
SHAPES = {key: Shape((Part("sphere", (key,)),)) for key in range(1, 9)}


def changing_pictures(random):
    """Bodies move, die, are born and are restyled, and updates span unequal numbers of cycles."""
    serials, positions, clock = np.arange(1, ROWS + 1), random.uniform(0, 99, (ROWS, 3)), 0
    shape_ids, last_serial = random.integers(0, 9, ROWS), ROWS
    while True:
        clock += int(random.integers(1, 3))
        serials, shape_ids = serials.copy(), shape_ids.copy()
        positions = positions + random.normal(0, 1, (ROWS, 3)) * (serials % 3 > 0)[:, None]
        born, dead, reshaped, labelled = random.choice(ROWS, 4, replace=False).tolist()
        serials[born] = last_serial = last_serial + 1
        serials[dead], shape_ids[reshaped] = 0, random.integers(0, 9)
        yield picture_of(
            positions,
            clock,
            serials=serials,
            shape_ids=shape_ids,
            shapes=SHAPES,
            names=[f"Bird.{serial}" for serial in serials],
            labels={labelled: f"at {clock}"} if serials[labelled] else {},
            space=SpaceBounds(99, 99, False),
        )


def bodies(picture, rows):
    return {
        picture.names[row]: (
            picture.serials[row],
            np.rint(picture.positions[row] * 1024).tolist(),
            picture.shapes.get(picture.shape_ids[row]),
            picture.labels.get(row),
        )
        for row in rows.tolist()
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_subset_arrives_intact_from_any_keyframe(seed):
    random, whole = np.random.default_rng(seed), Encoder()
    subset, follower = SubsetEncoder(whole, with_grounds=seed == 0), Decoder()
    chosen, seats = random.random(ROWS) < 0.5, {}
    for update, picture in zip(range(150), changing_pictures(random), strict=False):
        if update % 3 == 0:
            chosen = (chosen ^ (random.random(ROWS) < 0.2)) & (update % 60 > 0)
        rows = np.flatnonzero(chosen & (picture.serials != 0))
        whole.push(picture)
        subset.push(rows)
        followed = (
            follower.delta(subset.delta()) if update else follower.keyframe(subset.keyframe())
        )
        for got in followed, Decoder().keyframe(subset.keyframe()):
            assert bodies(got, np.flatnonzero(got.serials)) == bodies(picture, rows)
            assert got.shapes.keys() == set(picture.shape_ids[rows].tolist()) - {0}
            assert (got.clock, got.space) == (picture.clock, picture.space if seed == 0 else None)
        before, seats = seats, {name: row for row, name in enumerate(followed.names) if name}
        assert all(seats[name] == before[name] for name in seats.keys() & before.keys())
