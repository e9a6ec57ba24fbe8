"""This module has oRis's types and values as the evaluator sees them. It uses nothing of oris.

A vector is a tuple, an array a list, a map a dict and NONE is None. In the text of a program, `$`
stands for the suffix that keeps its names apart from those of the others in its world.
"""

import json
import math

OBJECT = "A$"  # This class is the root of each program's hierarchy.
SCALARS = ("int", "float", "bool", "string")
VECTORS = ("vec2", "vec3")
ARRAYS = tuple(f"{each}[]" for each in (*SCALARS, *VECTORS, OBJECT, "int[]"))
MAPS = {
    f"map<{key}, {value}>": (key, value)
    for key, value in [("int", "string"), ("string", "float"), ("int", "vec3"), ("int", "int[]")]
} | {f"map<{OBJECT}, int>": (OBJECT, "int"), f"map<string, {OBJECT}>": ("string", OBJECT)}
MAX_LENGTH = 500


class Failed(Exception):
    """This exception is a run-time error. Its text is a part of the engine's message."""


class Discarded(Exception):
    """This exception drops a program that does too much, or that the contract leaves open."""


def require(condition, message):
    if not condition:
        raise Failed(message)


def small(value):
    if len(value) > MAX_LENGTH:
        raise Discarded
    return value


def wrap(n):
    return (n + 2**63) % 2**64 - 2**63


def truncate(x):
    require(-(2.0**63) <= x < 2.0**63, "out of range for an int")
    return int(x)


def in_range(sequence, index):
    require(0 <= index < len(sequence), f"index {index} is out of range")
    return index


def entry(table, key):
    require(key in table, "has no key")
    return table[key]


def equal(a, b):
    """Compares as `==` does. Python's own would find a nan in a tuple equal to itself."""
    if isinstance(a, tuple):
        return all(map(equal, a, b))
    return a is b if isinstance(a, list | dict) else a == b


def text_of(value, nested=False):
    match value:
        case None:
            return "NONE"
        case bool():
            return str(value).lower()
        case str() if nested:
            return json.dumps(value, ensure_ascii=False)
        case list():
            return small(f"[{', '.join(text_of(each, True) for each in value)}]")
        case dict():
            pairs = (f"{text_of(key, True)}: {text_of(each, True)}" for key, each in value.items())
            return small(f"{{{', '.join(pairs)}}}")
    return str(value)


def source_of(value):
    """Returns an expression for a scalar, in brackets if it has a sign or an operator."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"inf": "INFINITY", "-inf": "(-INFINITY)", "nan": "(INFINITY * 0)"}[str(value)]
    text = json.dumps(value, ensure_ascii=False)
    return f"({text})" if text[0] == "-" else text


ORDINARY = {
    "int": [0, 1, 2, 3, 5, 7, 12, 100, -1, -5],
    "float": [0.5, 1.0, -2.25, 0.1, 3.0, 1e-3, 2.5, -7.5],
    "bool": [True, False],
    "string": ["a", "ab", "b,a", "é", "Sheep"],
}
# These are the limits of the types, and of the operands that fit in an instruction.
EDGES = {
    "int": [
        *(0, -1, 63, 64, -64, 4095, 4096, 524287, 524288, -524288, -524289),
        *(2**31 - 1, 2**31, -(2**31), 2**32, 2**32 + 1, 2**53 + 1, 2**61, 2**63 - 1, -(2**63)),
    ],
    "float": [
        *(0.0, -0.0, -0.5, 0.49999999999999994, 5e-324, 1e-200, 1e16, 1e200),
        *(1.7976931348623157e308, 2.0**63, -(2.0**63), 2.0**63 - 1024),
        *(math.inf, -math.inf, math.nan),
    ],
    "bool": [True, False],
    "string": ["", " ", '"', "\\", "\N{SHEEP}", "\N{GREEK SMALL LETTER ALPHA}a", "12"],
}
