"""This module has the kernel's one sort, a stable merge sort of pairs by their first item."""

from typing import Final, TypeAlias

from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.intrinsics import MAX_INT, bits_of
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer

Keyed: TypeAlias = tuple[int, int]  # A key, and anything that fits in a word, such as an address.
_RUN: Final = 12  # Runs of this length are sorted by insertion.


def float_key(value: float) -> int:
    """Returns an int that sorts as the float does. The two zeros get the same one."""
    bits = bits_of(value + 0.0)
    return bits ^ bits >> 63 & MAX_INT


@noinline
def sort_by_key(pairs: List[Keyed]) -> None:
    count, source = len(pairs), pairs.items
    for at in range(1, count):
        pair, first = source[at], at - at % _RUN
        place = at
        while place > first and source[place - 1][0] > pair[0]:
            source[place] = source[place - 1]
            place -= 1
        source[place] = pair
    if count <= _RUN:
        return
    target, width = new_buffer(pairs, Buffer[Keyed], count), _RUN
    while width < count:
        for start in range(0, count, 2 * width):
            _merge(source, target, start, min(start + width, count), min(start + 2 * width, count))
        source, target, width = target, source, 2 * width
    pairs.items, pairs.capacity = source, count


def _merge(source: Buffer[Keyed], target: Buffer[Keyed], start: int, middle: int, end: int) -> None:
    left, right, at = start, middle, start
    while left < middle and right < end:  # It has no branch on the keys, which would mispredict.
        takes_right = source[right][0] < source[left][0]
        target[at] = source[right if takes_right else left]
        left, right, at = left + (not takes_right), right + takes_right, at + 1
    rest = left if left < middle else right
    for offset in range(end - at):
        target[at + offset] = source[rest + offset]
