"""Which particles of an emitter are alive. Where each one is, the GPU works out."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.protocol.picture import MAX_PARTICLES, Emitter
from oris.scene.mesh import Texture

PATH_STEPS = 16
_PATH_SAMPLES = 120  # Of an emitter's path, over a particle's life.
_MAX_RATE = 1e7  # Particles a second.


class ParticleCloud(NamedTuple):
    emitter: Emitter
    seed: int
    newest: int  # The number of the last particle to leave.
    newest_age: float
    living: int
    path: Floats  # The origin and the axis, at even steps from now back to a lifetime ago.
    scale: float
    tint: Floats
    texture: Texture | None

    @property
    def midpoint(self) -> Floats:
        """About where a particle is, halfway through its life."""
        emitter = self.emitter
        lifetime, drag, speed = clamp([emitter.lifetime, emitter.drag, emitter.speeds[1]]).tolist()
        seconds, drag = lifetime / 2, max(drag, 1e-3)
        coasted = -math.expm1(-drag * seconds) / drag
        thrown = self.path[0, 1] * speed * coasted
        fallen = clamp(emitter.gravity) * (seconds - coasted) / drag
        middle: Floats = self.path[0, 0] + (thrown + fallen) * self.scale
        return middle


def live_particles(emitter: Emitter, now: float) -> tuple[int, float, int]:
    """The newest particle's number and age, and how many are alive."""
    rate, elapsed = min(emitter.rate, _MAX_RATE), min(max(now - emitter.since, -1e9), 1e9)
    emitting = elapsed if emitter.until is None else min(elapsed, emitter.until - emitter.since)
    if emitting <= 0:
        return 0, 0.0, 0
    newest = math.floor(emitting * rate)
    oldest = math.floor(max((elapsed - emitter.lifetime) * rate, -1)) + 1
    return newest, elapsed - newest / rate, min(max(newest - oldest + 1, 0), MAX_PARTICLES)


class EmitterPath:
    """Where an emitter has lately been, so that its particles stay where they were let go."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, ...]] = deque(maxlen=_PATH_SAMPLES + 2)

    def follow(self, now: float, origin: Floats, axis: Floats, lifetime: float) -> Floats:
        marks, mark = self._samples, (now, *origin.tolist(), *axis.tolist())
        if marks and now < marks[-1][0]:
            marks.clear()
        if not marks or now - marks[-1][0] >= lifetime / _PATH_SAMPLES:
            marks.append(mark)
        if marks[0][1:] == marks[len(marks) // 2][1:] == mark[1:]:
            return np.broadcast_to(np.array([origin, axis]), (PATH_STEPS, 2, 3))
        times, *columns = np.array([*marks, mark]).T
        moments = now - np.linspace(0, lifetime, PATH_STEPS)
        return np.stack([np.interp(moments, times, each) for each in columns], 1).reshape(-1, 2, 3)
