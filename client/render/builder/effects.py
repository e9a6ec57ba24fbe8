"""Puts the lights, lens flares and emitters that programs made into a scene."""

import math
from collections.abc import Mapping

import numpy as np

from oris.client.render.arrays import Bools, Floats, Floats32, clamp, to_linear
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.effects.emitters import EmitterPath, ParticleCloud, live_particles
from oris.client.render.scene import lighting
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import Light, Picture, Shape
from oris.scene.transforms import unit

MAX_EFFECTS = 256  # The nearest are kept.
_FALL_OFF = 9.0  # A lamp is this many times dimmer at its reach, before it is faded out.


class EffectCollector:
    def __init__(self, assets: AssetLoader) -> None:
        self._assets = assets
        self._shapes: Mapping[int, Shape] = {}
        self._ids: list[int] = []  # Of the shapes that have any.
        self._trails: dict[int, EmitterPath] = {}  # By serial.

    def add(
        self, scene: Scene, picture: Picture, frames: Floats32, shown: Bools, eye: Floats | None
    ) -> Floats:
        """Gives the lamps, which the stage weighs together with the models'."""
        if picture.shapes is not self._shapes:
            self._shapes = shapes = picture.shapes
            self._ids = [key for key, s in shapes.items() if s.light or s.flare or s.emitter]
        if not self._ids:
            return lighting.blank_lights()
        rows = np.flatnonzero(np.isin(picture.shape_ids, self._ids) & shown)
        if len(rows) > MAX_EFFECTS:
            gaps = np.linalg.norm(frames[3][:, rows].T - (0 if eye is None else eye), axis=1)
            kinds = (self._shapes[key].light for key in picture.shape_ids[rows].tolist())
            gaps[[each is not None and each.kind == "directional" for each in kinds]] = 0
            rows = np.sort(rows[np.argsort(gaps)[:MAX_EFFECTS]])

        placed = frames[..., rows].transpose(2, 0, 1).astype(np.float64)
        scales, axes = np.linalg.norm(placed[:, 0], axis=1), unit(placed[:, :3])
        tints = picture.colors[rows] / 255
        lights = to_linear(tints[:, :3]) * tints[:, 3:]
        lamps, trails = [lighting.blank_lights()], {}
        for n, row in enumerate(rows.tolist()):
            shape, serial = self._shapes[picture.shape_ids[row]], int(picture.serials[row])
            origin, scale = placed[n, 3], float(scales[n])
            if shape.light:
                lamps.append(_lamp(shape.light, origin, -axes[n, 2], scale, lights[n]))
            if flare := shape.flare:
                scene.flares.append((*origin, flare.radius * scale, *lights[n], flare.size))
            if emitter := shape.emitter:
                trail = trails[serial] = self._trails.get(serial) or EmitterPath()
                path = trail.follow(picture.time, origin, axes[n, 1], emitter.lifetime)
                texture = self._assets.texture(shape.texture).item if shape.texture else None
                living = live_particles(emitter, picture.time)
                scene.sprays.append(
                    ParticleCloud(emitter, serial, *living, path, scale, tints[n], texture)
                )
        self._trails = trails
        return np.concatenate(lamps)


def _lamp(light: Light, origin: Floats, aim: Floats, scale: float, color: Floats) -> Floats:
    (lamp,) = lights = lighting.blank_lights(1)
    intensity, reach, ambient = clamp([light.intensity, light.reach, light.ambient]).clip(0)
    lamp[lighting.COLOR], lamp[lighting.DIRECTION] = color * intensity, aim
    if light.kind == "directional":
        lamp[lighting.AMBIENT] = max(ambient, 1e-9) * (0.5 + 0.5 * color)
        return lights
    reach = max(reach * scale, 1e-3)
    lamp[lighting.POSITION], lamp[lighting.IS_POSITIONAL], lamp[lighting.RANGE] = origin, 1, reach
    lamp[lighting.ATTENUATION] = 1, 0, (_FALL_OFF - 1) / reach**2
    if light.kind == "spot":
        inner, outer = map(math.cos, light.beam)
        lamp[lighting.COS_INNER], lamp[lighting.COS_OUTER] = inner, outer
    return lights
