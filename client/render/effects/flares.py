"""Draws lens flares over a finished view. Its depths tell the GPU which sources are hidden."""

import moderngl
import numpy as np

from oris.client.render.arrays import clamp
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, Uniforms, set_uniforms
from oris.client.render.scene.camera import Camera

_GLARE, _STREAK, _GHOST, _HALO = range(4)

# Each has a form, a place from the source (0) through the centre of the view (1), a radius in
# half heights of the view, and the share of red, green and blue that it passes.
_ELEMENTS = np.array(
    [
        (_GLARE, 0.0, 0.42, 1.0, 1.0, 1.0),
        (_STREAK, 0.0, 0.7, 0.35, 0.4, 0.55),
        (_GHOST, 0.42, 0.035, 0.12, 0.09, 0.03),
        (_GHOST, 0.68, 0.075, 0.02, 0.07, 0.05),
        (_GHOST, 1.22, 0.03, 0.06, 0.08, 0.16),
        (_GHOST, 1.45, 0.12, 0.06, 0.025, 0.07),
        (_GHOST, 1.7, 0.06, 0.1, 0.06, 0.02),
        (_HALO, 2.05, 0.26, 0.045, 0.045, 0.06),
    ],
    np.float32,
)
_QUAD = np.array([(-1, -1), (1, -1), (1, 1), (-1, -1), (1, 1), (-1, 1)], np.float32)


class LensFlares:
    def __init__(self, context: moderngl.Context, programs: ProgramCache) -> None:
        self._context = context
        self._programs = programs
        self._sources = context.buffer(reserve=4, dynamic=True)
        self._array: moderngl.VertexArray | None = None

    def draw(
        self,
        flares: list[tuple[float, ...]],
        camera: Camera,
        depths: moderngl.Texture,
        uniforms: Uniforms,
    ) -> None:
        program = self._programs.get("flare")
        if self._array is None:
            corners = np.tile(_QUAD, (len(_ELEMENTS), 1))
            vertices = self._context.buffer(np.hstack([corners, _ELEMENTS.repeat(len(_QUAD), 0)]))
            content = [
                (vertices, "2f 3f 3f", "in_corner", "in_element", "in_filter"),
                (self._sources, "4f 4f/i", "in_source", "in_light"),
            ]
            self._array = self._context.vertex_array(program, content)
        sources = clamp(flares).astype(np.float32)
        self._sources.orphan(sources.nbytes)
        self._sources.write(sources)
        depths.use(TEXTURE_UNITS["depths"])
        set_uniforms(program, {**uniforms, "aspect": camera.size[0] / camera.size[1]})
        self._context.enable_only(moderngl.BLEND)
        self._array.render(moderngl.TRIANGLES, len(_ELEMENTS) * len(_QUAD), instances=len(flares))
