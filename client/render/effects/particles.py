"""Draws sprays. No particle is stored: the vertex shader makes each from its number and its age."""

import math
from collections import defaultdict
from functools import partial

import moderngl
import numpy as np

from oris.client.render.arrays import Floats, Indices, clamp, to_linear
from oris.client.render.effects.emitters import PATH_STEPS, ParticleCloud
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, RenderPass, set_uniforms
from oris.client.render.gl.textures import TextureCache, data_texture
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.transparency import TransparentDraw
from oris.scene.mesh import Texture

MAX_IN_VIEW = 100_000  # The nearest emitters' are kept.
_CORNERS = 6
_NUMBERS = 1 << 20  # Particles' numbers come round after this, to stay exact in single precision.


class Particles:
    def __init__(
        self, context: moderngl.Context, programs: ProgramCache, textures: TextureCache
    ) -> None:
        self.draw_calls = 0
        self._context = context
        self._programs = programs
        self._textures = textures
        self._owners = context.buffer(reserve=4, dynamic=True)  # The spray of each vertex.
        self._arrays: dict[moderngl.Program, moderngl.VertexArray] = {}
        self._table: moderngl.Texture | None = None

    def veils(
        self, sprays: list[ParticleCloud], camera: Camera, render_pass: RenderPass
    ) -> list[TransparentDraw]:
        """One for each texture."""
        alike: dict[Texture | None, list[tuple[float, ParticleCloud]]] = defaultdict(list)
        left = MAX_IN_VIEW
        placed = ((float((each.midpoint - camera.eye) @ camera.axes[2]), each) for each in sprays)
        for depth, spray in sorted(placed, key=lambda each: abs(each[0])):
            if 0 < spray.living <= left:
                left -= spray.living
                alike[spray.texture].append((depth, spray))
        ordered: list[ParticleCloud] = []
        veils = []
        for texture, group in alike.items():
            depths, members = zip(*sorted(group, key=lambda each: -each[0]), strict=True)
            firsts = np.cumsum([sum(each.living for each in ordered), *(m.living for m in members)])
            veils.append(
                TransparentDraw(
                    np.array(depths), partial(self._draw, render_pass, camera, texture, firsts)
                )
            )
            ordered += members
        if ordered:
            self._upload(ordered)
        return veils

    def _upload(self, sprays: list[ParticleCloud]) -> None:
        counts = np.array([each.living for each in sprays])
        entries = list(map(_entries, sprays, np.cumsum(counts) - counts))
        self._table = data_texture(self._context, clamp(np.concatenate(entries)).astype(np.float32))
        owners = np.repeat(np.arange(len(sprays), dtype=np.float32), counts * _CORNERS)
        self._owners.orphan(owners.nbytes)
        self._owners.write(owners)

    def _draw(
        self,
        render_pass: RenderPass,
        camera: Camera,
        texture: Texture | None,
        firsts: Indices,
        run: slice,
    ) -> None:
        program = render_pass.program(
            self._programs, "particle", ["TEXTURED"] * (texture is not None)
        )
        pixel_angle = 2 * camera.half_extent[1] / camera.size[1]
        set_uniforms(program, {"camera_axes": camera.axes, "pixel_angle": pixel_angle})
        if texture is not None:
            self._textures.still_color(texture).use(TEXTURE_UNITS["image"])
        if self._table is not None:
            self._table.use(TEXTURE_UNITS["table"])
        if program not in self._arrays:
            content = [(self._owners, "1f", "in_spray")]
            self._arrays[program] = self._context.vertex_array(program, content)
        first, end = int(firsts[run.start]) * _CORNERS, int(firsts[run.stop]) * _CORNERS
        self._context.disable(moderngl.CULL_FACE)
        self._arrays[program].render(moderngl.TRIANGLES, end - first, first=first)
        self.draw_calls += 1


def _entries(spray: ParticleCloud, first: int) -> Floats:
    """As `particle.vert.glsl` reads them."""
    emitter, scale = spray.emitter, spray.scale
    entries = np.zeros((7 + 2 * PATH_STEPS, 4))
    entries[:5] = (
        (first, spray.living, spray.newest_age, 1 / max(emitter.rate, 1e-7)),
        (spray.newest % _NUMBERS, spray.seed % _NUMBERS, emitter.lifetime, emitter.drag),
        (*clamp(emitter.speeds) * scale, math.cos(emitter.spread), emitter.radius * scale),
        (*clamp(emitter.gravity) * scale, emitter.glow),
        (*clamp(emitter.sizes) * scale, 0, 0),
    )
    colors = np.clip(emitter.colors, 0, 1) * spray.tint
    entries[5:7, :3], entries[5:7, 3] = to_linear(colors[:, :3]), colors[:, 3]
    entries[7:, :3] = spray.path.reshape(-1, 3)
    return entries
