"""This module is the interpreter's side of its contract with the JIT's machine code.

That code is a function in the code table, which is given its routine, the address of its frame, the
pc at which to start, and the budget. It keeps the registers in the processor's, and calls other
such functions directly, so it writes no frame. It ends in one of three ways:

- It returns the budget that is left, with the routine's result in the call area.
- It stops, because the budget is nearly spent or the next instruction is one that it leaves to the
  interpreter. Then it and each of its callers write their frames, and return `STOPPED`.
- It fails with an error set, does the same, and returns `FAILED`.

A negative result is an outcome, so the budget must never run below zero, and each entry tests it.
Python and the scheduler never see a flow in any state but those that the interpreter could leave.
"""

from typing import Final

from oris.server.interp.vm.calls import paid_stack_end
from oris.server.interp.vm.flow import ENDED, Flow
from oris.server.interp.vm.routine import FRAME_HEADER_BYTES, STEP_BYTES, Routine, StackFrame, Step
from oris.server.interp.vm.state import MAX_CALL_DEPTH, VmState
from oris.server.kernel.code_table import call_slot
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.intrinsics import propagate
from oris.server.kernel.records import Singleton, Trailing

STOPPED: Final = -1
FAILED: Final = -2
FRESH: Final = -1  # As the pc, this starts a routine with its arguments in the call area.
CALL_AREA_WORDS: Final = 64
# Machine code nests calls only so far, which bounds its use of the processor's own stack.
_MAX_NESTED_BYTES: Final = 8192
_MAX_ENTRY_DEPTH: Final = MAX_CALL_DEPTH - _MAX_NESTED_BYTES // FRAME_HEADER_BYTES


class CallArea(Singleton, slot=8):
    """The call area passes arguments and results between functions of machine code."""

    words: Trailing[int]


@inline
def warm_up(state: VmState, routine: Routine, entry: Step) -> None:
    """Counts a call or a round of a loop, and tells the JIT when the routine has become hot."""
    routine.until_hot -= entry.flags
    if routine.until_hot < 0:
        _report_hot(state, routine)


@host
def _report_hot(state: VmState, routine: Routine) -> None:
    state.routines.on_hot(routine)


@inline
def run_machine_code(state: VmState, flow: Flow, frame: StackFrame) -> bool:
    """Runs the innermost frame's machine code from where it is, and tells whether it returned."""
    if frame.depth >= _MAX_ENTRY_DEPTH:
        return False
    routine = frame.routine
    state.stack_limit = min(flow.stack_end, paid_stack_end(flow), frame.end + _MAX_NESTED_BYTES)
    state.in_machine_code = True
    outcome = call_machine_code(routine, frame.address, frame.pc, state.steps_left)
    state.in_machine_code = False
    if outcome < 0:
        adopt_frames(state, flow, frame, outcome)
        return False
    state.steps_left = outcome
    return True


@inline
def call_machine_code(routine: Routine, frame: int, pc: int, budget: int) -> int:
    """Returns the outcome of a routine's machine code.

    Set the state's `stack_limit` and `in_machine_code` first.
    """
    return call_slot(routine.routine_slot, routine.address, frame, pc, budget, 0)[0]


@noinline
def adopt_frames(state: VmState, flow: Flow, frame: StackFrame, outcome: int) -> None:
    """Links the frames that machine code has written above the one that it was entered with."""
    state.hidden_builders = 0
    while frame.address < state.stopped_frame:
        inner = state.at(StackFrame, frame.end)
        inner.caller_distance, inner.depth = frame.routine.frame_bytes, frame.depth + 1
        frame = inner
    if not flow.blocked_by & ENDED:
        flow.frame = frame
    if state.wants_interpreter:
        state.wants_interpreter = False
        frame.next -= STEP_BYTES
        state.steps_left += 1
    elif outcome == FAILED:
        propagate()
