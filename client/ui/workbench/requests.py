"""This module runs the panels' requests in the background, so that no frame waits for one."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from oris.common.errors import OrisError

T = TypeVar("T")
_Query = Callable[..., Awaitable[T]]

_RETRY_SECONDS = 1.0
_LINGER_SECONDS = 0.5  # A sent value is still shown for this long, until a poll can return it.


class BackgroundRequests:
    """Background requests are asyncio tasks whose `OrisError`s go to `on_error`."""

    def __init__(self, on_error: Callable[[OrisError], None]) -> None:
        self._on_error = on_error
        self._tasks: set[asyncio.Task[object]] = set()
        self._exception: BaseException | None = None

    def run(self, request: Coroutine[Any, Any, object]) -> None:
        """Starts the request as a task. Requests start in the order of the calls."""
        task = asyncio.create_task(request)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def poll(self, query: _Query[T], seconds: float = math.inf) -> "Poll[T]":
        """Returns a poll of the query, whose answers go stale after that many seconds."""
        return Poll(self, query, seconds)

    def reraise(self) -> None:
        """Raises the first unexpected exception that ended a request, if any."""
        if self._exception is not None:
            raise self._exception

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _on_done(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, OrisError):
            self._on_error(error)
        else:
            self._exception = self._exception or error


class Poll(Generic[T]):
    """A poll repeats a query for as long as `get` is called, with one request at a time."""

    def __init__(self, requests: BackgroundRequests, query: _Query[T], seconds: float) -> None:
        self.refusal = ""  # The error with which the last request failed, or "".
        self.latest: T | None = None  # The last answer, even if it was for other arguments.
        self._requests = requests
        self._query = query
        self._interval = seconds
        self._answered: tuple[Hashable, ...] | None = None  # Its `after`, then its arguments.
        self._due = 0.0  # When to ask the same question again.
        self._in_flight = False

    def get(self, *arguments: Hashable, after: Hashable = None) -> T | None:
        """Returns the last answer for these arguments, or None. A change of `after` asks again."""
        question = (after, *arguments)
        if not self._in_flight and (question != self._answered or time.monotonic() >= self._due):
            self._in_flight = True
            self._requests.run(self._ask(question))
        if self._answered is None or self._answered[1:] != arguments:
            self.refusal = ""
            return None
        return self.latest

    async def _ask(self, question: tuple[Hashable, ...]) -> None:
        seconds = self._interval
        try:
            self.latest, self.refusal = await self._query(*question[1:]), ""
        except OrisError as error:
            self.latest, self.refusal, seconds = None, str(error), _RETRY_SECONDS
        self._answered, self._due, self._in_flight = question, time.monotonic() + seconds, False


class PendingValues:
    """Pending values are optimistic updates: the user's value shows before the world has it.

    For each key, one request is in flight and only the latest value waits behind it. A shown
    value's expiry time is infinite until it has been sent.
    """

    def __init__(self, requests: BackgroundRequests) -> None:
        self._requests = requests
        self._waiting: dict[Hashable, Callable[[], Awaitable[object]]] = {}
        self._shown: dict[Hashable, tuple[Any, float]] = {}  # Each value has its expiry time.

    def get(self, key: Hashable, world_value: T) -> T:
        """Returns the pending value or else the world's, so that a slider never jumps back."""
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
