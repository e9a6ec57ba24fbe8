"""Lights as rows of numbers, and the daylight that they add up to."""

from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, bounded, to_linear
from oris.client.render.camera import Camera
from oris.scene.mesh import Sky
from oris.scene.transforms import unit

# A lamp's columns. `light.glsl` takes the first sixteen; light is in linear terms.
PLACE, PLACED, LIGHT, REACH = slice(0, 3), 3, slice(4, 7), 7
AIM, COS_OUTER, ATTENUATION, COS_INNER = slice(8, 11), 11, slice(12, 15), 15
AMBIENT = slice(16, 19)
MOST_LAMPS = 16

SUN = unit((-0.62, 0.62, 0.48))  # Towards it: behind the left shoulder, facing -Z.
_DARKEST = 0.015  # Of the light from the sky, so that no form is quite lost.
_BRIGHTEST = 1e4


class Daylight(NamedTuple):
    sun: Floats  # Towards it.
    sunlight: Floats
    skylight: Floats
    bounced: Floats  # From the ground.


DEFAULT_DAYLIGHT = Daylight(SUN, *np.array([(1, 0.89, 0.7), (0.34, 0.42, 0.56), (0.4, 0.36, 0.28)]))


def no_lamps(count: int = 0) -> Floats:
    """Rows to fill in: each is dark, directional, and has no cone."""
    lamps = np.zeros((count, AMBIENT.stop))
    lamps[:, [REACH, COS_OUTER, COS_INNER, ATTENUATION.start]] = 1, -2, -1, 1
    return lamps


def daylight_of(lamps: Floats, sky: Sky | None, *, sunless: bool) -> tuple[Daylight, Floats]:
    """The brightest directional lamp becomes the sun. Gives the other lamps too.

    A `sunless` world has only the light that its lamps give. Any other has the default sky's.
    """
    sun, sunlight, skylight, bounced = DEFAULT_DAYLIGHT
    if sunless:
        ambient = np.maximum(lamps[:, AMBIENT].sum(axis=0), _DARKEST).clip(max=1)
        sunlight, bounced = np.zeros(3), ambient * 0.75
        skylight = ambient if sky is None else ambient.mean() * _tint(sky)
    strengths = lamps[:, LIGHT].sum(axis=1)
    if (suns := strengths * (1 - lamps[:, PLACED])).any():
        brightest = suns.argmax()
        sun, sunlight = -lamps[brightest, AIM], lamps[brightest, LIGHT].clip(max=_BRIGHTEST)
        strengths[brightest] = 0
    return Daylight(sun, sunlight, skylight, bounced), lamps[strengths > 0]


def lamps_for(lamps: Floats, camera: Camera) -> Floats:
    """Those that matter most to a view, as the shaders take them."""
    if len(lamps) > MOST_LAMPS:
        subject = camera.eye + camera.axes[2] * min(camera.focus, 10.0)
        gaps = np.linalg.norm(lamps[:, PLACE] - subject, axis=1) / lamps[:, REACH]
        worth = lamps[:, LIGHT].sum(axis=1) / (1e-6 + gaps * lamps[:, PLACED]) ** 2
        lamps = lamps[np.argsort(-worth)[:MOST_LAMPS]]
    padded = np.concatenate([bounded(lamps), no_lamps(MOST_LAMPS - len(lamps))])
    padded[:, LIGHT] = padded[:, LIGHT].clip(max=_BRIGHTEST)
    return padded[:, : AMBIENT.start]


def _tint(sky: Sky) -> Floats:
    """Partway from white to the colour of the upper sky."""
    upper = (
        to_linear([np.interp(0.9, sky.angles, each) for each in np.transpose(sky.colors)]) + 1e-3
    )
    tint: Floats = 0.5 + 0.5 * upper / upper.mean()
    return tint
