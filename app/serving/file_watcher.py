"""This module does hot reload: it polls a served world's files, and posts changes as inputs."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from oris.common.hashes import hash_of
from oris.protocol.errors import CodeError
from oris.protocol.events import HOST, Notice, Rejection
from oris.protocol.source_text import decode_source
from oris.server.runtime.content import UPLOADS
from oris.server.runtime.external import BUNDLED, MISSING
from oris.server.runtime.file_metadata import FileStamp
from oris.server.world.hot_reload.data_files import FilesChanged
from oris.server.world.hot_reload.file_checks import check_files
from oris.server.world.hot_reload.sources import Reloaded
from oris.server.world.simulation import Simulation
from oris.system.external import SystemSource

_POLL_SECONDS = 0.2
_FILES_PER_POLL = 400  # A world with more takes them in turns, so that no poll holds up a cycle.

# Each path has its stamp (its time and size) and its inode, or None if it is not there.
_Stamps = dict[str, tuple[FileStamp, int] | None]


class FileWatcher:
    """A watcher applies a world's saved sources and data files, once they have stopped changing."""

    def __init__(
        self, world: Simulation, external: SystemSource, root: str, sources: Callable[[], list[str]]
    ) -> None:
        """Takes the world's first file as `root`. `sources` returns the sources named now."""
        self._external = external
        self._sources = _SourceFiles(world, external, root, sources)
        self._data = _DataFiles(world, external)

    def apply_changes(self, may_be_unsaved: bool = False) -> None:
        """Applies data first, so that new code finds the tables and models saved with it.

        `may_be_unsaved` says that a file may have a new time although nobody saved it, as a copy
        does.
        """
        self._data.apply(_stamps(self._external, self._data.paths()))
        self._sources.apply(find_sources=True, may_be_unsaved=may_be_unsaved)

    async def watch(self) -> None:
        """Polls for ever. Unlike change notifications, polling works on every kind of disk."""
        last_sources = self._sources.handled
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            sources = self._sources.stamps()
            self._data.poll(everything=sources != last_sources)
            if sources == last_sources:  # The sources have stopped changing.
                self._sources.apply_if_saved(sources)
            last_sources = sources


class _SourceFiles:
    """These are the world's description and oRis sources, whose changes become edits."""

    def __init__(
        self, world: Simulation, external: SystemSource, root: str, sources: Callable[[], list[str]]
    ) -> None:
        self._world = world
        self._external = external
        self._description = [root] if root.lower().endswith(".xml") else []
        self._sources = sources
        self._named: list[str] = []  # world.xml and the command line name these sources.
        self.handled = self.stamps()  # The files were like this when they were last applied.

    def stamps(self) -> _Stamps:
        """Returns the stamps of the sources, and of any file whose mending may lift a refusal."""
        to_mend = *self._world.refused_includes(), *self._world.content.metadata.refused
        return _stamps(self._external, [*self._description, *self._paths(), *to_mend])

    def apply_if_saved(self, now: _Stamps) -> None:
        self.handled = now | self.handled  # The world has just read any that are new.
        if saved := {path for path in now if now[path] != self.handled[path]}:
            self.apply(find_sources=not saved.isdisjoint(self._description))

    def apply(self, find_sources: bool, may_be_unsaved: bool = False) -> None:
        """Posts the changed sources.

        A refused file is held back until any of the files is saved. If it would replace a user's
        edit, it is held back until it is saved itself. `find_sources` reads world.xml again first.
        """
        if find_sources:
            self._named = self._sources()
        self.handled = self.stamps()  # This comes first, so that no save from now on is missed.
        stamps = {path: each[0] for path, each in self.handled.items() if each}  # With no inodes.
        try:
            changed = self._changed()
        except CodeError as error:
            self._world.send(HOST, Rejection(error.diagnostics))
            return
        refused = self._world.content.metadata.refused
        unsaved = {path for path, save in refused.items() if save.stamp == stamps.get(path)}
        held = unsaved & changed.keys()
        if not unsaved >= {*changed, *refused}:  # Some file has been saved since the refusal.
            held = {path for path in held if refused[path].is_conflict}
        for path in sorted(held):
            why = "would replace a user's edit" if refused[path].is_conflict else "was refused"
            self._world.send(HOST, Notice(f"{path} {why}, and waits until it is saved again"))
        if offered := tuple((path, text) for path, text in changed.items() if path not in held):
            self._world.post(HOST, Reloaded(offered, stamps, may_be_unsaved))

    def _changed(self) -> dict[str, str]:
        """Returns the changed texts. A missing or empty file is skipped, as being in mid-save."""
        applied, changed = self._world.sources(), {}
        for path in self._paths():
            data = self._external.read(path)
            text = decode_source(data, path) if isinstance(data, bytes) else ""
            if text and text != applied.get(path):
                changed[path] = text
        return changed

    def _paths(self) -> list[str]:
        paths = dict.fromkeys([*self._world.sources(), *self._named])
        return [path for path in paths if not path.startswith(BUNDLED)]


