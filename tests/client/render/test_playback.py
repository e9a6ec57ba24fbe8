import math

import numpy as np
import pytest

from oris.client.render.playback import Playback, interpolate
from oris.client.render.scene.framing import heading
from oris.protocol.picture import SpaceBounds
from tests.client.render.harness import Body, picture_of


def test_poses_are_blended():
    before, after = picture_of(Body()), picture_of(Body(at=(4, 0, 0), yaw=1, scale=3))
    middle = interpolate(before, after, 0.5)
    assert middle.positions.tolist() == [[2, 0, 0]]
    assert (heading(middle, 0), middle.scales[0]) == pytest.approx((0.5, 2))
    assert after.positions.tolist() == [[4, 0, 0]]


def test_a_turn_takes_the_short_way():
    middle = interpolate(picture_of(Body(yaw=3)), picture_of(Body(yaw=-3)), 0.5)
    assert abs(heading(middle, 0)) == pytest.approx(math.pi)


def test_a_newcomer_does_not_slide_from_its_rows_last_body():
    before = picture_of(Body(serial=1))
    after = picture_of(Body(at=(9, 0, 0), serial=2), Body(at=(0, 5, 0), serial=3))
    assert interpolate(before, after, 0.1).positions.tolist() == [[9, 0, 0], [0, 5, 0]]


@pytest.mark.parametrize(("wrap", "expected"), [(True, [0, 0, -20]), (False, [5, 0, -10])])
def test_a_body_crosses_a_wrapping_edge_by_the_short_way(wrap, expected):
    space = SpaceBounds(10, 20, wrap)
    before = picture_of(Body(at=(9.5, 0, -0.5)), space=space)
    after = picture_of(Body(at=(0.5, 0, -19.5)), space=space)
    assert interpolate(before, after, 0.5).positions[0] == pytest.approx(expected)


def replay(arrivals, frames, cycles_an_update=1):
    """Where a body that goes a metre an update is drawn, at 60 frames a second."""
    pictures = [
        picture_of(Body(at=(n, 0, 0)), clock=n * cycles_an_update) for n in range(len(arrivals))
    ]
    playback, places = Playback(), []
    for frame in range(frames):
        known = pictures[: max(1, np.searchsorted(arrivals, frame / 60, "right"))]
        places.append(playback.advance(known[-8:], 1 / 60).positions[0, 0])
    return np.array(places)


@pytest.mark.parametrize(("rate", "cycles"), [(30, 1), (30, 20), (10, 1)])
def test_motion_is_even_though_updates_are_not(rate, cycles):
    arrivals = np.arange(200) / rate + np.random.default_rng(1).uniform(0, 0.015, 200)
    places = replay(arrivals, 360, cycles)
    assert np.diff(places[200:]) == pytest.approx(rate / 60, rel=0.25)
    assert 0 < 6 * rate - places[-1] < 4


def test_playback_stops_on_the_last_picture_when_updates_stop():
    places = replay(np.arange(10) / 30, 90)
    assert (np.diff(places) >= 0).all()
    assert places[-1] == pytest.approx(9)


def test_playback_follows_a_clock_that_goes_back():
    playback = Playback()
    playback.advance([picture_of(Body(at=(7, 0, 0)), clock=700)], 0.1)
    assert playback.advance([picture_of(Body(), clock=3)], 0.1).clock == 3
