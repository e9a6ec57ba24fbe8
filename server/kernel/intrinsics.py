"""This module has the kernel's functions that Python has no operator for.

Each has a body that Python runs, and a line of IR that compiled code gets in its place.
"""

import math
import struct
import sys
from collections.abc import Callable
from typing import Any, Final, NoReturn, TypeVar

from oris.server.kernel.directives import intrinsic, on_bulk_access
from oris.server.kernel.ir import Builder, Value
from oris.server.kernel.memory import ADDRESS_MASK
from oris.server.kernel.records import Record
from oris.server.kernel.reservations import MEM_COMMIT, PAGE_READWRITE
from oris.server.kernel.types import BOOL, FLOAT, INT, VOID, Static, Type

F = TypeVar("F", bound=Callable[..., Any])

MAX_INT: Final = (1 << 63) - 1
MATCHED_BYTES: Final = 32
_ALL_BITS: Final = (1 << 64) - 1


def _instructions(result: Type, *lines: str) -> Callable[[F], F]:
    """Makes an intrinsic of lines of IR. `{n}` is the nth of the operands and earlier results."""

    def emit(builder: Builder, *values: Value) -> Value:
        operands = [operand for value in values for operand in value.operands]
        for line in lines:
            operands.append(builder.emit(line.format(*operands)))
        return Value(result, (operands[-1],))

    return intrinsic(emit)


@intrinsic(lambda builder: Value(Static(True)))
def is_compiled() -> bool:
    """Tells whether this runs as machine code. A branch that this rules out is not compiled."""
    return False


@intrinsic(lambda builder, value: value)
def wrap(value: int) -> int:
    """Wraps an int to 64 bits, as all of compiled code's arithmetic does by itself."""
    return (value + MAX_INT + 1 & _ALL_BITS) - MAX_INT - 1


@_instructions(INT, "and i64 {1}, 63", "lshr i64 {0}, {2}")
def shift_unsigned(value: int, count: int) -> int:
    """Shifts right and fills with zeros. The count is taken modulo 64."""
    return wrap((value & _ALL_BITS) >> (count & 63))


@_instructions(BOOL, "icmp ult i64 {0}, {1}")
def is_index(index: int, length: int) -> bool:
    """Tells with one comparison whether 0 <= index < length. The length must not be negative."""
    return 0 <= index < length


