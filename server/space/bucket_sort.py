"""This module is a bucket sort, which takes linear time on keys such as ages and distances."""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i64

_INSERTION_SORT_SIZE: Final = 8  # Up to this size, insertion sort alone is fastest.
_MAX_MOVES: Final = 64  # Past this many moves for each key, a general sort takes over.


class BucketSorter:
    """A bucket sorter keeps its arrays between sorts, so that a sort allocates nothing.

    Call `reserve`, fill `keys`, call `sort` and read `order`.
    """

    def __init__(self) -> None:
        self.keys = vec[float]()
        self.order = vec[i64]()  # The indexes of `keys`, in stable order from the least key.
        self._ends = vec[i64]()  # Each bucket's count, and then its next free place in `order`.

    def reserve(self, count: i64) -> None:
        if count > len(self.keys):
            self.keys = extend(self.keys, vec[float]([0.0] * count))
            self.order = vec[i64]([0] * len(self.keys))
            self._ends = vec[i64]([0] * (len(self.keys) + 1))

    def sort(self, count: i64) -> None:
        """Puts the order of the first `count` keys, which must be finite, in `order`."""
        keys, order = self.keys, self.order
        if count <= _INSERTION_SORT_SIZE:
            for index in range(count):
                order[index] = index
        elif not self._distribute(count):
            self._fallback_sort(count)
            return
        for last in range(1, count):  # An insertion sort, which is fast on keys so nearly sorted.
            index, at = order[last], last
            key = keys[index]
            while at > 0 and keys[order[at - 1]] > key:
                order[at] = order[at - 1]
                at -= 1
            order[at] = index

    def _distribute(self, count: i64) -> bool:
        """Fills `order` bucket by bucket, with `count` buckets that split the keys' range equally.

        It returns False instead if the buckets are so uneven that an insertion sort would be slow.
        """
        keys, order, ends = self.keys, self.order, self._ends
        low = high = keys[0]
        for index in range(count):
            low, high = min(low, keys[index]), max(high, keys[index])
            ends[index + 1] = 0
        scale = float(count - 1) / max(high - low, 1e-100)  # All the keys may be equal.
        moves: i64 = 0
        ends[0] = 0
        for index in range(count):
            bucket = _bucket(keys[index], low, scale) + 1
            moves += ends[bucket]  # At worst, a key passes all before it in its bucket.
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
