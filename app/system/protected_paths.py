"""This module keeps oRis code out of state folders, which hold keys and all that users sent.

A TLS key that the host keeps elsewhere is protected too.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PROTECTED = "it is a server's key or in its state folder, which no code may use"

_SERVER_FILES = ("course", "lock", "server.json", "relay.json", "links.json", "tls.pem")
_SERVER_PREFIXES = ("set-aside-", ".oris-")  # These start old states and half-written files.

_keys: list[Path] = []  # No world in this process may use these files.


def protect_key(path: Path) -> None:
    _keys.append(path.absolute())


def is_one_of(path: Path, files: Iterable[Path]) -> bool:
    """Compares files and not names, since links and letter case give one file several names."""
    for each in files:
        with suppress(OSError):
            if path.samefile(each):
                return True
    return False


def is_state_folder(folder: Path) -> bool:
    """Knows a state folder by its contents, so that other servers' and moved copies count too."""
    # Path's own methods raise for a name that is too long.
    has_course = os.path.isdir(folder / "course")  # noqa: PTH112
    return has_course and any(os.path.lexists(folder / name) for name in ("lock", "server.json"))


def is_protected(path: Path, world_folder: Path) -> bool:
    """Says whether oRis code must stay away from a resolved path, whether or not that exists.

    Where a state folder holds the world's own folder, only the server's files in it are protected.
    """
    for folder in filter(is_state_folder, (path, *path.parents)):
        if not world_folder.resolve().is_relative_to(folder):
            return True
        name = "".join(path.relative_to(folder).parts[:1]).lower()
        if name in _SERVER_FILES or name.startswith(_SERVER_PREFIXES):
            return True
    return is_one_of(path, _keys)
