"""This module autosaves unsent text as it is typed, for recovery after a crash.

Each window writes a file of its own, and holds a lock on it. A new window adopts the files whose
locks are free, since their windows have closed or crashed.
"""

import secrets
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from oris.client.ui.workbench.files import state_folder
from oris.common.atomic_write import write_atomically
from oris.common.errors import cause_of


class Draft(msgspec.Struct, frozen=True):
    """A draft is the unsent text of one document or console entry."""

    name: str
    text: str
    base: str = ""  # The world's text, which the user changed into `text`.
    as_of: int | None = None  # The edit at which `base` was read, or None for a new text.


class DraftStore:
    """A draft store is one window's file of drafts."""

    def __init__(self, on_error: Callable[[str], object]) -> None:
        self._on_error = on_error
        self._path = state_folder() / "drafts" / f"{secrets.token_hex(8)}.json"
        self._lock = _lock_for(self._path)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._saved: list[Draft] = []
        self._failing = False  # A run of failures is reported only once.

    def recover(self) -> list[Draft]:
        """Moves the drafts of closed windows into this store, and returns them."""
        for path in sorted(self._path.parent.glob("*.json")):
            try:
                with _lock_for(path):
                    found = msgspec.json.decode(path.read_bytes(), type=list[Draft])
                    self._write(self._saved + [each for each in found if each not in self._saved])
                    path.unlink()
                path.with_suffix(".lock").unlink(missing_ok=True)
            except (Timeout, FileNotFoundError):  # Its window is open, or another has adopted it.
                continue
            except (OSError, ValueError) as error:
                self._on_error(f"Cannot read the unsent text in {path}: {cause_of(error)}")
        return list(self._saved)

    def save(self, drafts: list[Draft], *, wait: bool = True) -> None:
        """Writes the drafts on a thread, since a sync of the disk would hold up the frame.

        Unless `wait` is set, the call is skipped while a write is under way.
        """
        if wait:
            self._writer.submit(self._save, drafts).result()
        elif (self._writing is None or self._writing.done()) and drafts != self._saved:
            self._writing = self._writer.submit(self._save, drafts)

    def _save(self, drafts: list[Draft]) -> None:
        try:
            if drafts != self._saved:
                self._write(drafts)
            self._failing = False
        except OSError as error:
            if not self._failing:
                self._on_error(f"Cannot keep unsent text in {self._path.parent}: {cause_of(error)}")
            self._failing = True

    def close(self) -> None:
        self._writer.shutdown()
        self._lock.release()
        with suppress(OSError):
            if not self._saved:
                self._path.unlink(missing_ok=True)
            self._path.with_suffix(".lock").unlink(missing_ok=True)

    def _write(self, drafts: list[Draft]) -> None:
        if not self._lock.is_locked:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._lock.acquire()
        write_atomically(self._path, msgspec.json.encode(drafts))
        self._saved = drafts


def _lock_for(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), blocking=False, thread_local=False)
