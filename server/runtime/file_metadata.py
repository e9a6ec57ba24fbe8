"""What a world knows about its files, apart from their contents."""

import posixpath
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

FileStamp = tuple[int, int]  # A file's time of modification in nanoseconds, and its size.


class ReadPolicy(Struct, frozen=True, tag="ReadPolicy"):
    """A server posts this input once the world has loaded. From then on the host's code reads a
    new file only if the host wrote its name, or allowed its folder.
    """

    folders: tuple[str, ...] = ()  # They are written as names in the content store are.
    values: tuple[str, ...] = ()  # The world's description gives these to variables.


class TableOptions(Struct, frozen=True):
    """What `readTable` was told, besides the file's name."""

    sheet: str = ""
    header: bool | None = None


class RefusedSave(Struct, frozen=True):
    """A source file of an edit that the world did not take."""

    stamp: FileStamp | None  # It is None if the file was not looked at beforehand.
    is_conflict: bool = False  # The file would replace a user's edit.


class FileMetadata(Struct, frozen=True):
    """A change makes a new record, so a region can tell cheaply whether it has news."""

    policy: ReadPolicy | None = None  # It is None until the world is served.
    typed: tuple[str, ...] = ()  # These are the strings in the host's latest requests.
    lacking: dict[str, tuple[str, ...]] = {}  # Each model names these files, which it did not find.
    tables: dict[str, tuple[TableOptions, ...]] = {}  # Each file has been read in these ways.
    refused: dict[str, RefusedSave] = {}  # The keys are paths.

    def merged(self, news: "FileMetadata") -> "FileMetadata":
        """Regions read files independently, whereas an input reaches them one at a time."""
        tables = {
            name: tuple(dict.fromkeys([*self.tables.get(name, ()), *options]))
            for name, options in news.tables.items()
        }
        return replace(news, lacking=self.lacking | news.lacking, tables=self.tables | tables)


class ReadRule(NamedTuple):
    """Decides which new files the host's code may read. It never changes, so a bridge may consult
    it from another thread.
    """

    notes: FileMetadata
    in_code: frozenset[str]
    sources: tuple[str, ...] = ()  # No code may write these, since their strings are the host's.

    def allows(self, written: str, name: str) -> bool:
        """`written` is what the code gave, and `name` is a place where that is sought."""
        policy = self.notes.policy
        if policy is None or written in self.in_code:
            return True
        if written in self.notes.typed or written in policy.values:
            return True
        return any(_is_inside(name, folder) for folder in policy.folders)


def _is_inside(name: str, folder: str) -> bool:
    """Both are normalised, so any steps upwards come first."""
    prefix = "" if folder == "." else posixpath.join(folder, "")
    rest = name.removeprefix(prefix)
    return name == folder or (name.startswith(prefix) and not f"{rest}/".startswith(("../", "/")))
