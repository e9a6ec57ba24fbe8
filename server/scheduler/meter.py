"""This module meters each turn's work, against the turn limit and its payer's share of a cycle.

Work is counted in micro-instructions, and a native counts as those that would take as long.

Overtime is work that a server adds to the count when code takes longer in real time than its count
suggests.
"""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i32, i64, mypyc_attr

from oris.server.interp.vm.accounts import UNLIMITED, Account
from oris.server.interp.vm.code import IDLE, Code
from oris.server.interp.vm.flow import Flow
from oris.server.scheduler.flow_table import FlowTable

OVERTIME_INTERVAL: Final = 20_000  # The work between two readings of the real time.
_TURN_WORK: Final = 20  # What any turn costs.


@mypyc_attr(allow_interpreted_subclasses=True)
class Sampler:
    """A sampler is the hook of a sampling profiler. It never changes what a flow does."""

    def sample(self, flow: Flow, excess: i64) -> i64:
        """Takes a sample, and returns the work until the next.

        `excess` is how far past the sampling point the last instruction ran.
        """
        raise NotImplementedError

    def call_native(
        self, flow: Flow, native: Callable[..., object], arguments: list[object]
    ) -> object:
        """Calls a native whose cost is only a guess, and returns its result."""
        raise NotImplementedError


class Meter:
    """A meter counts work, bills it to users, and defers the turns of those who are over quota."""

    def __init__(self, flow_table: FlowTable) -> None:
        self.flow_table: Final = flow_table
        self.state: Final = flow_table.state
        self.limits: Final = flow_table.state.limits
        self._work: i64 = 0  # The work of the current turn, with the tasks that it caused.
        self._first_code = IDLE  # The code in which the current turn began.
        self._payer_by_code: dict[Code, Account] = {}  # This cycle's payers, by their turns' code.
        self._task_work: i64 = 0  # The work so far of a task that no turn caused.
        self._precharged: i64 = 0  # The part of `_work` added only to shorten a flow's limit.
        self._until_overtime_check: i64 = UNLIMITED
        self.sampler: Sampler | None = None
        self._until_sample: i64 = UNLIMITED

    def set_sampler(self, sampler: Sampler | None) -> None:
        self.sampler, self._until_sample = sampler, UNLIMITED if sampler is None else 1

    def begin_cycle(self) -> None:
        self._payer_by_code.clear()
        self._schedule_overtime_check()
        for account in self.state.accounts.values():
            account.spent = account.deferred = 0

    def try_defer(self, flow: Flow, code: Code) -> bool:
        """Defers a whole turn if its payer's share is spent, and tells whether it did.

        A turn that has begun is never cut short for a share.
        """
        account = flow.started_by if flow.payer is None else flow.payer
        if account is None:
            account = self._payer_by_code.get(code)
        if account is None or account.spent < self.limits.share:
            return False
        account.deferred += 1
        flow.due_cycle += 1
        self.flow_table.deferred.append(flow)
        return True

    def begin_turn(self, flow: Flow, is_starting: bool) -> None:
        self._work = 0
        if self.state.has_users:
            self._first_code = flow.code
            self.bill(flow.started_by if is_starting else flow.payer)

    def end_turn(self, flow: Flow) -> None:
        payer = self.state.payer
        flow.payer = None if payer is self.state.host else payer
        if flow.payer is not None:
            # A flow with no payer yet is deferred by the code that it starts in. The host's code is
            # recorded only once the share is spent, since its first payer may be an odd case.
            if payer.spent >= self.limits.share or self._first_code.author != 0:
                self._payer_by_code[self._first_code] = payer
            payer.spent += self._work + _TURN_WORK

    def begin_task(self) -> None:
        self._task_work = self._work = self._precharged = 0
        self._schedule_overtime_check()

    def begin_task_flow(self) -> None:
        """Sets the limit on work for a task's next flow.

        That is the whole turn limit, or a hundredth of it once the task's flows together have spent
        one limit.
        """
        limit = self.limits.turn
        self._task_work += self._work - self._precharged
        self._work = self._precharged = 0 if self._task_work < limit else limit - limit // 100
        self.bill(None)

    def bill(self, account: Account | None) -> None:
        """Makes an account the payer. With None the host pays, until a user's code is entered."""
        self.state.payer = self.state.host if account is None else account
        self.state.billed_code = None

    def allowance(self) -> i64:
        """Returns the work that may run before the next check: none, past the turn limit.

        Checks are due at the next sample, at the next overtime check, and at half the turn limit,
        where `count` resets the flow's `min_depth`.
        """
        half = self.limits.turn >> 1
        left = (half if self._work < half else self.limits.turn) - self._work
        return min(left, min(self._until_overtime_check, self._until_sample))

    def count(self, flow: Flow, work: i64) -> i64:
        """Counts work that has been done, and returns it with any overtime added."""
        self._until_sample -= work
        self._until_overtime_check -= work
        if self._until_sample <= 0 or self._until_overtime_check <= 0:
            work = self._poll(flow, work)
        # The stack's lowest point in the second half of a runaway turn shows where its loop is.
        if self._work < self.limits.turn >> 1 <= self._work + work:
            flow.min_depth = i32(flow.depth)
        self._work += work
        return work

    def _poll(self, flow: Flow, work: i64) -> i64:
        """Samples and reads the real time if due, and returns `work` with any overtime."""
        if self._until_sample <= 0 and self.sampler is not None:
            self._until_sample = self.sampler.sample(flow, -self._until_sample)
        if self._until_overtime_check <= 0:
            # The cap keeps one reading from ending a turn: the whole process may have paused.
            work += min(self.flow_table.listener.overtime(OVERTIME_INTERVAL), self.limits.turn // 4)
            self._schedule_overtime_check()
        return work

    def _schedule_overtime_check(self) -> None:
        """Sets when the real time is next read.

        Only a server reads it, because no formula prices every native on every input.
        """
        self._until_overtime_check = OVERTIME_INTERVAL if self.limits.has_quotas() else UNLIMITED
