"""This module fingerprints the Python source that kernel code is made from, for the cache's keys.

Kernel code may use any function or constant that it can import, so a key covers all such files.
"""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Final

from oris.common.errors import OrisError
from oris.common.hashes import hash_of

_ORIS: Final = Path(__file__).parents[2]
_PACKAGES: Final = "common", "protocol", "scene", "server"  # The server can import no others.


@cache
def engine_hash() -> str:
    return hash_of(" ".join([sys.platform, sys.version, *map(_file_hash, _files())]).encode())


def module_hash(module: str) -> str:
    """Returns a hash of all the source that a module's kernel code may have been made from."""
    return engine_hash() + _file_hash(str(sys.modules[module].__file__))


def source_of(module: str) -> bytes:
    """Returns a module's source, which must still be what was hashed.

    Otherwise an upgrade under a running process would put new code in the cache under an old key.
    """
    file = str(sys.modules[module].__file__)
    source = _read(file)
    if hash_of(source) != _file_hash(file):
        raise OrisError(f"{file} has changed since this process imported it: start oris again")
    return source


def kernel_users() -> Iterator[str]:
    """Yields the names of the modules that import the kernel, and so may have code in it."""
    for file in _files():
        name = ".".join(["oris", *Path(file).relative_to(_ORIS).with_suffix("").parts])
        if b"oris.server.kernel" in _read(file) and not name.startswith("oris.server.kernel."):
            yield name.removesuffix(".__init__")


def _files() -> Iterator[str]:
    for package in _PACKAGES:
        for folder, subfolders, names in os.walk(_ORIS / package):
            subfolders[:] = sorted(each for each in subfolders if each != "__pycache__")
            modules = (each for each in names if each.endswith(".py") and each[0] != ".")
            yield from (folder + os.sep + each for each in sorted(modules))


@cache
def _file_hash(file: str) -> str:
    return hash_of(_read(file))


def _read(file: str) -> bytes:
    with open(file, "rb", buffering=0) as opened:  # noqa: PTH123  # A `Path` would double the time.
        return opened.readall()
