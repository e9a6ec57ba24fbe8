"""This module hashes the keys of tables whose contents a program chooses."""

import os
import struct
from typing import Final

from oris.server.kernel.directives import inline
from oris.server.kernel.intrinsics import load_unaligned, multiply_high, wrap
from oris.server.kernel.memory import Memory
from oris.server.kernel.records import Singleton

_GROUP_BITS: Final = 4  # The buckets of this many bits' worth of neighbours share a cache line.
_TOP_BIT: Final = 1 << 31


class Hasher(Singleton, slot=21):
    """The hasher mixes keys with secret numbers, so that nobody can choose keys that collide.

    The secrets are new in each world and are never saved. So no hash may show in a result, an order
    or a price. A hash has 32 bits, of which the highest is set: it is never 0, and the collector
    seldom takes it for an address.
    """

    secrets: tuple[int, int, int]

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.secrets = struct.unpack("3q", os.urandom(24))

    @inline
    def of_word(self, word: int) -> int:
        """Gives numbers that are close together hashes that are too, which saves cache misses."""
        first, second, third = self.secrets
        return _as_hash(_mix(_mix(word >> _GROUP_BITS ^ first, second), third) + word)

    def of_words(self, x: int, y: int, z: int) -> int:
        first, second, third = self.secrets
        return _as_hash(_mix(_mix(_mix(x ^ first, y ^ second) ^ z, second), third))

    def of_bytes(self, address: int, size: int) -> int:
        first, second, third = self.secrets
        mixed = _mix(size ^ first, third)
        for at in range(0, size, 16):
            low = self._load(address + at, size - at)
            mixed = _mix(low ^ second, self._load(address + at + 8, size - at - 8) ^ mixed)
        return _as_hash(_mix(mixed, third))

    @inline
    def _load(self, address: int, count: int) -> int:
        """Returns a word that has only the first `count` of the bytes at an address."""
        return load_unaligned(self, address) & (-1 if count >= 8 else (1 << 8 * max(count, 0)) - 1)


@inline
def _mix(left: int, right: int) -> int:
    """Folds the two halves of a product together, so that each bit depends on all the others."""
    return wrap(left * right) ^ multiply_high(left, right)


@inline
def _as_hash(mixed: int) -> int:
    return mixed & _TOP_BIT - 1 | _TOP_BIT
