"""This module declares each micro-instruction once: its name, its effect and its operands.

The disassembler, liveness analysis and portable code are all driven by this table. The names are
stored in snapshots, so a name never changes its meaning. An engine that drops an opcode keeps the
name here, and assembles it as other instructions. `vm/opcodes.py` has the numbers and the encoding.

An instruction has four operands. a, b and c are mostly registers' numbers, and the wider d is
anything else. A call's window is the registers that hold its arguments, and then its result. In a
name, "small" means an int that is held in an operand itself, and "constant" means a float constant.

In `writes` and `reads`, a register is its register file followed by the operand that holds its
number, so `ia` is int register a. The files are `i`, `f` and `r`, for ints, floats and references.
`fa*d` is a run of d registers. Two more letters stand for a file that depends on a type. `v` is a
value of the type that d names, or else an element of the container in the first `r` that is read.
`k` is that container's key.

In `effect`, `?` is the file of the value's type, and `{window}` is a call's window. `{when}` is
"if" and `{below}` is "<=", unless c is 0, which makes them "unless" and "<".
"""

from typing import Literal, NamedTuple, TypeAlias

from oris.server.interp.vm import opcodes as op

# The kinds of operand d. A "text" is a string or NONE, and a "target" is an instruction's index.
OperandKind: TypeAlias = Literal[
    "number", "target", "int", "float", "text", "type", "block",
    "member", "class", "method", "base method", "function",
]  # fmt: skip


class Spec(NamedTuple):
    """A spec declares one instruction: its number, its effect and what its operands are."""

    opcode: int
    effect: str  # What the instruction does, as a template for the disassembler.
    writes: str = ""
    reads: str = ""
    d: OperandKind = "number"  # What the operand d stands for. A number stands for itself.
    calls: bool = False  # Its arguments and its result lie in the window that starts at a, b and c.
    falls_through: bool = True  # The next instruction may run after it.
    b_is_float: bool = False  # The operand b is a float constant, and not a register.


def _jump(opcode: int, test: str, reads: str, b_is_float: bool = False) -> Spec:
    """Declares a conditional jump, which is taken when the result of its test equals c."""
    return Spec(opcode, f"{{when}} {test} go to {{d}}", "", reads, "target", b_is_float=b_is_float)


