"""This module provides a compact map from rising numbers to the records that have them."""

from typing import Final, Generic, Protocol, TypeVar

from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import u32
from oris.server.kernel.units import export_generic

_MAX_UNSORTED: Final = 1024


class Numbered(Protocol):
    """A numbered record can be in one id map, which keeps two flags in it."""

    address: int
    number: int
    is_listed: bool  # It is in the map.
    is_placed: bool  # It is in the map's list, even if it has been discarded since.


T = TypeVar("T", bound=Numbered)


class IdMap(Record, Generic[T]):
    """An id map holds a class's live instances, or a world's flows, by number.

    Numbers rise, so a sorted list serves. Discarding an item only clears its flag, until most of
    the list is discarded. Only items that migrate from another region arrive out of order, and they
    wait at the end until there are many.
    """

    size: int
    items: List[T]
    sorted_count: u32  # So many of `items` are in order.
    last_number: int  # That of the last of those.

    @export_generic
    def add(self, item: T) -> None:
        item.is_listed = True
        self.size += 1
        if not item.is_placed:
            item.is_placed = True
            if self.sorted_count == len(self.items) and item.number > self.last_number:
                self.sorted_count, self.last_number = self.sorted_count + 1, item.number
            self.items.append(item)
            if len(self.items) > self.sorted_count + _MAX_UNSORTED:
                self.compact()

    @export_generic
    def discard(self, item: T) -> None:
        if item.is_listed:
            item.is_listed = False
            self.size -= 1
            if len(self.items) > 2 * self.size + 16:  # The 16 spares a small map frequent work.
                self.compact()

    @export_generic
    def get(self, number: int) -> T | None:
        items, low, count = self.items, 0, self.sorted_count
        while count > 1:  # A binary search with no branch to mispredict.
            half = count >> 1
            low += half * (items[low + half].number <= number)
            count -= half
        if count == 1 and items[low].number == number and items[low].is_listed:
            return items[low]
        for at in range(self.sorted_count, len(items)):
            if items[at].number == number and items[at].is_listed:
                return items[at]
        return None

    @export_generic
    def in_order(self) -> List[T]:
        """Returns the map's own list, with just its items, oldest first. Do not change it."""
        if self.size != len(self.items) or self.size != self.sorted_count:
            self.compact()
        return self.items

    @noinline
    def compact(self) -> None:
        """Drops the discarded items, and sorts the others in."""
        items, is_sorted, kept = self.items, self.sorted_count == len(self.items), 0
        for at in range(len(items)):
            item = items[at]
            items[kept], item.is_placed = item, item.is_listed
            kept += item.is_listed
        items.length = self.sorted_count = kept
        items.shrink()
        if not is_sorted:
            pairs = new(self, List[Keyed])
            for item in items:
                pairs.append((item.number, item.address))
            sort_by_key(pairs)
            for at in range(kept):
                items[at] = self.at(type(items[at]), pairs[at][1])  # type: ignore[type-var]
        self.last_number = items[kept - 1].number if kept else 0

    # The rest is for Python alone.

    def values(self) -> list[T]:
        """Returns the items, oldest first."""
        return list(self.in_order())

    def __getitem__(self, number: int) -> T:
        item = self.get(number)
        if item is None:
            raise KeyError(number)
        return item

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and self.get(number) is not None

    def __len__(self) -> int:
        return self.size


M = TypeVar("M", bound=IdMap)  # type: ignore[type-arg]


def new_id_map(world: Record, kind: type[M]) -> M:
    made = new(world, kind)
    made.items = new(world, List[kind.arguments[0]])  # type: ignore[name-defined]
    return made
