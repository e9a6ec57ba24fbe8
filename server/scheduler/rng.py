"""This module is the world's one source of random numbers, which is the same on every machine."""

from typing import Final, TypeVar

from mypy_extensions import i64

from oris.server.interp.vm.integers import MAX_INT, shift_unsigned, wrap

# These are SplitMix64's published constants, as signed words. Its shifts are in `bits`.
_INCREMENT: Final = -0x61C8864680B583EB
_FIRST_MIXER: Final = -0x40A7B892E31B1A47
_SECOND_MIXER: Final = -0x6B2FB644ECCEEE15

T = TypeVar("T")


class Rng:
    """An RNG is a SplitMix64 random number generator, whose whole state is a 64-bit counter."""

    def __init__(self, state: i64) -> None:
        self.state = state

    def bits(self) -> i64:
        """Advances the generator, and returns 64 random bits."""
        self.state = word = wrap(self.state + _INCREMENT)
        word = wrap((word ^ shift_unsigned(word, 30)) * _FIRST_MIXER)
        word = wrap((word ^ shift_unsigned(word, 27)) * _SECOND_MIXER)
        return word ^ shift_unsigned(word, 31)

    def fraction(self) -> float:
        """Returns a uniform float in [0, 1), made from the top 53 bits, which a float can hold."""
        return float(shift_unsigned(self.bits(), 11)) * 1.1102230246251565e-16  # 2 ** -53

    def below(self, count: i64) -> i64:
        """Returns a uniform int in [0, count). Rejection sampling keeps it free of bias."""
        if count <= 0x7FFFFFFF:  # Its product with 32 random bits fits in an i64.
            while True:  # Lemire's method, which seldom divides.
                product = shift_unsigned(self.bits(), 32) * count
                low = product & 0xFFFFFFFF
                if low >= count or low >= 0x100000000 % count:
                    return product >> 32
        while True:
            draw = self.bits() & MAX_INT
            if draw - draw % count <= MAX_INT - count + 1:  # Refuses the last, partial run.
                return draw % count

    def shuffle(self, items: list[T]) -> None:
        """Shuffles a list in place, by the Fisher-Yates method."""
        last: i64 = len(items) - 1
        while last > 0:
            other = self.below(last + 1)
            items[last], items[other] = items[other], items[last]
            last -= 1
