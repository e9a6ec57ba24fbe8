"""Withdraws the code that overruns its budgets again and again."""

from contextlib import suppress

from oris.protocol.events import HOST, Notice
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import Code, Fault
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.history import EditHistory
from oris.server.runtime.subsystems import Subsystem

MAX_OVERRUNS = 3
_CYCLES_BETWEEN_AUDITS = 60  # While a user's code is refused memory.
START_BLOCK_PREFIX = "start in "  # Before a function's name, in that of a block which it starts.


StoredOverruns = list[tuple[str, int, int, int]]  # Each has a function, author, line and count.


class BudgetEnforcer(Subsystem):
    def __init__(self, env: Environment, events: EventQueue, history: EditHistory) -> None:
        self.env = env
        self._events = events
        self._history = history
        # By the code's name and place, which outlive its being compiled again.
        self.overruns: dict[tuple[str, int, int], int] = {}

    def withdrawal_reason(self, code: Code) -> str:
        is_withdrawn = self.overruns and self.overruns.get(_code_key(code), 0) >= MAX_OVERRUNS
        return _withdrawal_notice(code) if is_withdrawn else ""

    def record_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        if self.env.state.limits.turn == UNLIMITED:
            return  # With no other user to protect, an error is only an error.
        code = self._code_to_blame(flow, frames, endless)
        if code is None or (code.is_block and not code.name.startswith(START_BLOCK_PREFIX)):
            return  # A top-level block never runs again anyway.
        count = self.overruns[_code_key(code)] = self.overruns.get(_code_key(code), 0) + 1
        if count == MAX_OVERRUNS:
            self.env.state.withdrawal_epoch += 1
            for audience in {code.author, HOST}:
                self._events.send(audience, Notice(_withdrawal_notice(code)))

    def _code_to_blame(self, flow: Flow, frames: list[Frame], endless: bool) -> Code | None:
        """For an endless turn, the call that holds the loop; for another excess, the innermost.

        Either way a user's code is blamed before the host's, which worked until theirs came.
        """
        candidates = frames[::-1][flow.min_depth :] if endless else frames
        codes = [frame.code for frame in candidates if not frame.site.hidden]
        return next(
            (code for code in codes if code.author),
            self.env.state.billed_code or next(iter(codes), None),
        )

    def end_cycle(self) -> None:
        """At the end of a cycle: tells of the turns put off."""
        state = self.env.state
        for user, account in state.accounts.items():
            if account.deferred:
                name = self._history.name_of(user)
                text = (
                    f"the code of {name} has spent its share of a cycle ({state.limits.share:,} "
                    f"micro-instructions), so {account.deferred:,} flows wait, in rotation"
                )
                self._events.notify(user, "share", text)
        if self.env.clock.cycle % _CYCLES_BETWEEN_AUDITS == 0:
            self.audit_memory()

    def audit_memory(self) -> None:
        """Nothing shows that memory was let go, short of weighing it all."""
        state = self.env.state
        if any(account.out_of_memory for account in state.accounts.values()):
            state.charged = state.limits.memory
            with suppress(Fault):
                state.measure_heap(0)

    def withdrawn(self) -> list[str]:
        """The titles of the functions that are withdrawn, or that start a block which is."""
        names = (key[0] for key, count in self.overruns.items() if count >= MAX_OVERRUNS)
        return sorted(set(map(function_of, names)))

    def reset_overruns(self, titles: set[str]) -> None:
        pardoned = [key for key in self.overruns if function_of(key[0]) in titles]
        for key in pardoned:
            del self.overruns[key]

    def save(self) -> StoredOverruns:
        return sorted((*key, count) for key, count in self.overruns.items())

    def restore(self, stored: StoredOverruns) -> None:
        self.overruns = {(name, author, line): count for name, author, line, count in stored}


def function_of(code_name: str) -> str:
    """The title of the function that this code is, or whose `start` block it is."""
    return code_name.rpartition(START_BLOCK_PREFIX)[2]


def _code_key(code: Code) -> tuple[str, int, int]:
    return code.name, code.author, code.sites[0].line


def _withdrawal_notice(code: Code) -> str:
    overran = f"'{code.name}' overran its budget {MAX_OVERRUNS} times"
    return f"{overran}, and is withdrawn until it is redefined"
