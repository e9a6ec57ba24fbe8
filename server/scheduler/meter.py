"""Counts each turn's work against the turn limit, and against its payer's share of the cycle.

Work is micro-instructions, with a native counted as those that would take as long.
"""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i32, i64, mypyc_attr

from oris.server.interp.vm.accounts import UNLIMITED, Account
from oris.server.interp.vm.code import IDLE, Code
from oris.server.interp.vm.flow import Flow
from oris.server.scheduler.flow_table import FlowTable

OVERTIME_INTERVAL: Final = 20_000
_TURN_WORK: Final = 20  # What any turn costs.


@mypyc_attr(allow_interpreted_subclasses=True)
class Sampler:
    """Looks at the running flow now and then. That never changes what the flow does."""

    def sample(self, flow: Flow, excess: i64) -> i64:
        """Says how much work is to pass until the next time. `excess` is how far the instruction
        that has just run went past this one.
        """
        raise NotImplementedError

    def call_native(
        self, flow: Flow, native: Callable[..., object], arguments: list[object]
    ) -> object:
        """Calls a native whose price is only a guess, and gives its result."""
        raise NotImplementedError


class Meter:
    def __init__(self, flow_table: FlowTable) -> None:
        self.flow_table: Final = flow_table
        self.state: Final = flow_table.state
        self.limits: Final = flow_table.state.limits
        self._work: i64 = 0  # Of the turn under way, with the chores that it caused.
        self._first_code = IDLE  # Where that turn began.
        self._payer_by_code: dict[Code, Account] = {}  # Who paid for turns that began in each code.
        self._task_work: i64 = 0  # Of the flows so far of a chore that no turn caused.
        self._precharged: i64 = 0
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
        """Puts off a whole turn if its payer's share is spent: a turn is never cut short for it."""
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
            # Until a flow has had a turn, nothing shows that it will reach a user's code. Only a
            # turn past the share marks the host's code: the first may be that of one odd instance.
            if payer.spent >= self.limits.share or self._first_code.author != 0:
                self._payer_by_code[self._first_code] = payer
            payer.spent += self._work + _TURN_WORK

    def begin_task(self) -> None:
        self._task_work = self._work = self._precharged = 0
        self._schedule_overtime_check()

    def begin_task_flow(self) -> None:
        """Each has the whole limit until the chore has spent that much, and then a hundredth."""
        limit = self.limits.turn
        self._task_work += self._work - self._precharged
        self._work = self._precharged = 0 if self._task_work < limit else limit - limit // 100
        self.bill(None)

    def bill(self, account: Account | None) -> None:
        """With None, the host pays, until a user's code is entered."""
        self.state.payer = self.state.host if account is None else account
        self.state.billed_code = None

    def allowance(self) -> i64:
        """The work until it must be asked again. None is left once the turn is over its limit."""
        half = self.limits.turn >> 1
        left = (half if self._work < half else self.limits.turn) - self._work
        return min(left, min(self._until_overtime_check, self._until_sample))

    def count(self, flow: Flow, work: i64) -> i64:
        """Gives the work as it was counted."""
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
        if self._until_sample <= 0 and self.sampler is not None:
            self._until_sample = self.sampler.sample(flow, -self._until_sample)
        if self._until_overtime_check <= 0:
            # No one reading can end a turn, since a pause of the whole process would look the same.
            work += min(self.flow_table.listener.overtime(OVERTIME_INTERVAL), self.limits.turn // 4)
            self._schedule_overtime_check()
        return work

    def _schedule_overtime_check(self) -> None:
        """No formula prices every native on every input, so a server also reads the real time."""
        self._until_overtime_check = OVERTIME_INTERVAL if self.limits.has_quotas() else UNLIMITED