@_instructions(INT, "call i64 @llvm.umax.i64(i64 {1}, i64 1)", "udiv i64 {0}, {2}")
def divide_unsigned(dividend: int, divisor: int) -> int:
    """Divides two ints as if neither had a sign. A divisor of 0, which would trap, counts as 1."""
    return wrap((dividend & _ALL_BITS) // max(divisor & _ALL_BITS, 1))


@_instructions(
    INT,
    "zext i64 {0} to i128",
    "zext i64 {1} to i128",
    "mul i128 {2}, {3}",
    "lshr i128 {4}, 64",
    "trunc i128 {5} to i64",
)
def multiply_high(left: int, right: int) -> int:
    """Returns the upper 64 bits of the product of two ints, as if neither had a sign."""
    return wrap((left & _ALL_BITS) * (right & _ALL_BITS) >> 64)


@_instructions(INT, "call i64 @llvm.ctlz.i64(i64 {0}, i1 false)", "sub i64 64, {1}")
def bit_length(value: int) -> int:
    return (value & _ALL_BITS).bit_length()


@_instructions(INT, "call i64 @llvm.cttz.i64(i64 {0}, i1 false)")
def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value else 64


@_instructions(INT, "call i64 @llvm.ctpop.i64(i64 {0})")
def bit_count(value: int) -> int:
    return (value & _ALL_BITS).bit_count()


@_instructions(INT, "bitcast double {0} to i64")
def bits_of(value: float) -> int:
    """Returns the 64 bits of a float."""
    return int.from_bytes(struct.pack("<d", value), "little", signed=True)


@_instructions(FLOAT, "bitcast i64 {0} to double")
def float_of(bits: int) -> float:
    """Returns the float that has these 64 bits."""
    return float(struct.unpack("<d", struct.pack("<q", bits))[0])


@_instructions(FLOAT, "call double @llvm.fma.f64(double {0}, double {1}, double {2})")
def fused_multiply_add(a: float, b: float, c: float) -> float:
    """Returns a * b + c, rounded only once. A processor with no such instruction emulates it."""
    raise NotImplementedError("only compiled code has a fused multiply-add")


@_instructions(INT, "select i1 {0}, i64 {1}, i64 {2}, !unpredictable !{{}}")
def select(condition: bool, then: int, otherwise: int) -> int:
    """Returns one of two ints, and tells LLVM that a branch on the condition would mispredict."""
    return then if condition else otherwise


@_instructions(
    INT, "call double @llvm.floor.f64(double {0})", "fptosi double {1} to i64", "freeze i64 {2}"
)
def floor_in_range(value: float) -> int:
    """Does what `math.floor` does in less time. If the result does not fit, it gives any int."""
    return math.floor(value)


@_instructions(BOOL, "call i1 @llvm.expect.i1(i1 {0}, i1 false)")
def unlikely(condition: bool) -> bool:
    """Returns the condition, and tells LLVM that it is seldom true."""
    return condition


def _emit_propagate(builder: Builder) -> Value:
    builder.fail()
    return Value(VOID)


@intrinsic(_emit_propagate)
def propagate() -> NoReturn:
    """Fails as `raise` does, but sets no error. It passes on one that is set already."""
    raise NotImplementedError("only compiled code can fail with no error")


def _pointer(builder: Builder, address: Value) -> str:
    return builder.pointer(builder.emit(f"and i64 {address.operand}, {ADDRESS_MASK}", 0))


def _length(builder: Builder, size: Value, *addresses: Value) -> str:
    """Returns a count of bytes, cut so that no run from these addresses leaves the memory."""
    length = size.operand
    for address in addresses:
        start = builder.emit(f"and i64 {address.operand}, {ADDRESS_MASK}", 0)
        room = builder.emit(f"sub i64 {ADDRESS_MASK + 4096}, {start}", 0)  # Small sizes fold.
        length = builder.emit(f"call i64 @llvm.umin.i64(i64 {length}, i64 {room})", 0)
    return length


def _emit_prefetch(builder: Builder, address: Value) -> Value:
    builder.add(f"call void @llvm.prefetch(ptr {_pointer(builder, address)}, i32 0, i32 3, i32 1)")
    return Value(VOID)


@intrinsic(_emit_prefetch)
def prefetch(address: int) -> None:
    """Starts fetching an address into the processor's cache, and does not wait for it."""


def _note_bulk_access(builder: Any, world: Value, size: Value) -> None:
    if builder.is_checked:
        builder.apply(on_bulk_access, world, size)


def _emit_copy(builder: Builder, world: Value, target: Value, source: Value, size: Value) -> Value:
    _note_bulk_access(builder, world, size)
    pointers = f"ptr {_pointer(builder, target)}, ptr {_pointer(builder, source)}"
    length = _length(builder, size, target, source)
    builder.add(f"call void @llvm.memmove.p0.p0.i64({pointers}, i64 {length}, i1 false)")
    return Value(VOID)


@intrinsic(_emit_copy)
def copy_bytes(world: Record, target: int, source: int, size: int) -> None:
    """Copies between addresses in the world of the given record. The two runs may overlap."""
    world.memory.bytes[target : target + size] = world.memory.bytes[source : source + size]


def _emit_clear(builder: Builder, world: Value, target: Value, size: Value) -> Value:
    _note_bulk_access(builder, world, size)
    pointer, length = _pointer(builder, target), _length(builder, size, target)
    builder.add(f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {length}, i1 false)")
    return Value(VOID)


@intrinsic(_emit_clear)
def clear_bytes(world: Record, target: int, size: int) -> None:
    world.memory.bytes[target : target + size] = bytes(size)


def _emit_load(builder: Builder, world: Value, address: Value) -> Value:
    return Value(INT, (builder.emit(f"load i64, ptr {_pointer(builder, address)}, align 1"),))


@intrinsic(_emit_load)
def load_unaligned(world: Record, address: int) -> int:
    """Returns the eight bytes at any address, whatever stored them. The first is the lowest."""
    return int.from_bytes(world.memory.bytes[address : address + 8], "little", signed=True)


def _emit_match(builder: Builder, world: Value, start: Value, byte: Value) -> Value:
    emit, vector = builder.emit, f"<{MATCHED_BYTES} x i8>"
    wanted = emit(f"trunc i64 {byte.operand} to i8")
    first = emit(f"insertelement {vector} poison, i8 {wanted}, i64 0")
    order = f"<{MATCHED_BYTES} x i32> zeroinitializer"
    repeated = emit(f"shufflevector {vector} {first}, {vector} poison, {order}")
    loaded = emit(f"load {vector}, ptr {_pointer(builder, start)}, align 1")
    equal = emit(f"icmp eq {vector} {loaded}, {repeated}")
    bits = emit(f"bitcast <{MATCHED_BYTES} x i1> {equal} to i{MATCHED_BYTES}")
    return Value(INT, (emit(f"zext i{MATCHED_BYTES} {bits} to i64"),))


@intrinsic(_emit_match)
def match_bytes(world: Record, start: int, byte: int) -> int:
    """Returns a bit for each of the `MATCHED_BYTES` from an address on that equals a byte."""
    run = world.memory.bytes[start : start + MATCHED_BYTES]
    return sum((each == byte & 0xFF) << at for at, each in enumerate(run))


def _emit_commit(builder: Builder, world: Value, start: Value, size: Value) -> Value:
    if sys.platform != "win32":
        return Value(BOOL, ("true",))
    builder.definitions["declare ptr @VirtualAlloc(ptr, i64, i32, i32)"] = None
    pages = f"ptr {_pointer(builder, start)}, i64 {size.operand}"
    made = builder.emit(f"call ptr @VirtualAlloc({pages}, i32 {MEM_COMMIT}, i32 {PAGE_READWRITE})")
    return Value(BOOL, (builder.emit(f"icmp ne ptr {made}, null"),))


@intrinsic(_emit_commit)
def commit_bytes(world: Record, start: int, size: int) -> bool:
    """Asks the system for the use of addresses, as Windows needs, and tells whether it agreed.

    A callback would do, but then what allocates would have another effect, and price, on Windows.
    """
    return world.memory.commit(start, size)
