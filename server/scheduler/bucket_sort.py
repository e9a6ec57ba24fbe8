"""Sorts by numbers that are spread fairly evenly, such as ages and distances, in linear time."""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i64

_INSERTION_SORT_SIZE: Final = 8  # Insertion alone is best.
_MAX_MOVES: Final = 64  # For each key, past which a general sort takes over.


class BucketSorter:
    """Keeps its arrays from one sort to the next, so that a sort allocates nothing."""

    def __init__(self) -> None:
        self.keys = vec[float]()
        self.order = vec[i64]()  # The places in `keys`, from the least key. Ties keep their order.
        self._ends = vec[i64]()

    def reserve(self, count: i64) -> None:
        if count > len(self.keys):
            self.keys = extend(self.keys, vec[float]([0.0] * count))
            self.order = vec[i64]([0] * len(self.keys))
            self._ends = vec[i64]([0] * (len(self.keys) + 1))

    def sort(self, count: i64) -> None:
        """Of the first `count` keys, which are finite."""
        keys, order = self.keys, self.order
        if count <= _INSERTION_SORT_SIZE:
            for index in range(count):
                order[index] = index
        elif not self._distribute(count):
            self._fallback_sort(count)
            return
        for last in range(1, count):
            index, at = order[last], last
            key = keys[index]
            while at > 0 and keys[order[at - 1]] > key:
                order[at] = order[at - 1]
                at -= 1
            order[at] = index

    def _distribute(self, count: i64) -> bool:
        """Into as many even bins as there are keys. False if that leaves too much to insertion."""
        keys, order, ends = self.keys, self.order, self._ends
        low = high = keys[0]
        for index in range(count):
            low, high = min(low, keys[index]), max(high, keys[index])
            ends[index + 1] = 0
        scale = float(count - 1) / max(high - low, 1e-100)
        moves: i64 = 0
        ends[0] = 0
        for index in range(count):
            bucket = _bucket(keys[index], low, scale) + 1
            moves += ends[bucket]
            ends[bucket] += 1
        if moves > _MAX_MOVES * count:
            return False
        for bucket in range(1, count):
            ends[bucket] += ends[bucket - 1]
        for index in range(count):
            bucket = _bucket(keys[index], low, scale)
            order[ends[bucket]] = index
            ends[bucket] += 1
        return True

    def _fallback_sort(self, count: i64) -> None:
        keys = [self.keys[index] for index in range(count)]
        for at, index in enumerate(sorted(range(len(keys)), key=keys.__getitem__)):
            self.order[at] = index


def _bucket(key: float, low: float, scale: float) -> i64:
    return i64((key - low) * scale)
