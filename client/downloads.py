"""This module gets the files of assets by their hashes, from the cache or else from the server."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from oris.client.cache import AssetCache
from oris.client.connection import Connection
from oris.common.errors import OrisError
from oris.common.hashes import hash_of
from oris.protocol.errors import ProtocolError
from oris.protocol.limits import MAX_ASSET_BYTES, MAX_ASSET_FILES, MAX_OPEN_FETCHES, MIB
from oris.protocol.messages import SHA256_PATTERN, Chunk, Fetch, Missing
from oris.protocol.picture import Asset


@dataclass
class _Transfer:
    """A transfer is one attempt at a file. Its result is None if the connection ends first."""

    received: bytearray = field(default_factory=bytearray)
    result: asyncio.Future[bytes | None] = field(default_factory=asyncio.Future)


class Downloader:
    """The downloader fetches each file once however many ask for it, and retries after a drop.

    `connected` waits for an open connection. `_tasks` and `_transfers` are keyed by hash.
    """

    def __init__(self, connected: Callable[[], Awaitable[Connection]]) -> None:
        self._connected = connected
        self._cache = AssetCache()
        self._fetch_limit = asyncio.Semaphore(MAX_OPEN_FETCHES)
        self._tasks: dict[str, asyncio.Task[bytes | OrisError]] = {}
        self._transfers: dict[str, _Transfer] = {}

    async def fetch(self, asset: Asset) -> dict[str, bytes]:
        """Returns the contents of the asset's files, by name."""
        if len(asset.files) > MAX_ASSET_FILES:
            raise OrisError(f"{asset.entry!r} has more than {MAX_ASSET_FILES} files")
        if not all(re.match(SHA256_PATTERN, sha256) for _, sha256 in asset.files):
            raise OrisError(f"{asset.entry!r} lists a file by something that is not a SHA-256 hash")
        files: dict[str, bytes] = {}
        for start in range(0, len(asset.files), MAX_OPEN_FETCHES):
            batch = asset.files[start : start + MAX_OPEN_FETCHES]
            tasks = {name: self._task(sha256) for name, sha256 in batch}
            for name, task in tasks.items():
                outcome = await asyncio.shield(task)  # Other callers may wait for the same file.
                if isinstance(outcome, OrisError):
                    raise OrisError(f"cannot fetch {name!r}: {outcome}")
                files[name] = outcome
            if sum(map(len, files.values())) > MAX_ASSET_BYTES:
                raise OrisError(f"{asset.entry!r} is larger than {MAX_ASSET_BYTES // MIB} MiB")
        return files

    def receive(self, message: Chunk | Missing) -> None:
        transfer = self._transfers.get(message.sha256)
        if transfer is None or transfer.result.done():
            raise ProtocolError("a file came that was not asked for")
        if isinstance(message, Missing):
            transfer.result.set_exception(OrisError("the server does not have it"))
            return
        transfer.received += message.data
        if len(transfer.received) >= message.size:
            transfer.result.set_result(bytes(transfer.received))

    def interrupt(self) -> None:
        """Notes that the connection has ended. Transfers under way start again on the next one."""
        for transfer in self._transfers.values():
            if not transfer.result.done():
                transfer.result.set_result(None)

    async def finish(self) -> None:
        """Waits for every download to end. Call it once there will be no other connection."""
        await asyncio.gather(*self._tasks.values())

    def _task(self, sha256: str) -> asyncio.Task[bytes | OrisError]:
        if sha256 not in self._tasks:
            self._tasks[sha256] = asyncio.create_task(self._load(sha256))
        return self._tasks[sha256]

    async def _load(self, sha256: str) -> bytes | OrisError:
        """Returns the file or else the error, which is not raised since nobody may be waiting."""
        try:
            contents = await asyncio.to_thread(self._cache.read, sha256)
            if contents is None:
                contents = await self._download(sha256)
                await asyncio.to_thread(self._cache.write, contents)
            return contents
        except OrisError as error:
            return error
        finally:
            del self._tasks[sha256]

    async def _download(self, sha256: str) -> bytes:
        async with self._fetch_limit:
            while (contents := await self._transfer(sha256)) is None:
                continue  # The connection dropped, so try again on the next one.
        if await asyncio.to_thread(hash_of, contents) != sha256:
            raise OrisError("what the server sent does not match its hash")
        return contents

    async def _transfer(self, sha256: str) -> bytes | None:
        connection = await self._connected()
        transfer = self._transfers[sha256] = _Transfer()
        try:
            with suppress(OrisError):  # On a drop, `interrupt` sets the result instead.
                await connection.send(Fetch(sha256))
            return await transfer.result
        finally:
            del self._transfers[sha256]
