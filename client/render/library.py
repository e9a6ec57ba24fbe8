"""Fetches and reads assets in the background, so that no frame waits for one."""

import asyncio
import errno
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from oris.client.render.puppet import Puppet
from oris.protocol.picture import Asset
from oris.scene.clips import Clip
from oris.scene.errors import SceneError
from oris.scene.loading import load_clip, load_model, load_texture
from oris.scene.mesh import Texture
from oris.scene.reading import Read

Fetch: TypeAlias = Callable[[Asset], Awaitable[Mapping[str, bytes]]]
T = TypeVar("T")

_SPARES = 32  # Unused assets kept of each kind, for worlds that switch back and forth.


@dataclass
class Order(Generic[T]):
    """An asset that was asked for. It is loading while it has no item and is not broken."""

    item: T | None = None
    broken: bool = False


class Library:
    """Asking for an asset for the first time starts to load it."""

    def __init__(self, fetch: Fetch) -> None:
        self.version = 0  # Rises whenever an asset arrives or fails.
        self._fetch = fetch
        self._models: dict[Asset, Order[Puppet]] = {}
        self._textures: dict[Asset, Order[Texture]] = {}
        self._clips: dict[Asset, Order[Clip]] = {}
        self._problems: list[str] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._one_reader = asyncio.Lock()  # More would only take the GIL from the frame loop.

    def model(self, asset: Asset) -> Order[Puppet]:
        return self._order(self._models, asset, lambda name, read: Puppet(load_model(name, read)))

    def texture(self, asset: Asset) -> Order[Texture]:
        return self._order(self._textures, asset, load_texture)

    def clip(self, asset: Asset) -> Order[Clip]:
        return self._order(self._clips, asset, load_clip)

    def shelve(self, asset: Asset, puppet: Puppet) -> None:
        """Takes a model that was read already."""
        self._models[asset] = Order(puppet)

    @property
    def loading(self) -> bool:
        return not all(task.done() for task in self._tasks)

    async def settled(self) -> None:
        """Waits until each asset that was asked for has arrived or failed."""
        while self.loading:
            await asyncio.wait(self._tasks)

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return problems

    def trim(self, in_use: Collection[Asset | None]) -> None:
        for orders in self._models, self._textures, self._clips:
            for asset in [each for each in orders if each not in in_use][:-_SPARES]:
                del orders[asset]

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _order(
        self, orders: dict[Asset, Order[T]], asset: Asset, decode: Callable[[str, Read], T]
    ) -> Order[T]:
        if asset not in orders:
            orders[asset] = Order()
            task = asyncio.create_task(self._fill(orders[asset], asset, decode))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return orders[asset]

    async def _fill(self, order: Order[T], asset: Asset, decode: Callable[[str, Read], T]) -> None:
        try:
            files = await self._fetch(asset)
            async with self._one_reader:
                order.item = await asyncio.to_thread(decode, asset.entry, _reader(files))
            if isinstance(order.item, Puppet) and order.item.is_frozen:
                self._problems.append(
                    f"{asset.entry} has too many moving parts, and is shown still"
                )
        except Exception as error:  # Another user's file must not end this client, whatever it is.
            order.broken = True
            cause = error if isinstance(error, SceneError) else f"{asset.entry}: {error}"
            self._problems.append(f"cannot show {cause}")
        self.version += 1


def _reader(files: Mapping[str, bytes]) -> Read:
    def read(name: str) -> bytes:
        if name not in files:
            raise FileNotFoundError(errno.ENOENT, "No such file", name)
        return files[name]

    return read
