"""This module finds which of the files that a run's bridges and plug-ins use are its inputs."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oris.server.runtime.handles import FileUse
from oris.sweeps.inputs import LISTING, InputRecorder, hash_file, relative_name
from oris.system.files import Stamp, stamp_of


class FileTracker:
    """A tracker records what a run reads. A file that the run makes, such as a log, is no input.

    A file that Python opens or a bridge looks for may yet be written by the run, so the hash of
    each version is kept until `finish`. A name that is passed to a program counts if its file stays
    the same.
    """

    def __init__(self, folder: Path, record: InputRecorder) -> None:
        self._folder, self._record = folder, record
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._unless_written: dict[tuple[str, Stamp], str] = {}  # Each version has its hash.
        self._passed: dict[str, Stamp] = {}  # Each was like this when a program got its name.

    def note(self, name: str, use: FileUse) -> None:
        """Notes one use of a file. Writing a file also changes the folders above it."""
        path = self._folder / name
        name = relative_name(self._folder, path)
        if use == "write":
            self._written |= {relative_name(self._folder, each) for each in (path, *path.parents)}
        elif use == "look":
            self._note_unless_written(name + LISTING)
        elif use == "pass":
            self._passed.setdefault(name, stamp_of(path))
        elif name not in self._written and name not in self._read:
            self._read.add(name)
            self._record(name, hash_file(self._folder, name))

    def _note_unless_written(self, name: str) -> None:
        version = name, stamp_of(self._folder / name)
        if version not in self._unless_written:
            self._unless_written[version] = ""  # Hashing opens the file, which may lead back here.
            self._unless_written[version] = hash_file(self._folder, name)

    def watch_python(self, folders: Sequence[Path]) -> None:
        """Notes each file in these folders that Python opens, through a permanent audit hook."""
        roots = [folder.absolute() for folder in folders]

        def audit(event: str, details: tuple[Any, ...]) -> None:
            """Is given a rename's (source, target, ...), or an open's (file, mode, flags)."""
            if event == "os.rename":
                self.note(str(Path(os.fsdecode(details[1])).absolute()), "write")
            elif event == "open" and not isinstance(details[0], int):
                path = Path(os.fsdecode(details[0])).absolute()
                if details[2] & (os.O_WRONLY | os.O_RDWR):
                    self.note(str(path), "write")
                elif any(map(path.is_relative_to, roots)) and _is_data(path):
                    self._note_unless_written(relative_name(self._folder, path))

        sys.addaudithook(audit)

    def finish(self) -> None:
        """Records the inputs. What a bridge read is hashed again, in case it was saved since."""
        looked_at = set()
        for (name, _), file_hash in [*self._unless_written.items()]:
            if file_hash and name.removesuffix(LISTING) not in self._written:
                self._record(name, file_hash)
                looked_at.update([name] if name.endswith(LISTING) else [])
        # A file that has changed since it was passed to a program counts as that program's output.
        unchanged = {
            name
            for name, stamp in [*self._passed.items()]
            if stamp and stamp == stamp_of(self._folder / name)
        }
        for name in sorted({*looked_at, *self._read, *unchanged} - self._written):
            self._record(name, hash_file(self._folder, name))


def _is_data(path: Path) -> bool:
    is_installed = "site-packages" in path.parts or path.suffix == ".pyc"
    return not is_installed and stamp_of(path) is not None
