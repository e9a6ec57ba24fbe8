"""Long jobs that only read the world, which a server does in slices while the cycles go on."""

from collections import deque
from collections.abc import Generator
from typing import TypeAlias, TypeVar, cast

from oris.protocol.events import Answer

T = TypeVar("T")
Work: TypeAlias = Generator[None, None, T]  # It yields wherever it may be put aside for a while.


def run_to_end(work: Work[T]) -> T:
    while True:
        try:
            next(work)
        except StopIteration as end:
            return cast(T, end.value)


class BackgroundJobs:
    """They run one after another, since each may take much memory. No snapshot holds them."""

    def __init__(self) -> None:
        self._queue: deque[tuple[int, Work[Answer]]] = deque()

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, user: int, job: Work[Answer]) -> None:
        self._queue.append((user, job))

    def cancel(self, user: int) -> None:
        self._queue = deque(each for each in self._queue if each[0] != user)

    def advance(self) -> list[tuple[int, Answer]]:
        """Does one slice. If that ends a job, the result has its user and its answer."""
        if self._queue:
            user, job = self._queue[0]
            try:
                next(job)
            except StopIteration as end:
                self._queue.popleft()
                return [(user, end.value)]
        return []
