"""This module holds the quotas on users' code, and the accounts of what each user has used."""

from typing import Final

from oris.server.kernel.memory import Memory
from oris.server.kernel.records import Record, Singleton

UNLIMITED: Final = 1 << 61  # No count reaches this, and sums with it still fit in 64 bits.


class Account(Record):
    """An account counts what one user's code has used. A run with no users has only the host's."""

    user: int  # 0 is the world's own files.
    spent: int  # Micro-instructions in this cycle.
    flows: int  # The live flows that the user's code has started.
    objects: int  # The live instances that the user's code has made.
    allocated: int  # Bytes since the heap was last measured, garbage included.
    deferred: int  # Turns put off in this cycle.
    out_of_memory: bool  # The user filled the heap, and gets no more until some is free.


class ResourceLimits(Singleton, slot=1):
    """Resource limits bound the work of a turn, the world's memory and what each user may use."""

    turn: int  # The micro-instructions of one turn.
    heap_bytes: int  # The bytes of the whole heap.
    allocation: int  # The bytes of one allocation.
    text: int  # The characters of one edit.
    cycle: int  # The least share of the world's own code. The meter may fit a larger one.
    # The next three apply to each user. A share is the micro-instructions of one cycle.
    share: int
    flows: int
    objects: int

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.turn = self.allocation = self.text = self.share = UNLIMITED
        self.cycle = self.flows = self.objects = UNLIMITED
        self.heap_bytes = 4 << 30

    def has_quotas(self) -> bool:
        """Tells whether users have quotas, as they do on a server."""
        return self.share != UNLIMITED
