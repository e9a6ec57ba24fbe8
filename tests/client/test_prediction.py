"""The predictor against a model of the server, on a simulated clock."""

from collections import deque

import numpy as np
import pytest

from oris.client.prediction import HORIZON_SECONDS, Predictor
from oris.protocol.intents import Move
from oris.protocol.picture import MAX_AVATAR_SPEED

pytestmark = pytest.mark.usefixtures("cache_folder")

TICK = 1 / 120
SPEED = 4.0


def walk(speed_at, seconds, latency=0.1, rule=lambda x, now: x):
    """Returns the x that is shown at each tick, and the server's, which `rule` may override."""
    predictor, up, down = Predictor(), deque(), deque()
    predictor.observe((0, 0, 0), 0.0, 2 * latency, 0.0)
    x = speed = 0.0
    shown, true = [], []
    for tick in range(round(seconds / TICK)):
        now = tick * TICK
        predictor.steer(Move((speed_at(now), 0, 0)), now)
        up.append((now + latency, speed_at(now)))
        while up and up[0][0] <= now:
            speed = up.popleft()[1]
        if tick % 4 == 3:
            x = rule(x + speed * 4 * TICK, now)
            down.append((now + latency, x, now))
        while down and down[0][0] <= now:
            _, seen, world_time = down.popleft()
            predictor.observe((seen, 0, 0), world_time, 2 * latency, now)
        shown.append(predictor.position(now)[0])
        true.append(x)
    return np.array(shown), np.array(true)


@pytest.mark.parametrize("latency", [0.0, 0.02, 0.15])
def test_the_avatar_obeys_at_once_and_stops_where_the_server_has_it(latency):
    shown, true = walk(lambda now: SPEED * (0.5 <= now < 1.5), 3, latency)
    wanted = SPEED * (np.arange(len(shown)) * TICK - 0.5).clip(0, 1)
    assert np.abs(shown - wanted).max() < 0.1
    assert shown[-1] == pytest.approx(true[-1], abs=1e-3)


def test_an_avatar_that_pushes_at_a_wall_is_drawn_at_the_wall():
    shown, _ = walk(lambda now: SPEED, 2, rule=lambda x, now: min(x, 2.0))
    assert shown[-1] == pytest.approx(2.0, abs=0.01)
    assert np.abs(np.diff(shown)).max() < 0.1


def test_a_shove_is_faded_in_and_a_teleport_is_not():
    shoved, _ = walk(lambda now: 0, 2, rule=lambda x, now: 2.0 * (now > 0.5))
    assert np.abs(np.diff(shoved)).max() < 0.2
    assert shoved[-1] == pytest.approx(2.0, abs=1e-3)
    teleported, _ = walk(lambda now: 0, 2, rule=lambda x, now: 100.0 * (now > 0.5))
    assert set(teleported) == {0, 100}


@pytest.mark.parametrize(
    ("move", "rate", "velocity"),
    [
        (Move((1, 5, 0)), 1, (1, 0, 0)),
        (Move((1, 5, 0), flying=True), 1, (1, 5, 0)),
        (Move((0, 0, 1e30)), 1, (0, 0, MAX_AVATAR_SPEED)),
        (Move((1, 0, 0)), 2, (2, 0, 0)),
        (Move((1, 0, 0)), 0, (0, 0, 0)),
    ],
)
def test_with_no_picture_from_the_server_it_follows_the_rules_for_a_while(move, rate, velocity):
    predictor = Predictor()
    assert predictor.position(0.0) is None
    predictor.set_rate(rate, 0.0)
    predictor.observe((0, 0, 0), 0.0, 0.0, 0.0)
    predictor.steer(move, 0.0)
    assert predictor.position(60.0) == pytest.approx(np.array(velocity) * HORIZON_SECONDS)
