"""This module meters each turn's work, against the turn limit and its payer's share of a cycle.

Work is counted in micro-instructions, and a native counts as those that would take as long.

Overtime is work that a server adds to the count when code takes longer in real time than its count
suggests.
"""

from collections.abc import Callable
from typing import Final

from oris.server.interp.vm.accounts import UNLIMITED, Account, ResourceLimits
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.routine import Routine
from oris.server.interp.vm.state import VmState
from oris.server.kernel.directives import host, inline
from oris.server.kernel.records import Singleton
from oris.server.scheduler.flow_table import FlowTable

OVERTIME_INTERVAL: Final = 20_000  # The work between two readings of the real time.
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
    until_overtime_check: int
    until_sample: int
    first_routine: Routine | None  # The routine in which the current turn began.
    flow_table: FlowTable
    state: VmState
    limits: ResourceLimits

    def __init__(self, flow_table: FlowTable) -> None:
        super().__init__(flow_table.memory)
        self.until_overtime_check = self.until_sample = UNLIMITED
        self.sampler: Sampler | None = None
        self._task_work = 0  # The work so far of a task that no turn caused.
        self._precharged = 0  # The part of `work` added only to shorten a flow's limit.

    def set_sampler(self, sampler: Sampler | None) -> None:
        self.sampler, self.until_sample = sampler, UNLIMITED if sampler is None else 1

    def is_idle(self) -> bool:
        """Tells whether there is nothing to count turns' work for, as in a run with no limits."""
        is_limited = self.limits.turn != UNLIMITED or self.limits.has_quotas()
        return not (is_limited or self.state.has_users or self.until_sample < UNLIMITED >> 1)

    def begin_cycle(self) -> None:
        self._schedule_overtime_check()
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
        if account is None and routine.payer_cycle == self.flow_table.clock.cycle:
            account = routine.payer
        if account is None or account.spent < self.limits.share:
            return False
        account.deferred += 1
        flow.due_cycle += 1
        self.flow_table.deferred.append(flow)
        return True

    def begin_turn(self, flow: Flow, routine: Routine, is_starting: bool) -> None:
        self.work = 0
        if self.state.has_users:
            self.first_routine = routine
            self.bill(flow.started_by if is_starting else flow.payer)

    def end_turn(self, flow: Flow) -> None:
        payer, first = self.state.payer, self.first_routine
        flow.payer = None if payer is self.state.host else payer
        if flow.payer is not None:
            # A flow with no payer yet is deferred by the code that it starts in. The host's code is
            # recorded only once the share is spent, since its first payer may be an odd case.
            is_spent = payer.spent >= self.limits.share
            if first is not None and (is_spent or first.account is not None):
                first.payer, first.payer_cycle = payer, self.flow_table.clock.cycle
            payer.spent += self.work + _TURN_WORK

    def begin_task(self) -> None:
        self._task_work = self.work = self._precharged = 0
        self._schedule_overtime_check()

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
            # The cap keeps one reading from ending a turn: the whole process may have paused.
            work += min(self.flow_table.listener.overtime(OVERTIME_INTERVAL), self.limits.turn // 4)
            self._schedule_overtime_check()
        return work

    def _schedule_overtime_check(self) -> None:
        """Sets when the real time is next read.

        Only a server reads it, because no formula prices every native on every input.
        """
        self.until_overtime_check = OVERTIME_INTERVAL if self.limits.has_quotas() else UNLIMITED
