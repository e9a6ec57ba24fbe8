"""This module enforces the budgets of a served world, by withdrawing code that overruns them."""

from contextlib import suppress

from oris.protocol.events import HOST, Notice
from oris.protocol.roles import Role
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import Code, Fault
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.history import EditHistory
from oris.server.runtime.subsystems import Subsystem

MAX_OVERRUNS = 3  # A function is withdrawn once it has overrun this often.
_CYCLES_BETWEEN_AUDITS = 60  # This applies while a user's code is refused memory.
START_BLOCK_PREFIX = "start in "  # A `start` block in `f` is named "start in f".


StoredOverruns = list[tuple[str, int, int, int]]  # Each has a function, author, line and count.


class BudgetEnforcer(Subsystem):
    """The enforcer counts each function's overruns, and withdraws it until it is redefined.

    An overrun is a call that exceeded a limit, such as a turn's length or the stack's depth.
    """

    def __init__(
        self, env: Environment, events: EventQueue, history: EditHistory, external: ExternalIO
    ) -> None:
        self.env = env
        self._events = events
        self._history = history
        # Code is keyed by its name, author and first line, which stay when it is compiled again.
        self.overruns: dict[tuple[str, int, int], int] = {}
        history.on_join = self._on_join
        env.jit.on_worked = lambda: external.source.note_running()  # The source may be replaced.

    def _on_join(self, role: Role) -> None:
        """Ends the fitting of the world's own share, once a user other than the host can act."""
        self.env.scheduler.meter.is_fitted |= role in ("actor", "creator")

    def withdrawal_reason(self, code: Code) -> str:
        """Returns why the code is withdrawn, or "" if it is not."""
        is_withdrawn = self.overruns and self.overruns.get(_code_key(code), 0) >= MAX_OVERRUNS
        return _withdrawal_notice(code) if is_withdrawn else ""

    def record_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        if self.env.state.limits.turn == UNLIMITED:  # The world is not served.
            return  # With no other user to protect, an error is only an error.
        code = self._code_to_blame(flow, frames, endless)
        if code is None or (code.is_block and not code.name.startswith(START_BLOCK_PREFIX)):
            return  # A top-level block never runs again anyway.
        count = self.overruns[_code_key(code)] = self.overruns.get(_code_key(code), 0) + 1
        if count == MAX_OVERRUNS:
            self.env.state.check_code_again()
            for audience in {code.author, HOST}:
                self._events.send(audience, Notice(_withdrawal_notice(code)))

    def _code_to_blame(self, flow: Flow, frames: list[Frame], endless: bool) -> Code | None:
        """Returns the call that holds an endless loop, or for another overrun the innermost call.

        `frames` has the innermost call first. The calls down to `min_depth` never returned, so the
        loop is in the last of those. A user's code, whose `author` is not 0, is blamed before the
        host's, which worked until theirs came.
        """
        candidates = frames[::-1][flow.min_depth :] if endless else frames
        codes = [frame.code for frame in candidates if not frame.site.hidden]
        for code in set(codes):  # One from a snapshot has run without having its author set.
            self.env.state.hooks.check_code(code)
        billed = self.env.state.billed
        suspects = [
            *(code for code in codes if code.author),
            billed.code if billed else None,
            *codes,
        ]
        return next(filter(None, suspects), None)

    def end_cycle(self) -> None:
        """Tells the users whose flows were deferred, and now and then audits the memory."""
        state, self.env.jit.planned_nodes = self.env.state, 0
        for user, account in state.accounts.items():
            if account.deferred:
                name = self._history.name_of(user)
                text = (
                    f"the code of {name} has spent its share of a cycle ({state.limits.share:,} "
                    f"micro-instructions), so {account.deferred:,} flows wait, in rotation"
                )
                self._events.notify(user, "share", text)
        if state.host.deferred:
            self._tell_of_own_share()
        if self.env.clock.cycle % _CYCLES_BETWEEN_AUDITS == 0:
            self.audit_memory()

    def _tell_of_own_share(self) -> None:
        """Tells the host and every creator, since any of them may have set the value to blame."""
        text = (
            f"the world's own code has spent its share of a cycle "
            f"({self.env.scheduler.meter.cycle_limit():,} micro-instructions), so "
            f"{self.env.state.host.deferred:,} flows wait, in rotation; "
            f"'oris serve --budget cycle=N' raises it"
        )
        creators = [
            each.user for each in self._history.participants.values() if each.role == "creator"
        ]
        self._events.notify(HOST, "cycle", text, also=creators)

    def audit_memory(self) -> None:
        """Measures the heap if a user is out of memory, since only that shows what was freed."""
        state = self.env.state
        if any(account.out_of_memory for account in state.accounts.values()):
            state.charged = state.limits.heap_bytes  # Otherwise `measure_heap` may see no need.
            with suppress(Fault):
                state.measure_heap(0)

    def withdrawn(self) -> list[str]:
        """Returns the names of the functions that are withdrawn, or start a block that is."""
        names = (key[0] for key, count in self.overruns.items() if count >= MAX_OVERRUNS)
        return sorted(set(map(function_of, names)))

    def reset_overruns(self, names: set[str]) -> None:
        self.overruns = {k: n for k, n in self.overruns.items() if function_of(k[0]) not in names}

    def save(self) -> StoredOverruns:
        return sorted((*key, count) for key, count in self.overruns.items())

    def restore(self, stored: StoredOverruns) -> None:
        self.overruns = {(name, author, line): count for name, author, line, count in stored}


def function_of(code_name: str) -> str:
    """Returns the full name of the function that this code is, or whose `start` block it is."""
    return code_name.rpartition(START_BLOCK_PREFIX)[2]


def _code_key(code: Code) -> tuple[str, int, int]:
    return code.name, code.author, code.sites[0].line


def _withdrawal_notice(code: Code) -> str:
    overran = f"'{code.name}' overran its budget {MAX_OVERRUNS} times"
    return f"{overran}, and is withdrawn until it is redefined"
