"""This module collects and sorts the results of spatial queries."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from oris.server.interp.vm.heap import Instance
from oris.server.space.body import Body
from oris.server.space.bucket_sort import BucketSorter

_MAX_RETAINED: Final = 10_000  # A larger buffer is dropped, to free one huge query's memory.


class QueryResults:
    """Query results are a buffer that every query reuses, so that none grows a list of its own."""

    def __init__(self) -> None:
        self.count: i64 = 0
        self.instances: list[object] = []
        self.distances = vec[float]()
        self.sorter = BucketSorter()  # A query that will be sorted puts its serials in `keys`.
        self._sink = 0.0  # Prefetches are summed here, so that the C compiler keeps the reads.

    def clear(self) -> "QueryResults":
        if self.count > _MAX_RETAINED:
            self.instances, self.distances, self.sorter = [], vec[float](), BucketSorter()
        self.count = 0
        return self

    def add(self, instance: object) -> None:
        """Adds a result with no serial or distance, so only `as_found` may return it."""
        count = self.count
        if count == len(self.distances):
            self.reserve(1)
        self.instances[count] = instance
        self.count = count + 1

    def reserve(self, more: i64) -> None:
        while len(self.distances) < self.count + more:
            self.instances.append(None)
            self.distances = append(self.distances, 0.0)
        self.sorter.reserve(len(self.distances))

    def prefetch_bodies(self, start: i64) -> None:
        """Reads the bodies that the caller will need, so that their cache misses overlap."""
        for index in range(start, self.count):
            body = self.instance(index).body
            if isinstance(body, Body):
                self._sink += body.position[0]

    def instance(self, index: i64) -> Instance:
        instance = self.instances[index]
        assert isinstance(instance, Instance)
        return instance

    def as_found(self) -> list[object]:
        """Returns the results unsorted. An empty result is the shared list `NO_REFS`."""
        return [] if self.count == 0 else self.instances[: self.count]

    def oldest_first(self) -> list[object]:
        if self.count < 2:
            return self.as_found()
        self.sorter.sort(self.count)
        found, order = self.as_found(), self.sorter.order
        for at in range(self.count):
            found[at] = self.instances[order[at]]
        return found

    def nearest_first(self) -> list[object]:
        """Returns the results by distance, the oldest first among those that are equally near."""
        found, sorter = self.oldest_first(), self.sorter
        if self.count >= 2:
            for at in range(self.count):
                sorter.keys[at] = self.distances[sorter.order[at]]
                self.instances[at] = found[at]
            sorter.sort(self.count)
            for at in range(self.count):
                found[at] = self.instances[sorter.order[at]]
        return found
