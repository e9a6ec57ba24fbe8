"""Numbers are written and read exactly as Python does it."""

import math
import random
import struct

import pytest

from oris.server.interp.vm import decimals
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.text_builder import TextBuilder
from oris.server.interp.vm.texts import Text
from oris.server.kernel.heap import new
from oris.server.kernel.units import export

COUNT = 5000


@export
def write_numbers(out: TextBuilder, whole: int, real: float) -> None:
    out.clear()
    decimals.write_int(out, whole)
    out.add(ord(" "))
    decimals.write_float(out, real)


@export
def write_fixed(out: TextBuilder, value: float, digits: int) -> bool:
    out.clear()
    return decimals.try_write_fixed(out, value, digits)


@export
def read_numbers(text: Text) -> tuple[tuple[int, bool], tuple[float, bool]]:
    return decimals.try_read_int(text), decimals.try_read_float(text)


@pytest.fixture(scope="module")
def state():
    return VmState()


def floats(rng):
    for power in [
        *(2.0**n for n in range(-1074, 1024)),
        *(float(f"1e{n}") for n in range(-323, 309)),
    ]:
        yield from (math.nextafter(power, 0), power, -math.nextafter(power, math.inf))
    yield from (0.0, -0.0, 1.7976931348623157e308, 9007199254740993.0, 5e22, 1e23)
    for _ in range(COUNT):
        (any_bits,) = struct.unpack("d", rng.randbytes(8))
        yield from filter(
            math.isfinite, [any_bits, round(rng.uniform(-1e3, 1e3), rng.randrange(9))]
        )


def test_ints_and_floats_are_written_as_repr_writes_them(state):
    rng, out = random.Random(1), new(state, TextBuilder)
    edges = [-(1 << 63), (1 << 63) - 1, *(10**n - less for n in range(19) for less in (0, 1))]
    for real in floats(rng):
        whole = edges.pop() if edges else rng.randrange(-(1 << 63), 1 << 63) >> rng.randrange(64)
        write_numbers(out, whole, real)
        assert str(out) == f"{whole} {real!r}"


def test_fixed_rounds_the_exact_value_and_halves_to_even(state):
    rng, out = random.Random(2), new(state, TextBuilder)
    for _ in range(COUNT):
        digits, whole = rng.randrange(19), rng.randrange(-(10**14), 10**14) >> rng.randrange(48)
        near_half = float(f"{whole}5e-{digits + 1}")
        for value in (
            near_half,
            math.nextafter(near_half, 0),
            whole / 10**digits,
            0.5 ** (digits + 1),
        ):
            assert write_fixed(out, value, digits)
            assert str(out) == f"{value:z.{digits}f}"
    for value, digits in (1e16, 0), (0.1, 19), (1e-30, 100), (math.inf, 1), (math.nan, 1):
        assert not write_fixed(out, value, digits)


def test_plain_numbers_are_read_exactly_and_nearly_always_in_the_kernel(state):
    rng, read = random.Random(3), 0
    for _ in range(COUNT):
        digits, point = str(rng.randrange(10**18) >> rng.randrange(60)).zfill(5), rng.randrange(5)
        text = rng.choice(["", "-"]) + (f"{digits[:point]}.{digits[point:]}" if point else digits)
        (whole, is_int), (real, is_float) = read_numbers(state.texts.of(text))
        assert is_int == (point == 0)
        assert not is_int or whole == int(text)
        assert not is_float or repr(real) == repr(float(text))
        read += is_float
    assert read > 0.95 * COUNT


@pytest.mark.parametrize(
    "text", ["", "-", ".", "1.", "1.2.3", "1e3", " 1", "--1", "9" * 19, "\u0661"]
)
def test_other_forms_are_left_to_the_parser(state, text):
    (_, is_int), (_, is_float) = read_numbers(state.texts.of(text))
    assert not is_int
    assert not is_float
