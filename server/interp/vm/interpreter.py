"""This module is the interpreter, which runs any routine and can stop after any instruction.

It handles calls and returns itself. The cases for all other instructions are generated from
`operations`. At the start of a routine and of each loop it counts how hot the routine is, and
enters its machine code if it has some. That code comes back here for whatever is rare.
"""

from typing import Any, Final

from oris.server.interp.vm import calls, opcodes, routine
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.instructions import OPCODE_NAMES, SPECS
from oris.server.interp.vm.machine_code import CallArea, run_machine_code, warm_up
from oris.server.interp.vm.natives import KernelNative
from oris.server.interp.vm.operations import catalog, objects
from oris.server.interp.vm.routine import STEP_BYTES, TRAP, Routine, StackFrame, Step
from oris.server.interp.vm.state import VmState, removed_error
from oris.server.interp.vm.types import OBJECT, REFS
from oris.server.interp.vm.words import WORD_BYTES, Words, load_words, store_words
from oris.server.kernel.code_table import call_slot
from oris.server.kernel.directives import host, inline, intrinsic, noinline, unchecked
from oris.server.kernel.intrinsics import propagate
from oris.server.kernel.ir import Value
from oris.server.kernel.records import Buffer
from oris.server.kernel.types import INT, FixedPointer, Static


@noinline
def run(state: VmState, flow: Flow, refused: Step | None) -> None:
    """Runs a flow until its budget is spent, the scheduler is needed, or its code returns.

    The budget is `state.steps_left`. A `Fault` leaves the flow just after the step that failed.
    `refused` is a step that machine code has just left to the interpreter, if there is one.
    """
    frame, left = flow.frame, state.steps_left
    assert frame is not None
    step = state.at(Step, frame.next)
    while left > state.work:
        if step.flags != 0:
            if step.flags & TRAP:
                _hit_watchpoints(state, flow, step)
            elif left - state.work > frame.routine.length and step is not refused:
                if frame.routine.routine_slot == 0:
                    warm_up(state, frame.routine, step)
                if frame.routine.routine_slot != 0:
                    refused = _enter_machine_code(state, flow, frame)
                    if flow.frame is None:
                        return
                    frame, left = flow.frame, state.steps_left
                    step = state.at(Step, frame.next)
                    continue
            refused = None
        left -= 1
        state.steps_left, frame.next = left, step.address + STEP_BYTES
        match step.handler:
            case routine.JUMP:
                frame.next = step.target
            case routine.RETURN:
                _return(flow, frame, frame.returned_words(step))
                if flow.frame is None:
                    return
                frame = flow.frame
            case (
                routine.CALL
                | routine.CALL_METHOD
                | routine.CALL_BASE
                | routine.NEW
                | routine.DELETE
            ):
                _call(state, flow, frame, step)
                if flow.frame is None:
                    return
                frame = flow.frame
            case _:
                _run_operation(frame, step)
        step = state.at(Step, frame.next)


@inline
def _enter_machine_code(state: VmState, flow: Flow, frame: StackFrame) -> Step | None:
    """Runs a frame's machine code, and returns the step before which it has stopped, if it has."""
    if run_machine_code(state, flow, frame):
        _return(flow, frame, load_words(state.singleton(CallArea).words, 0, 3))
        return None
    return state.at(Step, 0 if flow.frame is None else flow.frame.next)


@inline
def _return(flow: Flow, frame: StackFrame, result: Words) -> None:
    """Pops a frame, and gives its caller as many words of the result as the call expects."""
    caller = frame.caller()
    flow.frame = caller
    if caller is None:
        flow.returned = True
        if frame.routine.result_width != 0:
            store_words(frame.words, 0, result, frame.routine.result_width)
        return
    flow.min_depth = min(flow.min_depth, caller.depth)
    call = caller.at(Step, caller.next - STEP_BYTES)
    if call.width != 0:
        store_words(caller.words, call.result, result, call.width)


@inline
def _call(state: VmState, flow: Flow, frame: StackFrame, step: Step) -> None:
    receiver = state.at(Instance, frame.first_reference(step))
    match step.handler:
        case routine.CALL:
            callee = calls.find_function(state, step.d)
        case routine.CALL_METHOD:
            callee = calls.find_method(state, receiver, step.d)
        case routine.CALL_BASE:
            callee = calls.find_base_method(state, receiver, step.target, step.d)
        case routine.NEW:
            callee = _create(state, flow, frame, step)
        case _:
            destructor = objects.delete_or_find_destructor(state, receiver)
            if destructor is None:
                return
            callee = destructor
    if callee.is_native:
        watched = callee.watched
        if watched is None or not _is_watched(frame, step.c + callee.watched_argument):
            _call_native(state, callee, frame, step)
            return
        callee = watched
    inner = calls.push_call(state, flow, callee)
    inner.take_arguments(frame, step)  # If the stack has moved, `frame` is its old copy.
    calls.enter(state, flow, inner)
    if step.handler == routine.DELETE:
        objects.on_destroy(state, receiver)


