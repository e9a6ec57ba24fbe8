"""This module provides a compact map from rising numbers to objects."""

from typing import Generic, TypeVar

from librt.vecs import append, vec
from mypy_extensions import i64

T = TypeVar("T")


class IdMap(Generic[T]):
    """An id map holds a class's live instances, or a world's flows, by number.

    Numbers rise, so a sorted array serves, in a quarter of the memory of a dict. Only items that
    migrate from another region arrive out of order. They wait in a dict until all the values are
    asked for, so that adding one costs no more than a lookup.
    """

    def __init__(self) -> None:
        self.size: i64 = 0
        self._numbers = vec[i64]()
        self._items: list[T | None] = []  # A removal leaves a hole, until holes outnumber items.
        self._unsorted: dict[int, T] = {}

    def add(self, number: i64, item: T) -> None:
        count = len(self._numbers)
        if count > 0 and number <= self._numbers[count - 1]:
            self._unsorted[number] = item
            self.size += 1
            return
        self._numbers = append(self._numbers, number)
        self._items.append(item)
        self.size += 1

    def discard(self, number: i64) -> None:
        index = self._index_of(number)
        if index >= 0 and self._items[index] is not None:
            self._items[index] = None
            self.size -= 1
            if len(self._items) > 2 * self.size + 16:  # The 16 spares a small map frequent work.
                self._compact()
        elif self._unsorted and self._unsorted.pop(number, None) is not None:
            self.size -= 1

    def get(self, number: int) -> T | None:
        index = self._index_of(number) if 0 < number < 1 << 62 else i64(-1)  # It must fit an i64.
        item = None if index < 0 else self._items[index]
        return self._unsorted.get(number) if item is None and self._unsorted else item

    def values(self) -> list[T]:
        """Returns the items, oldest first."""
        if self._unsorted:
            self._compact()
        return [item for item in self._items if item is not None]

    def __getitem__(self, number: int) -> T:
        item = self.get(number)
        if item is None:
            raise KeyError(number)
        return item

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and self.get(number) is not None

    def __len__(self) -> int:
        return int(self.size)

    def _index_of(self, number: i64) -> i64:
        """Returns a number's index or -1, by a binary search with no branch to mispredict."""
        numbers = self._numbers
        low: i64 = 0
        count = len(numbers)
        while count > 1:
            half = count >> 1
            # This adds `half` unless `number` is the smaller, as the shift gives -1 just then.
            low += half & ~((number - numbers[low + half]) >> 63)
            count -= half
        return low if count == 1 and numbers[low] == number else i64(-1)

    def _compact(self) -> None:
        """Removes the holes, and merges the unsorted items in."""
        old_numbers, old_items, unsorted = self._numbers, self._items, self._unsorted
        self._numbers, self._items, self._unsorted = vec[i64](capacity=2 * self.size), [], {}
        self.size = 0
        waiting = sorted(unsorted, reverse=True)
        for index in range(len(old_numbers)):
            item = old_items[index]
            while waiting and waiting[-1] <= old_numbers[index]:
                self.add(waiting[-1], unsorted[waiting[-1]])
                waiting.pop()
            if item is not None:
                self.add(old_numbers[index], item)
