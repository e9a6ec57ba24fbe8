"""This module holds a world's read policy, and what it knows of its files besides their bytes."""

import posixpath
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

FileStamp = tuple[int, int]  # It has a file's modification time in nanoseconds, and its size.


class ReadPolicy(Struct, frozen=True, tag="ReadPolicy"):
    """The read policy restricts new files to those whose name the host wrote, or folder allowed.

    A server posts it as an input once the world has loaded.
    """

    folders: tuple[str, ...] = ()  # These are from `--allow-read`, as paths in the content store.
    values: tuple[str, ...] = ()  # The world's description sets variables to these strings.


class TableOptions(Struct, frozen=True):
    """These options are what `readTable` was given besides the file's name."""

    sheet: str = ""  # It names a workbook's sheet, or is empty for the only one.
    header: bool | None = None  # It says whether the first row is the header, or None to guess.


class RefusedSave(Struct, frozen=True):
    """A refused save is a changed source file whose edit the world did not accept."""

    stamp: FileStamp | None  # It is None if the file was not looked at beforehand.
    is_conflict: bool = False  # The file would replace a user's edit.


class FileMetadata(Struct, frozen=True):
    """The metadata is immutable, so that a region can tell by identity whether it has changed."""

    policy: ReadPolicy | None = None  # It is None until the world is served.
    typed: tuple[str, ...] = ()  # The host typed these strings in their latest requests.
    lacking: dict[str, tuple[str, ...]] = {}  # Each model names these files, which it did not find.
    tables: dict[str, tuple[TableOptions, ...]] = {}  # Each file has been read in these ways.
    refused: dict[str, RefusedSave] = {}  # The keys are paths.

    def merged(self, other: "FileMetadata") -> "FileMetadata":
        """Adds another region's metadata.

        Regions read files independently, so those tables are joined. The rest comes from inputs,
        which reach them one at a time.
        """
        tables = {
            name: tuple(dict.fromkeys([*self.tables.get(name, ()), *options]))
            for name, options in other.tables.items()
        }
        return replace(other, lacking=self.lacking | other.lacking, tables=self.tables | tables)


class ReadRule(NamedTuple):
    """The rule decides which new files the host's code may read.

    It is immutable, so a bridge may consult it from another thread.
    """

    metadata: FileMetadata
    in_code: frozenset[str]  # These are the strings in the host's code.
    sources: tuple[str, ...] = ()  # No code may overwrite these files, whose strings are trusted.

    def allows(self, written: str, name: str) -> bool:
        """Tells whether `name` may be read, as a place to look for what code gave as `written`."""
        policy = self.metadata.policy
        if policy is None or written in self.in_code:
            return True
        if written in self.metadata.typed or written in policy.values:
            return True
        return any(_is_inside(name, folder) for folder in policy.folders)


def _is_inside(name: str, folder: str) -> bool:
    """Tells whether a name is in a folder. Both are normalised, so any `..` comes first."""
    prefix = "" if folder == "." else posixpath.join(folder, "")
    rest = name.removeprefix(prefix)
    return name == folder or (name.startswith(prefix) and not f"{rest}/".startswith(("../", "/")))
