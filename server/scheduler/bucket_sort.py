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
            for place in range(count):
                order[place] = place
        elif not self._distribute(count):
            self._fallback_sort(count)
            return
        for last in range(1, count):
            place, at = order[last], last
            key = keys[place]
            while at > 0 and keys[order[at - 1]] > key:
                order[at] = order[at - 1]
                at -= 1
            order[at] = place

    def _distribute(self, count: i64) -> bool:
        """Into as many even bins as there are keys. False if that leaves too much to insertion."""
        keys, order, ends = self.keys, self.order, self._ends
        least = most = keys[0]
        for place in range(count):
            least, most = min(least, keys[place]), max(most, keys[place])
            ends[place + 1] = 0
        scale = float(count - 1) / max(most - least, 1e-100)
        moves: i64 = 0
        ends[0] = 0
        for place in range(count):
            bin = _bucket(keys[place], least, scale) + 1
            moves += ends[bin]
            ends[bin] += 1
        if moves > _MAX_MOVES * count:
            return False
        for bin in range(1, count):
            ends[bin] += ends[bin - 1]
        for place in range(count):
            bin = _bucket(keys[place], least, scale)
            order[ends[bin]] = place
            ends[bin] += 1
        return True

    def _fallback_sort(self, count: i64) -> None:
        keys = [self.keys[place] for place in range(count)]
        for at, place in enumerate(sorted(range(len(keys)), key=keys.__getitem__)):
            self.order[at] = place


def _bucket(key: float, least: float, scale: float) -> i64:
    return i64((key - least) * scale)
