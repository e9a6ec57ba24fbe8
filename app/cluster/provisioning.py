"""What travels to a node so that a world runs there as it would here."""

import copyreg
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from oris import natives
from oris.common.errors import OrisError
from oris.loader import read_text_file
from oris.server.interp.vm.code import Source
from oris.server.runtime.content import hash_of
from oris.server.scheduler.scheduler import SchedulingMode
from oris.sweeps.inputs import engine_hash, python_files
from oris.system.external import SystemSource

# A plan holds these, and pickle cannot make a compiled class by itself.
copyreg.pickle(
    Source, lambda it: (Source, (it.name, it.text, it.path, it.author, it.trusted, it.library))
)
copyreg.pickle(SchedulingMode, lambda it: (SchedulingMode, (it.quantum, it.slice, it.shuffled)))


class RemoteFiles(SystemSource):
    """Reads the caller's files, by the caller's rules, and never this machine's."""

    def __init__(self, borrow: Callable[[str], bytes | str]) -> None:
        super().__init__(None)
        self._fetch = borrow

    def read(self, name: str) -> bytes | str:
        return self._fetch(name)


class NodeEnvironment(Struct, frozen=True):
    """What a node has, of all that a run depends on and that does not travel."""

    host: str
    engine: str
    natives: list[str]
    modules: dict[str, str]  # The hash of each that the plug-ins imported.

    def require_matching(self) -> list[Path]:
        """Gives this machine's files of those modules."""
        if self.engine != engine_hash():
            raise OrisError(f"the node {self.host} has another version of oris than this machine")
        if self.natives != [*natives.plugins().topics]:
            raise OrisError(f"the node {self.host} has other plug-ins than this machine")
        ours = _hashes(self.modules.keys() & sys.modules.keys())
        for name in (name for name in ours if ours[name] != self.modules[name]):
            raise OrisError(f"the node {self.host} has another version of the module {name}")
        return python_files(ours)


class PluginBundle(Struct, frozen=True):
    """The plug-ins: each file with its contents, and each module by its name alone."""

    plugins: tuple[tuple[str, bytes | None], ...]

    @classmethod
    def of(cls, plugins: Sequence[str], bridges: Sequence[str]) -> "PluginBundle":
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

    def install_and_describe(self, host: str) -> NodeEnvironment:
        """Installs it, in a process that has yet to load any plug-in."""
        before = set(sys.modules)
        try:
            self.install()
            topics = [*natives.plugins().topics]
        except OrisError as error:
            raise OrisError(f"on the node {host}: {error}") from None
        return NodeEnvironment(host, engine_hash(), topics, _hashes(sys.modules.keys() - before))


def _hashes(modules: Iterable[str]) -> dict[str, str]:
    files = ((name, path) for name in modules for path in python_files([name]))
    return {name: hash_of(path.read_bytes()) for name, path in files if path.is_file()}
