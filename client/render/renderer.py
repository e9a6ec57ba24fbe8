"""Draws a scene: shadows, what is opaque, the backdrop, grounds, what is see-through, flares."""

from collections.abc import Iterable
from typing import Any

import moderngl
import numpy as np

from oris.client.render.arrays import Size, to_linear
from oris.client.render.effects.flares import LensFlares
from oris.client.render.effects.particles import Particles
from oris.client.render.gl.meshes import MeshRenderer
from oris.client.render.gl.programs import TEXTURE_UNITS, ProgramCache, RenderPass
from oris.client.render.gl.sky import SkyRenderer, horizon_color
from oris.client.render.gl.targets import RenderTargets
from oris.client.render.gl.textures import TextureCache
from oris.client.render.overlay.highlight import Highlight, HighlightRenderer
from oris.client.render.overlay.sprites import Sprite, SpriteRenderer
from oris.client.render.quality import BEST, Quality, is_software_renderer
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.culling import DrawCall, FrustumCuller
from oris.client.render.scene.grounds import GroundCache
from oris.client.render.scene.lighting import MAX_LIGHTS, select_lights
from oris.client.render.scene.scene import Scene
from oris.client.render.scene.shadows import ShadowView, fit_shadow_view
from oris.client.render.scene.transparency import TransparentDraw, draw_back_to_front

# Shaders multiply by their own opacity, so that one call can both add light and hide.
_PREMULTIPLIED: Any = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE
_FRAMEBUFFER_SRGB = 0x8DB9
_MAX_SORTED_TRIANGLES = 30_000  # Triangles of one see-through surface.


class Renderer:
    def __init__(self, context: moderngl.Context) -> None:
        programs = ProgramCache(context)
        self._context = context
        self._textures = TextureCache(
            context, 1 if is_software_renderer(context.info["GL_RENDERER"]) else 8
        )
        self._meshes = MeshRenderer(context, programs, self._textures)
        self._sky = SkyRenderer(context, programs)
        self._particles = Particles(context, programs, self._textures)
        self._flares = LensFlares(context, programs)
        self._highlight = HighlightRenderer(context, programs, self._meshes)
        self._grounds = GroundCache()
        self._sprites = SpriteRenderer(context, programs)
        self._targets = RenderTargets(context)

    @property
    def draw_calls(self) -> int:
        """How many calls the last frame's figures and particles took."""
        return self._meshes.draw_calls + self._particles.draw_calls

    def draw(
        self,
        scene: Scene,
        camera: Camera,
        target: moderngl.Framebuffer,
        sprites: Iterable[Sprite] = (),
        quality: Quality = BEST,
        highlight: Highlight | None = None,
        corner: tuple[int, int] = (0, 0),
    ) -> None:
        """Fills as much of the target as the camera's size, from that bottom left corner."""
        context = self._context
        context.gc()
        context.depth_func = "<="
        context.blend_func = _PREMULTIPLIED
        self._meshes.draw_calls = self._particles.draw_calls = 0

        culling, sun = FrustumCuller(scene.batches, camera), None
        if quality.shadow_size and scene.daylight.sunlight.any():
            sun = self._draw_shadows(scene, camera, culling, quality)
        size, render_pass = (
            _scaled(camera.size, quality.resolution),
            _main_pass(scene, camera, sun, quality),
        )
        context.point_size = max(2.0, size[1] / 240)
        context.enable_direct(_FRAMEBUFFER_SRGB)
        self._draw_view(
            scene,
            camera,
            culling,
            self._targets.main_framebuffer(size, quality.samples),
            render_pass,
        )
        if highlight is not None:
            self._highlight.draw_perception(highlight, render_pass)
        over, depths = self._targets.resolve()
        self.depths = (
            depths,
            render_pass.uniforms["depth_range"],
        )  # For what is drawn over it later.
        if scene.flares:
            over.use()
            self._flares.draw(scene.flares, camera, depths, render_pass.uniforms)
        context.disable_direct(_FRAMEBUFFER_SRGB)

        target.viewport = (*corner, *camera.size)
        target.use()
        self._sprites.blit(self._targets.image)
        if highlight is not None and highlight.row != camera.hidden_row:
            self._highlight.draw_outline(highlight, scene, camera, render_pass, target)
        self._sprites.draw(sprites, camera.size)

    def _draw_shadows(
        self, scene: Scene, camera: Camera, culling: FrustumCuller, quality: Quality
    ) -> ShadowView:
        shadow_map, framebuffer = self._targets.shadow_map(quality.shadow_size)
        sun = fit_shadow_view(scene, camera, shadow_map.width)
        framebuffer.use()
        framebuffer.clear()
        self._context.enable_only(moderngl.DEPTH_TEST)
        render_pass = RenderPass("caster", {"view_projection": sun.view_projection})
        for draw in culling.draw_calls(sun.view_projection):
            if draw.submesh.material.topology == "triangles" and not draw.blended:
                self._meshes.draw(render_pass, *draw)
        shadow_map.use(TEXTURE_UNITS["shadow_map"])
        return sun

    def _draw_view(
        self,
        scene: Scene,
        camera: Camera,
        culling: FrustumCuller,
        framebuffer: moderngl.Framebuffer,
        render_pass: RenderPass,
    ) -> None:
        context = self._context
        draws = list(
            culling.draw_calls(
                np.asarray(render_pass.uniforms["view_projection"]), camera.hidden_row
            )
        )
        framebuffer.use()
        framebuffer.depth_mask = True
        framebuffer.clear()
        context.enable_only(moderngl.DEPTH_TEST)
        self._sky.bind(scene)  # Metal mirrors it.
        for draw in draws:
            if not draw.blended:
                self._meshes.draw(render_pass, *draw)

        framebuffer.depth_mask = False
        self._sky.draw(scene, camera, render_pass)
        context.enable(moderngl.BLEND)
        self._draw_grounds(scene, render_pass)
        veils = [
            self._transparent_draw(each, camera, render_pass) for each in draws if each.blended
        ]
        draw_back_to_front(veils + self._particles.veils(scene.sprays, camera, render_pass))
        framebuffer.depth_mask = True  # Or the depths would not be resolved.

    def _draw_grounds(self, scene: Scene, render_pass: RenderPass) -> None:
        self._context.polygon_offset = (-0.5, -2.0)  # It wins over a model's floor at its height.
        for sheet in self._grounds.batches(scene.grounds):
            surface = sheet.mesh.submeshes[0]
            assert surface.material.texture is not None
            cells = self._textures.color(surface.material.texture)
            cells.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.NEAREST
            self._meshes.draw(render_pass, sheet, surface, np.array([0]))
        self._context.polygon_offset = (0.0, 0.0)

    def _transparent_draw(
        self, draw: DrawCall, camera: Camera, render_pass: RenderPass
    ) -> TransparentDraw:
        """A figure that stands alone, such as the scenery, is sorted triangle by triangle."""
        troupe, surface, chosen = draw
        forward, paint = camera.axes[2], self._meshes.draw
        if len(chosen) == 1 and 0 < len(surface.triangles) <= _MAX_SORTED_TRIANGLES:
            frame = troupe.transforms[..., chosen[0]]
            depths = surface.centroids @ (frame[:3] @ forward) + (frame[3] - camera.eye) @ forward
            order = np.argsort(-depths)
            return TransparentDraw(depths[order], lambda run: paint(render_pass, *draw, order[run]))
        depths = (forward @ troupe.centres)[chosen] - forward @ camera.eye
        order = np.argsort(-depths)
        return TransparentDraw(
            depths[order], lambda run: paint(render_pass, troupe, surface, chosen[order[run]])
        )


