"""Lights as rows of numbers, and the daylight that they add up to."""

from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, clamp, to_linear
from oris.client.render.scene.camera import Camera
from oris.scene.mesh import Sky
from oris.scene.transforms import unit

# A lamp's columns. `light.glsl` takes the first sixteen; light is in linear terms.
POSITION, IS_POSITIONAL, COLOR, RANGE = slice(0, 3), 3, slice(4, 7), 7
DIRECTION, COS_OUTER, ATTENUATION, COS_INNER = slice(8, 11), 11, slice(12, 15), 15
AMBIENT = slice(16, 19)
MAX_LIGHTS = 16

SUN = unit((-0.62, 0.62, 0.48))  # Towards it: behind the left shoulder, facing -Z.
_MIN_AMBIENT = 0.015  # Of the light from the sky, so that no form is quite lost.
_MAX_INTENSITY = 1e4


class Daylight(NamedTuple):
    sun: Floats  # Towards it.
    sunlight: Floats
    skylight: Floats
    bounced: Floats  # From the ground.


DEFAULT_DAYLIGHT = Daylight(SUN, *np.array([(1, 0.89, 0.7), (0.34, 0.42, 0.56), (0.4, 0.36, 0.28)]))


def blank_lights(count: int = 0) -> Floats:
    """Rows to fill in: each is dark, directional, and has no cone."""
    lights = np.zeros((count, AMBIENT.stop))
    lights[:, [RANGE, COS_OUTER, COS_INNER, ATTENUATION.start]] = 1, -2, -1, 1
    return lights


def compute_daylight(lights: Floats, sky: Sky | None, *, sunless: bool) -> tuple[Daylight, Floats]:
    """The brightest directional lamp becomes the sun. Gives the other lamps too.

    A `sunless` world has only the light that its lamps give. Any other has the default sky's.
    """
    sun, sunlight, skylight, bounced = DEFAULT_DAYLIGHT
    if sunless:
        ambient = np.maximum(lights[:, AMBIENT].sum(axis=0), _MIN_AMBIENT).clip(max=1)
        sunlight, bounced = np.zeros(3), ambient * 0.75
        skylight = ambient if sky is None else ambient.mean() * _sky_tint(sky)
    strengths = lights[:, COLOR].sum(axis=1)
    if (suns := strengths * (1 - lights[:, IS_POSITIONAL])).any():
        brightest = suns.argmax()
        sun, sunlight = (
            -lights[brightest, DIRECTION],
            lights[brightest, COLOR].clip(max=_MAX_INTENSITY),
        )
        strengths[brightest] = 0
    return Daylight(sun, sunlight, skylight, bounced), lights[strengths > 0]


def select_lights(lights: Floats, camera: Camera) -> Floats:
    """Those that matter most to a view, as the shaders take them."""
    if len(lights) > MAX_LIGHTS:
        subject = camera.eye + camera.axes[2] * min(camera.focus, 10.0)
        gaps = np.linalg.norm(lights[:, POSITION] - subject, axis=1) / lights[:, RANGE]
        worth = lights[:, COLOR].sum(axis=1) / (1e-6 + gaps * lights[:, IS_POSITIONAL]) ** 2
        lights = lights[np.argsort(-worth)[:MAX_LIGHTS]]
    padded = np.concatenate([clamp(lights), blank_lights(MAX_LIGHTS - len(lights))])
    padded[:, COLOR] = padded[:, COLOR].clip(max=_MAX_INTENSITY)
    return padded[:, : AMBIENT.start]


def _sky_tint(sky: Sky) -> Floats:
    """Partway from white to the colour of the upper sky."""
    upper = (
        to_linear([np.interp(0.9, sky.angles, each) for each in np.transpose(sky.colors)]) + 1e-3
    )
    tint: Floats = 0.5 + 0.5 * upper / upper.mean()
    return tint
