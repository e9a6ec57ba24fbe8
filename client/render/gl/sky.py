"""This module draws the sky, and the default ground that runs out to the horizon."""

import math

import moderngl
import numpy as np
from PIL import Image

from oris.client.render.arrays import clamp
from oris.client.render.gl.programs import TEXTURE_UNITS, Uniforms, draw_arrays
from oris.client.render.gl.render_pass import RenderPass
from oris.client.render.scene.lighting import DEFAULT_SKY, sky_colors
from oris.client.render.scene.scene import Scene
from oris.scene.mesh import Sky, Texture

_GRADIENT_TEXELS = 512
_MAX_FACE_SIZE = 2048
_TRIANGLE = np.array([(-1, -1), (3, -1), (-1, 3)], np.float32)  # This covers the whole view.


class SkyRenderer:
    """A sky renderer draws a gradient above a ground plane, and any panorama over both.

    The ground has the sky's lowest colour. Under the default sky it also has a grid.
    """

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._gradient = context.texture((_GRADIENT_TEXELS, 1), 4)
        self._gradient.repeat_x = False
        self._panorama: moderngl.TextureCube | None = None
        self._sky: Sky | None = None

    def bind(self, scene: Scene) -> None:
        """Binds the sky's textures, and first makes them again if the sky has changed."""
        if (sky := scene.sky or DEFAULT_SKY) != self._sky:
            self._sky = sky
            self._write_gradient(sky)
            self._panorama = self._create_cube_map(sky.panorama) if sky.panorama else None
        self._gradient.use(TEXTURE_UNITS["sky_gradient"])
        if self._panorama is not None:
            self._panorama.use(TEXTURE_UNITS["panorama"])

    def draw(self, scene: Scene, render_pass: RenderPass) -> None:
        """Draws the sky and the ground. The grid's step is a power of ten that suits the zoom."""
        sky, space, camera = scene.sky or DEFAULT_SKY, scene.space, render_pass.camera
        flags = {"GRID": scene.sky is None, "PANORAMA": bool(sky.panorama)}
        features = [name for name, wanted in flags.items() if wanted]
        uniforms: Uniforms = {
            "ray_matrix": camera.ray_matrix,
            "floor_height": scene.floor_height,
            "floor_color": sky.colors[-1],
            "grid_step": 10 ** max(0, math.floor(math.log10(camera.focus / 30))),
            "space": clamp((space.width, space.height) if space else (0, 0)),
        }
        self._context.disable(moderngl.CULL_FACE)
        draw_arrays(render_pass.program("sky", features, uniforms), {"in_corner": _TRIANGLE})

    def _write_gradient(self, sky: Sky) -> None:
        """Fills the gradient by the signed square root of height, which favours the horizon."""
        rises = (np.arange(_GRADIENT_TEXELS) + 0.5) / _GRADIENT_TEXELS * 2 - 1
        texels = np.full((_GRADIENT_TEXELS, 4), 255, np.uint8)
        texels[:, :3] = np.round(sky_colors(sky, np.arccos(rises * np.abs(rises))).clip(0, 1) * 255)
        self._gradient.write(texels)

    def _create_cube_map(self, faces: tuple[Texture | None, ...]) -> moderngl.TextureCube:
        # A cube map is left-handed, so the shader negates Z, and the front lies at +Z.
        side = min(max(max(face.pixels.shape[:2]) for face in faces if face), _MAX_FACE_SIZE)
        right, left, top, bottom, back, front = (
            Image.fromarray(face.pixels[::-1]).resize((side, side)).tobytes()
            if face
            else bytes(side * side * 4)
            for face in faces
        )
        texels = right + left + top + bottom + front + back
        return self._context.texture_cube((side, side), 4, texels)
