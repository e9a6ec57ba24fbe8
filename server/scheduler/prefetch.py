"""Brings what the next few turns need into the cache.

In a large world each turn would wait for its flow, then for that flow's owner, and so on. Short
loops over several turns let the processor fetch for all of them at once.
"""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance

GROUP_SIZE: Final = 16  # A power of two.
MIN_FLOWS: Final = 1000  # So few stay in the cache anyway.


class Prefetcher:
    def __init__(self) -> None:
        self.sink = 0.0  # Of no use, but that the compiler must keep the reads that it sums.

    def prefetch(self, batch: list[Flow], start: i64) -> None:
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
        """For the layers above."""
