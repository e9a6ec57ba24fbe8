"""This module runs the instructions that are rare or costly, outside the machine's loop."""

import math
from functools import partial

from mypy_extensions import i64

from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import Code, Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import (
    CONTAINER_BYTES,
    DELETED,
    DESTROYING,
    ENTRY_BYTES,
    FLOW_BYTES,
    REMOTE,
    WORD_BYTES,
    Instance,
)
from oris.server.interp.vm.integers import shift_unsigned, truncate, wrap
from oris.server.interp.vm.state import VmState, member_error, remote_error, removed_error
from oris.server.interp.vm.types import FLOATS, INTS, Type
from oris.server.interp.vm.value_parser import parse_enum, parse_error, parse_value
from oris.server.interp.vm.value_printer import format_value
from oris.server.interp.vm.values import Array, Map, zero_value


def run_slow_path(state: VmState, flow: Flow, opcode: i64, a: i64, b: i64, c: i64, d: i64) -> None:
    if opcode < op.NEW_CONTAINER:
        _on_numbers(state, flow, opcode, a, b, c, d)
    elif opcode < op.CAST:
        _on_containers(state, flow, opcode, a, b, c, d)
    else:
        _on_objects(state, flow, opcode, a, b, c, d)


def _on_numbers(state: VmState, flow: Flow, opcode: i64, a: i64, b: i64, c: i64, d: i64) -> None:
    i, f = flow.int_base, flow.float_base
    if opcode <= op.SHIFT_RIGHT_UNSIGNED:  # The bitwise opcodes come first.
        flow.ints[i + a] = _bitwise(opcode, flow.ints[i + b], flow.ints[i + c])
    elif opcode == op.TO_INT:
        flow.ints[i + a] = truncate(flow.floats[f + b])
    elif opcode == op.REMAINDER_FLOAT:
        dividend, divisor = flow.floats[f + b], flow.floats[f + c]
        if divisor == 0.0:
            raise Fault("division by zero")
        if math.isinf(dividend):
            raise Fault("an infinite number has no remainder")
        flow.floats[f + a] = math.fmod(dividend, divisor)
    elif opcode == op.CLAMP:
        low, high = flow.floats[f + b + 1], flow.floats[f + b + 2]
        flow.floats[f + a] = clamp(flow.floats[f + c], low, high)
        flow.floats[f + a + 1] = low
        flow.floats[f + a + 2] = high
    else:  # TO_ENUM
        type, ordinal = _type(flow, d), flow.ints[i + b]
        if not 0 <= ordinal < len(state.enums[type.name]):
            raise Fault(f"{type} has no value number {ordinal}")
        flow.ints[i + a] = ordinal


def clamp(value: float, low: float, high: float) -> float:
    if math.isnan(value):
        raise Fault("a bounded number cannot be nan")
    return low if value < low else high if value > high else value


def _bitwise(opcode: i64, left: i64, right: i64) -> i64:
    """Applies a bitwise operator. A shift takes its count modulo 64, as Java's does."""
    if opcode == op.AND:
        return left & right
    if opcode == op.OR:
        return left | right
    if opcode == op.XOR:
        return left ^ right
    if opcode == op.SHIFT_LEFT:
        return wrap(left << (right & 63))
    if opcode == op.SHIFT_RIGHT:
        return left >> (right & 63)
    return shift_unsigned(left, right & 63)


