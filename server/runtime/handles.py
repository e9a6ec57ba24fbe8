"""This module holds the resources of async natives, such as sockets, outside the world.

They are never saved, and a replay has none of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from oris.common.errors import OrisError
from oris.server.runtime.file_metadata import ReadRule

T = TypeVar("T")
# "look" asks whether it exists, or lists a folder. "pass" gives its name to another program.
FileUse: TypeAlias = Literal["read", "look", "write", "pass"]
# This notes one use of a file, whose name is absolute or starts at the world's folder.
NoteFile: TypeAlias = Callable[[str, FileUse], None]


class CallLost(OrisError):
    """This error says that a call's resource was lost in a restart.

    The flow fails, and a `main` starts again.
    """


class Handle:
    """A handle holds one resource, such as a socket, and closes it when its owner is deleted."""

    def __init__(self, name: str) -> None:
        self.name = name  # It is the name of the instance or the library that owns it.
        self.value: Any = None  # It is None until `keep`, and again after a restart.
        self._close: Callable[[], object] | None = None
        self._is_orphan = False

    def keep(self, value: T, close: Callable[[], object]) -> T:
        """Holds a resource in place of any other, and returns it. `close` is how to close it."""
        self.close()
        self.value, self._close = value, close
        if self._is_orphan:  # The owner was deleted while the resource was being opened.
            self.close()
        return value

    def close(self) -> None:
        close, self.value, self._close = self._close, None, None
        if close is not None:
            close()

    def orphan(self) -> None:
        """Closes the handle for good: any resource that it is given later is closed at once."""
        self._is_orphan = True
        self.close()


@dataclass(frozen=True)
class Call:
    """A call tells an async native about the world that calls it, and what it is allowed."""

    folder: str  # It is the world's folder.
    allowed: Sequence[str]  # It has each WHAT of `--allow LIBRARY=WHAT`, or "" for none.
    shared: Handle  # Each library has one such handle in each world.
    note_file: NoteFile  # It is called before a file or folder is used, so a sweep can watch it.
    hidden: str  # A program that the native runs must not see this folder, if there is one.
    read_rule: ReadRule | None  # On a server, it says which names the host wrote or allowed.


class HandleTable:
    """The table owns all the handles of one world. Its arguments are as the fields of `Call`."""

    def __init__(
        self,
        folder: str,
        allowed: Mapping[str, Sequence[str]],
        note_file: NoteFile = lambda name, use: None,
        hidden: str = "",
    ) -> None:
        self._folder = folder
        self._allowed = allowed
        self._note_file = note_file
        self._hidden = hidden
        self.read_rule: ReadRule | None = None
        self._handles: dict[int | str, Handle] = {}  # By an instance's serial or a library's name.

    def call_context(self, library: str) -> Call:
        allowed, shared = self._allowed.get(library, ()), self.handle(library, library)
        return Call(self._folder, allowed, shared, self._note_file, self._hidden, self.read_rule)

    def handle(self, owner: int | str, name: str) -> Handle:
        return self._handles.setdefault(owner, Handle(name))

    def release(self, owner: int | str) -> None:
        if handle := self._handles.pop(owner, None):
            handle.orphan()

    def release_all(self) -> None:
        for owner in reversed(list(self._handles)):
            self.release(owner)
