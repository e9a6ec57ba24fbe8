"""This module tests the rows of a hash grid's cell sixteen at a time, with vector instructions.

LLVM turns each vector into whatever the processor has. A column is a run of 32-bit words, and the
words that are read past its end are ignored. As with the kernel's own intrinsics, each function has
a body for Python, which says what its IR does.
"""

import struct
from typing import Final, TypeAlias

from oris.server.kernel.directives import intrinsic
from oris.server.kernel.ir import Builder, Value
from oris.server.kernel.memory import ADDRESS_MASK
from oris.server.kernel.records import Buffer
from oris.server.kernel.types import BOOL, INT, Tuple, u32

LANES: Final = 16
# An axis is the address of a column of coordinates, the centre's coordinate, and the period.
Axis: TypeAlias = tuple[int, float, float]

_FLOATS: Final = f"<{LANES} x float>"
_INTS: Final = f"<{LANES} x i32>"
_FLAGS: Final = f"<{LANES} x i1>"
_LANE_NUMBERS: Final = f"<{', '.join(f'i32 {lane}' for lane in range(LANES))}>"


def _pointer(builder: Builder, address: str) -> str:
    return builder.pointer(builder.emit(f"and i64 {address}, {ADDRESS_MASK}", 0))


def _load(builder: Builder, vector: str, address: str) -> str:
    return builder.emit(f"load {vector}, ptr {_pointer(builder, address)}, align 4")


def _splat(builder: Builder, vector: str, operand: str) -> str:
    """Narrows a float or an int to 32 bits, and returns it in every lane."""
    scalar, narrow = ("float", "fptrunc double") if vector == _FLOATS else ("i32", "trunc i64")
    narrowed = builder.emit(f"{narrow} {operand} to {scalar}", 0)
    first = builder.emit(f"insertelement {vector} poison, {scalar} {narrowed}, i32 0", 0)
    return builder.emit(f"shufflevector {vector} {first}, {vector} poison, {_INTS} zeroinitializer")


def _compare(builder: Builder, test: str, vector: str, lanes: str, operand: str) -> str:
    return builder.emit(f"{test} {vector} {lanes}, {_splat(builder, vector, operand)}")


def _bits(builder: Builder, flags: str) -> str:
    bits = builder.emit(f"bitcast {_FLAGS} {flags} to i{LANES}", 0)
    return builder.emit(f"zext i{LANES} {bits} to i64")


def _emit_single_bits(builder: Builder, value: Value) -> Value:
    single = builder.emit(f"fptrunc double {value.operand} to float")
    bits = builder.emit(f"bitcast float {single} to i32", 0)
    return Value(INT, (builder.emit(f"zext i32 {bits} to i64", 0),))


@intrinsic(_emit_single_bits)
def single_bits(value: float) -> int:
    """Returns the 32 bits of the nearest single-precision float."""
    return int.from_bytes(struct.pack("<f", value), "little")


def _emit_find(builder: Builder, column: Value, wanted: Value) -> Value:
    words = _load(builder, _INTS, column.operand)
    bits = _bits(builder, _compare(builder, "icmp eq", _INTS, words, wanted.operand))
    stopped = builder.emit(f"or i64 {bits}, {1 << LANES}")
    return Value(INT, (builder.emit(f"call i64 @llvm.cttz.i64(i64 {stopped}, i1 false)"),))


@intrinsic(_emit_find)
def find_lane(column: Buffer[u32], wanted: int) -> int:
    """Returns the first lane that holds a word, or `LANES` if none does."""
    return [*column.values(LANES), wanted].index(wanted)


def _emit_square(builder: Builder, column: str, centre: str, period: str) -> str:
    emit, coordinates = builder.emit, _load(builder, _FLOATS, column)
    offset = emit(f"fsub {_FLOATS} {coordinates}, {_splat(builder, _FLOATS, centre)}")
    direct = emit(f"call {_FLOATS} @llvm.fabs.v{LANES}f32({_FLOATS} {offset})")
    around = emit(f"fsub {_FLOATS} {_splat(builder, _FLOATS, period)}, {direct}")
    is_direct = emit(f"fcmp olt {_FLOATS} {direct}, {around}")
    way = emit(f"select {_FLAGS} {is_direct}, {_FLOATS} {direct}, {_FLOATS} {around}")
    return emit(f"fmul {_FLOATS} {way}, {way}")


def _emit_keep_near(
    builder: Builder,
    column: Value,
    count: Value,
    axes: Value,
    squares: Value,
    excluded: Value,
    target: Value,
) -> Value:
    from oris.server.kernel.lowering.values import concrete  # Only compiling needs it.

    emit, axes, (inner, outer) = builder.emit, concrete(axes), concrete(squares).operands
    total = _emit_square(builder, *axes.operands[:3])
    for at in range(3, len(axes.operands), 3):
        total = emit(
            f"fadd {_FLOATS} {total}, {_emit_square(builder, *axes.operands[at : at + 3])}"
        )
    words = _load(builder, _INTS, column.operand)
    kept = _compare(builder, "icmp slt", _INTS, _LANE_NUMBERS, count.operand)
    for flags in (
        _compare(builder, "icmp ne", _INTS, words, excluded.operand),
        _compare(builder, "fcmp ole", _FLOATS, total, outer),
    ):
        kept = emit(f"and {_FLAGS} {kept}, {flags}")
    doubts = emit(f"and {_FLAGS} {kept}, {_compare(builder, 'fcmp oge', _FLOATS, total, inner)}")
    arguments = f"{_INTS} {words}, {_FLAGS} {kept}, {_INTS} undef"
    packed = emit(f"call {_INTS} @llvm.experimental.vector.compress.v{LANES}i32({arguments})")
    wide = emit(f"zext {_INTS} {packed} to <{LANES} x i64>")
    builder.add(f"store <{LANES} x i64> {wide}, ptr {_pointer(builder, target.operand)}, align 8")
    kept_count = emit(f"call i64 @llvm.ctpop.i64(i64 {_bits(builder, kept)})")
    return Value(Tuple((INT, BOOL)), (kept_count, emit(f"icmp ne i64 {_bits(builder, doubts)}, 0")))


@intrinsic(_emit_keep_near)
def keep_near(
    column: Buffer[u32],
    count: int,
    axes: tuple[Axis, ...],
    squares: tuple[float, float],
    excluded: int,
    target: Buffer[int],
) -> tuple[int, bool]:
    """Copies the words of the rows that are near a centre, in order, all but one `excluded` word.

    `squares` are those of an inner and an outer radius. It returns how many of the first `count`
    rows lie within the outer, and whether any of those is not within the inner. The IR works in
    single precision, and may write to all of the target's first `LANES` elements.
    """
    singles, kept, is_doubtful = column.memory.bytes.cast("f"), 0, False
    for row in range(min(count, LANES)):
        square = 0.0
        for address, centre, period in axes:
            direct = abs(singles[address // 4 + row] - centre)
            square += min(direct, period - direct) ** 2
        if column[row] != excluded and square <= squares[1]:
            target[kept] = column[row]
            kept, is_doubtful = kept + 1, is_doubtful or square >= squares[0]
    return kept, is_doubtful
