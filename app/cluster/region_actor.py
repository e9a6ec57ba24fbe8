"""This module defines the Ray actor that runs one region of a world."""

import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

from msgspec import Struct

from oris import natives
from oris.cluster.provisioning import NodeEnvironment, PluginBundle
from oris.engine_code import link_engine
from oris.server.regions.calls import RegionCall, RegionSpec, RegionStep
from oris.server.regions.region import Region
from oris.system.gc_tuning import infrequent_gc

FilesRead: TypeAlias = dict[str, bytes | str]  # Each file's bytes, or why it cannot be read.


class JournalEntry(Struct, frozen=True):
    """An entry has a region's step, and the files that it read, which may have changed since."""

    step: RegionStep
    files: FilesRead


class FileRequest(Struct, frozen=True):
    """A request stands in for a call's result, which follows once the caller sends the file."""

    name: str


class RegionActor:
    """This actor runs its region in a thread, so that a call can pause to ask for a file.

    `restore`, `call` and `send_file` each return the call's result, or else a `FileRequest`.
    """

    _region: Region

    def __init__(self, bundle: PluginBundle) -> None:
        self._bundle = bundle
        self._thread = ThreadPoolExecutor(1)
        self._to_caller: queue.SimpleQueue[FileRequest | Future[Any]] = queue.SimpleQueue()
        self._from_caller: queue.SimpleQueue[bytes | str] = queue.SimpleQueue()
        self._files: FilesRead = {}  # The current step has read these.

    def set_up(self) -> NodeEnvironment:
        link_engine()
        return self._bundle.install_and_describe()

    def restore(self, spec: RegionSpec, journal: list[JournalEntry]) -> Any:
        """Restores the region from a snapshot, and replays the steps that it has taken since."""

        def replay() -> None:
            self._region = Region(spec, self._read, natives.plugins())
            for entry in journal:
                self._files = entry.files
                self._region.call(entry.step)

        return self._start(replay)

    def call(self, call: RegionCall) -> Any:
        self._files = {}
        return self._start(lambda: self._region.call(call))

    def send_file(self, contents: bytes | str) -> Any:
        self._from_caller.put(contents)
        return self._wait()

    def _start(self, work: Callable[[], Any]) -> Any:
        self._thread.submit(work).add_done_callback(self._to_caller.put)
        return self._wait()

    def _wait(self) -> Any:
        """Waits until the region's thread has finished its call, or needs a file."""
        with infrequent_gc():
            answer = self._to_caller.get()
        return answer if isinstance(answer, FileRequest) else answer.result()

    def _read(self, name: str) -> bytes | str:
        if name not in self._files:
            self._to_caller.put(FileRequest(name))
            self._files[name] = self._from_caller.get()
        return self._files[name]
