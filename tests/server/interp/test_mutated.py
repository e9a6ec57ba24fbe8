"""Damaged source is refused or runs. Nothing else happens: no exception, and no crash."""

import random
import re
from pathlib import Path

import pytest

import oris
from tests.support import world_of

TEXTS = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("cases/*/*.ors"))]
_TOKEN = re.compile(r'//.*|"(?:[^"\\\n]|\\.)*"|[\w.]+|::|[-+*/<>=!&|]+|\S')
PROGRAMS = [[word for word in _TOKEN.findall(text) if word[:2] != "//"] for text in TEXTS]
ODDITIES = [
    *("9223372036854775807", "-9223372036854775808", "1e308", "0", "-1", "NONE", "this", "that"),
    *("[]", "[ ]", '""', "void", "def", "const", "static", "new", "delete", "operator", "start"),
    *("bounded", "vec3", "Object", "Object.1", "Message", "main", "map<int, int>", "::", "\0", '"'),
]


def mutated(rng):
    """Returns a damaged text. Most words are swapped for similar ones, so many still parse."""
    words = rng.choice(PROGRAMS)[:]
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = rng.randrange(len(words)), rng.choice([words, rng.choice(PROGRAMS)])
        start = rng.randrange(len(other))
        alike = [word for word in other if word[0].isalnum() == words[at][0].isalnum()] or other
        words[at : at + 1] = rng.choice(
            [
                *([rng.choice(alike)] for _ in range(4)),
                [rng.choice(ODDITIES)],
                [words[at], *other[start : start + rng.randrange(12)]],
                [";"],
            ]
        )
    return " ".join(words)


def outcome(world, text):
    world.engine.env.scheduler.turn_limit = 5000
    try:
        world.parse(text)
    except oris.CodeError as error:
        return "refused" if re.match(r"<edit>:\d+:\d+: error: .", str(error)) else str(error)
    except oris.RunError:
        pass
    world.step(4)
    return "ran"


@pytest.mark.parametrize("seed", range(4))
def test_mutated_programs_are_refused_or_run(seed):
    rng, world, outcomes = random.Random(seed), world_of(), []
    for _ in range(150):
        outcomes.append(outcome(world, mutated(rng)))
        world = world_of() if outcomes[-1] == "ran" else world
    assert set(outcomes) == {"refused", "ran"}


def test_a_refused_text_leaves_no_trace():
    rng = random.Random(9)
    world = world_of("class Sheep { int wool; } int level = 1; execute { new Sheep; }")
    before = world.digest()
    for _ in range(100):
        with pytest.raises(oris.CodeError):
            world.parse(mutated(rng) + " int broken = true;")
    assert world.digest() == before


def test_every_prefix_of_a_program_is_refused_or_taken():
    text = (
        'class A : Object { map<int, int[]> m; void f(int n = -1) { /* c */ m[n] = ["s".size]; } }'
    )
    world = world_of()
    assert {outcome(world, text[:end]) for end in range(1, len(text))} == {"refused"}
    assert outcome(world, text) == "ran"
