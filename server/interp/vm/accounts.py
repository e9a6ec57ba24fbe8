"""What each user's code has used, and may use. A run with no users has only the host's account."""

from typing import Final

from mypy_extensions import i64

UNLIMITED: Final = 1 << 61


class Account:
    def __init__(self, user: i64) -> None:
        self.user = user  # 0 is the world's own files.
        self.spent: i64 = 0  # Micro-instructions in this cycle.
        self.flows: i64 = 0
        self.objects: i64 = 0
        self.allocated: i64 = 0  # Bytes since the last audit, garbage included.
        self.out_of_memory = False  # The user filled the heap, and gets no more until some is free.
        self.deferred: i64 = 0  # Turns put off in this cycle.


class ResourceLimits:
    def __init__(self) -> None:
        self.turn: i64 = UNLIMITED
        self.memory: i64 = 4 << 30
        self.allocation: i64 = UNLIMITED  # Bytes at once.
        self.text: i64 = UNLIMITED  # Characters in one edit.
        # Each user's.
        self.share: i64 = UNLIMITED
        self.flows: i64 = UNLIMITED
        self.objects: i64 = UNLIMITED

    def has_quotas(self) -> bool:
        """Whether the world is on a server."""
        return self.share != UNLIMITED
