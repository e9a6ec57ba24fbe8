"""This module defines the instructions on instances and flows.

What happens to the flows of an instance is the scheduler's business, so these call it by hooks.
"""

from oris.server.interp.vm.calls import decode
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow, new_flow_with_stack
from oris.server.interp.vm.heap import DELETED, DESTROYING, REMOTE, Instance
from oris.server.interp.vm.operations.table import frame_operation, operation
from oris.server.interp.vm.routine import Routine, StackFrame, Step
from oris.server.interp.vm.state import VmState, remote_error
from oris.server.interp.vm.values import FLOW_BYTES
from oris.server.kernel.directives import Hook, host, inline, noinline


@Hook
def on_activate(state: VmState, instance: Instance) -> None:
    """Handles an instance whose constructors have all returned, so that its `main` starts."""


@Hook
def on_destroy(state: VmState, instance: Instance) -> None:
    """Handles an instance whose destructors are about to run."""


@Hook
def on_remove(state: VmState, instance: Instance) -> None:
    """Takes an instance out of the world."""


@Hook
def on_start(state: VmState, flow: Flow) -> None:
    """Handles the flow of a `start` block, which must be given a number."""


@operation("cast")
def cast(state: VmState, target: Instance | None, constant: int) -> Instance | None:
    if target is None or target.stage == DELETED or not target.kind.is_a(state.layouts[constant]):
        return None
    return target


@frame_operation("that")
def that(state: VmState, frame: StackFrame, step: Step) -> None:
    caller = state.running().nearest_this(skip_current=True)
    frame.words[step.a] = 0 if caller is None else caller.address


@operation("find")
def find(state: VmState, number: int, constant: int, flag: bool) -> Instance | None:
    found = state.layouts[constant].instances.get(number)
    return _find_elsewhere(state, constant, number, flag) if found is None else found


@host
def _find_elsewhere(state: VmState, kind: int, number: int, must_exist: bool) -> Instance | None:
    layout = state.layouts[kind]
    found = layout.remote_instances.get(number)
    if found is None and must_exist:
        why = "was deleted" if number <= layout.last_number else "does not exist"
        raise Fault(f"{layout.name}.{number} {why}")
    return found


@operation("activate")
def activate(state: VmState, instance: Instance | None) -> None:
    if instance is not None:  # Only a damaged snapshot could give it NONE.
        on_activate(state, instance)


@inline
def delete_or_find_destructor(state: VmState, target: Instance | None) -> Routine | None:
    """Carries out `delete`, unless there are destructors to call. Then it only returns those."""
    if target is not None and target.stage < DESTROYING:  # It is being built, or is alive.
        if target.layout.destructor_routine is not None:
            return target.layout.destructor_routine
        on_remove(state, target)
    elif target is not None and target.stage == REMOTE:
        raise remote_error("delete", target)
    return None


@frame_operation("remove")
def remove(state: VmState, frame: StackFrame, step: Step) -> None:
    if frame.words[step.b] != 0:
        on_remove(state, state.at(Instance, frame.words[step.b]))


@frame_operation("start")
def start(state: VmState, frame: StackFrame, step: Step) -> None:
    """Starts a flow for a block, with copies of the locals that the block has captured."""
    owner = state.running().nearest_this(skip_current=False)
    frame.words[step.a] = _start_flow(state, owner, frame, step)


@inline
def start_owned(state: VmState, this: Instance | None, frame: StackFrame, step: Step) -> int:
    """Does the same for the JIT, in a method or a block, and returns the flow's number.

    Only the captured locals need be in the frame. Hidden or users' code needs the whole stack.
    """
    if step.is_hidden or state.has_users or state.running().authority != 0:
        state.require_stack()
    return _start_flow(state, this, frame, step)


@noinline
def _start_flow(state: VmState, owner: Instance | None, frame: StackFrame, step: Step) -> int:
    block = state.at(Routine, step.d)
    if owner is not None and owner.stage == DELETED:
        raise Fault(f"cannot start a flow of {owner.name}, which was deleted")
    if owner is not None and owner.stage == REMOTE:
        raise remote_error("start a flow of", owner)
    if block.steps == 0:
        decode(state, block)
    state.charge(FLOW_BYTES + block.frame_bytes)
    flow = new_flow_with_stack(state.heap, owner, block.frame_bytes)
    flow.push_frame(block).take_arguments(frame, step)
    flow.settle_stack()
    on_start(state, flow)
    return flow.number


@operation("enter")
def enter_section(state: VmState, constant: bool) -> bool:
    flow = state.running()
    was_atomic = flow.atomic
    flow.atomic = was_atomic or constant
    return was_atomic


@operation("leave")
def leave_section(state: VmState, was_atomic: bool) -> None:
    flow = state.running()
    if flow.atomic != was_atomic:
        flow.atomic = was_atomic
        state.interrupt()  # The turn may have run out meanwhile.
