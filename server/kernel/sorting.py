"""This module has the kernel's one sort, a stable merge sort of pairs."""

from collections.abc import Callable
from typing import Final, TypeAlias

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.intrinsics import MAX_INT, bits_of
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer

Keyed: TypeAlias = tuple[int, int]  # A key, and anything that fits in a word, such as an address.
# An order tells whether one pair comes before another. It is given the list, and so their world.
Order: TypeAlias = Callable[[List[Keyed], Keyed, Keyed], bool]
_RUN: Final = 12  # Runs of this length are sorted by insertion.


def float_key(value: float) -> int:
    """Returns an int that sorts as the float does. The two zeros get the same one."""
    bits = bits_of(value + 0.0)
    return bits ^ bits >> 63 & MAX_INT


def sort_by_key(pairs: List[Keyed]) -> None:
    """Sorts by the keys. It first looks whether they are in order, as the engine's often are."""
    at = 1
    while at < len(pairs) and pairs[at - 1][0] <= pairs[at][0]:
        at += 1
    if at < len(pairs):
        sort_by(pairs, _has_lower_key)


@inline
def _has_lower_key(pairs: List[Keyed], one: Keyed, other: Keyed) -> bool:
    return one[0] < other[0]


@noinline
def sort_by(pairs: List[Keyed], is_before: Order) -> None:
    count, source = len(pairs), pairs.items
    for at in range(1, count):
        pair, first = source[at], at - at % _RUN
        place = at
        while place > first and is_before(pairs, pair, source[place - 1]):
            source[place] = source[place - 1]
            place -= 1
        source[place] = pair
    if count <= _RUN:
        return
    target, width = new_buffer(pairs, Buffer[Keyed], count), _RUN
    while width < count:
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            _merge(pairs, is_before, target, start, middle, end)
        pairs.items, target, width = target, pairs.items, 2 * width
    pairs.capacity = count


def _merge(
    pairs: List[Keyed], is_before: Order, target: Buffer[Keyed], start: int, middle: int, end: int
) -> None:
    source, left, right, at = pairs.items, start, middle, start
    while left < middle and right < end:  # It has no branch on the keys, which would mispredict.
        takes_right = is_before(pairs, source[right], source[left])
        target[at] = source[right if takes_right else left]
        left, right, at = left + (not takes_right), right + takes_right, at + 1
    rest = left if left < middle else right
    for offset in range(end - at):
        target[at + offset] = source[rest + offset]
