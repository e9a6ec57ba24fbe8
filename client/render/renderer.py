"""This module runs the passes that draw one frame.

The shadow pass comes first. The main pass then draws opaque meshes, the sky, the layers on the
ground, effects, and all that is transparent. After multisampling is resolved come the effects'
overlays, the selection's outline and the sprites.
"""

from collections.abc import Iterable
from typing import Any

import moderngl
import numpy as np

from oris.client.render.arrays import to_linear
from oris.client.render.effects.base import Effect
from oris.client.render.gl.meshes import MeshRenderer
from oris.client.render.gl.programs import TEXTURE_UNITS
from oris.client.render.gl.render_pass import Gpu, RenderPass
from oris.client.render.gl.sky import SkyRenderer
from oris.client.render.gl.targets import DepthTarget, MainTarget
from oris.client.render.overlay.highlight import Highlight, HighlightRenderer
from oris.client.render.overlay.sprites import Sprite, SpriteRenderer
from oris.client.render.quality import BEST, Quality
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.culling import DrawCall, FrustumCuller
from oris.client.render.scene.grounds import GroundCache
from oris.client.render.scene.lighting import MAX_LIGHTS, horizon_color, select_lights
from oris.client.render.scene.scene import Scene
from oris.client.render.scene.shadows import ShadowView, fit_shadow_view
from oris.client.render.scene.transparency import draw_back_to_front

# Shaders premultiply their alpha, so that one draw call can both add light and cover it.
_PREMULTIPLIED: Any = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE
_FRAMEBUFFER_SRGB = 0x8DB9  # GL's switch that converts linear output to sRGB as it is stored.


class Renderer:
    """A renderer draws scenes into framebuffers, by forward shading with one shadow map.

    After a frame, `depths` has its depth texture and its near and far planes, with which a headset
    draws its panels and pointer into that view.
    """

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._gpu = Gpu(context)
        self._meshes = MeshRenderer()
        self._sky = SkyRenderer(context)
        self._highlight = HighlightRenderer(context, self._meshes)
        self._grounds = GroundCache()
        self._sprites = SpriteRenderer(context, self._gpu.programs)
        self._main_target = MainTarget(context)
        self._shadow_target = DepthTarget(context, compare="<=")

    @property
    def draw_calls(self) -> int:
        """Returns the number of draw calls that the last frame's meshes and effects took."""
        return self._gpu.draw_calls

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
        """Draws a frame of the camera's size, with its bottom left at `corner` of the target."""
        context, main_target = self._context, self._main_target
        context.gc()
        context.depth_func = "<="
        context.blend_func = _PREMULTIPLIED
        self._gpu.draw_calls = 0

        culler, shadows = FrustumCuller(scene.batches, camera), None
        if quality.shadow_size and scene.daylight.sunlight.any():
            shadows = self._draw_shadows(scene, camera, culler, quality.shadow_size)
        main = _main_pass(self._gpu, scene, camera, shadows, quality)
        width, height = (max(1, round(each * quality.resolution)) for each in camera.size)
        context.point_size = max(2.0, height / 240)  # A point cloud's dots grow with the view.
        context.enable_direct(_FRAMEBUFFER_SRGB)
        main_target.framebuffer((width, height), quality.samples).use()
        self._draw_scene(scene, culler, main)
        if highlight is not None:
            self._highlight.draw_perception(highlight, main)
        self._resolve_and_overlay(scene.effects, main)
        context.disable_direct(_FRAMEBUFFER_SRGB)
        self.depths = main_target.depths, main.uniforms["depth_range"]

        target.viewport = (*corner, *camera.size)
        target.use()
        self._sprites.blit(main_target.image)
        if highlight is not None and highlight.row != camera.hidden_row:
            self._highlight.draw_outline(highlight, scene, main, target)
        self._sprites.draw(sprites, camera.size)

    def _draw_shadows(
        self, scene: Scene, camera: Camera, culler: FrustumCuller, size: int
    ) -> ShadowView:
        side = min(size, self._context.info["GL_MAX_TEXTURE_SIZE"])
        shadow_map = self._shadow_target.begin((side, side))
        view = fit_shadow_view(scene, camera, side)
        depth = RenderPass(self._gpu, camera, "depth", {"view_projection": view.view_projection})
        for call in culler.draw_calls(view.view_projection):
            if call.submesh.material.topology == "triangles" and not call.blended:
                self._meshes.draw(depth, call)
        shadow_map.use(TEXTURE_UNITS["shadow_map"])
        return view

    def _draw_scene(self, scene: Scene, culler: FrustumCuller, main: RenderPass) -> None:
        context, framebuffer = self._context, self._context.fbo
        view_projection = np.asarray(main.uniforms["view_projection"])
        calls = list(culler.draw_calls(view_projection, main.camera.hidden_row))
        framebuffer.depth_mask = True
        framebuffer.clear()
        context.enable_only(moderngl.DEPTH_TEST)
        self._sky.bind(scene)  # Metallic materials reflect the sky.
        for call in calls:
            if not call.blended:
                self._meshes.draw(main, call)

        framebuffer.depth_mask = False
        self._sky.draw(scene, main)
        context.enable(moderngl.BLEND)
        self._draw_grounds(scene, main)
        transparent = [self._meshes.depth_sorted(main, call) for call in calls if call.blended]
        effect: Effect[Any]
        for effect in scene.effects:
            effect.draw(main)
            transparent += effect.transparent_draws(main)
        draw_back_to_front(transparent)
        framebuffer.depth_mask = True  # Otherwise the depths would not be resolved.

    def _draw_grounds(self, scene: Scene, main: RenderPass) -> None:
        """Draws each layer on the floor, with its cells sharp from nearby."""
        self._context.polygon_offset = (-0.5, -2.0)  # A layer covers a model's floor at its height.
        for batch in self._grounds.batches(scene.grounds):
            (submesh,) = batch.mesh.submeshes
            assert submesh.material.texture is not None
            cells = self._gpu.textures.color(submesh.material.texture)
            cells.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.NEAREST
            self._meshes.draw(main, DrawCall(batch, submesh, np.array([0])))
        self._context.polygon_offset = (0.0, 0.0)

    def _resolve_and_overlay(self, effects: list[Effect[Any]], main: RenderPass) -> None:
        target = self._main_target.resolve()
        for effect in effects:
            target.use()
            self._main_target.depths.use(TEXTURE_UNITS["depths"])
            self._context.enable_only(moderngl.BLEND)
            effect.draw_overlay(main)


