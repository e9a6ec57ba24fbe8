"""This module runs long read-only jobs, such as an export, in slices between a server's cycles."""

from collections import deque
from collections.abc import Generator
from typing import TypeAlias, TypeVar, cast

from oris.protocol.events import Answer

T = TypeVar("T")
Work: TypeAlias = Generator[None, None, T]  # A job yields wherever it may be paused.


def run_to_end(work: Work[T]) -> T:
    """Runs a job without pausing, and returns its result."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            return cast(T, end.value)


class BackgroundJobs:
    """The queue runs one job at a time, since each may take much memory. Snapshots omit it."""

    def __init__(self) -> None:
        self._queue: deque[tuple[int, Work[Answer]]] = deque()  # The int is the user who asked.

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, user: int, job: Work[Answer]) -> None:
        self._queue.append((user, job))

    def cancel(self, user: int) -> None:
        self._queue = deque(each for each in self._queue if each[0] != user)

    def advance(self) -> list[tuple[int, Answer]]:
        """Runs one slice. If that ends a job, it returns the job's user and answer."""
        if self._queue:
            user, job = self._queue[0]
            try:
                next(job)
            except StopIteration as end:
                self._queue.popleft()
                return [(user, end.value)]
        return []
