"""The micro-instructions. Each is atomic, and packed in one 64-bit word:

    | d: 20 bits, signed | c: 12 | b: 12 | a: 12 | opcode: 8 |

`i`, `f` and `r` are a frame's int, float and reference registers. A vector takes consecutive
float registers. A call's arguments lie in a window at the top of each file, which starts at
i[a], f[b] and r[c]; the callee's frame begins there, and leaves its result there.

Some do the work of two or three others. None of those touches more than one thing that another
flow can see, so flows can interleave between any two reads or writes.
"""

from typing import Final

MAX_REGISTERS: Final = 4000
MAX_WIDE_OPERAND: Final = (1 << 19) - 1  # Of d.
MAX_OPERAND: Final = (1 << 12) - 1  # Of a, b or c.

MOVE_REF: Final = 0
MOVE_TWO_REFS: Final = 1
MOVE_INT: Final = 2
MOVE_TWO_INTS: Final = 3
MOVE_FLOAT: Final = 4
MOVE_VECTOR: Final = 5
LOAD_SMALL: Final = 6
LOAD_FLOAT: Final = 7
LOAD_REF: Final = 8
LOAD_INT: Final = 9

CALL_METHOD: Final = 10
CALL: Final = 11
CALL_BASE: Final = 12
RETURN: Final = 13
RETURN_INT: Final = 14
RETURN_FLOATS: Final = 15
RETURN_REF: Final = 16

GET_FLOATS: Final = 17
GET_INT: Final = 18
GET_REF: Final = 19
SET_FLOATS: Final = 20
SET_INT: Final = 21
SET_REF: Final = 22

GET_GLOBAL_FLOATS: Final = 23
GET_GLOBAL_INT: Final = 24
GET_GLOBAL_REF: Final = 25
SET_GLOBAL_FLOATS: Final = 26
SET_GLOBAL_INT: Final = 27
SET_GLOBAL_REF: Final = 28

JUMP: Final = 29
COUNT: Final = 30
NEXT: Final = 31
JUMP_BOOL: Final = 32
JUMP_NONE: Final = 33
JUMP_SAME: Final = 34
JUMP_LESS_INT: Final = 35
JUMP_EQUAL_INT: Final = 36
JUMP_LESS_SMALL: Final = 37
JUMP_MORE_SMALL: Final = 38
JUMP_EQUAL_SMALL: Final = 39
JUMP_LESS_FLOAT: Final = 40
JUMP_AT_MOST_FLOAT: Final = 41
JUMP_EQUAL_FLOAT: Final = 42
JUMP_LESS_CONSTANT: Final = 43
JUMP_MORE_CONSTANT: Final = 44
JUMP_EQUAL_STRING: Final = 45
JUMP_LESS_STRING: Final = 46

ADD_SMALL: Final = 47
ADD_INT: Final = 48
SUBTRACT_INT: Final = 49
MULTIPLY_INT: Final = 50
DIVIDE_INT: Final = 51
REMAINDER_INT: Final = 52

ADD_FLOAT: Final = 53
SUBTRACT_FLOAT: Final = 54
MULTIPLY_FLOAT: Final = 55
DIVIDE_FLOAT: Final = 56
ADD_CONSTANT: Final = 57
MULTIPLY_CONSTANT: Final = 58
NEGATE_FLOAT: Final = 59
TO_FLOAT: Final = 60

ADD_VECTOR: Final = 61
SUBTRACT_VECTOR: Final = 62
MULTIPLY_VECTOR: Final = 63
DIVIDE_VECTOR: Final = 64

GET_ELEMENT_REF: Final = 65
GET_ELEMENT_FLOATS: Final = 66
GET_ELEMENT_INT: Final = 67
SET_ELEMENT_REF: Final = 68
SET_ELEMENT_FLOATS: Final = 69
SET_ELEMENT_INT: Final = 70

# The rest need neither the program counter nor speed, and run outside the machine's loop.
AND: Final = 71
OR: Final = 72
XOR: Final = 73
SHIFT_LEFT: Final = 74
SHIFT_RIGHT: Final = 75
SHIFT_RIGHT_UNSIGNED: Final = 76
TO_INT: Final = 77
REMAINDER_FLOAT: Final = 78
CLAMP: Final = 79
TO_ENUM: Final = 80

