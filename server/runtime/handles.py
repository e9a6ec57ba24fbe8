"""What async natives keep outside the world: it is never saved, and a replay has none of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from oris.common.errors import OrisError
from oris.server.runtime.file_metadata import ReadRule

T = TypeVar("T")
# "look" asks whether it exists, or lists a folder. "pass" gives its name to another program.
FileUse: TypeAlias = Literal["read", "look", "write", "pass"]
# The name is absolute, or starts at the world's folder.
NoteFile: TypeAlias = Callable[[str, FileUse], None]


class CallLost(OrisError):
    """What the call needed went with a restart. The flow fails, and a `main` starts again."""


class Handle:
    """Holds one live thing, such as a socket, and closes it when its owner has gone."""

    def __init__(self, name: str) -> None:
        self.name = name  # Its owner's.
        self.value: Any = None  # Until `keep`, and so again after a restart.
        self._close: Callable[[], object] | None = None
        self._is_orphan = False

    def keep(self, value: T, close: Callable[[], object]) -> T:
        self.close()
        self.value, self._close = value, close
        if self._is_orphan:  # Its owner went while the thing was being opened.
            self.close()
        return value

    def close(self) -> None:
        close, self.value, self._close = self._close, None, None
        if close is not None:
            close()

    def orphan(self) -> None:
        self._is_orphan = True
        self.close()


@dataclass(frozen=True)
class Call:
    """Where an async native is called from."""

    folder: str  # The world's.
    allowed: Sequence[str]  # Each WHAT of `--allow LIBRARY=WHAT`; "" where there was none.
    shared: Handle  # One for each library in each world.
    note_file: NoteFile  # It is called before a file or folder is used, so a sweep can watch it.
    hidden: str  # A program that the native runs must not see this folder, if there is one.
    read_rule: ReadRule | None  # On a server, it says which names the host wrote or allowed.


class HandleTable:
    """All the handles of one world."""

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
