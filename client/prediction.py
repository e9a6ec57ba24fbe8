"""Where a user's own avatar will be once the server has caught up with their steering.

A picture shows the steering of one round trip ago, so the steering since then is added to it. The
server alone knows solids and rules: where it disagrees, the difference is faded out, not jumped.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from oris.protocol.codec.quantise import Floats
from oris.protocol.intents import Move
from oris.protocol.picture import MAX_AVATAR_SPEED, Vector

HORIZON_SECONDS = 0.5  # With no word from the server, the avatar goes on for no longer than this.
FADE_SECONDS = 0.1
SNAP_METRES = 5.0  # A greater error is a teleport, and is not faded.

_SETTLING_SECONDS = 0.05  # How unsure it is when the server began to obey a move.
_MAX_STEERINGS = 256


@dataclass(frozen=True)
class _Steering:
    since: float
    velocity: Floats


@dataclass(frozen=True)
class _Observation:
    """The avatar in one picture."""

    position: Floats
    world_time: float
    as_of: float  # The picture shows the steering that was sent until then.
    arrived: float


class Predictor:
    """All times but `world_time` are seconds on the caller's clock."""

    def __init__(self) -> None:
        self._steerings = deque([_Steering(-math.inf, np.zeros(3))], _MAX_STEERINGS)
        self._observation: _Observation | None = None
        self._rate = 1.0
        self._obstruction: tuple[_Steering, Floats] | None = (
            None  # With the velocity that it achieves.
        )
        self._error: Floats = np.zeros(3)
        self._error_at = 0.0

    def steer(self, move: Move, now: float) -> None:
        velocity = np.array(move.velocity, float)
        velocity *= MAX_AVATAR_SPEED / max(math.hypot(*move.velocity), MAX_AVATAR_SPEED)
        velocity[1] *= move.flying
        if not np.array_equal(velocity, self._steerings[-1].velocity):
            self._steerings.append(_Steering(now, velocity))

    def set_rate(self, rate: float, now: float) -> None:
        """World seconds in one of the caller's: 0 while the world is paused."""
        shown = self._smoothed(now)
        self._rate = rate
        self._reconcile(shown, now)

    def observe(self, position: Vector, world_time: float, round_trip: float, now: float) -> None:
        """Takes the avatar's position from a picture that has just arrived."""
        last, observation = (
            self._observation,
            _Observation(np.array(position, float), world_time, now - round_trip, now),
        )
        if last and last.world_time == world_time and (last.position == observation.position).all():
            return  # No cycle has run, so it says nothing new.
        shown = self._smoothed(now)
        while len(self._steerings) > 1 and self._steerings[1].since <= observation.as_of:
            self._steerings.popleft()
        self._observation, self._obstruction = (
            observation,
            self._detect_obstruction(last, observation) if last else None,
        )
        self._reconcile(shown, now)

    def reset(self) -> None:
        self._observation = self._obstruction = None

    def position(self, now: float) -> Vector | None:
        shown = self._smoothed(now)
        if shown is None:
            return None
        x, y, z = shown.tolist()
        return x, y, z

    def _detect_obstruction(
        self, last: _Observation, observation: _Observation
    ) -> tuple[_Steering, Floats] | None:
        """An avatar that a wall holds back must not be drawn inside the wall."""
        steering, elapsed = self._steerings[0], observation.world_time - last.world_time
        if elapsed <= 0 or steering.since > last.as_of - _SETTLING_SECONDS:
            return None
        achieved = (observation.position - last.position) / elapsed
        is_slower = math.hypot(*achieved) < 0.95 * math.hypot(*steering.velocity)
        return (steering, achieved) if is_slower else None

    def _reconcile(self, shown: Floats | None, now: float) -> None:
        self._error, self._error_at = np.zeros(3), now
        if shown is not None and self._observation is not None:
            predicted = self._extrapolate(self._observation, now)
            if math.dist(shown, predicted) <= SNAP_METRES:
                self._error = shown - predicted

    def _smoothed(self, now: float) -> Floats | None:
        if self._observation is None:
            return None
        fade = math.exp((self._error_at - now) / FADE_SECONDS)
        return self._extrapolate(self._observation, now) + self._error * fade

    def _extrapolate(self, observation: _Observation, now: float) -> Floats:
        position, until = (
            observation.position.copy(),
            min(now, observation.arrived + HORIZON_SECONDS),
        )
        for steering in reversed(self._steerings):
            velocity = steering.velocity
            if self._obstruction and self._obstruction[0] is steering:
                velocity = self._obstruction[1]
            position += (
                velocity * self._rate * max(0.0, until - max(steering.since, observation.as_of))
            )
            until = min(until, steering.since)
        return position
