"""The engine's own sin, exp, log and kin are within an ulp of the C library's."""

import itertools
import math
import random

import pytest

import oris
from tests.support import world_of

SPECIAL = [0.0, 1.0, 0.5, 2.0, 3.0, 5e-324, 1e-300, 1e22, 1.7e308, 709.7, 745.0, math.pi, math.inf]
SPECIAL += [*(-x for x in SPECIAL), math.nan]


def wide(rng):
    return rng.choice([-1, 1]) * 10 ** rng.uniform(-300, 300)


def near(size):
    return lambda rng: rng.uniform(-size, size)


def quarter_turns(rng):
    return rng.randrange(1, 10 ** rng.randrange(1, 12)) * math.pi / 2


def about_one(rng):
    return 1 + rng.uniform(-1, 1) * 10 ** rng.uniform(-16, 0)


DRAWS = {
    **{name: [(near(7),), (wide,), (quarter_turns,)] for name in ("sin", "cos", "tan")},
    **{name: [(near(1),), (wide,), (about_one,)] for name in ("asin", "acos", "atan")},
    "exp": [(near(1),), (near(750),)],
    "log": [(about_one,), (wide,)],
    "atan2": [(near(2), near(2)), (wide, wide)],
    "pow": [(near(9), near(300)), (about_one, near(1e9)), (wide, near(2))],
}


def literal(x):
    return repr(x).replace("inf", "INFINITY").replace("nan", "(INFINITY - INFINITY)")


def reference(name, arguments):
    """Returns the C library's result, or None where the function is not defined."""
    try:
        return getattr(math, name)(*arguments)
    except ValueError:
        return None
    except OverflowError:
        is_odd_power = name == "pow" and arguments[1] % 2 == 1
        return math.copysign(math.inf, arguments[0] if is_odd_power else 1)


def agrees(got, expected):
    if not math.isfinite(expected) or expected == 0:
        return repr(got) == repr(expected)
    return abs(got - expected) <= math.ulp(expected)


def disagreements(name, inputs):
    world = world_of()
    expected = [(arguments, reference(name, arguments)) for arguments in inputs]
    defined = [(arguments, value) for arguments, value in expected if value is not None]
    calls = [f"{name}({', '.join(map(literal, arguments))})" for arguments, _ in defined]
    got = world.eval(f"[{', '.join(calls)}]")
    for arguments in [arguments for arguments, value in expected if value is None][:40]:
        with pytest.raises(oris.RunError, match="is not defined"):
            world.eval(f"{name}({', '.join(map(literal, arguments))})")
    return [
        (call, value, wanted)
        for call, value, (_, wanted) in zip(calls, got, defined, strict=True)
        if not agrees(value, wanted)
    ]


@pytest.mark.parametrize("name", DRAWS)
def test_within_an_ulp(name):
    rng = random.Random(name)
    inputs = [[draw(rng) for draw in draws] for draws in DRAWS[name] for _ in range(300)]
    assert disagreements(name, inputs) == []


@pytest.mark.parametrize("name", DRAWS)
def test_special_cases(name):
    assert disagreements(name, itertools.product(SPECIAL, repeat=len(DRAWS[name][0]))) == []
