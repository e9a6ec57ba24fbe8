"""This module has the table through which compiled code calls other code that it cannot name.

A world's memory holds only slots' numbers, and never a machine address. Every function in the table
has the same signature. So no value in a world, however wrong, can send the processor elsewhere.
"""

import ctypes
from typing import Final

from oris.server.kernel.directives import intrinsic
from oris.server.kernel.ir import FAILURE, Builder, Value
from oris.server.kernel.types import BOOL, INT, Tuple
from oris.server.kernel.units import SYMBOLS

_SIZE: Final = 1 << 16
_table: Final = (ctypes.c_void_p * _SIZE)()
_free_slots: Final[list[int]] = []
_unused_slots: Final = iter(range(1, _SIZE))  # Slot 0 stays empty.
SYMBOLS["code_table"] = ctypes.addressof(_table)


def occupy_slot(address: int) -> int:
    """Puts a function in the table and returns its slot, or returns 0 if the table is full."""
    slot = _free_slots.pop() if _free_slots else next(_unused_slots, 0)
    if slot:
        _table[slot] = address
    return slot


def vacate_slot(slot: int) -> None:
    if slot:
        _table[slot] = None
        _free_slots.append(slot)


def emit_call(builder: Builder, slot: Value, *arguments: Value, on_empty: str = FAILURE) -> Value:
    builder.definitions["@code_table = external global ptr"] = None
    index = builder.emit(f"and i64 {slot.operand}, {_SIZE - 1}")
    entry = builder.emit(f"getelementptr ptr, ptr @code_table, i64 {index}")
    target = builder.emit(f"load ptr, ptr {entry}")
    builder.may_fail = True
    builder.leave_if(builder.emit(f"icmp eq ptr {target}, null"), on_empty)
    operands = "".join(f", i64 {each.operand}" for each in arguments)
    returned = builder.emit(f"call {{i64, i1}} {target}(ptr %base{operands})")
    parts = (builder.emit(f"extractvalue {{i64, i1}} {returned}, {at}") for at in (0, 1))
    return Value(Tuple((INT, BOOL)), tuple(parts))


@intrinsic(emit_call)
def call_slot(slot: int, a: int, b: int, c: int, d: int, e: int) -> tuple[int, bool]:
    """Calls the function in a slot, and returns its result and whether it failed."""
    raise NotImplementedError("only compiled code can call through the table")
