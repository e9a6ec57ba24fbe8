"""This module fetches and decodes assets in the background, so that no frame waits for one."""

import asyncio
import errno
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from oris.client.render.animation.model import AnimatedModel
from oris.protocol.picture import Asset
from oris.scene.clips import Clip
from oris.scene.errors import SceneError
from oris.scene.loading import load_model, load_sound, load_texture
from oris.scene.mesh import Texture
from oris.scene.reading import ReadFile

FetchAsset: TypeAlias = Callable[[Asset], Awaitable[Mapping[str, bytes]]]
T = TypeVar("T")
_Decode: TypeAlias = Callable[[str, ReadFile], T]

_MAX_UNUSED = 32  # This many unused assets of each kind stay, in case a world switches back.


@dataclass
class AssetHandle(Generic[T]):
    """An asset handle is filled in when its asset loads, or marked as failed."""

    item: T | None = None
    failed: bool = False


class AssetLoader:
    """An asset loader caches models, textures and clips. The first request starts the loading."""

    def __init__(self, fetch: FetchAsset) -> None:
        self.version = 0  # This rises whenever an asset arrives or fails.
        self._fetch = fetch
        self._models: dict[Asset, AssetHandle[AnimatedModel]] = {}
        self._textures: dict[Asset, AssetHandle[Texture]] = {}
        self._clips: dict[Asset, AssetHandle[Clip]] = {}
        self._problems: list[str] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._decode_lock = asyncio.Lock()  # A second decoder would starve frames of the GIL.

    def model(self, asset: Asset) -> AssetHandle[AnimatedModel]:
        return self._request(self._models, asset, lambda *file: AnimatedModel(load_model(*file)))

    def texture(self, asset: Asset) -> AssetHandle[Texture]:
        return self._request(self._textures, asset, load_texture)

    def clip(self, asset: Asset) -> AssetHandle[Clip]:
        return self._request(self._clips, asset, load_sound)

    def add_model(self, asset: Asset, model: AnimatedModel) -> None:
        """Caches a model that the caller has loaded itself."""
        self._models[asset] = AssetHandle(model)

    @property
    def loading(self) -> bool:
        return not all(task.done() for task in self._tasks)

    async def wait_until_loaded(self) -> None:
        """Waits until each asset that was asked for has arrived or failed."""
        while self.loading:
            await asyncio.wait(self._tasks)

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return problems

    def evict_unused(self, in_use: Collection[Asset]) -> None:
        """Forgets the assets that are not in use, but for the few that were requested last."""
        for handles in self._models, self._textures, self._clips:
            for asset in [each for each in handles if each not in in_use][:-_MAX_UNUSED]:
                del handles[asset]

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _request(
        self, handles: dict[Asset, AssetHandle[T]], asset: Asset, decode: _Decode[T]
    ) -> AssetHandle[T]:
        if asset not in handles:
            handles[asset] = AssetHandle()
            task = asyncio.create_task(self._load(handles[asset], asset, decode))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return handles[asset]

    async def _load(self, handle: AssetHandle[T], asset: Asset, decode: _Decode[T]) -> None:
        name = asset.entry
        try:
            files = await self._fetch(asset)
            async with self._decode_lock:
                handle.item = await asyncio.to_thread(decode, name, _reader(files))
            if isinstance(handle.item, AnimatedModel) and handle.item.is_frozen:
                self._problems.append(f"{name} has too many moving parts, and is shown still")
        except Exception as error:  # Another user's file must not end this client, whatever it is.
            handle.failed = True
            cause = error if isinstance(error, SceneError) else f"{name}: {error}"
            self._problems.append(f"cannot show {cause}")
        self.version += 1


def _reader(files: Mapping[str, bytes]) -> ReadFile:
    def read(name: str) -> bytes:
        if name not in files:
            raise FileNotFoundError(errno.ENOENT, "No such file", name)
        return files[name]

    return read
