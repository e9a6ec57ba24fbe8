"""This module limits side work, such as answering queries, to a share of the server's time."""

import time

BURST_SECONDS = 0.05  # A budget saves up at most this much.
_MAX_COST_SECONDS = 1.0  # Anything longer was a stall of the whole process.


class TimeBudget:
    """A time budget is a token bucket of seconds, which refills at a share of the clock's rate.

    A cost is known only afterwards, so the budget can run into debt.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._seconds = BURST_SECONDS
        self._refilled_at = time.monotonic()

    def has_time(self) -> bool:
        now = time.monotonic()
        earned, self._refilled_at = (now - self._refilled_at) * self._share, now
        self._seconds = min(BURST_SECONDS, self._seconds + earned)
        return self._seconds > 0

    def charge(self) -> float:
        """Charges and returns the seconds of the work done since `has_time` allowed it.

        That is wall time, since on a busy machine the world waits far longer than the CPU time.
        """
        now = time.monotonic()
        spent = min(now - self._refilled_at, _MAX_COST_SECONDS)
        self._seconds -= spent
        self._refilled_at = now - spent  # The time that the work took earns its share too.
        return spent
