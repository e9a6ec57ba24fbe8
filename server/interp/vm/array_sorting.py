"""This module sorts an array by the numbers or the strings in another, or in itself."""

import math
from typing import Final

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.descriptors import STRING_KIND
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import MAX_NARROW, Text
from oris.server.interp.vm.types import FLOATS
from oris.server.interp.vm.words import load_words
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT, bit_length, float_of
from oris.server.kernel.lists import List
from oris.server.kernel.sorting import Keyed, float_key, sort_by, sort_by_key

_PREFIX_LENGTH: Final = 7  # The bytes of this many characters make an int that is not negative.
_INDEX_SHIFT: Final = 32  # Below an element's index, a pair has the address of its string.


@noinline
def sort_by_keys(state: VmState, array: Array, keys: Array) -> None:
    """Sorts stably, and charges for it. There must be a key for each element."""
    count, has_strings = keys.length, keys.descriptor.element.kind == STRING_KIND
    levels = bit_length(count) + 1
    state.spend(10 + count * levels * (3 if has_strings else 1))
    array.check_writable()
    pairs = new(state, List[Keyed])
    pairs.reserve(count)
    if has_strings:
        byte_count = 0
        for index in range(count):
            text = state.at(Text, keys.items[index])
            pairs.append((_prefix_key(text), index << _INDEX_SHIFT | text.address))
            byte_count += text.byte_count
        state.spend(byte_count // 32 * levels)
        sort_by(pairs, _is_text_before)
    else:
        for index in range(count):
            pairs.append((_number_key(keys, index), index << _INDEX_SHIFT))
        sort_by_key(pairs)
    unsorted, width = array.items, array.width
    array.reallocate(count)
    for index in range(count):
        array.store(index, load_words(unsorted, (pairs[index][1] >> _INDEX_SHIFT) * width, width))


@inline
def _number_key(keys: Array, index: int) -> int:
    """Puts every nan last, since its sign differs from one processor to another."""
    word = keys.items[index * keys.width]
    if keys.file != FLOATS:
        return word
    return MAX_INT if math.isnan(float_of(word)) else float_key(float_of(word))


@inline
def _prefix_key(text: Text) -> int:
    """Returns a number that orders a text by its start, which settles most comparisons."""
    key = 0
    for at in range(min(text.length, _PREFIX_LENGTH)):
        character = min(text.character(at), MAX_NARROW)
        key |= character << 8 * (_PREFIX_LENGTH - 1 - at)
        if (
            character == MAX_NARROW
        ):  # It stands for all higher ones too, so what follows is no guide.
            break
    return key


@inline
def _is_text_before(pairs: List[Keyed], one: Keyed, other: Keyed) -> bool:
    if one[0] != other[0]:
        return one[0] < other[0]
    return pairs.at(Text, one[1]).is_before(pairs.at(Text, other[1]))
