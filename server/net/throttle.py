"""Holds controllers and headsets to a rate, since each message is journalled and starts flows."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from oris.protocol.intents import Pad, Track
from oris.protocol.limits import PAD_BURST, PADS_PER_SECOND
from oris.protocol.rate_limit import TokenBucket

_State = TypeVar("_State", Pad, Track)


class InputThrottle(Generic[_State]):
    """Each message is the whole state, so of those that come too quickly the last is enough."""

    def __init__(self, post: Callable[[_State], None], neutral: _State) -> None:
        self._post: Callable[[_State], None] = post
        self._neutral: _State = neutral
        self._loop = asyncio.get_running_loop()
        self._rate = TokenBucket(PADS_PER_SECOND, PAD_BURST, self._loop.time())
        self._latest: _State = neutral
        self._posted: _State = neutral
        self._timer: asyncio.TimerHandle | None = None

    def offer(self, state: _State) -> None:
        self._latest = state
        if self._timer is None:
            self._send_or_defer()

    def release(self) -> None:
        """Puts every control at rest, at once."""
        if self._timer:
            self._timer.cancel()
        self._timer, self._latest = None, self._neutral
        self._send()

    def _send_or_defer(self) -> None:
        self._timer = None
        if self._rate.try_take(self._loop.time()):
            self._send()
        else:
            self._timer = self._loop.call_later(1 / PADS_PER_SECOND, self._send_or_defer)

    def _send(self) -> None:
        if self._latest != self._posted:
            self._posted = self._latest
            self._post(self._latest)
