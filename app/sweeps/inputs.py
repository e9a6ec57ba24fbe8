"""This module hashes all that a run depends on, so that a sweep never mixes two models."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from oris.common.hashes import hash_of
from oris.server.runtime.external import BUNDLED, MISSING
from oris.sweeps import CHECKPOINT_SUFFIX
from oris.system.external import SystemSource, bundled_folder

# A recorder is given a file's name, relative to the world's folder, and its hash.
InputRecorder = Callable[[str, str], None]
# An input whose name has this suffix was only looked for or listed. Its hash covers whether it
# exists, and the names in it if it is a folder.
LISTING = "/"


def hash_file(folder: Path, name: str) -> str:
    """Returns a file's hash. A missing file counts too, since a new one may hide a bundled one."""
    is_bundled = name.startswith(f"{BUNDLED}/")
    path = (bundled_folder() if is_bundled else folder) / name.removeprefix(f"{BUNDLED}/")
    try:
        if name.endswith(LISTING):
            return _listing_hash(path)
        if not path.is_file():
            return MISSING
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return MISSING


def _listing_hash(path: Path) -> str:
    """Hashes a folder's names, except hidden files and sweeps' own, which come and go."""
    if not path.is_dir():
        return "a file" if path.exists() else MISSING
    names = {each.name for each in path.iterdir() if not each.name.startswith((".", "__pycache__"))}
    checkpoints = {name for name in names if name.endswith(CHECKPOINT_SUFFIX)}
    names -= checkpoints | {name.removesuffix(CHECKPOINT_SUFFIX) for name in checkpoints}
    return hash_of(os.fsencode("/".join(sorted(names))))


def relative_name(folder: Path, path: Path) -> str:
    """Returns the path as relative if it can be, so that a folder may be moved with its sweep."""
    folder, path = folder.absolute(), path.absolute()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def record_read(record: InputRecorder, name: str, data: bytes | str) -> None:
    """Records a file that was read or is missing. `data` is its bytes, or why it was not read."""
    if isinstance(data, bytes) or data == MISSING:
        record(name, hash_of(data) if isinstance(data, bytes) else MISSING)


def recording_source(record: InputRecorder) -> type[SystemSource]:
    """Returns a subclass of `SystemSource` that records each file that it reads."""

    class _Recording(SystemSource):
        def read(self, name: str) -> bytes | str:
            data = super().read(name)
            record_read(record, name, data)
            return data

    return _Recording


def python_files(modules: Iterable[str]) -> list[Path]:
    """Returns the source files of those modules that are neither Python's own nor oris's."""
    ours = {"oris", *sys.stdlib_module_names}
    foreign = (sys.modules[name] for name in sorted(modules) if name.partition(".")[0] not in ours)
    files = (getattr(module, "__file__", None) for module in foreign)
    return [Path(file) for file in files if isinstance(file, str) and file.endswith(".py")]


def engine_hash() -> str:
    """Hashes the engine's sources, since the version number is the same for many commits."""
    package = Path(__file__).parents[1]
    parts = "server", "scene", "protocol", "common", "bridges", "sweeps", "cluster"
    paths = [path for part in parts for path in (package / part).rglob("*.py")]
    paths += (package / "bridges").glob("*.ors")
    paths += (bundled_folder() / "lib").glob("*.ors")
    return hash_of("".join(sorted(hash_of(path.read_bytes()) for path in paths)).encode())
