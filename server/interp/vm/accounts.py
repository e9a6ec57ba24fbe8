"""This module holds the quotas on users' code, and the accounts of what each user has used."""

from typing import Final

from mypy_extensions import i64

UNLIMITED: Final = 1 << 61  # No count reaches this, and sums with it still fit in an i64.


class Account:
    """An account counts what one user's code has used. A run with no users has only the host's."""

    def __init__(self, user: i64) -> None:
        self.user = user  # 0 is the world's own files.
        self.spent: i64 = 0  # Micro-instructions in this cycle.
        self.flows: i64 = 0  # The live flows that the user's code has started.
        self.objects: i64 = 0  # The live instances that the user's code has made.
        self.allocated: i64 = 0  # Bytes since the heap was last measured, garbage included.
        self.out_of_memory = False  # The user filled the heap, and gets no more until some is free.
        self.deferred: i64 = 0  # Turns put off in this cycle.


class ResourceLimits:
    """Resource limits bound the work of a turn, the world's memory and what each user may use."""

    def __init__(self) -> None:
        self.turn: i64 = UNLIMITED  # The micro-instructions of one turn.
        self.memory: i64 = 4 << 30  # The bytes of the whole heap.
        self.allocation: i64 = UNLIMITED  # The bytes of one allocation.
        self.text: i64 = UNLIMITED  # The characters of one edit.
        # The next three apply to each user. A share is the micro-instructions of one cycle.
        self.share: i64 = UNLIMITED
        self.flows: i64 = UNLIMITED
        self.objects: i64 = UNLIMITED

    def has_quotas(self) -> bool:
        """Tells whether users have quotas, as they do on a server."""
        return self.share != UNLIMITED