@inline
def _is_watched(frame: StackFrame, word: int) -> bool:
    return frame.at(Instance, frame.words[word]).is_watched


@noinline
def _create(state: VmState, flow: Flow, frame: StackFrame, step: Step) -> Routine:
    """Puts a new instance in a call's window, and returns the routine that builds it.

    Whatever could keep that from being called comes first, since only its frame removes the
    instance again after an error.
    """
    layout = state.layouts[step.target]
    builder = calls.method_or_none(layout, step.d)
    if builder is None:
        raise removed_error(f"{layout.name}::new")
    calls.check_depth(flow)
    calls.admit(state, builder)
    frame.words[step.c] = state.create(layout).address
    return builder


@inline
def _call_native(state: VmState, native: Routine, frame: StackFrame, step: Step) -> None:
    ints, floats, refs = (
        frame.word_address(step.a),
        frame.word_address(step.b),
        frame.word_address(step.c),
    )
    if native.native_slot == 0 and not native.is_admitted:
        _link_native(native)
    if native.native_slot == 0:
        state.begin_native()
        _call_python(state, native.address, ints, floats, refs)
    elif call_slot(native.native_slot, ints, floats, refs, step.target, 0)[1]:
        propagate()


@host
def _link_native(native: Routine) -> None:
    if isinstance(kernel := native.code.native, KernelNative):
        native.native_slot = kernel.slot()
    else:
        native.call = native.singleton(VmState).hooks.bind(native.code)
    native.is_admitted = True


@host
def _call_python(state: VmState, native: int, ints: int, floats: int, refs: int) -> None:
    state.memory.views[native].call(ints, floats, refs)


@host
def _hit_watchpoints(state: VmState, flow: Flow, step: Step) -> None:
    """Tells a member's watchpoints of the access that is about to be made."""
    pc = flow.pc
    opcode, _, register, _, number = opcodes.decode(flow.code.instructions[pc])
    name, member = OPCODE_NAMES[opcode], state.members[number]
    is_attribute = "rb" in SPECS[name].reads
    owner = flow.read(OBJECT, flow.bases()[REFS] + register) if is_attribute else state.globals
    if owner is not None and owner.layout.has(member):
        for watchpoint in member.watchpoints:
            watchpoint.on_access(owner, flow.code if name.startswith("set") else None, pc)
    if not any(each.is_enabled for each in member.watchpoints):
        step.flags &= ~TRAP


@inline
@unchecked
def _later_word(words: Buffer[int], index: int) -> int:
    """Reads past a value's first word. A key is read as three, which may overhang its frame."""
    return words[index]


class _FrameOperands:
    """These are a step's operands as the interpreter has them, in the words of a stack frame."""

    _FIELDS: Final = {"constant": "d", "flag": "c"}

    def __init__(self, builder: Any, frame: Value, step: Value) -> None:
        self._builder = builder
        self._words = builder.attribute(frame, "words")
        self._step = step
        self._indexes = {operand: builder.attribute(step, operand).operand for operand in "abc"}

    def _index(self, operand: str, offset: int) -> Value:
        return Value(INT, (self._builder.emit(f"add i64 {self._indexes[operand]}, {offset}"),))

    def read(self, operand: str, offset: int) -> str:
        index = self._index(operand, offset)
        if offset > 0:
            return str(self._builder.apply(_later_word, self._words, index).operand)
        return str(self._builder.item(self._words, index).operand)

    def write(self, operand: str, offset: int, word: str) -> None:
        self._builder.set_item(self._words, self._index(operand, offset), Value(INT, (word,)))

    def run(self, operand: str) -> str:
        distance = self._builder.emit(f"mul i64 {self._indexes[operand]}, {WORD_BYTES}")
        return str(self._builder.emit(f"add i64 {self._words.operand}, {distance}"))

    def immediate(self, name: str) -> str:
        if name == "place":
            return "0"
        return str(self._builder.attribute(self._step, self._FIELDS[name]).operand)


def _emit_cases(builder: Any, frame: Value, step: Value) -> Value:
    labels = {number: builder.new_label() for number in catalog.NUMBERS.values()}
    end = builder.new_label()
    builder.switch(builder.attribute(step, "handler").operand, end, labels)
    for handler, number in catalog.NUMBERS.items():
        builder.start(labels[number])
        function = handler.operation.function
        if handler.operation.uses_frame:
            builder.apply(function, Value(FixedPointer(VmState)), frame, step)
        elif is_taken := catalog.emit_operation(
            builder,
            handler,
            function,
            _FrameOperands(builder, frame, step),
            lambda arguments, function=function: builder.apply(function, *arguments),  # type: ignore[misc]
        ):
            builder.branch(is_taken, taken := builder.new_label(), end)
            builder.start(taken)
            builder.set_attribute(frame, "next", builder.attribute(step, "target"))
        builder.jump(end)
    builder.start(end)
    return Value(Static(None))


@intrinsic(_emit_cases)
def _run_operation(frame: StackFrame, step: Step) -> None:
    """Runs the step's operation. Its IR is a jump table, with a case for each handler."""
