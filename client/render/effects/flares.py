"""This module draws lens flares over the finished view."""

import numpy as np

from oris.client.render.effects.base import QUAD, Effect
from oris.client.render.gl.render_pass import RenderPass
from oris.protocol.picture import Flare

_GLARE, _STREAK, _GHOST, _HALO = range(4)

# Each element has a kind, a position on the line from the source (0) through the centre of the
# view (1), a radius in half heights of the view, and a filter for red, green and blue.
_ELEMENTS = [
    (_GLARE, 0.0, 0.42, 1.0, 1.0, 1.0),
    (_STREAK, 0.0, 0.7, 0.35, 0.4, 0.55),
    (_GHOST, 0.42, 0.035, 0.12, 0.09, 0.03),
    (_GHOST, 0.68, 0.075, 0.02, 0.07, 0.05),
    (_GHOST, 1.22, 0.03, 0.06, 0.08, 0.16),
    (_GHOST, 1.45, 0.12, 0.06, 0.025, 0.07),
    (_GHOST, 1.7, 0.06, 0.1, 0.06, 0.02),
    (_HALO, 2.05, 0.26, 0.045, 0.045, 0.06),
]
_VERTICES = {
    "in_corner": np.tile(QUAD, (len(_ELEMENTS), 1)),
    "in_element": np.repeat(_ELEMENTS, len(QUAD), axis=0)[:, :3],
    "in_filter": np.repeat(_ELEMENTS, len(QUAD), axis=0)[:, 3:],
}


class LensFlares(Effect[Flare]):
    """A lens flare is a row of quads, which fade when the depth buffer hides their source."""

    name, parameters = "flare", Flare

    def draw_overlay(self, render_pass: RenderPass) -> None:
        sources = [(*each.origin, each.parameters.radius * each.scale) for each in self.instances]
        lights = [(*each.color, each.parameters.size) for each in self.instances]
        render_pass.draw("flares", _VERTICES, {"in_source": sources, "in_light": lights})
