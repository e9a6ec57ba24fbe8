"""Every function of the language's library takes extreme arguments: it works, or fails its flow."""

import itertools
import random

import pytest

import oris
from oris.server.interp.check.program import demangle
from tests.support import world_of

PRELUDE = """
class Thing { int n; void react(Message m) { } }
float nan = INFINITY - INFINITY;
Thing gone = new Thing;
Message lost = new Message;
execute { delete gone; delete lost; }
"""
FLOATS = ["0.0", "-0.0", "-1.5", "0.5", "5e-324", "1e308", "-1e308", "INFINITY", "-INFINITY", "nan"]
VALUES = {
    "int": ["0", "1", "-1", "100", "9223372036854775807", "-9223372036854775808"],
    "float": FLOATS,
    "bool": ["true", "false"],
    "string": [f'format("{each}")' for each in ("", "n", "react", "Thing", "Message", "Thing.1")]
    + [f'format("{each}")' for each in ("new", "_x", "@Grid", ".", "::", "A.1::b", "9" * 30)],
    "vec2": [f"vec2({each}, {each})" for each in FLOATS],
    "vec3": [f"vec3({each}, 1, {each})" for each in FLOATS],
    "Object": ["NONE", "gone", "new Thing"],
    "Message": ["lost", "new Message"],
    "Semaphore": ["new Semaphore(0)", "new Semaphore(9223372036854775807, true)"],
    "Mutex": ["new Mutex"],
    "int[]": ["new int[0]", "[9223372036854775807, 1]"],
    "float[]": ["new float[0]", "[nan, nan]", "[-INFINITY, INFINITY]", "[-1e308, 1e308]"],
    "string[]": ["new string[0]", "new string[2]"],
    "map<float, float>": ["new map<float, float>"],
}
GENERIC = {"T": "float", "K": "float", "T[]": "float[]", "map<K, T>": "map<float, float>"}


def calls_by_function(rng, limit):
    """Of each public function whose types all have values above."""
    program = world_of().engine.systems.env.program
    for function in [each for table in program.functions.values() for each in table.values()]:
        name, receiver = demangle(function.name), function.receiver
        types = map(str, [*filter(None, [receiver]), *function.signature.parameters])
        choices = [VALUES.get(GENERIC.get(type, type)) for type in types]
        if all(choices) and name[0] != "_" and name not in ("exit", "new"):
            every = list(itertools.islice(itertools.product(*choices), 5000))
            chosen = rng.sample(every, min(limit, len(every)))
            if receiver is None:
                yield [f"{name}({', '.join(values)})" for values in chosen]
            else:
                yield [
                    f"({this}).{name}({', '.join(values)})"
                    for this, *values in chosen
                    if this != "NONE"
                ]


def survives(calls):
    world = world_of(PRELUDE + "\n".join(f"start {{ {call}; }}" for call in calls))
    world.step(3)
    return world.eval("1 + 1") == 2 and all(
        each.message or each.stack for each in world.report.failures
    )


def test_no_argument_breaks_the_world():
    groups = list(calls_by_function(random.Random(0), limit=14))
    assert len(groups) > 100
    for first in range(0, len(groups), 10):
        assert survives([call for group in groups[first : first + 10] for call in group])


@pytest.mark.parametrize(
    "size", ["1 << 40", "9223372036854775807", "1 << 31][1 << 31", "1 << 10][1 << 62"]
)
def test_a_huge_array_is_refused_before_it_is_made(size):
    with pytest.raises(oris.RunError, match="MiB"):
        world_of(f"execute {{ new int[{size}]; }}")
