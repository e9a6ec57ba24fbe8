"""This module meters each turn's work, against the turn limit and its payer's share of a cycle.

Work is counted in micro-instructions, and a native counts as those that would take as long.

The world's own code has a share too, since a user can set the values that it goes by. That one is
fitted to the world: it is a multiple of the costliest cycle before any user could change anything.

Overtime is work that a server adds to the count when code takes longer in real time than its count
suggests.
"""

from collections.abc import Callable
from typing import Final

from oris.server.interp.vm.accounts import UNLIMITED, Account, ResourceLimits
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.state import WORK_MASK, VmState
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.heap import FIRST_PAGE, PAGE_BYTES
from oris.server.kernel.records import Singleton
from oris.server.scheduler.flow_table import FlowTable

_OVERTIME_INTERVAL: Final = 100_000  # The work between two readings of the real time,
_SHORT_OVERTIME_INTERVAL: Final = 10_000  # and that after a reading which has found overtime.
_MAX_RISK: Final = 400  # At worst, natives take this many times as long until the next reading.
_NEW_PAGE_WORK: Final = PAGE_BYTES // 3
_HEADROOM: Final = 4  # A world's own share is at least this many times its costliest cycle.
# Once that share is spent, a function's turns still run until they have taken this part of it.
_LIGHT_FRACTION: Final = 16
_TURN_WORK: Final = 20  # What any turn costs.


class Sampler:
    """A sampler is the hook of a sampling profiler. It never changes what a flow does."""

    def sample(self, flow: Flow, excess: int) -> int:
        """Takes a sample, and returns the work until the next.

        `excess` is how far past the sampling point the last instruction ran.
        """
        raise NotImplementedError

    def call_native(
        self, flow: Flow, native: Callable[..., object], arguments: list[object]
    ) -> object:
        """Calls a native whose cost is only a guess, and returns its result."""
        raise NotImplementedError


