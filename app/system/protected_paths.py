"""Keeps oRis code out of state folders, which hold a server's keys and all that its users sent.

A TLS key that the host keeps elsewhere is out of reach too.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PROTECTED = "it is a server's key or in its state folder, which no code may use"

_OWN_NAMES = ("course", "lock", "server.json", "relay.json", "links.json", "tls.pem")
_OWN_PREFIXES = ("set-aside-", ".oris-")

_keys: list[Path] = []  # No world in this process may use these files.


def protect_key(path: Path) -> None:
    _keys.append(path.absolute())


def is_one_of(path: Path, files: Iterable[Path]) -> bool:
    """Files are compared, and not names, since links and letter case give one file several."""
    for each in files:
        with suppress(OSError):
            if path.samefile(each):
                return True
    return False


def is_state_folder(folder: Path) -> bool:
    """One is known by its contents, so other servers' folders and moved copies count too."""
    # Path's own methods raise for a name that is too long.
    has_course = os.path.isdir(folder / "course")  # noqa: PTH112
    return has_course and any(os.path.lexists(folder / name) for name in ("lock", "server.json"))


def is_protected(path: Path, world_folder: Path) -> bool:
    """The path's links have been followed. The answer does not depend on whether it exists.

    Where a state folder holds the world's own folder, only the server's files are out of reach.
    """
    for folder in filter(is_state_folder, (path, *path.parents)):
        if not world_folder.resolve().is_relative_to(folder):
            return True
        name = "".join(path.relative_to(folder).parts[:1]).lower()
        if name in _OWN_NAMES or name.startswith(_OWN_PREFIXES):
            return True
    return is_one_of(path, _keys)
