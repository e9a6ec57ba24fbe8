"""This module finds the entry points that installed packages declare."""

import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path


def entry_point_modules(group: str) -> list[str]:
    """Returns the modules of a group's entry points, in the order of the entry points' names."""
    if not _may_be_declared(group):
        return []
    from importlib.metadata import entry_points

    return [each.module for each in sorted(entry_points(group=group), key=lambda each: each.name)]


def _may_be_declared(group: str) -> bool:
    """Rules out the usual case of none, since `importlib.metadata` takes a tenth of a start.

    It answers True wherever packages may come from anything but plain folders.
    """
    finders = (each for each in sys.meta_path if each is not PathFinder)
    if any(hasattr(each, "find_distributions") for each in finders):
        return True
    return any(_folder_may_declare(Path(folder), group) for folder in sys.path)


def _folder_may_declare(folder: Path, group: str) -> bool:
    try:
        entries = list(folder.iterdir())
    except FileNotFoundError:
        return False
    except OSError:
        return True  # It may be a zip archive.
    for entry in entries:
        if entry.name.lower().endswith(("dist-info", "egg-info")):
            with suppress(OSError):
                if group.encode() in (entry / "entry_points.txt").read_bytes():
                    return True
    return False
