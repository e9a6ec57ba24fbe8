"""This module draws particle systems, whose particles are stateless.

No particle is stored. The CPU works out which are alive, and the vertex shader computes each from
its number and its age, so that every client shows the same ones.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from oris.client.render.arrays import Floats, clamp, to_linear
from oris.client.render.effects.base import QUAD, Effect, EffectInstance
from oris.client.render.gl.programs import TEXTURE_UNITS
from oris.client.render.gl.render_pass import RenderPass
from oris.client.render.gl.textures import data_texture
from oris.client.render.scene.scene import Scene
from oris.client.render.scene.transparency import TransparentDraw
from oris.protocol.picture import MAX_PARTICLES, Emitter
from oris.scene.mesh import Texture

MAX_IN_VIEW = 100_000  # Beyond this many particles, the farthest emitters are left out.
_PATH_STEPS = 16  # The poses of a path that are uploaded. This must match `particles.glsl`.
_PATH_SAMPLES = 120  # An emitter's pose is recorded this many times in a particle's lifetime.
_MAX_RATE = 1e7  # In particles a second.
_NUMBER_PERIOD = 1 << 20  # Particles' numbers wrap round, to stay exact in single precision.


def live_particles(emitter: Emitter, now: float) -> tuple[int, float, int]:
    """Returns the number and the age of the newest particle, and how many particles are alive."""
    rate, elapsed = min(emitter.rate, _MAX_RATE), min(max(now - emitter.since, -1e9), 1e9)
    emitting = elapsed if emitter.until is None else min(elapsed, emitter.until - emitter.since)
    if emitting <= 0:
        return 0, 0.0, 0
    newest = math.floor(emitting * rate)
    oldest = math.floor(max((elapsed - emitter.lifetime) * rate, -1)) + 1
    return newest, elapsed - newest / rate, min(max(newest - oldest + 1, 0), MAX_PARTICLES)


class EmitterPath:
    """An emitter's path records its recent poses, so that particles do not move along with it.

    A sample is seven numbers: the time, the origin and the axis.
    """

    def __init__(self) -> None:
        self._samples: deque[tuple[float, ...]] = deque(maxlen=_PATH_SAMPLES + 2)

    def follow(self, now: float, origin: Floats, axis: Floats, lifetime: float) -> Floats:
        """Records a pose, and returns the origin and axis at even steps back over a lifetime."""
        samples, sample = self._samples, (now, *origin.tolist(), *axis.tolist())
        if samples and now < samples[-1][0]:  # The world's time has gone back.
            samples.clear()
        if not samples or now - samples[-1][0] >= lifetime / _PATH_SAMPLES:
            samples.append(sample)
        if samples[0][1:] == samples[len(samples) // 2][1:] == sample[1:]:  # It stands still.
            return np.broadcast_to(np.array([origin, axis]), (_PATH_STEPS, 2, 3))
        times, *columns = np.array([*samples, sample]).T
        steps = now - np.linspace(0, lifetime, _PATH_STEPS)
        return np.stack([np.interp(steps, times, each) for each in columns], 1).reshape(-1, 2, 3)


class _Cloud(NamedTuple):
    """A cloud is the live particles of one emitter."""

    instance: EffectInstance[Emitter]
    path: Floats  # steps x 2 x 3: the emitter's origin and axis, from now back over a lifetime.
    midpoint: Floats  # The cloud is sorted by the depth of this point.
    newest: int  # The number of the last particle to leave.
    newest_age: float
    alive: int  # How many particles there are.


class Particles(Effect[Emitter]):
    """Particles are camera-facing quads. All emitters with the same texture share a draw call."""

    name, parameters = "emitter", Emitter

    def update_scene(self, scene: Scene, previous: Self | None) -> None:
        known = previous._paths if previous else {}
        self._paths: dict[int, EmitterPath] = {}  # By serial.
        self._clouds: list[_Cloud] = []
        for each in self.instances:
            emitter = each.parameters
            self._paths[each.serial] = history = known.get(each.serial) or EmitterPath()
            path = history.follow(scene.time, each.origin, each.axes[1], emitter.lifetime)
            midpoint = _midpoint(emitter, path, each.scale)
            self._clouds.append(_Cloud(each, path, midpoint, *live_particles(emitter, scene.time)))
            if emitter.until is None:  # An overview makes room only for emitters that never stop.
                scene.framed_points += [path[0, 0], midpoint]

    def transparent_draws(self, render_pass: RenderPass) -> Iterator[TransparentDraw]:
        eye, forward = render_pass.camera.eye, render_pass.camera.axes[2]
        by_texture: dict[Texture | None, list[tuple[float, _Cloud]]] = defaultdict(list)
        budget = MAX_IN_VIEW
        by_depth = ((float((each.midpoint - eye) @ forward), each) for each in self._clouds)
        for depth, cloud in sorted(by_depth, key=lambda each: abs(each[0])):
            if 0 < cloud.alive <= budget:
                budget -= cloud.alive
                by_texture[cloud.instance.texture].append((depth, cloud))
        for group in by_texture.values():
            depths, clouds = zip(*sorted(group, key=lambda each: -each[0]), strict=True)
            yield _upload(render_pass, np.array(depths), clouds)


def _upload(render_pass: RenderPass, depths: Floats, clouds: tuple[_Cloud, ...]) -> TransparentDraw:
    """Uploads clouds that share a texture, and returns the draw for them."""
    gpu, camera, texture = render_pass.gpu, render_pass.camera, clouds[0].instance.texture
    counts = np.array([each.alive for each in clouds])
    starts = np.cumsum(counts) - counts
    rows = np.concatenate(list(map(_data_rows, clouds, starts)))
    data = data_texture(gpu.context, clamp(rows).astype(np.float32))
    pixel_angle = 2 * camera.half_extent[1] / camera.size[1]

    def draw(run: slice) -> None:
        data.use(TEXTURE_UNITS["data"])
        if texture is not None:
            gpu.textures.still_color(texture).use(TEXTURE_UNITS["image"])
        emitters = np.arange(len(clouds), dtype=np.float32)[run].repeat(counts[run] * len(QUAD))
        uniforms = {"pixel_angle": pixel_angle, "first_particle": starts[run.start]}
        features = ["TEXTURED"] if texture else []
        render_pass.draw("particles", {"in_emitter": emitters}, {}, uniforms, features)

    return TransparentDraw(depths, draw)


def _midpoint(emitter: Emitter, path: Floats, scale: float) -> Floats:
    """Returns roughly where a particle is halfway through its life."""
    lifetime, drag, speed = clamp([emitter.lifetime, emitter.drag, emitter.speeds[1]]).tolist()
    seconds, drag = lifetime / 2, max(drag, 1e-3)
    coasted = -math.expm1(-drag * seconds) / drag
    fallen = clamp(emitter.gravity) * (seconds - coasted) / drag
    midpoint: Floats = path[0, 0] + (path[0, 1] * speed * coasted + fallen) * scale
    return midpoint


def _data_rows(cloud: _Cloud, first: int) -> Floats:
    """Returns the rows of the data texture that `particles.glsl` reads for one emitter.

    `first` counts the particles of the clouds before this one. Five rows of parameters are followed
    by the colours at birth and at death, and then an origin and an axis for each step of the path.
    """
    emitter, scale, seed = cloud.instance.parameters, cloud.instance.scale, cloud.instance.serial
    rows = np.zeros((7 + 2 * _PATH_STEPS, 4))
    rows[:5] = (
        (first, cloud.alive, cloud.newest_age, 1 / max(emitter.rate, 1e-7)),
        (cloud.newest % _NUMBER_PERIOD, seed % _NUMBER_PERIOD, emitter.lifetime, emitter.drag),
        (*clamp(emitter.speeds) * scale, math.cos(emitter.spread), emitter.radius * scale),
        (*clamp(emitter.gravity) * scale, emitter.glow),
        (*clamp(emitter.sizes) * scale, 0, 0),
    )
    colors = np.clip(emitter.colors, 0, 1) * cloud.instance.tint
    rows[5:7, :3], rows[5:7, 3] = to_linear(colors[:, :3]), colors[:, 3]
    rows[7:, :3] = cloud.path.reshape(-1, 3)
    return rows
