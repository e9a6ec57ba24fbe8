"""This module numbers the opcodes and encodes instructions. `instructions.py` has their effects.

Each micro-instruction is atomic, and is packed in one 64-bit word:

    | d: 20 bits, signed | c: 12 | b: 12 | a: 12 | opcode: 8 |

`i`, `f` and `r` are a frame's int, float and reference registers. A vector takes consecutive
float registers. A call's arguments lie in a window at the top of each register file, which starts
at i[a], f[b] and r[c]; the callee's frame begins there, and leaves its result there.

A superinstruction does the work of two or three others. None touches more than one thing that
another flow can see, so flows can interleave between any two reads or writes.
"""

from typing import Final

MAX_REGISTERS: Final = 4000  # For one frame in each register file. An operand can name them all.
MAX_WIDE_OPERAND: Final = (1 << 19) - 1  # The largest d.
MAX_OPERAND: Final = (1 << 12) - 1  # The largest a, b or c.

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

CALLS: Final = frozenset({CALL_METHOD, CALL, CALL_BASE, NEW, DELETE})  # These may push a frame.


def encode(opcode: int, a: int, b: int, c: int, d: int) -> int:
    return opcode | a << 8 | b << 20 | c << 32 | d << 44


def decode(word: int) -> tuple[int, int, int, int, int]:
    """Returns the opcode, a, b, c and d."""
    return word & 0xFF, word >> 8 & 0xFFF, word >> 20 & 0xFFF, word >> 32 & 0xFFF, word >> 44


def window_start(word: int, file: int) -> int:
    """Returns the register at which a call's window starts in one file: its a, b or c."""
    return word >> (8 + 12 * file) & MAX_OPERAND
