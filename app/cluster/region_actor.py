"""The actor that holds one region of a world."""

import queue
import socket
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

from msgspec import Struct

from oris import natives
from oris.cluster.provisioning import NodeEnvironment, PluginBundle
from oris.server.regions.calls import RegionCall, RegionSpec, RegionStep
from oris.server.regions.region import Region
from oris.system.gc_tuning import infrequent_gc

FilesRead: TypeAlias = dict[
    str, bytes | str
]  # Files by name: each one's bytes, or why it has none.


class JournalEntry(Struct, frozen=True):
    """Of a region's journal: a step, and the files that it read, which may since have changed."""

    step: RegionStep
    files: FilesRead


class FileRequest(Struct, frozen=True):
    """In place of a call's result, which comes once the file is lent."""

    name: str


class RegionActor:
    """The region runs in a thread, so that the actor can go back to its caller for a file."""

    _region: Region

    def __init__(self, bundle: PluginBundle) -> None:
        self._kit = bundle
        self._thread = ThreadPoolExecutor(1)
        self._news: queue.SimpleQueue[FileRequest | Future[Any]] = queue.SimpleQueue()
        self._lent: queue.SimpleQueue[bytes | str] = queue.SimpleQueue()
        self._files: FilesRead = {}

    def fittings(self) -> NodeEnvironment:
        return self._kit.install_and_describe(socket.gethostname())

    def restore(self, spec: RegionSpec, journal: list[JournalEntry]) -> Any:
        def play_again() -> None:
            self._region = Region(spec, self._read, natives.plugins())
            for entry in journal:
                self._files = entry.files
                self._region.call(entry.step)

        return self._begin(play_again)

    def call(self, call: RegionCall) -> Any:
        self._files = {}
        return self._begin(lambda: self._region.call(call))

    def lend(self, contents: bytes | str) -> Any:
        self._lent.put(contents)
        return self._next()

    def _begin(self, work: Callable[[], Any]) -> Any:
        self._thread.submit(work).add_done_callback(self._news.put)
        return self._next()

    def _next(self) -> Any:
        with infrequent_gc():
            news = self._news.get()
        return news if isinstance(news, FileRequest) else news.result()

    def _read(self, name: str) -> bytes | str:
        if name not in self._files:
            self._news.put(FileRequest(name))
            self._files[name] = self._lent.get()
        return self._files[name]