NEW_CONTAINER: Final = 81
FILL: Final = 82
PUSH: Final = 83
COPY: Final = 84
GET_ENTRY: Final = 85
SET_ENTRY: Final = 86
TO_TEXT: Final = 87
FROM_TEXT: Final = 88
JOIN: Final = 89

CAST: Final = 90
THAT: Final = 91
FIND: Final = 92
NEW: Final = 93
ACTIVATE: Final = 94
DELETE: Final = 95
REMOVE: Final = 96
STORE: Final = 97
START: Final = 98
ENTER: Final = 99
LEAVE: Final = 100
FAIL: Final = 101


def encode(opcode: int, a: int, b: int, c: int, d: int) -> int:
    return opcode | a << 8 | b << 20 | c << 32 | d << 44


def decode(word: int) -> tuple[int, int, int, int, int]:
    """Gives the opcode, a, b, c and d. The machine's loop does the same in line, for speed."""
    return word & 0xFF, word >> 8 & 0xFFF, word >> 20 & 0xFFF, word >> 32 & 0xFFF, word >> 44


# What each one does, as the disassembler prints it. `?` is the file that the value's type uses.
EFFECTS: Final = {
    MOVE_REF: "r{a} = r{b}",
    MOVE_TWO_REFS: "r{a} = r{b}, and the next = r{c}",
    MOVE_INT: "i{a} = i{b}",
    MOVE_TWO_INTS: "i{a} = i{b}, and the next = i{c}",
    MOVE_FLOAT: "f{a} = f{b}",
    MOVE_VECTOR: "f{a} = f{b}, {d} wide",
    LOAD_SMALL: "i{a} = {d}",
    LOAD_FLOAT: "f{a} = {float}",
    LOAD_REF: "r{a} = {constant}",
    LOAD_INT: "i{a} = {int}",
    CALL_METHOD: "call r{c}.{selector} with {window}",
    CALL: "call {function} with {window}",
    CALL_BASE: "call {base} with {window}",
    RETURN: "return",
    RETURN_INT: "return i{a}",
    RETURN_FLOATS: "return f{a}, {d} wide",
    RETURN_REF: "return r{a}",
    GET_FLOATS: "f{a} = r{b}.{member}, {c} wide",
    GET_INT: "i{a} = r{b}.{member}",
    GET_REF: "r{a} = r{b}.{member}",
    SET_FLOATS: "r{b}.{member} = f{a}, {c} wide",
    SET_INT: "r{b}.{member} = i{a}",
    SET_REF: "r{b}.{member} = r{a}",
    GET_GLOBAL_FLOATS: "f{a} = {member}, {c} wide",
    GET_GLOBAL_INT: "i{a} = {member}",
    GET_GLOBAL_REF: "r{a} = {member}",
    SET_GLOBAL_FLOATS: "{member} = f{a}, {c} wide",
    SET_GLOBAL_INT: "{member} = i{a}",
    SET_GLOBAL_REF: "{member} = r{a}",
    JUMP: "go to {d}",
    COUNT: "i{a} += 1; if i{a} {below} i{b} go to {d}",
    NEXT: "if r{b} has one, ?{a} = r{b}[i{c}++] and go to {d}",
    JUMP_BOOL: "{when} i{a} go to {d}",
    JUMP_NONE: "{when} r{a} is NONE go to {d}",
    JUMP_SAME: "{when} r{a} is r{b} go to {d}",
    JUMP_LESS_INT: "{when} i{a} < i{b} go to {d}",
    JUMP_EQUAL_INT: "{when} i{a} == i{b} go to {d}",
    JUMP_LESS_SMALL: "{when} i{a} < {b} go to {d}",
    JUMP_MORE_SMALL: "{when} i{a} > {b} go to {d}",
    JUMP_EQUAL_SMALL: "{when} i{a} == {b} go to {d}",
    JUMP_LESS_FLOAT: "{when} f{a} < f{b} go to {d}",
    JUMP_AT_MOST_FLOAT: "{when} f{a} <= f{b} go to {d}",
    JUMP_EQUAL_FLOAT: "{when} f{a} == f{b} go to {d}",
    JUMP_LESS_CONSTANT: "{when} f{a} < {bound} go to {d}",
    JUMP_MORE_CONSTANT: "{when} f{a} > {bound} go to {d}",
    JUMP_EQUAL_STRING: "{when} r{a} == r{b} go to {d}",
    JUMP_LESS_STRING: "{when} r{a} < r{b} go to {d}",
    ADD_SMALL: "i{a} = i{b} + {d}",
    ADD_INT: "i{a} = i{b} + i{c}",
    SUBTRACT_INT: "i{a} = i{b} - i{c}",
    MULTIPLY_INT: "i{a} = i{b} * i{c}",
    DIVIDE_INT: "i{a} = i{b} / i{c}",
    REMAINDER_INT: "i{a} = i{b} % i{c}",
    ADD_FLOAT: "f{a} = f{b} + f{c}",
    SUBTRACT_FLOAT: "f{a} = f{b} - f{c}",
    MULTIPLY_FLOAT: "f{a} = f{b} * f{c}",
    DIVIDE_FLOAT: "f{a} = f{b} / f{c}",
    ADD_CONSTANT: "f{a} = f{b} + {float}",
    MULTIPLY_CONSTANT: "f{a} = f{b} * {float}",
    NEGATE_FLOAT: "f{a} = -f{b}",
    TO_FLOAT: "f{a} = (float) i{b}",
    ADD_VECTOR: "f{a} = f{b} + f{c}, {d} wide",
    SUBTRACT_VECTOR: "f{a} = f{b} - f{c}, {d} wide",
    MULTIPLY_VECTOR: "f{a} = f{b} * the number f{c}, {d} wide",
    DIVIDE_VECTOR: "f{a} = f{b} / the number f{c}, {d} wide",
    GET_ELEMENT_REF: "r{a} = r{b}[i{c}]",
    GET_ELEMENT_FLOATS: "f{a} = r{b}[i{c}], {d} wide",
    GET_ELEMENT_INT: "i{a} = r{b}[i{c}]",
    SET_ELEMENT_REF: "r{b}[i{c}] = r{a}",
    SET_ELEMENT_FLOATS: "r{b}[i{c}] = f{a}, {d} wide",
    SET_ELEMENT_INT: "r{b}[i{c}] = i{a}",
    AND: "i{a} = i{b} & i{c}",
    OR: "i{a} = i{b} | i{c}",
    XOR: "i{a} = i{b} ^ i{c}",
    SHIFT_LEFT: "i{a} = i{b} << i{c}",
    SHIFT_RIGHT: "i{a} = i{b} >> i{c}",
    SHIFT_RIGHT_UNSIGNED: "i{a} = i{b} >>> i{c}",
    TO_INT: "i{a} = (int) f{b}",
    REMAINDER_FLOAT: "f{a} = f{b} % f{c}",
    CLAMP: "f{a} = f{c}, within the range of f{b}",
    TO_ENUM: "i{a} = ({constant}) i{b}",
    NEW_CONTAINER: "r{a} = an empty {constant}",
    FILL: "r{a} = a {constant} with the sizes in r{b}",
    PUSH: "push ?{b} on r{a}",
    COPY: "r{a} = a copy of r{b}",
    GET_ENTRY: "?{a} = r{b}[?{c}]",
    SET_ENTRY: "r{b}[?{c}] = ?{a}",
    TO_TEXT: "r{a} = the {constant} ?{b} as text",
    FROM_TEXT: "?{a} = the text r{b} as a {constant}",
    JOIN: "r{a} = {c} strings from r{b}, joined",
    CAST: "r{a} = ({layout}) r{b}",
    THAT: "r{a} = that",
    FIND: "r{a} = {layout}.i{b}, which must exist if {c}",
    NEW: "r{c} = a new instance; call {base} with {window}",
    ACTIVATE: "r{b} is built: start its main",
    DELETE: "delete r{c}; call its destructors with {window}",
    REMOVE: "remove r{b} from the world",
    STORE: "r{b}.{member} = ?{a}, past its reflex links",
    START: "i{a} = start {constant} with {window}",
    ENTER: "i{a} = whether this flow runs alone; it does if {d}",
    LEAVE: "this flow runs alone if i{b}",
    FAIL: "fail with r{b}",
}