def _on_containers(state: VmState, flow: Flow, opcode: i64, a: i64, b: i64, c: i64, d: i64) -> None:
    r = flow.ref_base
    if opcode == op.NEW_CONTAINER:
        state.charge(CONTAINER_BYTES)
        flow.refs[r + a] = zero_value(_type(flow, d))
    elif opcode == op.FILL:
        flow.refs[r + a] = _new_array(state, _type(flow, d), as_array(flow.refs[r + b]))
    elif opcode == op.PUSH:
        array = as_array(flow.refs[r + a])
        state.charge(WORD_BYTES * array.type.element.width)
        array.push_from(flow, _base(flow, array.type.element) + b)
    elif opcode == op.COPY:
        array = as_array(flow.refs[r + b])
        state.charge(CONTAINER_BYTES + WORD_BYTES * array.words())
        state.spend(array.length // 8)  # Eight elements copy in about one instruction's time.
        flow.refs[r + a] = array.copy()
    elif opcode == op.GET_ENTRY or opcode == op.SET_ENTRY:
        table = flow.refs[r + b]
        assert isinstance(table, Map)
        key_type, type = table.type.key, table.type.element
        key = flow.read(key_type, _base(flow, key_type) + c)
        if opcode == op.SET_ENTRY:
            if key not in table.entries:
                _check_new_key(state, key)
            table.entries[key] = flow.read(type, _base(flow, type) + a)
        elif key in table.entries:
            flow.write(type, _base(flow, type) + a, table.entries[key])
        else:
            raise Fault(f"the map has no key {format_value(state, key, key_type, True)[:80]}")
    elif opcode == op.TO_TEXT:
        type = _type(flow, d)
        flow.refs[r + a] = format_value(state, flow.read(type, _base(flow, type) + b), type)
    elif opcode == op.FROM_TEXT:
        type = _type(flow, d)
        flow.write(type, _base(flow, type) + a, value_from_text(state, str(flow.refs[r + b]), type))
    else:  # JOIN
        pieces = [str(flow.refs[r + b + offset]) for offset in range(c)]
        state.charge_text(sum([len(piece) for piece in pieces]))
        flow.refs[r + a] = "".join(pieces)


def _check_new_key(state: VmState, key: object) -> None:
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, float) and math.isnan(part):
            raise Fault("nan cannot be a key, since it equals nothing")
    state.charge(ENTRY_BYTES)


def _new_array(state: VmState, type: Type, sizes: Array) -> Array:
    """Makes `new T[n][m]`, one level of rows at a time.

    A size is capped before it is multiplied, so that the charge cannot overflow.
    """
    outermost = Array(type)
    rows = [outermost]
    for level in range(sizes.length):
        size, element = sizes.ints[level], type.element
        if size < 0:
            raise Fault(f"an array cannot have size {size}")
        item_bytes = WORD_BYTES * element.width + (CONTAINER_BYTES if element.is_container else 0)
        state.charge_items(min(size, state.limits.memory) * len(rows), item_bytes)
        for row in rows:
            row.fill(size)
        if level + 1 < sizes.length:
            rows = [as_array(item) for row in rows for item in row.refs]
        type = element
    return outermost


