"""This module holds lights as rows of an array, and computes the daylight and the sky's colours.

A light fades to nothing at its RANGE, and its ATTENUATION is constant, linear and quadratic. A spot
light is full within the angle whose cosine is COS_INNER, and dark beyond COS_OUTER's.
"""

import math
from typing import NamedTuple

import numpy as np

from oris.client.render.arrays import Floats, clamp, to_linear
from oris.client.render.scene.camera import Camera
from oris.scene.mesh import Sky
from oris.scene.transforms import unit

# These are a light's columns. `lighting.glsl` takes the first sixteen. Colours are linear.
POSITION, IS_POSITIONAL, COLOR, RANGE = slice(0, 3), 3, slice(4, 7), 7
DIRECTION, COS_OUTER, ATTENUATION, COS_INNER = slice(8, 11), 11, slice(12, 15), 15
AMBIENT = slice(16, 19)
MAX_LIGHTS = 16

SUN = unit((-0.62, 0.62, 0.48))  # The default sun is behind the left shoulder of one facing -Z.
DEFAULT_SKY = Sky(
    angles=(0.0, 1.0, 1.4, 1.57, 1.6, math.pi),
    colors=(
        (0.24, 0.46, 0.80),
        (0.42, 0.64, 0.90),
        (0.68, 0.82, 0.95),
        (0.88, 0.92, 0.95),
        (0.62, 0.66, 0.66),
        (0.56, 0.62, 0.60),
    ),
)
_MIN_AMBIENT = 0.015  # Even in a world with no lights, shapes can just be made out.
_MAX_INTENSITY = 1e4


class Daylight(NamedTuple):
    """Daylight is the sun and a hemisphere light. Its fields are uniforms of `lighting.glsl`."""

    sun_direction: Floats  # Points towards the sun.
    sunlight: Floats
    skylight: Floats  # The ambient light on what faces up.
    ground_light: Floats  # The ambient light on what faces down.


DEFAULT_DAYLIGHT = Daylight(SUN, *np.array([(1, 0.89, 0.7), (0.34, 0.42, 0.56), (0.4, 0.36, 0.28)]))


def blank_lights(count: int = 0) -> Floats:
    """Returns rows to fill in. Each starts as a dark, directional light with no cone.

    No cosine is below -1, so a cone that fades from -1 to -2 lets all light through.
    """
    lights = np.zeros((count, AMBIENT.stop))
    lights[:, [RANGE, COS_OUTER, COS_INNER, ATTENUATION.start]] = 1, -2, -1, 1
    return lights


def compute_daylight(lights: Floats, sky: Sky | None, *, sunless: bool) -> tuple[Daylight, Floats]:
    """Returns the daylight, and the other lights that are not dark.

    The brightest directional light becomes the sun. A `sunless` world has only the light that
    `lights` give, and any other starts with the default daylight.
    """
    sun, sunlight, skylight, ground_light = DEFAULT_DAYLIGHT
    if sunless:
        ambient = np.maximum(lights[:, AMBIENT].sum(axis=0), _MIN_AMBIENT).clip(max=1)
        sunlight, ground_light = np.zeros(3), ambient * 0.75
        skylight = ambient if sky is None else ambient.mean() * _sky_tint(sky)
    strengths = lights[:, COLOR].sum(axis=1)
    if (suns := strengths * (1 - lights[:, IS_POSITIONAL])).any():
        brightest = lights[suns.argmax()]
        sun, sunlight = -brightest[DIRECTION], brightest[COLOR].clip(max=_MAX_INTENSITY)
        strengths[suns.argmax()] = 0
    return Daylight(sun, sunlight, skylight, ground_light), lights[strengths > 0]


def select_lights(lights: Floats, camera: Camera) -> Floats:
    """Returns the lights that matter most to a view, padded to the shader's array.

    A light scores its brightness over its squared distance from the subject, in units of its range.
    A directional light counts as being at no distance.
    """
    if len(lights) > MAX_LIGHTS:
        subject = camera.eye + camera.axes[2] * min(camera.focus, 10.0)
        distances = np.linalg.norm(lights[:, POSITION] - subject, axis=1) / lights[:, RANGE]
        scores = lights[:, COLOR].sum(axis=1) / (1e-6 + distances * lights[:, IS_POSITIONAL]) ** 2
        lights = lights[np.argsort(-scores)[:MAX_LIGHTS]]
    padded = np.concatenate([clamp(lights), blank_lights(MAX_LIGHTS - len(lights))])
    padded[:, COLOR] = padded[:, COLOR].clip(max=_MAX_INTENSITY)
    return padded[:, : AMBIENT.start]


def sky_colors(sky: Sky, angles: Floats | float) -> Floats:
    """Returns the sky's sRGB colour at each angle from the zenith."""
    return np.stack([np.interp(angles, sky.angles, each) for each in np.transpose(sky.colors)], -1)


def horizon_color(sky: Sky | None) -> Floats:
    """Returns the sRGB colour that distant things fade to."""
    return sky_colors(sky or DEFAULT_SKY, 1.565)  # Just above the horizon, at pi / 2.


def _sky_tint(sky: Sky) -> Floats:
    """Returns a tint halfway between white and the hue of the upper sky."""
    upper = to_linear(sky_colors(sky, 0.9)) + 1e-3
    tint: Floats = 0.5 + 0.5 * upper / upper.mean()
    return tint
