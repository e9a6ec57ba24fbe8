"""This module prefetches what the next few turns need into the processor's cache.

In a large world each turn would wait for its flow, then for that flow's owner, and so on. Short
loops over several turns let the processor fetch for all of them at once.
"""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance

GROUP_SIZE: Final = 16  # The turns that are prefetched together. It is a power of two.
MIN_FLOWS: Final = 1000  # Up to this many flows stay in the cache anyway.


class Prefetcher:
    """A prefetcher reads a field of each object that a group of turns will use."""

    def __init__(self) -> None:
        self.sink = 0.0  # The reads are summed here, so that the C compiler must keep them.

    def prefetch(self, batch: list[Flow], start: i64) -> None:
        """Touches the objects of the group of turns that begins at `batch[start]`.

        The values mean nothing. Fields far apart in an object are read, to fetch its several cache
        lines.
        """
        end = min(start + GROUP_SIZE, i64(len(batch)))
        for position in range(start, end):
            flow = batch[position]
            self.sink += float(flow.due_cycle ^ flow.depth ^ flow.wake_cycle)
        for position in range(start, end):
            owner = batch[position].owner
            if owner is not None:
                self.sink += float(owner.serial ^ owner.mark)
        for position in range(start, end):
            owner = batch[position].owner
            if owner is not None:
                self.prefetch_instance(owner)

    def prefetch_instance(self, owner: Instance) -> None:
        """Reads what the layers above keep for an instance. They override this."""
