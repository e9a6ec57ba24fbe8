"""Tells authors of run-time errors, and remembers which edits would bring a dead `main` back."""

from oris.protocol.events import HOST, Call, Failure
from oris.server.interp.check.program import demangle, full_name
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import Instance
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, find_state, state_of

MAX_MESSAGE_LENGTH = 1000
_CALLS_AT_EACH_END = 10  # Of a stack that is too deep to show whole.


class FailedMain(NativeState):
    def __init__(self) -> None:
        self.cures: list[str] = []  # The definitions whose change starts it again.
        self.cycle: int | None = None  # It failed in this one. Format 1 does not say.

    def release(self, env: Environment, owner: Instance) -> None:
        env.services.dead.pop(owner, None)

    def restore(self, env: Environment, owner: Instance, fields: dict[str, list[str]]) -> None:
        super().restore(env, owner, fields)
        env.services.dead[owner] = self


def report(env: Environment, flow: Flow, message: str, frames: list[Frame], fatal: bool) -> None:
    services, owner = env.services, flow.owner
    visible = [frame for frame in frames if not frame.site.hidden]
    failure = Failure(message[:MAX_MESSAGE_LENGTH], _stack(visible), owner.name if owner else "")
    services.failure_count += 1
    if flow in services.watched_flows:
        services.watched_flows[flow].append(failure)
    else:
        # An error that shows in the host's code may come of a user's, which has returned by now.
        authors = {frame.site.source.author for frame in visible} | {env.state.payer.user}
        services.outlet.send_failure(tuple(sorted(authors - {HOST})) or (HOST,), failure)
    if fatal and owner is not None and owner.main is flow:
        if any(not services.linker.is_current(frame.code) for frame in visible):
            services.to_revive.append(owner)  # It died in code that was replaced already.
        else:
            dead = services.dead[owner] = state_of(owner, FailedMain)
            distinct = {frame.code: frame for frame in frames}.values()
            cures = {cure for frame in distinct for cure in _possible_fixes(frame)}
            dead.cures = sorted(cures | _native_called(env, frames[0]))
            dead.cycle = env.clock.cycle
    elif fatal and not flow.atomic and frames and frames[-1].code.is_block:
        services.history.record_failed_start(frames[-1].code, env.clock.cycle)


def _native_called(env: Environment, frame: Frame) -> set[str]:
    """A native has no frame, and yet a program can give it a body that does not fail."""
    opcode, *_, number = opcodes.decode(frame.code.instructions[frame.pc])
    if opcode != opcodes.CALL:
        return set()
    slot = env.services.program.numbers.slot.items[number]
    return {full_name((slot.owner, slot.name))}


def _stack(frames: list[Frame]) -> tuple[Call, ...]:
    def call(frame: Frame) -> Call:
        return Call(frame.code.name, frame.site.source.name, frame.site.line)

    left_out = len(frames) - 2 * _CALLS_AT_EACH_END
    if left_out <= 1:
        return tuple(map(call, frames))
    gap = Call(f"... {left_out} more calls ...", "", 0)
    return *map(call, frames[:_CALLS_AT_EACH_END]), gap, *map(call, frames[-_CALLS_AT_EACH_END:])


def _possible_fixes(frame: Frame) -> list[str]:
    """The frame's own function, and each override that would take its place."""
    defined_in, _, method = frame.code.name.rpartition("::")
    cures = [frame.code.name]
    if frame.this is not None:
        for owner in [
            frame.this.name,
            *(demangle(layout.key) for layout in frame.this.kind.ancestors),
        ]:
            if owner == defined_in:
                break
            cures.append(f"{owner}::{method}")
    return cures


def restart_main(env: Environment, instance: Instance) -> None:
    if instance.native_states is not None and find_state(instance, FailedMain):
        del instance.native_states[FailedMain], env.services.dead[instance]
    env.roster.start_main(instance)
