"""The sky, and the default ground that runs out to meet it."""

import math

import moderngl
import numpy as np
from PIL import Image

from oris.client.render.arrays import Floats, clamp
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, RenderPass, set_uniforms
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.scene.mesh import Sky, Texture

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
_SKY_TEXELS = 512
_MAX_FACE_SIZE = 2048


def sky_colors(sky: Sky, angles: Floats) -> Floats:
    return np.stack([np.interp(angles, sky.angles, each) for each in np.transpose(sky.colors)], -1)


def horizon_color(scene: Scene) -> Floats:
    """The colour that distant things fade to."""
    return sky_colors(scene.sky or DEFAULT_SKY, np.array(1.565))


class SkyRenderer:
    """The ground has the sky's lowest colour. With no sky of the world's own, it has a grid. A
    panorama covers both.
    """

    def __init__(self, context: moderngl.Context, programs: ProgramCache) -> None:
        self._context = context
        self._programs = programs
        self._corners = context.buffer(np.array([-1, -1, 3, -1, -1, 3], np.float32))
        self._arrays: dict[moderngl.Program, moderngl.VertexArray] = {}
        self._gradient = context.texture((_SKY_TEXELS, 1), 4)
        self._gradient.repeat_x = False
        self._panorama: moderngl.TextureCube | None = None
        self._sky: Sky | None = None

    def bind(self, scene: Scene) -> None:
        if (sky := scene.sky or DEFAULT_SKY) != self._sky:
            self._sky = sky
            self._write_gradient(sky)
            self._panorama = self._create_cube_map(sky.panorama) if sky.panorama else None
        self._gradient.use(TEXTURE_UNITS["sky"])
        if self._panorama is not None:
            self._panorama.use(TEXTURE_UNITS["panorama"])

    def draw(self, scene: Scene, camera: Camera, render_pass: RenderPass) -> None:
        sky, space = scene.sky or DEFAULT_SKY, scene.space
        features = ["GRID"] * (scene.sky is None) + ["PANORAMA"] * bool(sky.panorama)
        program = render_pass.program(self._programs, "backdrop", features)
        set_uniforms(
            program,
            {
                "rays": camera.ray_matrix,
                "floor_height": scene.floor_height,
                "floor_color": sky.colors[-1],
                "grid_step": 10 ** max(0, math.floor(math.log10(camera.focus / 30))),
                "space": clamp((space.width, space.height) if space else (0, 0)),
            },
        )
        if program not in self._arrays:
            content = [(self._corners, "2f", "in_corner")]
            self._arrays[program] = self._context.vertex_array(program, content)
        self._context.disable(moderngl.CULL_FACE)
        self._arrays[program].render(moderngl.TRIANGLES)

    def _write_gradient(self, sky: Sky) -> None:
        rises = (np.arange(_SKY_TEXELS) + 0.5) / _SKY_TEXELS * 2 - 1
        texels = np.full((_SKY_TEXELS, 4), 255, np.uint8)
        texels[:, :3] = np.round(sky_colors(sky, np.arccos(rises * np.abs(rises))).clip(0, 1) * 255)
        self._gradient.write(texels)

    def _create_cube_map(self, faces: tuple[Texture | None, ...]) -> moderngl.TextureCube:
        """A cube map is left-handed, so the shader turns Z round, and the front lies at +Z."""
        side = min(max(max(face.pixels.shape[:2]) for face in faces if face), _MAX_FACE_SIZE)
        right, left, top, bottom, back, front = (
            Image.fromarray(face.pixels[::-1]).resize((side, side)).tobytes()
            if face
            else bytes(side * side * 4)
            for face in faces
        )
        return self._context.texture_cube(
            (side, side), 4, right + left + top + bottom + front + back
        )