def value_from_text(state: VmState, text: str, type: Type) -> object:
    """Parses a value, with the names of this world's enums and instances, and charges for it.

    What a container's text will make is not known yet, so each two characters are charged as one
    container, as `[]` would be.
    """
    state.charge_items(len(text), CONTAINER_BYTES // 2 if type.is_container else 1)
    return parse_value(text, type, partial(_resolve_name, state))


def _resolve_name(state: VmState, name: str, type: Type) -> object:
    if type.kind == "enum":
        return parse_enum(name, type, state.enums[type.name])
    instance = state.find(name)
    if name != "NONE" and (instance is None or not instance.kind.is_a(state.classes[type.name])):
        raise parse_error(name, type)
    return instance


def _on_objects(state: VmState, flow: Flow, opcode: i64, a: i64, b: i64, c: i64, d: i64) -> None:
    i, r = flow.int_base, flow.ref_base
    if opcode == op.CAST:
        target = flow.refs[r + b]
        fits = (
            isinstance(target, Instance)
            and target.stage != DELETED
            and target.kind.is_a(state.layouts[d])
        )
        flow.refs[r + a] = target if fits else None
    elif opcode == op.THAT:
        flow.refs[r + a] = flow.nearest_this(True)  # This skips the current frame.
    elif opcode == op.FIND:
        layout, number = state.layouts[d], flow.ints[i + b]
        found = layout.find_instance(number)
        if found is None and c:
            why = "was deleted" if number <= layout.last_number else "does not exist"
            raise Fault(f"{layout.name}.{number} {why}")
        flow.refs[r + a] = found
    elif opcode == op.NEW:
        layout, selector = state.base_calls[d]
        builder = layout.method(selector)
        if builder is None:
            raise removed_error(f"{layout.name}::new")
        # The frame comes first: should anything fail from here on, it removes the instance.
        flow.refs[r + c] = None
        state.enter(flow, builder, a, b, c)
        flow.refs[r + c] = state.create(layout)
        state.break_loop = True
    elif opcode == op.ACTIVATE:
        state.hooks.activate(as_instance(flow.refs[r + b]))
    elif opcode == op.DELETE:
        target = flow.refs[r + c]
        if isinstance(target, Instance) and target.stage < DESTROYING:  # Being built, or alive.
            destructor = target.layout.destructor
            if destructor is None:
                state.hooks.remove(target)
            else:
                state.enter(flow, destructor, a, b, c)
                state.hooks.begin_destruction(target)
                state.break_loop = True
        elif isinstance(target, Instance) and target.stage == REMOTE:
            raise remote_error("delete", target)
    elif opcode == op.REMOVE:
        state.hooks.remove(as_instance(flow.refs[r + b]))
    elif opcode == op.STORE:
        owner, member = as_instance(flow.refs[r + b]), state.members[d]
        if owner.layout.slot(d) < 0:
            raise member_error(owner, member.name)
        owner.set(member, flow.read(member.type, _base(flow, member.type) + a))
    elif opcode == op.START:
        block = flow.code.constants[d]
        assert isinstance(block, Code)
        flow.ints[i + a] = _start(state, flow, block, [i + a, flow.float_base + b, r + c])
    elif opcode == op.ENTER:
        was_atomic = flow.atomic
        flow.atomic = was_atomic or d != 0
        flow.ints[i + a] = 1 if was_atomic else 0
    elif opcode == op.LEAVE:
        flow.atomic = flow.ints[i + b] != 0
        state.interrupt()  # The turn may have run out meanwhile.
    else:  # FAIL
        raise Fault(str(flow.refs[r + b]))


def _start(state: VmState, parent: Flow, block: Code, window: list[int]) -> i64:
    """Starts a flow for a `start` block, and returns its number.

    The flow gets copies of the block's captured locals, which begin at the indexes `window` in the
    parent's three register files.
    """
    owner = parent.nearest_this(False)
    if owner is not None and owner.stage == DELETED:
        raise Fault(f"cannot start a flow of {owner.name}, which was deleted")
    if owner is not None and owner.stage == REMOTE:
        raise remote_error("start a flow of", owner)
    flow = Flow(owner)
    flow.begin(block)
    state.charge(FLOW_BYTES + WORD_BYTES * flow.words())
    used = [0, 0, 0]
    for type in block.parameters:
        flow.write(type, used[type.file], parent.read(type, window[type.file] + used[type.file]))
        used[type.file] += int(type.width)
    state.hooks.spawn(flow)
    return flow.number


def _base(flow: Flow, type: Type) -> i64:
    """Returns where the current frame starts in the register file that holds this type."""
    if type.file == INTS:
        return flow.int_base
    return flow.float_base if type.file == FLOATS else flow.ref_base


def _type(flow: Flow, constant: i64) -> Type:
    """Returns the type at that index among the current code's constants."""
    type = flow.code.constants[constant]
    assert isinstance(type, Type)
    return type


def as_array(value: object) -> Array:
    assert isinstance(value, Array)
    return value


def as_instance(value: object) -> Instance:
    assert isinstance(value, Instance)
    return value
