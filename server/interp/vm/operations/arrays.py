"""This module defines the instructions that make containers, and those on arrays."""

from typing import Final

from oris.server.interp.vm.arrays import Array, empty_array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.descriptors import ARRAY_KIND, MAP_KIND, Descriptor
from oris.server.interp.vm.operations.table import frame_operation, operation
from oris.server.interp.vm.routine import StackFrame, Step
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import REFS
from oris.server.interp.vm.values import CONTAINER_BYTES, zero_word
from oris.server.interp.vm.words import WORD_BYTES, Words, load_words, store_words
from oris.server.kernel.directives import inline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.lists import List
from oris.server.kernel.records import DistinctWords

CONTAINER_WORK: Final = 6  # Making an array or a map costs this many micro-instructions.


class _Elements(DistinctWords):
    """These are the words of an array's elements."""


@inline
def _elements(array: Array) -> _Elements:
    return array.at(_Elements, array.items.address)


@operation("new_container")
def new_container(state: VmState, constant: Descriptor) -> int:
    state.charge(CONTAINER_BYTES)
    state.spend_little(CONTAINER_WORK)
    return zero_word(constant)


@frame_operation("fill")
def fill(state: VmState, frame: StackFrame, step: Step) -> None:
    """Makes `new T[n][m]`, one level of rows at a time.

    A size is capped before it is multiplied, so that the charge cannot overflow.
    """
    type, sizes = state.at(Descriptor, step.d), state.at(Array, frame.words[step.b])
    outermost, rows = empty_array(type), new(state, List[Array])
    rows.append(outermost)
    for level in range(sizes.length):
        size, element = sizes.items[level], type.element
        if size < 0:
            raise Fault(f"an array cannot have size {size}")
        has_rows = element.kind in (ARRAY_KIND, MAP_KIND)
        count = min(min(size, 1 << 36) * len(rows), 1 << 36)
        item_bytes = WORD_BYTES * element.width + CONTAINER_BYTES * has_rows
        state.charge_now(count * item_bytes)
        state.spend(CONTAINER_WORK + count * (CONTAINER_WORK if has_rows else element.width))
        inner = new(state, List[Array])
        for row in rows:
            row.reallocate(size)
            row.length = size
            for at in range(size if element.file == REFS else 0):
                row.items[at] = zero_word(element)
                if level + 1 < sizes.length and element.kind == ARRAY_KIND:
                    inner.append(state.at(Array, row.items[at]))
        rows, type = inner, element
    frame.words[step.a] = outermost.address


@operation("push")
def push(state: VmState, array: Array, value: Words, width: int) -> None:
    state.charge(WORD_BYTES * width)
    array.append(value, width)


def charge_for_copy(state: VmState, array: Array) -> None:
    """Charges as if the elements were copied now. Whether they ever are depends on the past."""
    state.charge(CONTAINER_BYTES + WORD_BYTES * array.words())
    state.spend(CONTAINER_WORK + array.length // 16)


@operation("copy")
def copy(state: VmState, array: Array) -> Array:
    charge_for_copy(state, array)
    return array.copy()


@operation("get_element_int get_element_floats get_element_ref")
def get_element(array: Array, index: int, width: int) -> Words:
    array.check_index(index)
    return load_words(_elements(array), index * width, width)


@inline
def set_own_element(state: VmState, array: Array, index: int, value: Words, width: int) -> None:
    """Leaves a shared array to the interpreter, since a call would make LLVM reload everything."""
    array.check_index(index)
    if index < array.shared:
        state.leave_to_interpreter()
    store_words(_elements(array), index * width, value, width)


@operation("set_element_int set_element_floats set_element_ref", special=set_own_element)
def set_element(array: Array, index: int, value: Words, width: int) -> None:
    array.check_index(index)
    if index < array.shared:
        array.unshare()
    store_words(_elements(array), index * width, value, width)


@operation("next")
def next_element(array: Array, index: int, width: int) -> tuple[Words, int, bool]:
    if not is_index(index, array.length):
        return (0, 0, 0), index, False
    return load_words(_elements(array), index * width, width), index + 1, True
