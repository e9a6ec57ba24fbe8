"""The instruction set of portable code: each instruction's stored name and its operands.

A name never changes its meaning. An engine that drops an opcode keeps the name here, and
assembles it as other instructions. `vm/opcodes.py` says what each one does.

A register is written as its file and the operand that holds its number, so `ia` is the int
register a. The files are `i`, `f` and `r`, and a run of several has its length after a `*`.
Two more letters stand for a file that depends on a type. `v` is for a value of the type that d
names, or else for an element of the container in the first `r` that is read. `k` is for its key.
"""

from typing import Literal, NamedTuple, TypeAlias

from oris.server.interp.vm import opcodes as op

# What the operand d is. A "text" is a string or NONE, and a "target" is an instruction's index.
OperandKind: TypeAlias = Literal[
    "number", "target", "int", "float", "text", "type", "block",
    "member", "class", "method", "base method", "function",
]  # fmt: skip


class InstructionSpec(NamedTuple):
    opcode: int
    writes: str = ""
    reads: str = ""
    d: OperandKind = "number"
    calls: bool = False  # Its arguments and its result lie in the window that starts at a, b and c.
    falls_through: bool = True  # The next instruction may run after it.
    b_is_float: bool = False  # The operand b is a constant, and not a register.


SPECS = {
    "move_ref": InstructionSpec(op.MOVE_REF, "ra", "rb"),
    "move_two_refs": InstructionSpec(op.MOVE_TWO_REFS, "ra*2", "rb rc"),
    "move_int": InstructionSpec(op.MOVE_INT, "ia", "ib"),
    "move_two_ints": InstructionSpec(op.MOVE_TWO_INTS, "ia*2", "ib ic"),
    "move_float": InstructionSpec(op.MOVE_FLOAT, "fa", "fb"),
    "move_vector": InstructionSpec(op.MOVE_VECTOR, "fa*d", "fb*d"),
    "load_small": InstructionSpec(op.LOAD_SMALL, "ia"),
    "load_float": InstructionSpec(op.LOAD_FLOAT, "fa", d="float"),
    "load_ref": InstructionSpec(op.LOAD_REF, "ra", d="text"),
    "load_int": InstructionSpec(op.LOAD_INT, "ia", d="int"),
    # Calls.
    "call_method": InstructionSpec(op.CALL_METHOD, d="method", calls=True),
    "call": InstructionSpec(op.CALL, d="function", calls=True),
    "call_base": InstructionSpec(op.CALL_BASE, d="base method", calls=True),
    "return": InstructionSpec(op.RETURN, falls_through=False),
    "return_int": InstructionSpec(op.RETURN_INT, reads="ia", falls_through=False),
    "return_floats": InstructionSpec(op.RETURN_FLOATS, reads="fa*d", falls_through=False),
    "return_ref": InstructionSpec(op.RETURN_REF, reads="ra", falls_through=False),
    # Attributes and globals.
    "get_floats": InstructionSpec(op.GET_FLOATS, "va", "rb", "member"),
    "get_int": InstructionSpec(op.GET_INT, "va", "rb", "member"),
    "get_ref": InstructionSpec(op.GET_REF, "va", "rb", "member"),
    "set_floats": InstructionSpec(op.SET_FLOATS, "", "rb va", "member"),
    "set_int": InstructionSpec(op.SET_INT, "", "rb va", "member"),
    "set_ref": InstructionSpec(op.SET_REF, "", "rb va", "member"),
    "get_global_floats": InstructionSpec(op.GET_GLOBAL_FLOATS, "va", "", "member"),
    "get_global_int": InstructionSpec(op.GET_GLOBAL_INT, "va", "", "member"),
    "get_global_ref": InstructionSpec(op.GET_GLOBAL_REF, "va", "", "member"),
    "set_global_floats": InstructionSpec(op.SET_GLOBAL_FLOATS, "", "va", "member"),
    "set_global_int": InstructionSpec(op.SET_GLOBAL_INT, "", "va", "member"),
    "set_global_ref": InstructionSpec(op.SET_GLOBAL_REF, "", "va", "member"),
    # Jumps.
    "jump": InstructionSpec(op.JUMP, d="target", falls_through=False),
    "count": InstructionSpec(op.COUNT, "ia", "ia ib", "target"),
    "next": InstructionSpec(op.NEXT, "va ic", "rb ic", "target"),
    "jump_bool": InstructionSpec(op.JUMP_BOOL, "", "ia", "target"),
    "jump_none": InstructionSpec(op.JUMP_NONE, "", "ra", "target"),
    "jump_same": InstructionSpec(op.JUMP_SAME, "", "ra rb", "target"),
    "jump_less_int": InstructionSpec(op.JUMP_LESS_INT, "", "ia ib", "target"),
    "jump_equal_int": InstructionSpec(op.JUMP_EQUAL_INT, "", "ia ib", "target"),
    "jump_less_small": InstructionSpec(op.JUMP_LESS_SMALL, "", "ia", "target"),
    "jump_more_small": InstructionSpec(op.JUMP_MORE_SMALL, "", "ia", "target"),
    "jump_equal_small": InstructionSpec(op.JUMP_EQUAL_SMALL, "", "ia", "target"),
    "jump_less_float": InstructionSpec(op.JUMP_LESS_FLOAT, "", "fa fb", "target"),
    "jump_at_most_float": InstructionSpec(op.JUMP_AT_MOST_FLOAT, "", "fa fb", "target"),
    "jump_equal_float": InstructionSpec(op.JUMP_EQUAL_FLOAT, "", "fa fb", "target"),
    "jump_less_constant": InstructionSpec(
        op.JUMP_LESS_CONSTANT, "", "fa", "target", b_is_float=True
    ),
    "jump_more_constant": InstructionSpec(
        op.JUMP_MORE_CONSTANT, "", "fa", "target", b_is_float=True
    ),
    "jump_equal_string": InstructionSpec(op.JUMP_EQUAL_STRING, "", "ra rb", "target"),
    "jump_less_string": InstructionSpec(op.JUMP_LESS_STRING, "", "ra rb", "target"),
    # Arithmetic.
    "add_small": InstructionSpec(op.ADD_SMALL, "ia", "ib"),
    "add_int": InstructionSpec(op.ADD_INT, "ia", "ib ic"),
    "subtract_int": InstructionSpec(op.SUBTRACT_INT, "ia", "ib ic"),
    "multiply_int": InstructionSpec(op.MULTIPLY_INT, "ia", "ib ic"),
    "divide_int": InstructionSpec(op.DIVIDE_INT, "ia", "ib ic"),
    "remainder_int": InstructionSpec(op.REMAINDER_INT, "ia", "ib ic"),
    "and": InstructionSpec(op.AND, "ia", "ib ic"),
    "or": InstructionSpec(op.OR, "ia", "ib ic"),
    "xor": InstructionSpec(op.XOR, "ia", "ib ic"),
    "shift_left": InstructionSpec(op.SHIFT_LEFT, "ia", "ib ic"),
    "shift_right": InstructionSpec(op.SHIFT_RIGHT, "ia", "ib ic"),
    "shift_right_unsigned": InstructionSpec(op.SHIFT_RIGHT_UNSIGNED, "ia", "ib ic"),
    "add_float": InstructionSpec(op.ADD_FLOAT, "fa", "fb fc"),
    "subtract_float": InstructionSpec(op.SUBTRACT_FLOAT, "fa", "fb fc"),
    "multiply_float": InstructionSpec(op.MULTIPLY_FLOAT, "fa", "fb fc"),
    "divide_float": InstructionSpec(op.DIVIDE_FLOAT, "fa", "fb fc"),
    "remainder_float": InstructionSpec(op.REMAINDER_FLOAT, "fa", "fb fc"),
    "add_constant": InstructionSpec(op.ADD_CONSTANT, "fa", "fb", "float"),
    "multiply_constant": InstructionSpec(op.MULTIPLY_CONSTANT, "fa", "fb", "float"),
    "negate_float": InstructionSpec(op.NEGATE_FLOAT, "fa", "fb"),
    "add_vector": InstructionSpec(op.ADD_VECTOR, "fa*d", "fb*d fc*d"),
    "subtract_vector": InstructionSpec(op.SUBTRACT_VECTOR, "fa*d", "fb*d fc*d"),
    "multiply_vector": InstructionSpec(op.MULTIPLY_VECTOR, "fa*d", "fb*d fc"),
    "divide_vector": InstructionSpec(op.DIVIDE_VECTOR, "fa*d", "fb*d fc"),
    "clamp": InstructionSpec(op.CLAMP, "fa*3", "fb*3 fc"),
    # Conversions.
    "to_float": InstructionSpec(op.TO_FLOAT, "fa", "ib"),
    "to_int": InstructionSpec(op.TO_INT, "ia", "fb"),
    "to_enum": InstructionSpec(op.TO_ENUM, "ia", "ib", "type"),
    "to_text": InstructionSpec(op.TO_TEXT, "ra", "vb", "type"),
    "from_text": InstructionSpec(op.FROM_TEXT, "va", "rb", "type"),
    "join": InstructionSpec(op.JOIN, "ra", "rb*c"),
    # Containers.
    "new_container": InstructionSpec(op.NEW_CONTAINER, "va", "", "type"),
    "fill": InstructionSpec(op.FILL, "va", "rb", "type"),
    "copy": InstructionSpec(op.COPY, "ra", "rb"),
    "push": InstructionSpec(op.PUSH, "", "ra vb"),
    "get_element_ref": InstructionSpec(op.GET_ELEMENT_REF, "va", "rb ic"),
    "get_element_floats": InstructionSpec(op.GET_ELEMENT_FLOATS, "va", "rb ic"),
    "get_element_int": InstructionSpec(op.GET_ELEMENT_INT, "va", "rb ic"),
    "set_element_ref": InstructionSpec(op.SET_ELEMENT_REF, "", "rb ic va"),
    "set_element_floats": InstructionSpec(op.SET_ELEMENT_FLOATS, "", "rb ic va"),
    "set_element_int": InstructionSpec(op.SET_ELEMENT_INT, "", "rb ic va"),
    "get_entry": InstructionSpec(op.GET_ENTRY, "va", "rb kc"),
    "set_entry": InstructionSpec(op.SET_ENTRY, "", "rb kc va"),
    # Instances and flows.
    "cast": InstructionSpec(op.CAST, "ra", "rb", "class"),
    "that": InstructionSpec(op.THAT, "ra"),
    "find": InstructionSpec(op.FIND, "ra", "ib", "class"),
    "new": InstructionSpec(op.NEW, "rc", d="base method", calls=True),
    "activate": InstructionSpec(op.ACTIVATE, reads="rb"),
    "delete": InstructionSpec(op.DELETE, reads="rc", calls=True),
    "remove": InstructionSpec(op.REMOVE, reads="rb"),
    "store": InstructionSpec(op.STORE, "", "rb va", "member"),
    "start": InstructionSpec(op.START, "ia", d="block", calls=True),
    "enter": InstructionSpec(op.ENTER, "ia"),
    "leave": InstructionSpec(op.LEAVE, reads="ib"),
    "fail": InstructionSpec(op.FAIL, reads="rb", falls_through=False),
}

OPCODE_NAMES = {form.opcode: name for name, form in SPECS.items()}
