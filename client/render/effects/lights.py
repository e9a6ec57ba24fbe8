"""This module adds the lights that programs make to the scene's lighting."""

import math
from typing import Self

import numpy as np

from oris.client.render.arrays import Floats, clamp
from oris.client.render.effects.base import Effect, EffectInstance
from oris.client.render.scene import lighting
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import Light

_FALLOFF = 9.0  # A light is this many times dimmer at its reach, before it is faded out.


class Lights(Effect[Light]):
    """Lights draw nothing themselves. Each becomes a row of the array that the shaders light by."""

    name, parameters = "light", Light

    @staticmethod
    def is_global(parameters: Light) -> bool:
        return parameters.kind == "directional"

    def update_scene(self, scene: Scene, previous: Self | None) -> None:
        scene.lights = np.concatenate([scene.lights, list(map(_light_row, self.instances))])


def _light_row(instance: EffectInstance[Light]) -> Floats:
    """Returns a light as a row of the scene's array. It shines along its body's -Z.

    The ambient share of a directional light is halfway between its colour and white. Any other
    light's attenuation is constant, linear and quadratic, in that order.
    """
    light = instance.parameters
    row: Floats = lighting.blank_lights(1)[0]
    intensity, reach, ambient = clamp([light.intensity, light.reach, light.ambient]).clip(0)
    row[lighting.COLOR], row[lighting.DIRECTION] = instance.color * intensity, -instance.axes[2]
    if light.kind == "directional":
        row[lighting.AMBIENT] = max(ambient, 1e-9) * (0.5 + 0.5 * instance.color)
        return row
    row[lighting.POSITION], row[lighting.IS_POSITIONAL] = instance.origin, 1
    row[lighting.RANGE] = reach = max(reach * instance.scale, 1e-3)
    row[lighting.ATTENUATION] = 1, 0, (_FALLOFF - 1) / reach**2
    if light.kind == "spot":
        row[lighting.COS_INNER], row[lighting.COS_OUTER] = map(math.cos, light.beam)
    return row
