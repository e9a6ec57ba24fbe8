"""This module keeps compiled code on disk, so that only the first run waits for LLVM.

What is read from here is run, so only a folder and files that are private to their user count. An
entry starts with a hash of its key and contents. One that is damaged, or that cannot be written, is
only made again. So processes share the folder with no lock, and nothing is synced to the disk.
"""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

from oris.common.cache_folder import cache_folder
from oris.common.hashes import hash_of

MAX_BYTES: Final = 256 << 20  # Pruning keeps this much, of the entries that were used last.
_PRUNINGS: Final = 16  # The folder is pruned about this often while `MAX_BYTES` are written.
_BLOCK_BYTES: Final = 4096  # Each file takes up to this much more of the disk than it holds.


def code_folder() -> Path:
    return Path(os.environ.get("ORIS_CODE_CACHE") or cache_folder() / "code")


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """Returns what `make` gave for this key before, or else calls it and keeps the result."""
    data = find(key)
    if data is None:
        keep(key, data := make())
    return data


def find(key: str) -> bytes | None:
    folder = code_folder()
    return _read(folder / hash_of(key.encode())) if _make_private(folder) else None


def keep(key: str, data: bytes) -> None:
    folder = code_folder()
    if not _make_private(folder):
        return
    path = folder / hash_of(key.encode())
    with suppress(OSError):
        _write(path, data)
    # The name is as good as a random draw, so no process needs a count of what was written.
    if int(path.name, 16) % (MAX_BYTES // _PRUNINGS) < len(data) + _BLOCK_BYTES:
        _prune(folder)


def _make_private(folder: Path) -> bool:
    """Makes the folder if it is missing, and tells whether it is private."""
    with suppress(OSError):
        if not folder.is_dir():
            folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        return _is_private(folder.stat())
    return False


def _is_private(status: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):
        return True  # Windows has no such modes, and each user's own folder is private.
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            # Whoever may write above the folder could have swapped it since it was looked at.
            if not _is_private(os.fstat(file.fileno())):
                return None
            header, data = file.read(len(_header(path, b""))), file.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # Pruning goes by this time.
    return data if header == _header(path, data) else None


def _write(path: Path, data: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(prefix=path.name, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines([_header(path, data), data])
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _header(path: Path, data: bytes) -> bytes:
    return hash_of(f"{path.name} {hash_of(data)}".encode()).encode()


def _prune(folder: Path) -> None:
    """Removes the entries that were used longest ago, and the drafts that crashes have left."""
    entries = []
    with suppress(OSError):
        for path in folder.glob("[0-9a-f]" * 64 + "*"):  # The user's own files may be there too.
            with suppress(OSError):  # Another process may be pruning as well.
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size + _BLOCK_BYTES, path))
    kept = 0
    for _, size, path in sorted(entries, reverse=True):
        kept += size
        if kept > MAX_BYTES:
            with suppress(OSError):
                path.unlink()
