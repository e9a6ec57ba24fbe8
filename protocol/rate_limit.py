"""This module has the rate limiter that the server enforces, and that a client keeps under."""

from oris.protocol.limits import BYTES_PER_TOKEN


class TokenBucket:
    """A token bucket allows a steady rate with bursts. The caller passes in the time."""

    def __init__(self, per_second: float, burst: float, now: float) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = burst
        self._refilled_at = now

    def spend(self, message_size: int, now: float) -> float:
        """Pays for a message, and returns by how many seconds it is early: 0 if it is in time."""
        self._refill(now)
        self._tokens -= 1 + message_size // BYTES_PER_TOKEN
        return max(0.0, -self._tokens / self._per_second)

    def try_take(self, now: float) -> bool:
        """Takes one token if there is one, and returns whether there was."""
        self._refill(now)
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    def _refill(self, now: float) -> None:
        earned = (now - self._refilled_at) * self._per_second
        self._tokens = min(self._burst, self._tokens + earned)
        self._refilled_at = now
