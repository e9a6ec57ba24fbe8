"""This module gives a node the caller's plug-ins and files, so a world runs there as here."""

import copyreg
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from oris import natives
from oris.common.errors import OrisError
from oris.common.hashes import hash_of
from oris.loader import read_text_file
from oris.server.interp.vm.code import Source
from oris.server.scheduler.scheduler import SchedulingMode
from oris.sweeps.inputs import engine_hash, python_files
from oris.system.external import SystemSource

# A `WorldSpec` holds these compiled classes, which pickle cannot construct by itself.
copyreg.pickle(
    Source, lambda it: (Source, (it.name, it.text, it.path, it.author, it.trusted, it.library))
)
copyreg.pickle(SchedulingMode, lambda it: (SchedulingMode, (it.quantum, it.slice, it.shuffled)))


class RemoteFiles(SystemSource):
    """This source reads the caller's files, by the caller's rules, and never the node's own."""

    def __init__(self, fetch: Callable[[str], bytes | str]) -> None:
        super().__init__(None)
        self._fetch = fetch

    def read(self, name: str) -> bytes | str:
        return self._fetch(name)


class NodeEnvironment(Struct, frozen=True):
    """A node environment describes the software on a node, which must match the caller's."""

    host: str  # This is the node's host name.
    engine: str  # This is its `engine_hash`.
    natives: list[str]  # These are the names of its plug-ins' topics.
    modules: dict[str, str]  # The hash of each module that the plug-ins imported.

    def require_matching(self) -> list[Path]:
        """Raises `OrisError` if the node differs from this machine.

        It returns this machine's files of the modules that the plug-ins imported, for a sweep to
        hash.
        """
        if self.engine != engine_hash():
            raise OrisError(f"the node {self.host} has another version of oris than this machine")
        if self.natives != [*natives.plugins().topics]:
            raise OrisError(f"the node {self.host} has other plug-ins than this machine")
        ours = _hashes(self.modules.keys() & sys.modules.keys())
        if name := next((name for name in ours if ours[name] != self.modules[name]), None):
            raise OrisError(f"the node {self.host} has another version of the module {name}")
        return python_files(ours)


class PluginBundle(Struct, frozen=True):
    """A bundle has a node's plug-ins: each file with its contents, and each module by name."""

    plugins: tuple[tuple[str, bytes | None], ...]  # A module's contents are None.

    @classmethod
    def of(cls, plugins: Sequence[str], bridges: Sequence[str]) -> "PluginBundle":
        """Reads the plug-ins' files, and refuses any bridge, which would act on the node."""
        if bridges:
            raise OrisError("--allow does not go with --ray: a bridge would act on another machine")
        files = {name: read_text_file(Path(name)) for name in plugins if name.endswith(".py")}
        return cls(tuple((name, files.get(name)) for name in plugins))

    def install(self) -> None:
        for name, contents in self.plugins:
            if contents is None:
                natives.load_plugin(name)
                continue
            with tempfile.TemporaryDirectory(prefix="oris-") as folder:
                path = Path(folder) / Path(name).name
                path.write_bytes(contents)
                natives.load_plugin(str(path))

    def install_and_describe(self) -> NodeEnvironment:
        """Installs the bundle in a process that has no plug-ins yet, and describes the result."""
        host, before = socket.gethostname(), set(sys.modules)
        try:
            self.install()
            topics = [*natives.plugins().topics]
        except OrisError as error:
            raise OrisError(f"on the node {host}: {error}") from None
        return NodeEnvironment(host, engine_hash(), topics, _hashes(sys.modules.keys() - before))


def _hashes(modules: Iterable[str]) -> dict[str, str]:
    files = ((name, path) for name in modules for path in python_files([name]))
    return {name: hash_of(path.read_bytes()) for name, path in files if path.is_file()}