def _main_pass(
    gpu: Gpu, scene: Scene, camera: Camera, shadows: ShadowView | None, quality: Quality
) -> RenderPass:
    """Returns the pass that draws the view. The docstring of `Effect` lists its uniforms.

    The far plane lies just beyond the scene. In an overview, the scenery's fog starts near the
    subject, which it would otherwise hide.
    """
    centre, radius = scene.bounding_sphere
    far = max(float(np.linalg.norm(centre - camera.eye)) + radius, camera.focus) * 1.05
    if not camera.is_overview:
        far = max(min(far, scene.navigation.visibility), camera.focus)
    uniforms: dict[str, Any] = {
        "view_projection": camera.view_projection(camera.near, far),
        "depth_range": (camera.near, far),
        "eye": camera.eye,
        "camera_axes": camera.axes,
        "aspect": camera.size[0] / camera.size[1],
        "time": scene.time,
        **scene.daylight._asdict(),
        "fog_color": to_linear(horizon_color(scene.sky)),
        # The default haze scales with the scene, so that it hides neither a teacup nor a city.
        "fog_range": (camera.focus * 0.8, max(radius, camera.focus, 30) * 11),
    }
    features = set()
    if fog := scene.fog:
        start = max(camera.focus - fog.range / 4, 0) if camera.is_overview else 0
        uniforms |= {"fog_color": to_linear(fog.color), "fog_range": (start, fog.range)}
        features.add("EXPONENTIAL_FOG" if fog.exponential else "LINEAR_FOG")
    if len(scene.lights):
        uniforms["lights"] = select_lights(scene.lights, camera)
        uniforms["light_count"] = min(len(scene.lights), MAX_LIGHTS)
        features.add("LIGHTS")
    if shadows is not None:
        uniforms |= {"shadow_matrix": shadows.to_map, "shadow_texel": shadows.texel_size}
        features |= {"SHADOWS", "SOFT_SHADOWS"} if quality.samples else {"SHADOWS"}
    return RenderPass(gpu, camera, "mesh", uniforms, frozenset(features))
