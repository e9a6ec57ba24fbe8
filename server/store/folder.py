"""This module manages a state folder: its lock, its segments, and how much of the past it keeps."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from oris.common.errors import cause_of
from oris.server.store.segment import Segment, StoreError

DEFAULT_RETENTION_BYTES = 1 << 30
MAX_SEGMENTS = 1000
# The groups are the segment's number, and its clock: the cycle after which it was saved.
_SEGMENT = re.compile(r"([0-9]+)-([0-9]+)\.(?:journal|snapshot)")


class StateFolder:
    """A state folder holds one served world. Its subfolder `course` has the segments.

    A segment is a snapshot and the journal that follows it. `retention` is how many bytes of
    segments the folder keeps.
    """

    def __init__(self, path: Path, retention: int = DEFAULT_RETENTION_BYTES) -> None:
        self.path = path
        self.course = path / "course"
        self.retention = retention

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder for one server. The system frees the lock however the process ends."""
        lock = FileLock(self.path / "lock", mode=0o600)
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            lock.acquire(timeout=1)  # A server that was just killed may take a moment to go.
            self.course.mkdir(0o700, exist_ok=True)
            for draft in self.course.glob("*.draft"):
                draft.unlink()  # A crash has left this snapshot half written.
        except Timeout:
            raise StoreError(
                f"another server is using {self.path}: stop it, or choose another --state"
            ) from None
        except OSError as error:
            raise StoreError(f"cannot keep a world in {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def segments(self) -> list[Segment]:
        """Returns the segments, oldest first."""
        return [Segment(self.course, number, clock) for number, clock in sorted(self._list_files())]

    def next_segment(self, clock: int) -> Segment:
        last, _ = max(self._list_files(), default=(0, 0))
        return Segment(self.course, last + 1, clock)

    def _list_files(self) -> dict[tuple[int, int], list[os.DirEntry[str]]]:
        """Returns the files by their segment's number and clock.

        The world stands still meanwhile, so this uses `scandir`, which is quicker than `pathlib`.
        """
        files = defaultdict(list)
        with (
            suppress(FileNotFoundError, NotADirectoryError, PermissionError),
            os.scandir(self.course) as entries,
        ):
            for entry in entries:
                if match := _SEGMENT.fullmatch(entry.name):
                    files[int(match[1]), int(match[2])].append(entry)
        return files

    def prune(self) -> None:
        """Deletes the oldest segments while there are too many, or they take too much room.

        The last two snapshots, and all that follows them, always stay.
        """
        segments = sorted(self._list_files().items())
        sizes = [sum(file.stat().st_size for file in files) for _, files in segments]
        with_snapshots = [
            at
            for at, (_, files) in enumerate(segments)
            if any(file.name.endswith(".snapshot") for file in files)
        ]
        total = sum(sizes)
        for at in range(with_snapshots[-2] if len(with_snapshots) >= 2 else 0):
            if total <= self.retention and len(segments) - at <= MAX_SEGMENTS:
                break
            Segment(self.course, *segments[at][0]).delete()
            total -= sizes[at]

    def archive(self, *others: Path) -> Path:
        """Moves the segments to a new state folder inside this one, and returns its path.

        The files `others` are copied there too. The move is the last step, so a crash leaves the
        world whole in one folder or the other.
        """
        stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
        try:
            aside = Path(tempfile.mkdtemp(prefix=f"set-aside-{stamp}-", dir=self.path))
            with ExitStack() as on_failure:
                on_failure.callback(shutil.rmtree, aside)
                for path in filter(Path.exists, others):
                    shutil.copy(path, aside)
                on_failure.pop_all()
            self.course.rename(aside / self.course.name)
            self.course.mkdir(0o700)
        except OSError as error:
            raise StoreError(f"cannot set aside {self.course}: {cause_of(error)}") from None
        return aside
