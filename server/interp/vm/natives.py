"""This module makes natives of kernel functions.

Such a function takes any singletons that it needs, and then the oRis arguments: an `int`, `bool` or
`float` as itself, an enum as an `int`, a vector as a tuple, a string as a `Text`, and any other
reference as its record. A value of a container's `T` or `K` is `Words`.

The JIT calls it directly, and inlines it if it is small. The interpreter calls it through a thunk
in the code table, which reads the arguments from the call's window.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Final

from oris.server.interp.vm import types
from oris.server.interp.vm.code import Native
from oris.server.interp.vm.marshalling import WORDS, from_words, parameters_of, to_words
from oris.server.interp.vm.types import FLOATS, INTS, REFS
from oris.server.interp.vm.words import WORD_BYTES, Words, load_words, store_words
from oris.server.kernel import units
from oris.server.kernel.code_table import occupy_slot
from oris.server.kernel.directives import full_name, inline, intrinsic, noinline
from oris.server.kernel.heap import Heap
from oris.server.kernel.ir import Function, Value
from oris.server.kernel.records import Buffer
from oris.server.kernel.types import INT, VOID, FixedPointer, Pointer, Static, Tuple, Type

Window = tuple[int, int, int]  # The addresses of a call's next int, float and reference.
# A call's shapes have this many bits for each of its result and its arguments: a file and a width.
_SHAPE_BITS: Final = 4
_MAX_SHAPES: Final = 8


class KernelNative(Native):
    """A kernel native is a function that is compiled to machine code. All worlds share it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = full_name(function)
        units.add_root(function.__module__, self.name, function)
        arguments = [Static(function), *[INT] * 5]
        units.add_root(function.__module__, f"thunk {self.name}", _thunk, arguments)

    def unit(self) -> units.Unit:
        return units.unit_of(self.function.__module__)

    def compiled(self) -> Function:
        return self.unit().roots[self.name]

    def slot(self) -> int:
        """Returns its thunk's place in the code table. The first call links its module."""
        return _slot_of(self.unit().address_of(f"thunk {self.name}"))

    @cache  # noqa: B019
    def fits(self, parameters: tuple[types.Type, ...], result: types.Type) -> bool:
        """Tells whether the function takes and gives the words that these oRis types have."""
        declared = parameters_of(self.function)
        kernel_types = [*declared.passed().values(), declared.result]
        return [*map(_shape_of, kernel_types)] == [
            None if each.kind == "variable" else (each.file, each.width)
            for each in (*parameters, result)
        ]


_slot_of: Final = cache(occupy_slot)
kernel_native: Final = cache(KernelNative)  # Several signatures may share one function.


def _shape_of(type: Type) -> tuple[int, int] | None:
    """Returns the file and the width of a kernel type's values, or None for `Words`."""
    if type == WORDS:
        return None
    file = REFS if isinstance(type, Pointer) else FLOATS if "double" in type.scalars else INTS
    return file, len(type.scalars)


def pack_shapes(parameters: Sequence[types.Type], result: types.Type) -> int:
    """Returns what a thunk must know about a call to find its `Words`."""
    shaped = enumerate([result, *parameters][:_MAX_SHAPES])
    return sum(each.file + 4 * each.width << _SHAPE_BITS * at for at, each in shaped)


@inline
def _take(heap: Heap, window: Window, file: int, width: int) -> tuple[Words, Window]:
    ints, floats, refs = window
    size = WORD_BYTES * width
    rest = (
        ints + size * (file == INTS),
        floats + size * (file == FLOATS),
        refs + size * (file == REFS),
    )
    return load_words(heap.at(Buffer[int], window[file]), 0, width), rest


@inline
def _put(heap: Heap, window: Window, file: int, width: int, value: Words) -> None:
    store_words(heap.at(Buffer[int], window[file]), 0, value, width)


@inline
def _unpack_shape(shapes: int, index: int) -> tuple[int, int]:
    shape = shapes >> _SHAPE_BITS * index
    return shape & 3, shape >> 2 & 3


def _emit_application(builder: Any, native: Value, window: Value, shapes: Value) -> Value:
    assert isinstance(native.type, Static)
    declared, heap = parameters_of(native.type.value), Value(FixedPointer(Heap))

    def shape(type: Type, index: int) -> list[Value]:
        if known := _shape_of(type):
            return [Value(Static(each)) for each in known]
        unpacked = builder.apply(_unpack_shape, shapes, Value(Static(index)))
        return [Value(INT, (each,)) for each in unpacked.operands]

    arguments, rest = {name: Value(type) for name, type in declared.types.items()}, window
    for index, (name, type) in enumerate(declared.passed().items(), 1):
        taken = builder.apply(_take, heap, rest, *shape(type, index)).operands
        arguments[name] = from_words(builder, type, taken[:3])
        rest = Value(Tuple((INT,) * 3), taken[3:])
    result = builder.apply(native.type.value, *arguments.values())
    if declared.result != VOID:
        words = Value(WORDS, (*to_words(builder, result), "0", "0")[:3])
        builder.apply(_put, heap, window, *shape(declared.result, 0), words)
    builder.may_fail = True  # Every function in the code table returns that flag.
    return Value(VOID)


@intrinsic(_emit_application)
def _apply(native: Callable[..., Any], window: Window, shapes: int) -> None:
    """Calls a function with the arguments in a window, and leaves its result there."""


@noinline
def _thunk(
    native: Callable[..., Any], ints: int, floats: int, refs: int, shapes: int, unused: int
) -> int:
    _apply(native, (ints, floats, refs), shapes)
    return 0
