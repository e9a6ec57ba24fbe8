"""This module is the world's one source of random numbers, which is the same on every machine."""

from typing import Final, TypeVar

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import MAX_INT, shift_unsigned, wrap
from oris.server.kernel.lists import List
from oris.server.kernel.memory import Memory
from oris.server.kernel.records import Singleton
from oris.server.kernel.units import export

# These are SplitMix64's published constants, as signed words. Its shifts are in `bits`.
_INCREMENT: Final = -0x61C8864680B583EB
_FIRST_MIXER: Final = -0x40A7B892E31B1A47
_SECOND_MIXER: Final = -0x6B2FB644ECCEEE15
_MAX_SMALL_COUNT: Final = 0x7FFFFFFF  # Its product with 32 random bits fits in an int.

T = TypeVar("T")


class Rng(Singleton, slot=9):
    """An RNG is a SplitMix64 random number generator, whose whole state is a 64-bit counter."""

    state: int

    def __init__(self, memory: Memory, state: int) -> None:
        super().__init__(memory)
        self.state = state

    @export
    @inline
    def bits(self) -> int:
        """Advances the generator, and returns 64 random bits."""
        self.state = word = wrap(self.state + _INCREMENT)
        word = wrap((word ^ shift_unsigned(word, 30)) * _FIRST_MIXER)
        word = wrap((word ^ shift_unsigned(word, 27)) * _SECOND_MIXER)
        return word ^ shift_unsigned(word, 31)

    @export
    @inline
    def fraction(self) -> float:
        """Returns a uniform float in [0, 1), made from the top 53 bits, which a float can hold."""
        return float(shift_unsigned(self.bits(), 11)) * 2.0**-53

    @export
    @inline
    def below(self, count: int) -> int:
        """Returns a uniform int in [0, count). Rejection sampling keeps it free of bias."""
        if count > _MAX_SMALL_COUNT:
            return self._below_large(count)
        while True:  # Lemire's method, which seldom divides.
            product = shift_unsigned(self.bits(), 32) * count
            low = product & 0xFFFFFFFF
            if low >= count or low >= 0x100000000 % count:
                return product >> 32

    @noinline
    def _below_large(self, count: int) -> int:
        while True:
            draw = self.bits() & MAX_INT
            if draw - draw % count <= MAX_INT - count + 1:  # Refuses the last, partial run.
                return draw % count

    def shuffle(self, items: List[T]) -> None:
        """Shuffles a list in place, by the Fisher-Yates method."""
        buffer = items.items
        for last in range(len(items) - 1, 0, -1):
            other = self.below(last + 1)
            buffer[last], buffer[other] = buffer[other], buffer[last]
