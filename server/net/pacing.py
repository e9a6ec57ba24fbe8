"""This module decides when each cycle runs, and which cycles are sent to the users."""

UPDATE_SECONDS = 1 / 30
MAX_LAG_SECONDS = 0.25  # A world that runs late catches up on at most this much.
_ROUNDING_SECONDS = 1e-6  # Two due times that are this close count as equal.


class Pacer:
    """The pacer keeps a fixed timestep, and at most 30 updates a second. The caller gives the time.

    It works from a schedule, so a late cycle delays no other and nothing drifts.
    """

    def __init__(self, now: float) -> None:
        self.cycle_due = now
        self._update_due = now

    def end_cycle(self, step_seconds: float, now: float) -> bool:
        """Schedules the next cycle, and returns whether the one that ended is to be shown."""
        # Time lost beyond the lag stays lost, or the world would race after an overload.
        self.cycle_due = max(self.cycle_due + step_seconds, now - MAX_LAG_SECONDS)
        if self.cycle_due < self._update_due - _ROUNDING_SECONDS:
            return False
        self._update_due = max(self._update_due + UPDATE_SECONDS, self.cycle_due)
        return True

    def rescale_wait(self, factor: float, now: float) -> None:
        """Scales what is left of the wait for the next cycle."""
        self.cycle_due = now + max(0.0, self.cycle_due - now) * factor
        self._update_due = min(self._update_due, self.cycle_due)
