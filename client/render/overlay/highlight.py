"""This module highlights the selected body with an outline, and shows its field of perception."""

import math
from typing import NamedTuple

import moderngl
import numpy as np

from oris.client.render.arrays import Floats, Size, clamp, to_linear
from oris.client.render.gl.meshes import MeshRenderer
from oris.client.render.gl.programs import TEXTURE_UNITS, draw_arrays, set_uniforms
from oris.client.render.gl.render_pass import RenderPass
from oris.client.render.gl.targets import DepthTarget
from oris.client.render.scene.culling import DrawCall
from oris.client.render.scene.framing import heading
from oris.client.render.scene.scene import Scene
from oris.protocol.findings import Perception
from oris.protocol.picture import Picture
from oris.scene import transforms

HIGHLIGHT_COLOR = (1.0, 0.72, 0.1)
_DEPTH_CLAMP = 0x864F  # GL's switch against clipping: a field may reach past the far plane.
_ARC_STEPS = 48
_MAX_RANGE = 1e4  # A field with no limit is drawn this far.
_LIFT = 0.04  # A field is raised this much, to keep clear of the ground.


class Highlight(NamedTuple):
    """A highlight names the selected body, and holds the geometry of its field of perception."""

    row: int
    fans: tuple[Floats, ...]  # Each triangle fan has the apex, and then points along an arc.
    thickness: float  # The outline's, in pixels.


def make_highlight(picture: Picture, row: int, field: Perception | None, scale: float) -> Highlight:
    """Makes a body's highlight. `scale` multiplies the thickness of its outline.

    A flat field of perception is drawn as one sector. A cone is drawn as its side, and two sectors
    that cross along its axis.
    """
    if field is None or not (field.range > 0 and field.aperture > 0):
        return Highlight(row, (), 2.5 * scale)
    angles = np.linspace(-0.5, 0.5, _ARC_STEPS + 1) * min(field.aperture, math.tau)
    arc = np.column_stack([np.sin(angles), np.zeros_like(angles), -np.cos(angles)])
    if field.flat:
        arcs, rotation = [arc], transforms.rotation((0.0, 1.0, 0.0), heading(picture, row))
    else:
        (radius, _, z), circle = arc[-1], np.linspace(0, math.tau, _ARC_STEPS + 1)
        rim = np.column_stack([radius * np.cos(circle), radius * np.sin(circle), circle * 0 + z])
        arcs = [arc, arc[:, [1, 0, 2]], rim]  # Swapping X and Y stands the second arc upright.
        rotation = transforms.from_quaternion(picture.orientations[row])
    apex = clamp(picture.positions[row]) + np.array([0, _LIFT, 0])
    to_world = rotation[:3, :3] * min(field.range, _MAX_RANGE)
    fans = tuple(np.vstack([np.zeros(3), each]) @ to_world + apex for each in arcs)
    return Highlight(row, fans, 2.5 * scale)


class HighlightRenderer:
    """A highlight renderer draws a `Highlight`. The outline comes from a depth mask of the body."""

    def __init__(self, context: moderngl.Context, meshes: MeshRenderer) -> None:
        self._context = context
        self._meshes = meshes
        self._mask = DepthTarget(context)

    def draw_perception(self, highlight: Highlight, main: RenderPass) -> None:
        """Draws the field of perception during the main pass, so that walls hide it."""
        context, framebuffer = self._context, self._context.fbo
        context.enable_only(moderngl.DEPTH_TEST | moderngl.BLEND)
        context.enable_direct(_DEPTH_CLAMP)
        framebuffer.depth_mask = False
        fill = 0.2 if len(highlight.fans) == 1 else 0.08  # A cone's fans overlap, so are fainter.
        for fan in highlight.fans:
            edge = fan[1:] if np.allclose(fan[1], fan[-1]) else fan  # A full circle has no radii.
            draws = (fan, moderngl.TRIANGLE_FAN, fill), (edge, moderngl.LINE_LOOP, 0.9)
            for points, mode, opacity in draws:
                color = np.append(to_linear(HIGHLIGHT_COLOR), 1.0) * opacity
                program = main.program("solid_color", (), {"color": color})
                draw_arrays(program, {"in_position": points}, mode=mode)
        framebuffer.depth_mask = True
        context.disable_direct(_DEPTH_CLAMP)

    def draw_outline(
        self, highlight: Highlight, scene: Scene, main: RenderPass, target: moderngl.Framebuffer
    ) -> None:
        """Draws the outline over the finished view, so that nothing in the scene hides it."""
        gpu, camera = main.gpu, main.camera
        mask = self._mask.begin(camera.size)
        mask_pass = RenderPass(gpu, camera, "depth", main.uniforms)
        hulls = [np.empty((0, 3))]
        for batch in scene.batches:
            if len(instances := np.flatnonzero(batch.rows == highlight.row)):
                hulls.append(batch.hull_points(instances))
                for submesh in batch.mesh.submeshes:
                    self._meshes.draw(mask_pass, DrawCall(batch, submesh, instances))
        target.use()

        pixels, depths = camera.project(np.concatenate(hulls))
        if (depths > 0).any():
            self._context.enable_only(moderngl.BLEND)
            mask.use(TEXTURE_UNITS["depths"])
            program = gpu.programs.get("outline")
            thickness = np.divide(highlight.thickness, camera.size)
            set_uniforms(program, {"color": HIGHLIGHT_COLOR, "thickness": thickness})
            corners = _screen_bounds(pixels, depths, camera.size, highlight.thickness)
            draw_arrays(program, {"in_uv": corners}, mode=moderngl.TRIANGLE_STRIP)


def _screen_bounds(pixels: Floats, depths: Floats, size: Size, margin: float) -> Floats:
    """Returns the corners of a rectangle round projected points, from 0 to 1 and bottom up."""
    low, high = np.zeros(2), np.ones(2)
    if (depths > 0).all():
        padding = np.ptp(pixels, axis=0).max() * 0.2 + margin * 2  # A hull is only approximate.
        low = np.clip((pixels.min(axis=0) - padding) / size, 0, 1)
        high = np.clip((pixels.max(axis=0) + padding) / size, 0, 1)
    return np.array([(x, 1 - y) for x in (low[0], high[0]) for y in (low[1], high[1])])
