"""This module reports run-time errors, and tracks which edits would restart a failed `main`."""

from collections.abc import Callable
from typing import Any

from oris.protocol.events import HOST, Call, Failure
from oris.server.interp.check.program import demangle, full_name
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.flow import Flow, Frame, WaitQueue
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.traces import CALLS_AT_EACH_END, Trace
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.history import EditHistory
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry

MAX_MESSAGE_LENGTH = 1000


class FailedMain(NativeState):
    """This state marks an instance whose `main` has ended with an error."""

    format = StateFormat("failed main", 1, "cures cycle", renamed={"cures": "fixes"})

    def __init__(self) -> None:
        self.fixes: list[str] = []  # A change to one of these definitions restarts it.
        self.cycle: int | None = None  # It failed in this cycle, which format 1 did not store.

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        systems[FailureTracker].failed_mains.pop(owner, None)

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        super().restore(systems, owner, fields)
        systems[FailureTracker].failed_mains[owner] = self


class FailureTracker(Subsystem):
    """The tracker reports run-time errors to their authors, and restarts the `main`s that failed.

    Snapshots hold nothing of it: each `FailedMain` registers itself again when it is restored.
    """

    def __init__(self, env: Environment, events: EventQueue, history: EditHistory) -> None:
        self._env = env
        self._events = events
        self._history = history
        self.count = 0  # There have been this many failures.
        self.failed_mains: dict[Instance, FailedMain] = {}
        # The failures of these flows go into the answer to a request, and are not sent as events.
        self.captured: dict[Flow | None, list[Failure]] = {}
        self._to_restart: list[Instance] = []  # This and the next are work for `flush`.
        self._to_fail: list[tuple[WaitQueue, str]] = []
        env.fail_later = self.fail_later

    def add(
        self, users: tuple[int, ...], failure: Failure, captured: list[Failure] | None = None
    ) -> None:
        """Counts a failure, and adds it to `captured` or else sends it to the users."""
        self.count += 1
        if captured is None:
            self._events.send_failure(users, failure)
        else:
            captured.append(failure)

    def report_at(self, span: Span, message: str, captured: list[Failure] | None = None) -> None:
        """Reports a run-time error outside any flow."""
        failure = Failure(message, (Call("top level", span.source.name, span.line),))
        self.add((span.source.author,), failure, captured)

    def report(self, flow: Flow, message: str, trace: Trace, fatal: bool) -> None:
        """Reports a flow's run-time error. For a `main`, it also notes which edits may fix that.

        A `fatal` error ends the flow: no `attempt` caught it.
        """
        env, owner, frames = self._env, flow.owner, trace.frames
        visible = [frame for frame in frames if not frame.site.hidden]
        name = owner.name if owner else ""
        failure = Failure(message[:MAX_MESSAGE_LENGTH], _stack(visible, trace.call_count), name)
        # An error that shows in the host's code may come from a user's, which has returned by now.
        authors = {frame.site.source.author for frame in visible} | {env.state.payer.user}
        self.add(tuple(sorted(authors - {HOST})) or (HOST,), failure, self.captured.get(flow))
        if fatal and owner is not None and owner.main is flow:
            if any(not env.linker.is_current(frame.code) for frame in visible):
                self._to_restart.append(owner)  # It failed in code that was replaced already.
            else:
                failed = self.failed_mains[owner] = state_of(owner, FailedMain)
                distinct = {frame.code: frame for frame in frames}.values()
                fixes = {name for frame in distinct for name in _possible_fixes(frame)}
                failed.fixes = sorted(fixes | _native_called(env, frames[0]))
                failed.cycle = env.clock.cycle
        elif fatal and not flow.atomic and frames and frames[-1].code.is_block:  # It is a `start`.
            self._history.record_failed_start(frames[-1].code, env.clock.cycle)

    def restart_main(self, instance: Instance) -> None:
        if instance.native_states is not None and find_state(instance, FailedMain):
            del instance.native_states[FailedMain], self.failed_mains[instance]
        self._env.flow_table.start_main(instance)

    def restart_where(self, is_fixed: Callable[[FailedMain], bool]) -> None:
        """Restarts the failed `main`s that pass the test, oldest instance first."""
        fixed = [instance for instance, failed in self.failed_mains.items() if is_fixed(failed)]
        for instance in sorted(fixed, key=lambda each: each.serial):
            self.restart_main(instance)

    def fail_later(self, waiters: WaitQueue, message: str) -> None:
        """Has `flush` fail the waiting flows. Failing them now could nest removals without end."""
        self._to_fail.append((waiters, message))

    @property
    def has_deferred_work(self) -> bool:
        return bool(self._to_fail or self._to_restart)

    def flush(self) -> None:
        """Carries out the deferred failures and restarts. Call it while no flow is running."""
        while self._to_fail:
            waiters, message = self._to_fail.pop()
            while waiters.first is not None:
                self._env.flow_table.fail(waiters.first, message)
        while self._to_restart:
            self.restart_main(self._to_restart.pop())


def _native_called(env: Environment, frame: Frame) -> set[str]:
    """Returns a set of the name of the native that failed, or an empty one if none did.

    A native has no frame, and yet a program can redefine it with a body that does not fail.
    """
    opcode, *_, number = opcodes.decode(frame.code.instructions[frame.pc])  # A call's last operand.
    if opcode != opcodes.CALL:
        return set()
    slot = env.program.numbers.slot.items[number]
    return {full_name((slot.owner, slot.name))}


def _stack(frames: list[Frame], count: int) -> tuple[Call, ...]:
    """Returns the calls of a stack of that depth, with one line in place of a deep one's middle."""
    calls = [Call(each.code.name, each.site.source.name, each.site.line) for each in frames]
    ends, left_out = CALLS_AT_EACH_END, count - 2 * CALLS_AT_EACH_END
    if left_out > 1:
        calls[ends:-ends] = [Call(f"... {left_out} more calls ...", "", 0)]
    return tuple(calls)


def _possible_fixes(frame: Frame) -> list[str]:
    """Returns the names of the frame's function, and of each override that would replace it."""
    defined_in, _, method = frame.code.name.rpartition("::")
    fixes = [frame.code.name]
    if frame.this is not None:
        classes = [demangle(layout.key) for layout in frame.this.kind.ancestors]
        for owner in [frame.this.name, *classes]:
            if owner == defined_in:
                break
            fixes.append(f"{owner}::{method}")
    return fixes
