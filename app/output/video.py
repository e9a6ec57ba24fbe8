"""This module records videos and still images of a world, with no display.

A video runs in world time, however slowly its frames are drawn.
"""

import asyncio
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from PIL.Image import Image

from oris.client import User
from oris.client.render.arrays import Size
from oris.client.render.builder.assets import AssetLoader, FetchAsset
from oris.client.render.capture.offscreen import OffscreenRenderer, offscreen_renderer
from oris.client.render.capture.video import AddFrame, video_format
from oris.client.render.playback import interpolate
from oris.client.render.quality import Quality
from oris.common.errors import OrisError
from oris.protocol.picture import Asset, Picture
from oris.server.world.simulation import ServedWorld
from oris.system.files import replacing

_QUALITY = Quality(samples=4, shadow_size=2048)
_MAX_STEP_SECONDS = 0.5  # A world with a longer step gets one frame for each picture.


class _VideoRecorder:
    """A recorder interpolates a series of pictures into evenly spaced frames."""

    def __init__(self, renderer: OffscreenRenderer, add_frame: AddFrame, rate: int) -> None:
        self.renderer = renderer
        self._add_frame = add_frame
        self._interval = 1 / rate
        self._last: Picture | None = None
        self._due = 0.0  # The next frame shows this moment of the world's time.

    async def add(self, picture: Picture, body: str | None = None) -> None:
        """Draws the frames that are due up to this picture, as the user of `body` would see them.

        The first picture, and any after a jump in time, is one frame, with no interpolation.
        """
        last, self._last = self._last, picture
        cycles = 0 if last is None else picture.clock - last.clock
        if last is None or not 0 <= picture.time - last.time <= _MAX_STEP_SECONDS * cycles:
            self._add_frame(await self.renderer.capture(picture, body))
            self._due = picture.time + self._interval
            return
        # The 1e-6 keeps rounding from putting off a frame that is due exactly now.
        for _ in range(math.floor((picture.time - self._due) / self._interval + 1e-6) + 1):
            progress = (self._due - last.time) / (picture.time - last.time)
            self._add_frame(await self.renderer.capture(interpolate(last, picture, progress), body))
            self._due += self._interval


@contextmanager
def _open_recorder(fetch: FetchAsset, path: Path, size: Size | None) -> Iterator[_VideoRecorder]:
    """Yields a recorder whose file appears once the video is whole. A bad path fails at once."""
    format = video_format(path)
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        renderer = stack.enter_context(offscreen_renderer(AssetLoader(fetch), size or format.size))
        renderer.quality = _QUALITY
        add_frame = stack.enter_context(format.writer(file, size or format.size, format.rate))
        yield _VideoRecorder(renderer, add_frame, format.rate)


async def record_session(user: User, path: Path, seconds: float, size: Size | None = None) -> None:
    """Watches for that long, or until the world ends, and then draws what the user saw.

    Drawing while watching would starve the connection on a slow GPU, and lose updates. If it is
    cancelled, it saves what it has seen, or drawn, so far.
    """
    task = asyncio.current_task()

    def is_cancelled() -> bool:
        return task is not None and task.cancelling() > 0

    with _open_recorder(user.fetch, path, size) as recorder:
        with suppress(asyncio.CancelledError):
            await recorder.renderer.load(user.picture)  # The server may be gone when it is drawn.
        seen = [(user.picture, user.agent or user.avatar)]
        with suppress(TimeoutError, OrisError, asyncio.CancelledError):
            async with asyncio.timeout(0 if is_cancelled() else seconds):
                while True:
                    await user.next_update()
                    seen.append((user.picture, user.agent or user.avatar))
        await recorder.add(*seen[0])
        with suppress(asyncio.CancelledError):
            for picture, body in seen[1:]:
                await asyncio.sleep(0)  # The connection must live on, for assets that came in late.
                await recorder.add(picture, body)
    if is_cancelled():
        raise asyncio.CancelledError


@contextmanager
def record_run(
    world: ServedWorld, path: Path, size: Size | None = None
) -> Iterator[Callable[[], None]]:
    """Records the world as it is now, and yields a function to call after each cycle."""
    with asyncio.Runner() as runner, _open_recorder(_fetch_from(world), path, size) as recorder:

        def add_picture() -> None:
            runner.run(recorder.add(world.picture()))

        add_picture()
        yield add_picture


def render_image(world: ServedWorld, size: Size) -> Image:
    picture = world.picture()

    async def capture() -> Image:
        with offscreen_renderer(AssetLoader(_fetch_from(world)), size) as renderer:
            renderer.quality = _QUALITY
            return await renderer.capture(picture)

    # A notebook's own event loop is already running in this thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, capture()).result()


def _fetch_from(world: ServedWorld) -> FetchAsset:
    async def fetch(asset: Asset) -> dict[str, bytes]:
        return {name: world.asset_bytes(digest) or b"" for name, digest in asset.files}

    return fetch
