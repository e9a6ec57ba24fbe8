"""This module renders pictures to images, with no window or display."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import moderngl
from PIL import Image

from oris.client.render.arrays import Size
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.gl.context import gl_context
from oris.client.render.overlay.labels import label_sprites
from oris.client.render.quality import BEST
from oris.client.render.renderer import Renderer
from oris.client.render.scene import framing
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.common.errors import OrisError
from oris.protocol.picture import Picture, row_of

logger = logging.getLogger(__name__)


class OffscreenRenderer:
    """An offscreen renderer draws pictures into images, and places its own camera.

    The camera follows a given body, or stands at the scenery's viewpoint, or frames the scene.
    """

    def __init__(
        self, context: moderngl.Context, assets: AssetLoader, size: Size, from_viewpoint: bool
    ) -> None:
        self.quality = BEST
        self._assets = assets
        self._size = size
        self._from_viewpoint = from_viewpoint
        self._builder = SceneBuilder(assets)
        self._renderer = Renderer(context)
        self._target = context.framebuffer(context.renderbuffer(size))
        self._overview: Camera | None = None  # This stays fixed once there is something to see.

    async def load(self, picture: Picture) -> None:
        """Loads the picture's assets, and logs those that cannot be shown."""
        self._builder.build(picture)  # Building a scene requests its assets.
        await self._assets.wait_until_loaded()
        for problem in self._assets.take_problems():
            logger.warning("warning: %s", problem)

    async def capture(self, picture: Picture, body: str | None = None) -> Image.Image:
        await self.load(picture)
        return self.capture_loaded(picture, body)

    def capture_loaded(self, picture: Picture, body: str | None = None) -> Image.Image:
        """Draws a picture with the assets that have loaded, following `body` if it is there."""
        camera = self._camera(picture, self._builder.build(picture), body)
        scene = self._builder.build(picture, camera)
        sprites = label_sprites(picture, scene, camera, text_size=max(11, self._size[1] // 52))
        self._renderer.draw(scene, camera, self._target, sprites, self.quality)
        image = Image.frombytes("RGB", self._size, self._target.read())
        return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)

    def _camera(self, picture: Picture, scene: Scene, body: str | None) -> Camera:
        if (row := row_of(picture, body)) is not None:
            view = framing.BodyView(yaw=0.0).aligned_with_body(picture, row)
            return view.avoiding_walls(picture, scene, row).camera(picture, scene, row, self._size)
        if self._from_viewpoint and (viewpoint := framing.bound_viewpoint(scene)):
            return framing.viewpoint_camera(viewpoint, scene, self._size)
        camera = self._overview or framing.overview(scene, self._size).camera(self._size)
        self._overview = camera if scene.batches else None
        return camera


@contextmanager
def offscreen_renderer(
    assets: AssetLoader, size: Size, *, from_viewpoint: bool = True
) -> Iterator[OffscreenRenderer]:
    """Yields a renderer with a headless context of its own, and closes `assets` afterwards."""
    with closing(assets), gl_context(headless=True) as context:
        max_size = context.info["GL_MAX_TEXTURE_SIZE"]
        if max(size) > max_size:
            raise OrisError(f"this GPU cannot draw a picture over {max_size} pixels a side")
        yield OffscreenRenderer(context, assets, size, from_viewpoint)