SPECS = {
    "move_ref": Spec(op.MOVE_REF, "r{a} = r{b}", "ra", "rb"),
    "move_two_refs": Spec(op.MOVE_TWO_REFS, "r{a} = r{b}, and the next = r{c}", "ra*2", "rb rc"),
    "move_int": Spec(op.MOVE_INT, "i{a} = i{b}", "ia", "ib"),
    "move_two_ints": Spec(op.MOVE_TWO_INTS, "i{a} = i{b}, and the next = i{c}", "ia*2", "ib ic"),
    "move_float": Spec(op.MOVE_FLOAT, "f{a} = f{b}", "fa", "fb"),
    "move_vector": Spec(op.MOVE_VECTOR, "f{a} = f{b}, {d} wide", "fa*d", "fb*d"),
    "load_small": Spec(op.LOAD_SMALL, "i{a} = {d}", "ia"),
    "load_float": Spec(op.LOAD_FLOAT, "f{a} = {d}", "fa", d="float"),
    "load_ref": Spec(op.LOAD_REF, "r{a} = {d}", "ra", d="text"),
    "load_int": Spec(op.LOAD_INT, "i{a} = {d}", "ia", d="int"),
    # Calls.
    "call_method": Spec(op.CALL_METHOD, "call r{c}.{d} with {window}", d="method", calls=True),
    "call": Spec(op.CALL, "call {d} with {window}", d="function", calls=True),
    "call_base": Spec(op.CALL_BASE, "call {d} with {window}", d="base method", calls=True),
    "return": Spec(op.RETURN, "return", falls_through=False),
    "return_int": Spec(op.RETURN_INT, "return i{a}", reads="ia", falls_through=False),
    "return_floats": Spec(
        op.RETURN_FLOATS, "return f{a}, {d} wide", reads="fa*d", falls_through=False
    ),
    "return_ref": Spec(op.RETURN_REF, "return r{a}", reads="ra", falls_through=False),
    # Attributes and globals.
    "get_floats": Spec(op.GET_FLOATS, "f{a} = r{b}.{d}, {c} wide", "va", "rb", "member"),
    "get_int": Spec(op.GET_INT, "i{a} = r{b}.{d}", "va", "rb", "member"),
    "get_ref": Spec(op.GET_REF, "r{a} = r{b}.{d}", "va", "rb", "member"),
    "set_floats": Spec(op.SET_FLOATS, "r{b}.{d} = f{a}, {c} wide", "", "rb va", "member"),
    "set_int": Spec(op.SET_INT, "r{b}.{d} = i{a}", "", "rb va", "member"),
    "set_ref": Spec(op.SET_REF, "r{b}.{d} = r{a}", "", "rb va", "member"),
    "get_global_floats": Spec(op.GET_GLOBAL_FLOATS, "f{a} = {d}, {c} wide", "va", "", "member"),
    "get_global_int": Spec(op.GET_GLOBAL_INT, "i{a} = {d}", "va", "", "member"),
    "get_global_ref": Spec(op.GET_GLOBAL_REF, "r{a} = {d}", "va", "", "member"),
    "set_global_floats": Spec(op.SET_GLOBAL_FLOATS, "{d} = f{a}, {c} wide", "", "va", "member"),
    "set_global_int": Spec(op.SET_GLOBAL_INT, "{d} = i{a}", "", "va", "member"),
    "set_global_ref": Spec(op.SET_GLOBAL_REF, "{d} = r{a}", "", "va", "member"),
    # Jumps.
    "jump": Spec(op.JUMP, "go to {d}", d="target", falls_through=False),
    "count": Spec(op.COUNT, "i{a} += 1; if i{a} {below} i{b} go to {d}", "ia", "ia ib", "target"),
    "next": Spec(
        op.NEXT, "if r{b} has one, ?{a} = r{b}[i{c}++] and go to {d}", "va ic", "rb ic", "target"
    ),
    "jump_bool": _jump(op.JUMP_BOOL, "i{a}", "ia"),
    "jump_none": _jump(op.JUMP_NONE, "r{a} is NONE", "ra"),
    "jump_same": _jump(op.JUMP_SAME, "r{a} is r{b}", "ra rb"),
    "jump_less_int": _jump(op.JUMP_LESS_INT, "i{a} < i{b}", "ia ib"),
    "jump_equal_int": _jump(op.JUMP_EQUAL_INT, "i{a} == i{b}", "ia ib"),
    "jump_less_small": _jump(op.JUMP_LESS_SMALL, "i{a} < {b}", "ia"),
    "jump_more_small": _jump(op.JUMP_MORE_SMALL, "i{a} > {b}", "ia"),
    "jump_equal_small": _jump(op.JUMP_EQUAL_SMALL, "i{a} == {b}", "ia"),
    "jump_less_float": _jump(op.JUMP_LESS_FLOAT, "f{a} < f{b}", "fa fb"),
    "jump_at_most_float": _jump(op.JUMP_AT_MOST_FLOAT, "f{a} <= f{b}", "fa fb"),
    "jump_equal_float": _jump(op.JUMP_EQUAL_FLOAT, "f{a} == f{b}", "fa fb"),
    "jump_less_constant": _jump(op.JUMP_LESS_CONSTANT, "f{a} < {b}", "fa", b_is_float=True),
    "jump_more_constant": _jump(op.JUMP_MORE_CONSTANT, "f{a} > {b}", "fa", b_is_float=True),
    "jump_equal_string": _jump(op.JUMP_EQUAL_STRING, "r{a} == r{b}", "ra rb"),
    "jump_less_string": _jump(op.JUMP_LESS_STRING, "r{a} < r{b}", "ra rb"),
    # Arithmetic.
    "add_small": Spec(op.ADD_SMALL, "i{a} = i{b} + {d}", "ia", "ib"),
    "add_int": Spec(op.ADD_INT, "i{a} = i{b} + i{c}", "ia", "ib ic"),
    "subtract_int": Spec(op.SUBTRACT_INT, "i{a} = i{b} - i{c}", "ia", "ib ic"),
    "multiply_int": Spec(op.MULTIPLY_INT, "i{a} = i{b} * i{c}", "ia", "ib ic"),
    "divide_int": Spec(op.DIVIDE_INT, "i{a} = i{b} / i{c}", "ia", "ib ic"),
    "remainder_int": Spec(op.REMAINDER_INT, "i{a} = i{b} % i{c}", "ia", "ib ic"),
    "and": Spec(op.AND, "i{a} = i{b} & i{c}", "ia", "ib ic"),
    "or": Spec(op.OR, "i{a} = i{b} | i{c}", "ia", "ib ic"),
    "xor": Spec(op.XOR, "i{a} = i{b} ^ i{c}", "ia", "ib ic"),
    "shift_left": Spec(op.SHIFT_LEFT, "i{a} = i{b} << i{c}", "ia", "ib ic"),
    "shift_right": Spec(op.SHIFT_RIGHT, "i{a} = i{b} >> i{c}", "ia", "ib ic"),
    "shift_right_unsigned": Spec(op.SHIFT_RIGHT_UNSIGNED, "i{a} = i{b} >>> i{c}", "ia", "ib ic"),
    "add_float": Spec(op.ADD_FLOAT, "f{a} = f{b} + f{c}", "fa", "fb fc"),
    "subtract_float": Spec(op.SUBTRACT_FLOAT, "f{a} = f{b} - f{c}", "fa", "fb fc"),
    "multiply_float": Spec(op.MULTIPLY_FLOAT, "f{a} = f{b} * f{c}", "fa", "fb fc"),
    "divide_float": Spec(op.DIVIDE_FLOAT, "f{a} = f{b} / f{c}", "fa", "fb fc"),
    "remainder_float": Spec(op.REMAINDER_FLOAT, "f{a} = f{b} % f{c}", "fa", "fb fc"),
    "add_constant": Spec(op.ADD_CONSTANT, "f{a} = f{b} + {d}", "fa", "fb", "float"),
    "multiply_constant": Spec(op.MULTIPLY_CONSTANT, "f{a} = f{b} * {d}", "fa", "fb", "float"),
    "negate_float": Spec(op.NEGATE_FLOAT, "f{a} = -f{b}", "fa", "fb"),
    "add_vector": Spec(op.ADD_VECTOR, "f{a} = f{b} + f{c}, {d} wide", "fa*d", "fb*d fc*d"),
    "subtract_vector": Spec(
        op.SUBTRACT_VECTOR, "f{a} = f{b} - f{c}, {d} wide", "fa*d", "fb*d fc*d"
    ),
    "multiply_vector": Spec(
        op.MULTIPLY_VECTOR, "f{a} = f{b} * the number f{c}, {d} wide", "fa*d", "fb*d fc"
    ),
    "divide_vector": Spec(
        op.DIVIDE_VECTOR, "f{a} = f{b} / the number f{c}, {d} wide", "fa*d", "fb*d fc"
    ),
    "clamp": Spec(op.CLAMP, "f{a} = f{c}, within the range of f{b}", "fa*3", "fb*3 fc"),
    # Conversions.
    "to_float": Spec(op.TO_FLOAT, "f{a} = (float) i{b}", "fa", "ib"),
    "to_int": Spec(op.TO_INT, "i{a} = (int) f{b}", "ia", "fb"),
    "to_enum": Spec(op.TO_ENUM, "i{a} = ({d}) i{b}", "ia", "ib", "type"),
    "to_text": Spec(op.TO_TEXT, "r{a} = the {d} ?{b} as text", "ra", "vb", "type"),
    "from_text": Spec(op.FROM_TEXT, "?{a} = the text r{b} as a {d}", "va", "rb", "type"),
    "join": Spec(op.JOIN, "r{a} = {c} strings from r{b}, joined", "ra", "rb*c"),
    # Containers.
    "new_container": Spec(op.NEW_CONTAINER, "r{a} = an empty {d}", "va", "", "type"),
    "fill": Spec(op.FILL, "r{a} = a {d} with the sizes in r{b}", "va", "rb", "type"),
    "copy": Spec(op.COPY, "r{a} = a copy of r{b}", "ra", "rb"),
    "push": Spec(op.PUSH, "push ?{b} on r{a}", "", "ra vb"),
    "get_element_ref": Spec(op.GET_ELEMENT_REF, "r{a} = r{b}[i{c}]", "va", "rb ic"),
    "get_element_floats": Spec(op.GET_ELEMENT_FLOATS, "f{a} = r{b}[i{c}], {d} wide", "va", "rb ic"),
    "get_element_int": Spec(op.GET_ELEMENT_INT, "i{a} = r{b}[i{c}]", "va", "rb ic"),
    "set_element_ref": Spec(op.SET_ELEMENT_REF, "r{b}[i{c}] = r{a}", "", "rb ic va"),
    "set_element_floats": Spec(
        op.SET_ELEMENT_FLOATS, "r{b}[i{c}] = f{a}, {d} wide", "", "rb ic va"
    ),
    "set_element_int": Spec(op.SET_ELEMENT_INT, "r{b}[i{c}] = i{a}", "", "rb ic va"),
    "get_entry": Spec(op.GET_ENTRY, "?{a} = r{b}[?{c}]", "va", "rb kc"),
    "set_entry": Spec(op.SET_ENTRY, "r{b}[?{c}] = ?{a}", "", "rb kc va"),
    # Instances and flows.
    "cast": Spec(op.CAST, "r{a} = ({d}) r{b}", "ra", "rb", "class"),
    "that": Spec(op.THAT, "r{a} = that", "ra"),
    "find": Spec(op.FIND, "r{a} = {d}.i{b}, which must exist if {c}", "ra", "ib", "class"),
    "new": Spec(
        op.NEW, "r{c} = a new instance; call {d} with {window}", "rc", d="base method", calls=True
    ),
    "activate": Spec(op.ACTIVATE, "r{b} is built: start its main", reads="rb"),
    "delete": Spec(
        op.DELETE, "delete r{c}; call its destructors with {window}", reads="rc", calls=True
    ),
    "remove": Spec(op.REMOVE, "remove r{b} from the world", reads="rb"),
    "store": Spec(op.STORE, "r{b}.{d} = ?{a}, past its reflex links", "", "rb va", "member"),
    "start": Spec(op.START, "i{a} = start {d} with {window}", "ia", d="block", calls=True),
    "enter": Spec(op.ENTER, "i{a} = whether this flow runs alone; it does if {d}", "ia"),
    "leave": Spec(op.LEAVE, "this flow runs alone if i{b}", reads="ib"),
    "fail": Spec(op.FAIL, "fail with r{b}", reads="rb", falls_through=False),
}

OPCODE_NAMES = {spec.opcode: name for name, spec in SPECS.items()}
