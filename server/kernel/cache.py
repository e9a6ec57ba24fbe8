"""This module keeps the kernel's compiled code on disk, so that only the first run waits for LLVM.

What is read from here is run, so the folder is used only if it is private to its user. An entry
starts with a hash of its key and contents. One that is damaged, or that cannot be written, is only
made again.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from oris.common.atomic_write import write_atomically
from oris.common.hashes import hash_of


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """Returns what `make` gave for this key before, or else calls it and keeps the result."""
    name, folder = hash_of(key.encode()), _private_folder()
    if folder is None:
        return make()
    with suppress(OSError):
        checksum, _, data = (folder / name).read_bytes().partition(b"\n")
        if checksum == _checksum(name, data):
            return data
    data = make()
    with suppress(OSError):
        write_atomically(folder / name, _checksum(name, data) + b"\n" + data)
    return data


def _checksum(name: str, data: bytes) -> bytes:
    return hash_of(name.encode() + data).encode()


def _private_folder() -> Path | None:
    folder = platformdirs.user_cache_path("oris") / "code"
    try:
        folder.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    is_shared = hasattr(os, "getuid") and (
        status.st_uid != os.getuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    )
    return None if is_shared else folder


@cache
def source_hash(module_file: str) -> str:
    """Returns a hash of all the source that a module's kernel code may have been made from."""
    return _server_hash() + hash_of(Path(module_file).read_bytes())


@cache
def _server_hash() -> str:
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hash_of(b"".join(each.read_bytes() for each in files))
