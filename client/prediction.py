"""This module does client-side prediction: it moves a user's avatar before the server does.

A picture shows the steering of one round trip ago, so the steering since then is added to it. Only
the server knows solids and rules. Where it disagrees, reconciliation fades the error out, so that
the avatar does not jump.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oris.client.entities import to_vector
from oris.protocol.codec.quantise import Floats
from oris.protocol.intents import Move
from oris.protocol.picture import MAX_AVATAR_SPEED, Vector

HORIZON_SECONDS = 0.5  # The avatar is extrapolated for no longer than this after a picture.
FADE_SECONDS = 0.1  # The time constant of the exponential decay of a prediction's error.
SNAP_METRES = 5.0  # A greater error is a teleport, and is not faded.

_SETTLING_SECONDS = 0.05  # The uncertainty in when the server began to obey a move.
_OBSTRUCTED_RATIO = 0.95  # An avatar below this share of its steered speed is being held back.
_MAX_STEERINGS = 256


@dataclass(frozen=True)
class _Steering:
    """A steering is a velocity that the user asked for, from one moment until the next steering."""

    since: float
    velocity: Floats


@dataclass(frozen=True)
class _Observation:
    """An observation is the avatar's authoritative position, from one picture."""

    position: Floats
    world_time: float
    as_of: float  # The picture shows the effect of the steering that was sent until this time.
    arrived_at: float


_Obstruction: TypeAlias = tuple[_Steering, Floats]  # A steering, and the velocity that it achieves.


class Predictor:
    """The predictor extrapolates the avatar from its last known position and the steering since.

    All times but `world_time` are seconds on the caller's clock.
    """

    def __init__(self) -> None:
        self._steerings = deque([_Steering(-math.inf, np.zeros(3))], maxlen=_MAX_STEERINGS)
        self._observation: _Observation | None = None
        self._rate = 1.0  # The world's seconds in one of the caller's.
        self._obstruction: _Obstruction | None = None
        self._error: Floats = np.zeros(3)  # Where the avatar was drawn, less the prediction.
        self._error_at = 0.0  # When that error was measured, and began to fade.

    def steer(self, move: Move, now: float) -> None:
        """Records a move, with its speed capped as the server caps it."""
        velocity = np.array(move.velocity, float)
        velocity *= MAX_AVATAR_SPEED / max(math.hypot(*move.velocity), MAX_AVATAR_SPEED)
        velocity[1] *= move.flying  # Only a flying avatar can be steered up or down.
        if not np.array_equal(velocity, self._steerings[-1].velocity):
            self._steerings.append(_Steering(now, velocity))

    def set_rate(self, rate: float, now: float) -> None:
        """Sets how many world seconds pass in one of the caller's: 0 while the world is paused."""
        shown = self._smoothed(now)
        self._rate = rate
        self._reconcile(shown, now)

    def observe(self, position: Vector, world_time: float, round_trip: float, now: float) -> None:
        """Takes the avatar's position from a picture that has just arrived."""
        last = self._observation
        latest = _Observation(np.array(position, float), world_time, now - round_trip, now)
        if last and last.world_time == world_time and (last.position == latest.position).all():
            return  # No cycle has run, so it says nothing new.
        shown = self._smoothed(now)
        while len(self._steerings) > 1 and self._steerings[1].since <= latest.as_of:
            self._steerings.popleft()
        self._observation = latest
        self._obstruction = self._detect_obstruction(last, latest) if last else None
        self._reconcile(shown, now)

    def reset(self) -> None:
        self._observation = self._obstruction = None

    def position(self, now: float) -> Vector | None:
        """Returns where to draw the avatar now, or None if no picture has shown it."""
        shown = self._smoothed(now)
        return None if shown is None else to_vector(shown)

    def _detect_obstruction(self, last: _Observation, latest: _Observation) -> _Obstruction | None:
        """Detects that something holds the avatar back, so that it is not drawn inside a wall."""
        steering, elapsed = self._steerings[0], latest.world_time - last.world_time
        if elapsed <= 0 or steering.since > last.as_of - _SETTLING_SECONDS:
            return None
        achieved = (latest.position - last.position) / elapsed
        is_slower = math.hypot(*achieved) < _OBSTRUCTED_RATIO * math.hypot(*steering.velocity)
        return (steering, achieved) if is_slower else None

    def _reconcile(self, shown: Floats | None, now: float) -> None:
        """Records how far the new prediction is from what was shown, to fade that error out."""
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

    def _extrapolate(self, latest: _Observation, now: float) -> Floats:
        """Returns the observed position, plus the motion of each steering that it cannot show."""
        position, until = latest.position.copy(), min(now, latest.arrived_at + HORIZON_SECONDS)
        for steering in reversed(self._steerings):
            velocity = steering.velocity
            if self._obstruction and self._obstruction[0] is steering:
                velocity = self._obstruction[1]
            position += velocity * self._rate * max(0.0, until - max(steering.since, latest.as_of))
            until = min(until, steering.since)
        return position
