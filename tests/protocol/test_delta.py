import itertools
import math
import sys
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from oris.protocol.codec.delta import Decoder, Encoder
from oris.protocol.errors import ProtocolError
from oris.protocol.limits import MAX_ROWS
from oris.protocol.picture import Asset, Ground, Part, Shape, SpaceBounds
from oris.protocol.serialisation import deflate, pack
from tests.protocol.pictures import assert_alike, flock, picture_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

BLACK, WHITE = (0.0, 0.0, 0.0, 1.0), (1.0, 1.0, 1.0, 1.0)
BARN = Asset("barn.wrl", (("barn.wrl", "ab" * 32),))
TRIANGLE = ((0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (0.0, 1.0, 0.0))
SHAPES = {
    1: Shape((Part("box", (1.0, 2.0, 3.0), color=BLACK),)),
    2: Shape((Part("model", model=BARN), Part("sphere", (0.5,))), texture=BARN),
    1 << 40: Shape((Part("mesh", points=TRIANGLE, faces=((0, 1, 2),)),)),
}

coordinates = st.floats(-100, 100) | st.floats(allow_nan=False, allow_infinity=False)
components = st.sampled_from([0.0, 1.0, -1.0]) | st.floats(-1, 1)
quaternions = (
    st.tuples(*[components] * 4)
    .filter(lambda q: math.hypot(*q) > 0.1)
    .map(lambda q: tuple(c / math.hypot(*q) for c in q))
)
BODY_STRATEGIES = {
    "positions": st.tuples(*[coordinates] * 3),
    "orientations": quaternions,
    "scales": st.just(0.0) | st.floats(1e-9, 1e9),
    "colors": st.tuples(*[st.integers(0, 255)] * 4),
    "shape_ids": st.sampled_from([0, *SHAPES]),
    "label": st.none() | st.text(max_size=5),
}
FREE = {
    "serials": 0,
    "positions": (math.nan,) * 3,
    "orientations": (math.inf,) * 4,
    "scales": math.nan,
    "colors": (1, 2, 3, 4),
    "shape_ids": 99,
    "label": None,
}
grounds = st.lists(
    st.builds(
        Ground,
        st.integers(1, 3),
        arrays(np.uint8, st.sampled_from([(1, 1), (2, 3), (3, 2)])),
        st.sampled_from([BLACK, WHITE]),
        st.just(WHITE),
    ),
    max_size=2,
    unique_by=lambda ground: ground.serial,
).map(tuple)
spaces = st.sampled_from([None, SpaceBounds(10.0, 20.0, True), SpaceBounds(10.0, 20.0, False)])


@st.composite
def histories(draw):
    """Pictures in which bodies are born, change, stand still and die, and rows come and go."""
    serials, bodies, clock, pictures = itertools.count(1), [], 0, []
    for _ in range(draw(st.integers(1, 6))):
        bodies = (bodies + [FREE] * 5)[: draw(st.integers(0, 5))]
        for row, body in enumerate(bodies):
            fate = draw(st.sampled_from(["born", "stays", "dies", *BODY_STRATEGIES]))
            if fate == "dies":
                bodies[row] = FREE
            elif fate == "born" or body is FREE:
                bodies[row] = {
                    "serials": next(serials),
                    **draw(st.fixed_dictionaries(BODY_STRATEGIES)),
                }
            elif fate != "stays":
                bodies[row] = {**body, fate: draw(BODY_STRATEGIES[fate])}
        clock += draw(st.integers(0, 3))
        pictures.append(_picture(bodies, clock, grounds=draw(grounds), space=draw(spaces)))
    return pictures


def _picture(bodies, clock, **rest):
    def column(name, dtype):
        return np.array([body[name] for body in bodies], dtype)

    return picture_of(
        column("positions", float),
        clock,
        serials=column("serials", np.int64),
        orientations=column("orientations", float).reshape(-1, 4),
        scales=column("scales", float),
        colors=column("colors", np.uint8).reshape(-1, 4),
        shape_ids=column("shape_ids", np.int64),
        names=[f"Body.{body['serials']}" for body in bodies],
        labels={row: body["label"] for row, body in enumerate(bodies) if body["label"] is not None},
        shapes={key: SHAPES[key] for body in bodies if (key := body["shape_ids"]) in SHAPES},
        **rest,
    )


def stream(pictures):
    """A keyframe, then deltas."""
    encoder = Encoder()
    for index, picture in enumerate(pictures):
        encoder.push(picture)
        yield encoder.delta() if index else encoder.keyframe()


def replay(updates):
    decoder = Decoder()
    return [decoder.delta(data) if i else decoder.keyframe(data) for i, data in enumerate(updates)]


@seeded
@given(histories())
def test_a_decoder_may_enter_the_stream_at_any_picture(pictures):
    encoder, decoders, results = Encoder(), [], []
    for picture in pictures:
        encoder.push(picture)
        results += [(decoder.delta(encoder.delta()), picture) for decoder in decoders]
        decoders.append(Decoder())
        results.append((decoders[-1].keyframe(encoder.keyframe()), picture))
    for got, sent in results:  # Checked last, since later updates must not touch them.
        assert_alike(got, sent)


def test_the_largest_coordinates_survive_a_jump_from_end_to_end():
    edge = sys.float_info.max
    spots = [(edge, -edge, 2.0**42), (-edge, edge, 2.0**42 + 2.0**-10), (0, 1e15, -(2.0**42))]
    pictures = [picture_of([spot], clock) for spot, clock in zip(spots, (1, 2, 5), strict=True)]
    assert [tuple(got.positions[0]) for got in replay(stream(pictures))] == spots


def test_a_long_flight_does_not_drift():
    pictures = list(itertools.islice(flock(20, 3, steering=6), 600))
    assert_alike(replay(stream(pictures))[-1], pictures[-1])


@pytest.mark.parametrize(
    ("dimensions", "steering", "budget"), [(2, 1.2, 2.0), (3, 1.2, 3.6), (2, 6, 3.0), (3, 6, 6.0)]
)
def test_bytes_for_each_bird_of_a_flock(dimensions, steering, budget):
    deltas = list(stream(itertools.islice(flock(1000, dimensions, steering), 12)))[2:]
    assert max(map(len, deltas)) / 1000 < budget


def test_what_stands_still_costs_nothing():
    def delta_size(count):
        ground = Ground(1, np.full((count, 9), 7, np.uint8), BLACK, WHITE)
        still = replace(next(flock(count, 3)), grounds=(ground,), labels={0: "hill"})
        return len(list(stream([still, replace(still, clock=2)]))[1])

    assert delta_size(1) < 30
    assert delta_size(5000) == delta_size(1) + 2  # The row count takes two more bytes.


def test_steady_motion_costs_nothing_when_updates_cover_unequal_numbers_of_cycles():
    velocities = np.random.default_rng(0).integers(-50, 50, (500, 3)) / 1024
    pictures = [picture_of(velocities * clock, clock) for clock in (1, 3, 4, 6, 8, 9)]
    assert max(map(len, list(stream(pictures))[2:])) < 30


@pytest.mark.parametrize(
    "unsound",
    [
        Part("box", (1.0,)),
        Part("sphere", (math.nan,)),
        Part("model"),
        Part("mesh", points=TRIANGLE, faces=((0, 1, 3),)),
        Part("mesh", points=TRIANGLE, faces=((0, 1, -1),)),
    ],
)
def test_a_part_that_cannot_be_drawn_is_left_out(unsound):
    shapes = {1: Shape((unsound, *SHAPES[1].parts))}
    [got] = replay(stream([picture_of([(0, 0, 0)], shape_ids=np.array([1]), shapes=shapes)]))
    assert got.shapes == {1: SHAPES[1]}


def test_a_delta_needs_the_picture_before_it():
    keyframe, first, second = stream(itertools.islice(flock(3, 2), 3))
    decoder = Decoder()
    with pytest.raises(ProtocolError, match="without the picture"):
        decoder.delta(first)
    decoder.keyframe(keyframe)
    with pytest.raises(ProtocolError, match="without the picture"):
        decoder.delta(second)
    assert decoder.delta(first).clock == 2


def _change(rows=4, replaced=None, restyled=None, details=None, grounds=None, time=0.0):
    details = b"" if details is None else deflate(pack(details))
    return msgpack.packb([1, 1, time, rows, replaced, None, restyled, [details, grounds]])


def _table(count=1, gaps=(), columns=13, last=()):
    return [count, gaps, [()] * (columns - 1) + [last]]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (_change(rows=MAX_ROWS + 1), "malformed"),
        (_change(time=math.nan), "malformed"),
        (_change(replaced=_table(count=5)), "more rows than its picture"),
        (_change(replaced=_table(columns=2)), "2 columns in place of 13"),
        (_change(replaced=_table(gaps=[deflate(b"\x08")])), "row outside"),
        (_change(replaced=_table(gaps=[deflate(b"\x01")])), "row outside"),
        (_change(replaced=_table(last=[deflate(bytes(1 << 20))])), "expands beyond 1 bytes"),
        (_change(replaced=_table(count=2, last=[deflate(b"x")])), "1 bytes in place of 2"),
        (_change(replaced=_table(last=[b"\xff\xff"])), "damaged"),
        (_change(restyled=_table(columns=6, last=[deflate(b"\x02")])), "shape that was not sent"),
        (_change(details={"names": ["Ghost.1"]}), "0 bodies came with 1 names"),
        (_change(details={"labels": {4: "lost"}}), "label is on a row outside"),
        (_change(grounds=[[1, 1 << 20, 1 << 20, BLACK, WHITE, b""]]), "cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_forged_keyframe_is_refused(data, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        Decoder().keyframe(data)


def test_damaged_bytes_give_a_usable_picture_or_a_protocol_error():
    ground = Ground(1, np.eye(3, dtype=np.uint8), BLACK, WHITE)
    rich = {"shape_ids": np.array([1, 2, 0]), "shapes": SHAPES, "grounds": (ground,)}
    keyframe, delta = stream(replace(p, **rich) for p in itertools.islice(flock(3, 3), 2))
    random, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        updates = [bytearray(keyframe), bytearray(delta)]
        victim = updates[random.integers(2)]
        victim[random.integers(len(victim))] = random.integers(256)
        try:
            got = replay(map(bytes, updates))[-1]
        except ProtocolError:
            refused += 1
        else:
            assert np.isfinite(np.column_stack([got.positions, got.orientations, got.scales])).all()
    assert 500 < refused < 1500
