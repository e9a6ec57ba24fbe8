"""This module throttles controllers and headsets, whose inputs are journalled and start flows."""

import asyncio
from collections.abc import Callable
from typing import TypeAlias

from oris.protocol.intents import Pad, Track
from oris.protocol.limits import PAD_BURST, PADS_PER_SECOND
from oris.protocol.rate_limit import TokenBucket

_State: TypeAlias = Pad | Track


class InputThrottle:
    """An input throttle coalesces one user's `Pad` or `Track` messages that come too quickly.

    Each message is the whole state, so the last is enough. In the `neutral` state nothing is held
    or tracked.
    """

    def __init__(self, post: Callable[[_State], None], neutral: _State) -> None:
        self._post = post
        self._neutral = self._latest = self._posted = neutral
        self._loop = asyncio.get_running_loop()
        self._rate = TokenBucket(PADS_PER_SECOND, PAD_BURST, self._loop.time())
        self._timer: asyncio.TimerHandle | None = None

    def offer(self, state: _State) -> None:
        self._latest = state
        if self._timer is None:
            self._send_or_defer()

    def release(self) -> None:
        """Posts the neutral state at once, so that nothing stays held."""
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
