"""This module draws what only the headset's user sees: the UI surface, the beam and hand joints."""

import math
from typing import Any, NamedTuple

import moderngl
import numpy as np
from numpy.typing import ArrayLike

from oris.client.render.arrays import Floats
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, draw_arrays, set_uniforms
from oris.client.render.scene.camera import Camera
from oris.scene.transforms import unit

Rgba = tuple[float, float, float, float]  # The colour is sRGB, with straight alpha.

_BLEND_OVER: Any = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE
_UNIT_QUAD = np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)], float)  # Two triangles.
_BEAM_ANGLE = 0.002  # The beam's half-width subtends this many radians.
_RING_RADII = 0.24, 0.3  # The teleport marker's inner and outer radii, in metres.
_FAR_PLANE = 1e4


class Gizmo(NamedTuple):
    """A gizmo is a set of coloured or textured quads, each given as a corner and two sides."""

    quads: Floats  # quads x 3 x 3: a corner, and the two sides that leave it.
    color: Rgba = (1, 1, 1, 1)
    image: moderngl.Texture | None = None  # Its alpha is premultiplied.


def beam(start: Floats, end: Floats, eye: Floats, color: Rgba) -> Gizmo:
    """Returns a laser beam, whose segments widen with distance to keep one apparent width."""
    stops = start + np.linspace(0, 1, 9)[:, None] ** 2 * (end - start)  # The nearest is shortest.
    near, along = stops[:-1], np.diff(stops, axis=0)
    distances = np.linalg.norm(near + along / 2 - eye, axis=1, keepdims=True)
    across = unit(np.cross(along, near - eye)) * distances * _BEAM_ANGLE
    return Gizmo(np.stack([near - across, along, 2 * across], axis=1), color)


def dots(points: Floats, radius: float, camera: Camera, color: Rgba) -> Gizmo:
    """Returns a diamond at each point, facing the camera."""
    right, up = camera.axes[:2] * radius
    sides = np.broadcast_to([right + up, up - right], (len(points), 2, 3))
    return Gizmo(np.concatenate([(points - up)[:, None], sides], axis=1), color)


def ring(centre: Floats, color: Rgba) -> Gizmo:
    """Returns a level ring of 32 quads, which marks where a teleport would land."""
    angles = np.linspace(0, math.tau, 33)
    directions = np.column_stack([np.cos(angles), np.zeros_like(angles), np.sin(angles)])
    inner, outer = _RING_RADII
    sides = np.diff(directions, axis=0) * inner, directions[:-1] * (outer - inner)
    return Gizmo(np.stack([centre + directions[:-1] * inner, *sides], axis=1), color)


class GizmoRenderer:
    """A gizmo renderer blends gizmos over a scene that has been drawn."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._program = ProgramCache(context).get("gizmo")
        self._white = context.texture((1, 1), 4, b"\xff" * 4)

    def draw(
        self,
        gizmos: list[Gizmo],
        camera: Camera,
        target: moderngl.Framebuffer,
        depths: tuple[moderngl.Texture, ArrayLike],
    ) -> None:
        """Draws the gizmos. `depths` is the scene's depth texture and its range."""
        depths[0].use(TEXTURE_UNITS["depths"])
        matrix = camera.view_projection(camera.near, _FAR_PLANE)
        set_uniforms(self._program, {"depth_range": depths[1], "view_projection": matrix})
        target.use()
        self._context.enable_only(moderngl.BLEND)
        self._context.blend_func = _BLEND_OVER
        for quads, (*color, opacity), image in gizmos:
            corners = (quads[:, :1] + _UNIT_QUAD @ quads[:, 1:]).reshape(-1, 3)
            uvs = np.tile(_UNIT_QUAD, (len(quads), 1))
            (image or self._white).use(TEXTURE_UNITS["image"])
            set_uniforms(self._program, {"color": np.multiply([*color, 1], opacity)})
            draw_arrays(self._program, {"in_position": corners, "in_uv": uvs})
