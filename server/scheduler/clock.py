"""This module keeps simulated time, and the timers of flows that wait for a cycle or a time."""

from typing import Final, TypeAlias

from oris.server.interp.vm.flow import NO_TIMER, TIME_TIMER, Flow
from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.memory import Memory
from oris.server.kernel.records import Record, Singleton
from oris.server.kernel.units import export

DEFAULT_STEP: Final = 1 / 30
# Three steps of 1/30 s must reach a deadline of 100 ms, whichever way the sums were rounded.
_TOLERANCE_MS: Final = 1e-6

_Timer: TypeAlias = tuple[float, int, Flow]  # A deadline, and the flow's number to break a tie.


class _TimerQueue(Record):
    """A timer queue is a binary heap of flows. Each knows its place, so it can be taken out."""

    timers: List[_Timer]

    @noinline
    def add(self, flow: Flow, deadline: float) -> None:
        timer = deadline, flow.number, flow
        self.timers.append(timer)
        self._sift_up(timer, len(self.timers) - 1)

    @noinline
    def remove(self, flow: Flow) -> None:
        """Moves the hole that a timer leaves down to a leaf, and fills it with the last timer."""
        timers, place = self.timers, flow.timer_place
        last = timers.pop()
        if last[2] is not flow:
            while 2 * place + 1 < len(timers):
                child = 2 * place + 1
                child += child + 1 < len(timers) and _is_before(timers[child + 1], timers[child])
                self._put(timers[child], place)
                place = child
            self._sift_up(last, place)

    def first_due(self, now: float) -> Flow | None:
        if len(self.timers) == 0 or self.timers[0][0] > now:
            return None
        return self.timers[0][2]

    def _sift_up(self, timer: _Timer, place: int) -> None:
        while place > 0 and _is_before(timer, self.timers[place - 1 >> 1]):
            self._put(self.timers[place - 1 >> 1], place)
            place = place - 1 >> 1
        self._put(timer, place)

    def _put(self, timer: _Timer, place: int) -> None:
        self.timers[place] = timer
        timer[2].timer_place = place


def _is_before(first: _Timer, second: _Timer) -> bool:
    """Compares with no branch, since either child in a heap is as likely to be the earlier."""
    return (first[0] < second[0]) | (first[0] == second[0]) & (first[1] < second[1])


class Clock(Singleton, slot=10):
    """A clock counts cycles, derives the world's time from them, and says which timers are due."""

    cycle: int
    step: float  # The simulated seconds in one cycle.
    # When `step` last changed. Time is multiplied out from then, so no rounding errors pile up.
    epoch_cycle: int
    epoch_time: float
    by_cycle: _TimerQueue  # Its deadlines are cycles.
    by_time: _TimerQueue  # Its deadlines are milliseconds.

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.step = DEFAULT_STEP
        self.by_cycle, self.by_time = new(self, _TimerQueue), new(self, _TimerQueue)
        self.by_cycle.timers, self.by_time.timers = new(self, List[_Timer]), new(self, List[_Timer])

    def time(self) -> float:
        """Returns the world's time in milliseconds."""
        return self._time_in(self.cycle)

    def _time_in(self, cycle: int) -> float:
        return self.epoch_time + float(cycle - self.epoch_cycle) * (self.step * 1000.0)

    def set_step(self, seconds: float) -> None:
        self.epoch_time, self.epoch_cycle, self.step = self.time(), self.cycle, seconds

    def has_reached(self, time: float) -> bool:
        return time <= self.time() + _TOLERANCE_MS

    def _queue_of(self, flow: Flow) -> _TimerQueue:
        return self.by_time if flow.timer == TIME_TIMER else self.by_cycle

    @export
    def set_timer(self, flow: Flow, kind: int, deadline: float) -> None:
        flow.timer = kind
        if kind != NO_TIMER:
            self._queue_of(flow).add(flow, deadline)

    def deadline_of(self, flow: Flow) -> float:
        """Returns the cycle or the time at which a flow's timer ends. It must have one."""
        return self._queue_of(flow).timers[flow.timer_place][0]

    def cancel_timer(self, flow: Flow) -> None:
        if flow.timer != NO_TIMER:
            self._queue_of(flow).remove(flow)
            flow.timer = NO_TIMER

    def has_timers(self) -> bool:
        return len(self.by_cycle.timers) + len(self.by_time.timers) > 0

    def due_next_cycle(self) -> Flow | None:
        """Returns the first flow whose timer ends in the next cycle.

        Their order depends on the flows alone, and not on when they set their timers.
        """
        flow = self.by_cycle.first_due(float(self.cycle + 1))
        if flow is None:
            return self.by_time.first_due(self._time_in(self.cycle + 1) + _TOLERANCE_MS)
        return flow