class _DataFiles:
    """These are the tables, models, images and sounds, and any missing file that a model names."""

    def __init__(self, world: Simulation, external: SystemSource) -> None:
        self._world = world
        self._external = external
        self._handled: _Stamps = {}  # A file that is not here may have changed since it was read.
        self._changing: _Stamps = {}  # These had changed at the last poll.
        self._next_paths: list[str] = []  # These have yet to be polled in this round.
        self._refused: dict[str, str] = {}  # Each has its reason, and is retried at any save.
        self._referenced: set[str] = set()  # The refused files refer to these.
        self._posted: dict[str, str] = {}  # The world may have yet to apply these hashes.

    def paths(self) -> list[str]:
        content, sources = self._world.content, self._world.sources()
        lacking = (name for names in content.metadata.lacking.values() for name in names)
        return [
            name
            for name in dict.fromkeys([*content.hashes, *lacking, *self._referenced])
            if name not in sources and not name.startswith((f"{BUNDLED}/", f"{UPLOADS}/"))
        ]

    def poll(self, everything: bool) -> None:
        """Applies each changed file that has been still since the last poll.

        It does not wait for all to be still, since one may be written all the time. Without
        `everything`, it looks only at the next `_FILES_PER_POLL`, and at those that are changing.
        """
        if everything or not self._next_paths:
            self._next_paths = self.paths()
        count = len(self._next_paths) if everything else _FILES_PER_POLL
        stamps = _stamps(self._external, [*self._changing, *self._next_paths[:count]])
        del self._next_paths[:count]
        self.apply(dict(stamps.items() & self._changing.items()))
        self._changing = {
            path: now for path, now in stamps.items() if now != self._handled.get(path)
        }

    def apply(self, stamps: _Stamps) -> None:
        saved = {path for path, now in stamps.items() if now and now != self._handled.get(path)}
        self._handled |= stamps
        if not saved:
            return
        content, changed = self._world.content, {}
        wanted = set().union(content.hashes, *content.metadata.lacking.values())
        refused: dict[str, str] = {}
        for path in sorted((saved | self._refused.keys()) & wanted):
            data = self._external.read(path)
            if isinstance(data, bytes):
                if hash_of(data) != self._posted.get(path, content.hashes.get(path)):
                    changed[path] = data
            elif data != MISSING and path in content.hashes:
                refused[path] = data
        checked = check_files(content, changed, self._external.read)
        refused |= checked.refused
        for path, reason in refused.items():
            if path in saved or reason != self._refused.get(path):
                notice = f"{path} is refused, and the world keeps what it had: {reason}"
                self._world.send(HOST, Notice(notice))
        self._refused, self._referenced = refused, checked.referenced if refused else set()
        if checked.accepted:
            self._posted |= {path: hash_of(data) for path, data in checked.accepted.items()}
            self._world.post(HOST, FilesChanged(checked.accepted))


def _stamps(external: SystemSource, paths: Iterable[str]) -> _Stamps:
    assert external.folder is not None
    stamps: _Stamps = dict.fromkeys(paths)
    for path in stamps:
        with suppress(OSError, ValueError):
            status = (external.folder / path).stat()
            stamps[path] = (status.st_mtime_ns, status.st_size), status.st_ino
    return stamps