class Meter(Singleton, slot=12):
    """A meter counts work, bills it to users, and defers the turns of those who are over quota."""

    work: int  # The work of the current turn, with the tasks that it caused.
    peak_work: int  # The most that the world's own code and phases took in a cycle, until fitted.
    is_fitted: bool  # A user who can change the world has joined, so its own share applies.
    overtime_interval: int
    until_overtime_check: int
    risk_left: int
    until_sample: int
    first_routine: Routine | None  # The routine in which the current turn began.
    flow_table: FlowTable
    state: VmState
    limits: ResourceLimits

    def __init__(self, flow_table: FlowTable) -> None:
        super().__init__(flow_table.memory)
        self.until_overtime_check = self.until_sample = UNLIMITED
        self.sampler: Sampler | None = None
        self._end_page = FIRST_PAGE  # The pages below this one have been excused from overtime.
        self._task_work = 0  # The work so far of a task that no turn caused.
        self._precharged = 0  # The part of `work` added only to shorten a flow's limit.

    def set_sampler(self, sampler: Sampler | None) -> None:
        self.sampler, self.until_sample = sampler, UNLIMITED if sampler is None else 1

    def is_idle(self) -> bool:
        """Tells whether there is nothing to count turns' work for, as in a run with no limits."""
        is_limited = self.limits.turn != UNLIMITED or self.limits.has_quotas()
        return not (is_limited or self.state.has_users or self.until_sample < UNLIMITED >> 1)

    def is_billing(self) -> bool:
        """Tells whether turns have payers, so that `try_defer` and `end_turn` must be called."""
        return self.state.has_users | self.limits.has_quotas()

    def cycle_limit(self) -> int:
        """Returns the work that the world's own code may do in a cycle, as may each later phase."""
        if not self.is_fitted:
            return UNLIMITED
        return max(self.limits.cycle, _HEADROOM * self.peak_work)

    def begin_cycle(self) -> None:
        self.state.host.spent = self.state.host.deferred = 0
        self._schedule_overtime_check(_OVERTIME_INTERVAL)
        if self.state.has_users:
            self._reset_accounts()

    @host
    def _reset_accounts(self) -> None:
        for account in self.state.accounts.values():
            account.spent = account.deferred = 0

    def try_defer(self, flow: Flow, routine: Routine) -> bool:
        """Defers a whole turn if its payer's share is spent, and tells whether it did.

        A turn that has begun is never cut short for a share.
        """
        account = flow.started_by if flow.payer is None else flow.payer
        self._renew(routine)
        if account is None:
            account = routine.payer
        if account is None:
            account = self.state.host
            if not self._exceeds_own_share(routine):
                return False
        elif account.spent < self.limits.share:
            return False
        account.deferred += 1
        flow.due_cycle += 1
        self.flow_table.deferred.append(flow)
        return True

    def _renew(self, routine: Routine) -> None:
        """Clears what a routine remembers of an earlier cycle's turns."""
        cycle = self.flow_table.clock.cycle
        if routine.payer_cycle != cycle:
            routine.payer, routine.spent, routine.payer_cycle = None, 0, cycle

    def _exceeds_own_share(self, routine: Routine) -> bool:
        """Tells whether the host's turn must wait. Light functions go on, up to a second share."""
        limit, spent = self.cycle_limit(), self.state.host.spent
        return spent >= limit and (routine.spent >= limit // _LIGHT_FRACTION or spent >= 2 * limit)

    def begin_turn(self, flow: Flow, routine: Routine, is_starting: bool) -> None:
        self.work = 0
        if self.is_billing():
            self.first_routine = routine
            self.bill(flow.started_by if is_starting else flow.payer)

    def end_turn(self, flow: Flow) -> None:
        payer, first = self.state.payer, self.first_routine
        flow.payer = None if payer is self.state.host else payer
        if first is not None:
            if flow.payer is None:
                first.spent += self.work + _TURN_WORK
            elif payer.spent >= self.limits.share or first.account is not None:
                # A flow with no payer yet is deferred by the code that it starts in. The host's is
                # recorded only once the share is spent, since its first payer may be an odd case.
                first.payer = payer
        self._charge(payer, self.work + _TURN_WORK)

    def begin_phase(self) -> None:
        """Starts to count what the engine itself spends in a phase of the cycle, such as motion."""
        self.state.work = 0

    def end_phase(self) -> int:
        """Charges the phase's work to the world's own share, and returns it."""
        work = self.state.work & WORK_MASK
        self._charge(self.state.host, work)
        return work

    def _charge(self, account: Account, work: int) -> None:
        account.spent += work
        if not self.is_fitted and self.limits.has_quotas():
            self.peak_work = max(self.peak_work, self.state.host.spent)

    def begin_task(self) -> None:
        self._task_work = self.work = self._precharged = 0
        self._schedule_overtime_check(_OVERTIME_INTERVAL)

    def begin_task_flow(self) -> None:
        """Sets the limit on work for a task's next flow.

        That is the whole turn limit, or a hundredth of it once the task's flows together have spent
        one limit.
        """
        limit = self.limits.turn
        self._task_work += self.work - self._precharged
        self.work = self._precharged = 0 if self._task_work < limit else limit - limit // 100
        self.bill(None)

    def bill(self, account: Account | None) -> None:
        """Makes an account the payer. With None the host pays, until a user's code is entered."""
        self.state.payer = self.state.host if account is None else account
        self.state.billed = None

    @inline
    def allowance(self) -> int:
        """Returns the work that may run before the next check: none, past the turn limit.

        Checks are due at the next sample, at the next overtime check, and at half the turn limit,
        where `count` resets the flow's `min_depth`.
        """
        half = self.limits.turn >> 1
        left = (half if self.work < half else self.limits.turn) - self.work
        return min(left, self.until_overtime_check, self.until_sample)

    @inline
    def count(self, flow: Flow, work: int) -> int:
        """Counts work that has been done, and returns it with any overtime added."""
        self.until_sample -= work
        self.until_overtime_check -= work
        if self.until_sample <= 0 or self.until_overtime_check <= 0:
            work = self._poll(flow, work)
        # The stack's lowest point in the second half of a runaway turn shows where its loop is.
        if self.work < self.limits.turn >> 1 <= self.work + work:
            flow.min_depth = flow.depth
        self.work += work
        return work

    @host
    def _poll(self, flow: Flow, work: int) -> int:
        """Samples and reads the real time if due, and returns `work` with any overtime."""
        if self.until_sample <= 0 and self.sampler is not None:
            self.until_sample = self.sampler.sample(flow, -self.until_sample)
        if self.until_overtime_check <= 0:
            counted = self.overtime_interval - self.until_overtime_check + self._work_of_new_pages()
            # The cap keeps one reading from ending a turn: the whole process may have paused.
            overtime = min(self.flow_table.listener.overtime(counted), self.limits.turn // 4)
            work += overtime
            interval = _SHORT_OVERTIME_INTERVAL if overtime else _OVERTIME_INTERVAL
            self._schedule_overtime_check(interval)
        return work

    @inline
    def risk(self, work: int) -> None:
        """Notes the most that a native may do, if a cache usually spares it and its price that.

        Enough of those end the machine's run, and have a server read the real time. A journal
        counts the readings, so `work` must depend on no cache either.
        """
        self.risk_left -= work
        if self.risk_left < 0:
            self._check_overtime_now()

    @noinline
    def _check_overtime_now(self) -> None:
        self.risk_left = _MAX_RISK * _OVERTIME_INTERVAL
        if self.limits.has_quotas():
            self.overtime_interval -= self.until_overtime_check
            self.until_overtime_check = 0
        self.state.interrupt()

    def _work_of_new_pages(self) -> int:
        """Excuses the system's time for memory that the heap has never had before.

        A virtual machine can take twenty times as long to give a page as code takes to fill it.
        Each page is excused only once, so the memory budget bounds what code can gain by this.
        """
        count = max(self.state.heap.end_page - self._end_page, 0)
        self._end_page += count
        return count * _NEW_PAGE_WORK

    def _schedule_overtime_check(self, interval: int) -> None:
        """Sets when the real time is next read.

        Only a server reads it, because no formula prices every native on every input.
        """
        self.overtime_interval = interval if self.limits.has_quotas() else UNLIMITED
        self.until_overtime_check, self.risk_left = self.overtime_interval, _MAX_RISK * interval
