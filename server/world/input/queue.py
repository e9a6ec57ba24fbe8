"""This module queues a world's inputs, and throttles a user whose inputs take too much work."""

from collections import Counter, deque

from oris.protocol.events import HOST
from oris.server.world.journal import AnyInput


class InputQueue:
    """The queue hands out inputs, each with its user, in batches: one between each two cycles.

    An input that arrives during a batch waits for the next, so that a stream of them cannot hold up
    a cycle. A user's remaining inputs are postponed too, once that user's have cost a quarter of a
    share, which is the work that one user's code may do in a cycle.
    """

    def __init__(self) -> None:
        self.is_throttled = True  # A replay clears it, since the journal has the resulting order.
        self.is_in_batch = False
        self.due: deque[tuple[int, AnyInput]] = deque()  # This is what is left of the batch.
        self.postponed: list[tuple[int, AnyInput]] = []  # These were taken from `due`.
        self.work: Counter[int] = Counter()  # By user, in this batch, in micro-instructions.
        self._waiting: deque[tuple[int, AnyInput]] = deque()  # These are for the next batch.

    def __bool__(self) -> bool:
        return bool(self.due or self._waiting)

    def post(self, user: int, input: AnyInput) -> None:
        self._waiting.append((user, input))

    def begin_batch(self) -> None:
        self.is_in_batch, self.due, self._waiting = True, self._waiting, self.due

    def has_next(self, share: int) -> bool:
        """Postpones the inputs at the head of `due` that must wait. Says whether any is left."""
        while self.due and self._must_wait(self.due[0][0], share):
            self.postponed.append(self.due.popleft())
        return bool(self.due)

    def end_batch(self) -> None:
        """Puts the inputs that were not applied ahead of those that have arrived meanwhile."""
        if self.postponed or self.due:
            self._waiting = deque([*self.postponed, *self.due, *self._waiting])
            self.postponed, self.due = [], deque()
        self.work.clear()
        self.is_in_batch = False

    def _must_wait(self, user: int, share: int) -> bool:
        return self.is_throttled and user != HOST and self.work[user] >= max(share // 4, 1)
