"""This module is the interpreter's dispatch loop. `instructions.py` says what each opcode does.

The loop is one function, since a call costs as much as an instruction. The build makes a jump table
of its `match`. The current frame is cached in locals, which go stale when a register file grows, so
whatever may have grown one leaves the inner loop.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import IDLE, Code, Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.interp.vm.integers import quotient, remainder, wrap
from oris.server.interp.vm.slow_path import run_slow_path
from oris.server.interp.vm.state import VmState, member_error, removed_error
from oris.server.interp.vm.types import INTS, REFS
from oris.server.interp.vm.values import Array

_SLOW_PATH_COST: Final = 12  # An instruction on containers or objects costs this many more.


class Machine:
    """A machine is the bytecode interpreter, which runs a flow for a budget of instructions."""

    def __init__(self, state: VmState) -> None:
        self.state: Final = state
        self.remaining: i64 = 0  # What is left of the budget. A long native takes it below zero.
        self.native_work: i64 = 0  # The part of the spent budget that went to natives.

    def deduct_native_cost(self) -> i64:
        """Takes the natives' work from the budget, and returns what is left."""
        cost, self.state.native_cost = self.state.native_cost, 0
        self.native_work += cost
        self.remaining -= cost
        return self.remaining

    def run(self, flow: Flow, budget: i64) -> None:
        """Runs a flow until the budget is spent, the scheduler is needed, or its code returns.

        A `Fault` leaves the flow stopped at the instruction that failed.

        In the loop, i, f and r are where the current frame starts in each register file, and a, b,
        c and d are the instruction's operands. A conditional jump is taken if its test's result
        equals c.
        """
        state = self.state
        state.break_loop = state.interrupted = flow.in_native = False
        while budget > 0 and not state.interrupted:
            instructions = flow.code.instructions
            ints, floats, refs = flow.ints, flow.floats, flow.refs
            i, f, r, pc = flow.int_base, flow.float_base, flow.ref_base, flow.pc
            while budget > 0:
                word = instructions[pc]
                pc += 1
                budget -= 1
                # These two stores keep the state exact at a fault, for less than a `try` costs.
                flow.pc = pc
                self.remaining = budget
                opcode = word & 0xFF
                a = word >> 8 & op.MAX_OPERAND
                b = word >> 20 & op.MAX_OPERAND
                c = word >> 32 & op.MAX_OPERAND
                d = word >> 44

                match opcode:
                    case op.MOVE_REF:
                        refs[r + a] = refs[r + b]
                    case op.MOVE_TWO_REFS:
                        refs[r + a] = refs[r + b]
                        refs[r + a + 1] = refs[r + c]
                    case op.MOVE_INT:
                        ints[i + a] = ints[i + b]
                    case op.MOVE_TWO_INTS:
                        ints[i + a] = ints[i + b]
                        ints[i + a + 1] = ints[i + c]
                    case op.MOVE_FLOAT:
                        floats[f + a] = floats[f + b]
                    case op.MOVE_VECTOR:
                        _copy(floats, f + b, floats, f + a, d)
                    case op.LOAD_SMALL:
                        ints[i + a] = d
                    case op.LOAD_FLOAT:
                        floats[f + a] = flow.code.float_constants[d]
                    case op.LOAD_REF:
                        refs[r + a] = flow.code.constants[d]
                    case op.LOAD_INT:
                        ints[i + a] = flow.code.int_constants[d]

                    case op.CALL_METHOD | op.CALL | op.CALL_BASE:
                        if opcode == op.CALL_METHOD:
                            callee = _method(state, refs[r + c], d)
                        elif opcode == op.CALL:
                            callee = _function(state, d)
                        else:
                            callee = _base_method(state, refs[r + c], d)
                        if callee.watched_argument >= 0:
                            callee = _watched_variant(callee, refs[r + c + callee.watched_argument])
                        if callee.native is None:
                            if state.enter(flow, callee, a, b, c):  # The stack grew.
                                break
                            instructions, i, f, r, pc = callee.instructions, i + a, f + b, r + c, 0
                            continue
                        callee.native.call(flow, i + a, f + b, r + c)
                        if state.native_cost != 0:
                            budget = self.deduct_native_cost()
                        if state.break_loop:
                            _after_native(state, flow, a, b, c)
                            break
                    case op.RETURN | op.RETURN_INT | op.RETURN_FLOATS | op.RETURN_REF:
                        if opcode == op.RETURN_INT:
                            ints[i] = ints[i + a]
                        elif opcode == op.RETURN_REF:
                            refs[r] = refs[r + a]
                        elif opcode == op.RETURN_FLOATS:
                            _copy(floats, f + a, floats, f, d)
                        if flow.depth == 0:
                            flow.code, flow.returned = IDLE, True
                            return
                        flow.pop()
                        instructions = flow.code.instructions
                        i, f, r, pc = flow.int_base, flow.float_base, flow.ref_base, flow.pc

                    case op.GET_FLOATS | op.GET_INT | op.GET_REF:
                        owner = refs[r + b]
                        if not isinstance(owner, Instance) or d >= len(owner.table.fast_slots):
                            raise _no_member_error(state, owner, d)
                        slot, row = owner.table.fast_slots[d], i64(owner.row)
                        if slot < 0:
                            if owner.table.slots[d] < 0:
                                raise _no_member_error(state, owner, d)
                            slot = _hit_watchpoints(state, owner, d, None)
                        if opcode == op.GET_INT:
                            at = row * owner.table.int_width + slot
                            ints[i + a] = owner.table.ints[at]
                        elif opcode == op.GET_FLOATS:
                            at = row * owner.table.float_width + slot
                            _copy(owner.table.floats, at, floats, f + a, c)
                        else:
                            at = row * owner.table.ref_width + slot
                            refs[r + a] = owner.table.refs[at]
                    case op.SET_FLOATS | op.SET_INT | op.SET_REF:
                        owner = refs[r + b]
                        if not isinstance(owner, Instance) or d >= len(owner.table.fast_slots):
                            raise _no_member_error(state, owner, d)
                        slot, row = owner.table.fast_slots[d], i64(owner.row)
                        if slot < 0:
                            if owner.table.slots[d] < 0:
                                raise _no_member_error(state, owner, d)
                            slot = _hit_watchpoints(state, owner, d, flow)
                        if owner.watched:
                            _assign_watched(state, flow, owner, a, d)
                            break
                        if opcode == op.SET_INT:
                            at = row * owner.table.int_width + slot
                            owner.table.ints[at] = ints[i + a]
                        elif opcode == op.SET_FLOATS:
                            at = row * owner.table.float_width + slot
                            _copy(floats, f + a, owner.table.floats, at, c)
                        else:
                            at = row * owner.table.ref_width + slot
                            owner.table.refs[at] = refs[r + a]

                    case op.GET_GLOBAL_FLOATS:
                        at = _global_slot(state, d, None)
                        _copy(state.globals.table.floats, at, floats, f + a, c)
                    case op.GET_GLOBAL_INT:
                        at = _global_slot(state, d, None)
                        ints[i + a] = state.globals.table.ints[at]
                    case op.GET_GLOBAL_REF:
                        at = _global_slot(state, d, None)
                        refs[r + a] = state.globals.table.refs[at]
                    case op.SET_GLOBAL_FLOATS:
                        at = _global_slot(state, d, flow)
                        _copy(floats, f + a, state.globals.table.floats, at, c)
                    case op.SET_GLOBAL_INT:
                        state.globals.table.ints[_global_slot(state, d, flow)] = ints[i + a]
                    case op.SET_GLOBAL_REF:
                        state.globals.table.refs[_global_slot(state, d, flow)] = refs[r + a]

                    case op.JUMP:
                        pc = flow.pc = d
                    case op.COUNT:
                        ints[i + a] = count = wrap(ints[i + a] + 1)
                        if count < ints[i + b] or (c != 0 and count == ints[i + b]):
                            pc = flow.pc = d
                    case op.NEXT:
                        array, index = refs[r + b], ints[i + c]
                        assert isinstance(array, Array)
                        if index < array.length:
                            ints[i + c] = index + 1
                            pc = flow.pc = d
                            if array.file == REFS:
                                refs[r + a] = array.refs[index]
                            elif array.file == INTS:
                                ints[i + a] = array.ints[index]
                            else:
                                width = array.type.element.width
                                _copy(array.floats, index * width, floats, f + a, width)
                    case op.JUMP_BOOL:
                        if (ints[i + a] != 0) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_NONE:
                        if (refs[r + a] is None) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_SAME:
                        if (refs[r + a] is refs[r + b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_LESS_INT:
                        if (ints[i + a] < ints[i + b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_EQUAL_INT:
                        if (ints[i + a] == ints[i + b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_LESS_SMALL:
                        if (ints[i + a] < b) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_MORE_SMALL:
                        if (ints[i + a] > b) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_EQUAL_SMALL:
                        if (ints[i + a] == b) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_LESS_FLOAT:
                        if (floats[f + a] < floats[f + b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_AT_MOST_FLOAT:
                        if (floats[f + a] <= floats[f + b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_EQUAL_FLOAT:
                        if (floats[f + a] == floats[f + b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_LESS_CONSTANT:
                        if (floats[f + a] < flow.code.float_constants[b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_MORE_CONSTANT:
                        if (floats[f + a] > flow.code.float_constants[b]) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_EQUAL_STRING:
                        if (str(refs[r + a]) == str(refs[r + b])) == (c != 0):
                            pc = flow.pc = d
                    case op.JUMP_LESS_STRING:
                        if (str(refs[r + a]) < str(refs[r + b])) == (c != 0):
                            pc = flow.pc = d

                    case op.ADD_SMALL:
                        ints[i + a] = wrap(ints[i + b] + d)
                    case op.ADD_INT:
                        ints[i + a] = wrap(ints[i + b] + ints[i + c])
                    case op.SUBTRACT_INT:
                        ints[i + a] = wrap(ints[i + b] - ints[i + c])
                    case op.MULTIPLY_INT:
                        ints[i + a] = wrap(ints[i + b] * ints[i + c])
                    case op.DIVIDE_INT:
                        ints[i + a] = quotient(ints[i + b], ints[i + c])
                    case op.REMAINDER_INT:
                        ints[i + a] = remainder(ints[i + b], ints[i + c])

                    case op.ADD_FLOAT:
                        floats[f + a] = floats[f + b] + floats[f + c]
                    case op.SUBTRACT_FLOAT:
                        floats[f + a] = floats[f + b] - floats[f + c]
                    case op.MULTIPLY_FLOAT:
                        floats[f + a] = floats[f + b] * floats[f + c]
                    case op.DIVIDE_FLOAT:
                        factor = floats[f + c]
                        if factor == 0.0:
                            raise Fault("division by zero")
                        floats[f + a] = floats[f + b] / factor
                    case op.ADD_CONSTANT:
                        floats[f + a] = floats[f + b] + flow.code.float_constants[d]
                    case op.MULTIPLY_CONSTANT:
                        floats[f + a] = floats[f + b] * flow.code.float_constants[d]
                    case op.NEGATE_FLOAT:
                        floats[f + a] = -floats[f + b]
                    case op.TO_FLOAT:
                        floats[f + a] = float(ints[i + b])

                    case op.ADD_VECTOR:
                        floats[f + a] = floats[f + b] + floats[f + c]
                        floats[f + a + 1] = floats[f + b + 1] + floats[f + c + 1]
                        if d == 3:
                            floats[f + a + 2] = floats[f + b + 2] + floats[f + c + 2]
                    case op.SUBTRACT_VECTOR:
                        floats[f + a] = floats[f + b] - floats[f + c]
                        floats[f + a + 1] = floats[f + b + 1] - floats[f + c + 1]
                        if d == 3:
                            floats[f + a + 2] = floats[f + b + 2] - floats[f + c + 2]
                    case op.MULTIPLY_VECTOR:
                        factor = floats[f + c]
                        floats[f + a] = floats[f + b] * factor
                        floats[f + a + 1] = floats[f + b + 1] * factor
                        if d == 3:
                            floats[f + a + 2] = floats[f + b + 2] * factor
                    case op.DIVIDE_VECTOR:
                        factor = floats[f + c]
                        if factor == 0.0:
                            raise Fault("division by zero")
                        for k in range(d):
                            floats[f + a + k] = floats[f + b + k] / factor

                    case op.GET_ELEMENT_REF | op.GET_ELEMENT_FLOATS | op.GET_ELEMENT_INT:
                        array, index = refs[r + b], ints[i + c]
                        assert isinstance(array, Array)
                        if index < 0 or index >= array.length:
                            raise array.out_of_range(index)
                        if opcode == op.GET_ELEMENT_REF:
                            refs[r + a] = array.refs[index]
                        elif opcode == op.GET_ELEMENT_INT:
                            ints[i + a] = array.ints[index]
                        else:
                            _copy(array.floats, index * d, floats, f + a, d)
                    case op.SET_ELEMENT_REF | op.SET_ELEMENT_FLOATS | op.SET_ELEMENT_INT:
                        array, index = refs[r + b], ints[i + c]
                        assert isinstance(array, Array)
                        if index < 0 or index >= array.length:
                            raise array.out_of_range(index)
                        if opcode == op.SET_ELEMENT_REF:
                            array.refs[index] = refs[r + a]
                        elif opcode == op.SET_ELEMENT_INT:
                            array.ints[index] = ints[i + a]
                        else:
                            _copy(floats, f + a, array.floats, index * d, d)

                    case _:
                        run_slow_path(state, flow, opcode, a, b, c, d)
                        if opcode >= op.NEW_CONTAINER:
                            state.spend(_SLOW_PATH_COST)
                            budget = self.deduct_native_cost()
                        if state.break_loop:
                            state.break_loop = False
                            break


def _copy(source: vec[float], start: i64, target: vec[float], at: i64, width: i64) -> None:
    """Copies a float, a vector or a bounded number. A loop would cost too much to set up."""
    target[at] = source[start]
    if width > 1:
        target[at + 1] = source[start + 1]
        if width > 2:
            target[at + 2] = source[start + 2]


def _global_slot(state: VmState, member: i64, writer: Flow | None) -> i64:
    """Returns a global's index in its table. A read has no `writer`."""
    if member < len(state.globals.table.fast_slots):
        slot = state.globals.table.fast_slots[member]
        if slot >= 0:
            return slot
        if state.globals.table.slots[member] >= 0:
            return _hit_watchpoints(state, state.globals, member, writer)
    raise removed_error(state.members[member].name)


def _hit_watchpoints(state: VmState, owner: Instance, member: i64, writer: Flow | None) -> i64:
    """Tells a member's watchpoints of an access, and returns its slot. A read has no `writer`."""
    slot, is_watched = owner.table.slots[member], False
    for watchpoint in state.members[member].watchpoints:
        if watchpoint.on_access(owner, writer):
            is_watched = True
    if not is_watched:
        owner.table.fast_slots[member] = slot  # No watchpoint is left, so the fast path reopens.
    return slot


def _no_member_error(state: VmState, owner: object, member: i64) -> Fault:
    return member_error(owner, state.members[member].name)


def _after_native(state: VmState, flow: Flow, i: i64, f: i64, r: i64) -> None:
    """Makes the tail call that a native asked for, or notes that the native stopped the flow."""
    state.break_loop = False
    callee, state.tail_callee = state.tail_callee, None
    flow.in_native = callee is None
    if callee is not None:
        state.enter(flow, callee, i, f, r)
        flow.pass_arguments(state.tail_arguments)


def _method(state: VmState, target: object, selector: i64) -> Code:
    if isinstance(target, Instance) and selector < len(target.layout.methods):
        callee = target.layout.methods[selector]
        if callee is not None:
            return callee
    raise member_error(target, state.selector_names[selector])


def _function(state: VmState, number: i64) -> Code:
    callee = state.functions[number]
    if callee is None:
        raise removed_error(state.function_names[number])
    return callee


def _base_method(state: VmState, target: object, call: i64) -> Code:
    """Returns the callee of `Base::method()`.

    That skips the receiver's own method table, so two cases are refused here: a deleted receiver,
    whose layout has no ancestors, and a native that another region's stub does not offer.
    """
    base, selector = state.base_calls[call]
    callee = base.method(selector)
    if callee is None or not isinstance(target, Instance) or not target.layout.ancestors:
        raise member_error(target, state.selector_names[selector])
    is_remote_native = target.stage == REMOTE and callee.native is not None
    if is_remote_native and target.layout.method(selector) is None:
        raise member_error(target, state.selector_names[selector])
    return callee


def _watched_variant(callee: Code, subject: object) -> Code:
    """Returns the wrapper that fires reflex links around a native, if `subject` needs it."""
    watched = callee.watched
    if watched is not None and isinstance(subject, Instance) and subject.watched:
        return watched
    return callee


def _assign_watched(
    state: VmState, flow: Flow, owner: Instance, register: i64, number: i64
) -> None:
    """Turns a store into a call of the setter that fires the member's reflex links.

    The value is in `register`, and `number` is the member's. The setter's frame starts just past
    the current one.
    """
    member, code = state.members[number], flow.code
    type = member.type
    bases = [flow.int_base, flow.float_base, flow.ref_base]
    value = flow.read(type, bases[type.file] + register)
    assigner = state.hooks.setter(member)
    state.enter(flow, assigner, code.int_registers, code.float_registers, code.ref_registers)
    flow.pass_arguments([owner, value])
