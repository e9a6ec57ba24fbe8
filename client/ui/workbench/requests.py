"""Talks to the server between frames, so that a panel draws what is known and never waits."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from oris.common.errors import OrisError

T = TypeVar("T")

_LINGER_SECONDS = 0.5  # A value that was sent is shown until a fresh answer can have come.


class BackgroundRequests:
    def __init__(self, on_error: Callable[[OrisError], None]) -> None:
        self._on_error = on_error
        self._tasks: set[asyncio.Task[None]] = set()
        self._exception: BaseException | None = None

    def run(self, request: Coroutine[Any, Any, object]) -> None:
        """Errands start in order. A refusal that one does not handle is shown to the user."""

        async def guarded() -> None:
            try:
                await request
            except OrisError as error:
                self._on_error(error)

        def ended(task: asyncio.Task[None]) -> None:
            request.close()  # It may have been cancelled before it began.
            self._tasks.discard(task)
            self._exception = self._exception or (None if task.cancelled() else task.exception())

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(ended)

    def reraise(self) -> None:
        if self._exception is not None:
            raise self._exception

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()


class Poll(Generic[T]):
    """A question that is asked again for as long as a panel shows its answer, one at a time."""

    def __init__(self, requests: BackgroundRequests, seconds: float = math.inf) -> None:
        self.refusal = ""
        self.latest: T | None = None  # Even if it answers an earlier question.
        self._requests = requests
        self._interval = seconds
        self._answered: tuple[Hashable, ...] | None = None
        self._due = 0.0
        self._in_flight = False

    def get(
        self, ask: Callable[..., Awaitable[T]], *arguments: Hashable, after: Hashable = None
    ) -> T | None:
        """The last answer to `ask(*arguments)`. It is asked afresh when `after` changes."""
        question = (after, *arguments)
        if not self._in_flight and (question != self._answered or time.monotonic() >= self._due):
            self._in_flight = True
            self._requests.run(self._ask(ask, question))
        if self._answered is None or self._answered[1:] != arguments:
            self.refusal = ""
            return None
        return self.latest

    async def _ask(self, ask: Callable[..., Awaitable[T]], question: tuple[Hashable, ...]) -> None:
        seconds = self._interval
        try:
            self.latest, self.refusal = await ask(*question[1:]), ""
        except OrisError as error:
            self.latest, self.refusal, seconds = None, str(error), 1.0
        self._answered, self._due, self._in_flight = question, time.monotonic() + seconds, False


class PendingValues:
    """Values that the user is changing. Of each, one is on its way, and only the latest waits."""

    def __init__(self, requests: BackgroundRequests) -> None:
        self._requests = requests
        self._waiting: dict[Hashable, Callable[[], Awaitable[object]]] = {}
        self._shown: dict[Hashable, tuple[Any, float]] = {}  # Each with when to stop showing it.

    def get(self, key: Hashable, world_value: T) -> T:
        """The user's value until the world has taken it, so that a slider does not jump back."""
        if key in self._shown and self._shown[key][1] < time.monotonic():
            del self._shown[key]
        value: T = self._shown.get(key, (world_value,))[0]
        return value

    def set(self, key: Hashable, value: T, send: Callable[[T], Awaitable[object]]) -> None:
        sending = key in self._shown and self._shown[key][1] == math.inf
        self._shown[key], self._waiting[key] = (value, math.inf), lambda: send(value)
        if not sending:
            self._requests.run(self._send(key))

    async def _send(self, key: Hashable) -> None:
        linger = 0.0
        try:
            while key in self._waiting:
                await self._waiting.pop(key)()
            linger = _LINGER_SECONDS
        finally:
            self._shown[key] = self._shown[key][0], time.monotonic() + linger
