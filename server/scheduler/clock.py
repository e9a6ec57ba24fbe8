"""This module keeps simulated time, and the timers of flows that wait for a cycle or a time."""

import heapq
import math
from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.flow import Flow
from oris.server.scheduler.bucket_sort import BucketSorter

# Three steps of 1/30 s must reach a deadline of 100 ms, whichever way the sums were rounded.
_TOLERANCE_MS: Final = 1e-6


class Clock:
    """A clock counts cycles, derives the world's time from them, and says which timers are due."""

    def __init__(self, sorter: BucketSorter) -> None:
        self.cycle: i64 = 0
        self.step = 1 / 30  # The simulated seconds in one cycle.
        # When `step` last changed. Time is multiplied out from then, so no rounding errors pile up.
        self.epoch_cycle: i64 = 0
        self.epoch_time = 0.0
        self._by_cycle = _TimerQueue(True, sorter)  # Its deadlines are cycles.
        self._by_time = _TimerQueue(False, sorter)  # Its deadlines are milliseconds.

    def time(self) -> float:
        """Returns the world's time in milliseconds."""
        return self.epoch_time + float(self.cycle - self.epoch_cycle) * (self.step * 1000.0)

    def set_step(self, seconds: float) -> None:
        self.epoch_time, self.epoch_cycle, self.step = self.time(), self.cycle, seconds

    def has_reached(self, time: float) -> bool:
        return time <= self.time() + _TOLERANCE_MS

    def set_timer(self, flow: Flow) -> None:
        if flow.wake_cycle >= 0:
            self._by_cycle.add(flow)
        elif flow.wake_time >= 0.0:
            self._by_time.add(flow)

    def cancel_timer(self, flow: Flow) -> None:
        if flow.wake_cycle >= 0:
            flow.wake_cycle = -1
            self._by_cycle.note_cancelled()
        elif flow.wake_time >= 0.0:
            flow.wake_time = -1.0
            self._by_time.note_cancelled()

    def has_timers(self) -> bool:
        return self._by_cycle.pending + self._by_time.pending > 0

    def due_next_cycle(self) -> list[Flow]:
        """Takes out the flows whose timers end in the next cycle.

        Their order depends on the flows alone, and not on when they set their timers.
        """
        due: list[Flow] = []
        self.cycle += 1  # Only for the length of this call.
        self._by_cycle.pop_due(float(self.cycle), due)
        self._by_time.pop_due(self.time() + _TOLERANCE_MS, due)
        self.cycle -= 1
        return due


class _TimerQueue:
    """A timer queue holds flows by deadline, with lazy deletion.

    A cancelled timer stays until its deadline, or until cancelled ones outnumber the others.
    """

    def __init__(self, counts_cycles: bool, sorter: BucketSorter) -> None:
        self.pending: i64 = 0  # The timers that are set and not cancelled.
        self._counts_cycles = counts_cycles
        self._sorter = sorter
        self._deadlines: list[float] = []  # A heap.
        self._flows: dict[float, list[Flow]] = {}
        self._entries: i64 = 0  # The flows in `_flows`, those with cancelled timers included.

    def _deadline_of(self, flow: Flow) -> float:
        return float(flow.wake_cycle) if self._counts_cycles else flow.wake_time

    def add(self, flow: Flow) -> None:
        self.pending += 1
        self._insert(flow)

    def _insert(self, flow: Flow) -> None:
        deadline = self._deadline_of(flow)
        flows = self._flows.get(deadline)
        if flows is None:
            flows = self._flows[deadline] = []
            heapq.heappush(self._deadlines, deadline)
        flows.append(flow)
        self._entries += 1

    def note_cancelled(self) -> None:
        """Counts a cancelled timer, and rebuilds the queue once such timers are the majority."""
        self.pending -= 1
        if self._entries > 2 * self.pending + 64:
            flows: list[Flow] = []
            self.pop_due(math.inf, flows)
            for flow in flows:
                self._insert(flow)

    def pop_due(self, now: float, due: list[Flow]) -> None:
        while self._deadlines and self._deadlines[0] <= now:
            deadline: float = heapq.heappop(self._deadlines)
            flows = self._flows.pop(deadline)
            self._entries -= len(flows)
            last: Flow | None = None  # A flow may have set the same timer again.
            for flow in sort_by_age(flows, self._sorter):
                if flow is not last and self._deadline_of(flow) == deadline:
                    due.append(flow)
                last = flow


def sort_by_age(flows: list[Flow], sorter: BucketSorter) -> list[Flow]:
    """Returns the flows, oldest first."""
    count: i64 = len(flows)
    sorter.reserve(count)
    for index in range(count):
        sorter.keys[index] = float(flows[index].number)
    sorter.sort(count)
    return [flows[sorter.order[at]] for at in range(count)]