def _main_pass(
    scene: Scene, camera: Camera, sun: ShadowView | None, quality: Quality
) -> RenderPass:
    middle, radius = scene.bounding_sphere
    far = max(float(np.linalg.norm(middle - camera.eye)) + radius, camera.focus) * 1.05
    near = camera.near
    if not camera.is_overview:
        far = max(min(far, scene.navigation.visibility), camera.focus)
    uniforms: dict[str, Any] = {
        "view_projection": camera.view_projection(near, far),
        "depth_range": (near, far),
        "eye": camera.eye,
        **scene.daylight._asdict(),
        "haze_color": to_linear(horizon_color(scene)),
        # The haze is in proportion, so that a teacup and a city both stand clear of it.
        "haze_range": (camera.focus * 0.8, max(radius, camera.focus, 30) * 11),
    }
    features = set()
    if scene.fog is not None:
        start = max(camera.focus - scene.fog.range / 4, 0) if camera.is_overview else 0
        uniforms["haze_color"] = to_linear(scene.fog.color)
        uniforms["haze_range"] = start, scene.fog.range
        features.add("EXPONENTIAL_FOG" if scene.fog.exponential else "LINEAR_FOG")
    if len(scene.lights):
        uniforms["lamps"] = select_lights(scene.lights, camera)
        uniforms["lamp_count"] = min(len(scene.lights), MAX_LIGHTS)
        features.add("LAMPS")
    if sun is not None:
        uniforms |= {"shadow_matrix": sun.to_map, "shadow_texel": (sun.texel_size, 1 / sun.size)}
        features |= {"SHADOWS", "SOFT_SHADOWS"} if quality.samples else {"SHADOWS"}
    return RenderPass("surface", uniforms, frozenset(features))


def _scaled(size: Size, share: float) -> Size:
    return max(1, round(size[0] * share)), max(1, round(size[1] * share))
