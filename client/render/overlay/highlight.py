"""Marks the selected body: a line round it, and its field of perception."""

import math
from typing import NamedTuple

import moderngl
import numpy as np

from oris.client.render.arrays import Floats, clamp, to_linear
from oris.client.render.gl.meshes import MeshRenderer
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, RenderPass, set_uniforms
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.framing import heading
from oris.client.render.scene.scene import Scene
from oris.protocol.findings import Perception
from oris.protocol.picture import Picture
from oris.scene import transforms

HIGHLIGHT_COLOR = (1.0, 0.72, 0.1)
_DEPTH_CLAMP = 0x864F  # A field may reach past everything that the far plane was set for.
_ARC_STEPS = 48
_MAX_RANGE = 1e4  # How far a field with no limit is drawn.
_LIFT = 0.04  # Clear of the ground.


class Highlight(NamedTuple):
    row: int
    fans: tuple[Floats, ...]  # Its field: each has the apex, and then points along an arc.
    thickness: float  # Of the outline, in pixels.


def make_highlight(picture: Picture, row: int, field: Perception | None, scale: float) -> Highlight:
    """A flat field is one sector. A cone is its side, and two sectors along its axis."""
    if field is None or not (field.range > 0 and field.aperture > 0):
        return Highlight(row, (), 2.5 * scale)
    angles = np.linspace(-0.5, 0.5, _ARC_STEPS + 1) * min(field.aperture, math.tau)
    arc = np.column_stack([np.sin(angles), np.zeros_like(angles), -np.cos(angles)])
    if field.flat:
        arcs, frame = [arc], transforms.rotation((0.0, 1.0, 0.0), heading(picture, row))
    else:
        (wide, _, deep), round_ = arc[-1], np.linspace(0, math.tau, _ARC_STEPS + 1)
        rim = np.column_stack([wide * np.cos(round_), wide * np.sin(round_), round_ * 0 + deep])
        arcs = [arc, arc[:, [1, 0, 2]], rim]
        frame = transforms.from_quaternion(picture.orientations[row])
    apex = clamp(picture.positions[row]) + np.array([0, _LIFT, 0])
    placing = frame[:3, :3] * min(field.range, _MAX_RANGE)
    fans = tuple(np.vstack([np.zeros(3), each]) @ placing + apex for each in arcs)
    return Highlight(row, fans, 2.5 * scale)


class HighlightRenderer:
    def __init__(
        self, context: moderngl.Context, programs: ProgramCache, batches: MeshRenderer
    ) -> None:
        self._context = context
        self._programs = programs
        self._meshes = batches
        self._points = context.buffer(reserve=(_ARC_STEPS + 2) * 12, dynamic=True)
        self._arrays: dict[str, moderngl.VertexArray] = {}
        self._create_mask((1, 1))

    def draw_perception(self, marked: Highlight, render_pass: RenderPass) -> None:
        """Into the view that is being drawn, where walls hide it."""
        context, framebuffer = self._context, self._context.fbo
        context.enable_only(moderngl.DEPTH_TEST | moderngl.BLEND)
        context.enable_direct(_DEPTH_CLAMP)
        framebuffer.depth_mask = False
        fill = 0.2 if len(marked.fans) == 1 else 0.08
        for fan in marked.fans:
            whole = np.allclose(fan[1], fan[-1])
            edge = fan[1:] if whole else fan
            for points, mode, opacity in (
                (fan, moderngl.TRIANGLE_FAN, fill),
                (edge, moderngl.LINE_LOOP, 0.9),
            ):
                ink = np.append(to_linear(HIGHLIGHT_COLOR), 1.0) * opacity
                uniforms = {"view_projection": render_pass.uniforms["view_projection"], "ink": ink}
                array = self._array("field", points)
                set_uniforms(array.program, uniforms)
                array.render(mode, len(points))
        framebuffer.depth_mask = True
        context.disable_direct(_DEPTH_CLAMP)

    def draw_outline(
        self,
        marked: Highlight,
        scene: Scene,
        camera: Camera,
        render_pass: RenderPass,
        target: moderngl.Framebuffer,
    ) -> None:
        """Over the finished view, so that it shows through whatever hides the body."""
        context = self._context
        if self._mask.size != camera.size:
            self._create_mask(camera.size)
        self._mask_framebuffer.use()
        self._mask_framebuffer.clear()
        context.enable_only(moderngl.DEPTH_TEST)
        alone = RenderPass("caster", {"view_projection": render_pass.uniforms["view_projection"]})
        outermost = [np.empty((0, 3))]
        for troupe in scene.batches:
            if len(chosen := np.flatnonzero(troupe.rows == marked.row)):
                outermost.append(troupe.hull_points(chosen))
                for surface in troupe.mesh.submeshes:
                    self._meshes.draw(alone, troupe, surface, chosen)
        target.use()

        pixels, depths = camera.project(np.concatenate(outermost))
        if (depths > 0).any():
            context.enable_only(moderngl.BLEND)
            array = self._array("outline", _screen_bounds(pixels, depths, camera, marked.thickness))
            set_uniforms(
                array.program,
                {"ink": HIGHLIGHT_COLOR, "reach": np.divide(marked.thickness, camera.size)},
            )
            self._mask.use(TEXTURE_UNITS["depths"])
            array.render(moderngl.TRIANGLE_STRIP, 4)

    def _array(self, shader: str, points: Floats) -> moderngl.VertexArray:
        self._points.write(points.astype(np.float32).tobytes())
        if shader not in self._arrays:
            content = [(self._points, "3f", "in_position")]
            self._arrays[shader] = self._context.vertex_array(self._programs.get(shader), content)
        return self._arrays[shader]

    def _create_mask(self, size: tuple[int, int]) -> None:
        self._mask = self._context.depth_texture(size)
        self._mask.compare_func = ""
        self._mask.filter = moderngl.NEAREST, moderngl.NEAREST
        self._mask.repeat_x = self._mask.repeat_y = False
        self._mask_framebuffer = self._context.framebuffer(depth_attachment=self._mask)


def _screen_bounds(pixels: Floats, depths: Floats, camera: Camera, margin: float) -> Floats:
    """The corners of the part of the view that needs looking at, from 0 to 1 and bottom up."""
    low, high = np.zeros(2), np.ones(2)
    if (depths > 0).all():
        spare = np.ptp(pixels, axis=0).max() * 0.2 + margin * 2  # The points are only a sample.
        low = np.clip((pixels.min(axis=0) - spare) / camera.size, 0, 1)
        high = np.clip((pixels.max(axis=0) + spare) / camera.size, 0, 1)
    return np.array([(x, 1 - y, 0) for x in (low[0], high[0]) for y in (low[1], high[1])])
