"""This module is Python's side of the calls that compiled code makes to it.

Arguments and results cross in the memory's exchange area, a word for each scalar.
"""

import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, Final

from msgspec import Struct

from oris.common.hashes import hash_of
from oris.server.kernel.memory import CALLBACK_FLAG, EXCHANGE, Memory
from oris.server.kernel.records import type_of
from oris.server.kernel.types import FLOAT, INT, FixedPointer, Number, Pointer, Tuple, Type

CALL_PYTHON: Final = "PyObject_CallOneArg"

# This has a callback's function, the reader of its arguments, and the writer of its result if any.
_Resolved = tuple[Callable[..., Any], Callable[[Memory], Any], Callable[[Memory, Any], None] | None]


class Callback(Struct, frozen=True):
    """A callback names some Python that compiled code calls, in a form that can be cached."""

    module: str
    source: str  # An expression in that module, which gives a function.
    parameters: str  # This and `result` are annotations.
    result: str
    raises: bool  # The function returns an error, which is to be raised.

    @property
    def symbol(self) -> str:
        return f"python.{hash_of(repr(self).encode())[:16]}"


@cache
def target_of(callback: Callback) -> Callable[[Memory], None]:
    """Returns the function for a callback's symbol. The cache keeps it alive, and so in its place.

    It resolves the callback on first use, since most are never called.
    """
    resolved: _Resolved | None = None

    def call(memory: Memory) -> None:
        nonlocal resolved
        function, read, write = resolved = resolved or _resolve(callback)
        memory.bytes[CALLBACK_FLAG] = 1
        value = function(*(read(memory) or ()))
        if callback.raises:
            raise value
        if write:
            write(memory, value)

    return call


def _resolve(callback: Callback) -> _Resolved:
    scope = vars(sys.modules[callback.module])
    function = eval(callback.source, scope)  # Only the kernel's own source comes here.
    parameters, result = type_of(callback.parameters), type_of(callback.result)
    assert isinstance(parameters, Tuple)
    words = _words(result)

    def write(memory: Memory, value: Any) -> None:
        words.pack_into(memory.bytes, EXCHANGE, *result.flatten(value))

    return function, exchange_reader(parameters), write if words.size else None


def _words(type: Type) -> struct.Struct:
    return struct.Struct("".join("d" if each == "double" else "q" for each in type.scalars))


def exchange_reader(type: Type) -> Callable[[Memory], Any]:
    """Returns a function that reads a value from the exchange area. Common types get quick ones."""
    unpack = _words(type).unpack_from
    if isinstance(type, Number):
        format, index = type.format, EXCHANGE >> type.shift
        return lambda memory: memory.arrays[format][index]
    if isinstance(type, Pointer):
        return lambda memory: type.read(memory, EXCHANGE)
    match type:
        case Tuple((FixedPointer(record), *others)) if {*others} <= {INT, FLOAT}:
            return lambda memory: (memory.singletons[record], *unpack(memory.bytes, EXCHANGE))
    return lambda memory: type.assemble(memory, iter(unpack(memory.bytes, EXCHANGE)))
