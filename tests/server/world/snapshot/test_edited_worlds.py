"""A snapshot of a randomly edited world opens, and runs on exactly as the original does."""

import random

import pytest

import oris
from tests.support import EventLog, world_of

START = """
class A { int x = 1; int f(void) { return x; } void main(void) { x += f(); } }
class B : A { }
class C { }
enum E { P, Q }
int g = 2;
execute { for (int i = 0; i < 2; i++) { new A; new B; new C; } }
"""
CHOICES = {
    "owner": ["A::", "B::", "C::", "D::", "A.1::", "B.2::", "C.1::", "B.3::", ""],
    "class": ["A", "B", "C", "D", "Grid", "Avatar", "Object2d"],
    "instance": ["A.1", "A.2", "B.1", "B.2", "C.1", "B.3"],
    "type": ["int", "int", "float", "E", "int[]", "def", "A"],
    "variable": ["x", "y", "g", "PI"],
    "function": ["f", "h", "max", "main"],
    "value": [
        "1",
        "2.5",
        "x",
        "y",
        "g",
        "f()",
        "h()",
        "max(1, 2)",
        "A.1.y",
        "E.Q",
        "[3]",
        "NONE",
        "B.2",
    ],
}
EDITS = [
    "{type} {owner}{variable} = {value};",
    "{type} {owner}{variable};",
    "static {type} {class}::{variable} = {value};",
    "int {owner}{function}(void) {{ return (int) {value}; }}",
    "int {owner}{function}(int n = {value}) {{ return n; }}",
    "int {owner}{function}(void);",
    "void {owner}main(void) {{ println({value}); waitCycles(2); println({value}); }}",
    "void {class}::new(void) {{ println({value}); }}",
    "void {owner}delete(void) {{ println({value}); }}",
    "delete {owner}{function};",
    "delete {owner}{variable};",
    "class {class} : {class} {{ }}",
    "class {class} {{ }}",
    "enum E {{ R, P }}",
    "execute {{ delete {instance}; }}",
    "execute {{ new {class}; }}",
    "{instance}::start {{ while (true) {{ println({value}); yield(); }} }}",
]


class Filler(dict):
    def __init__(self, rng):
        self.rng = rng

    def __missing__(self, name):
        return self.rng.choice(CHOICES[name])


def outcome(world, text):
    try:
        world.parse(text)
        verdict = "taken"
    except oris.OrisError as error:
        verdict = type(error).__name__
    world.report.clear()
    world.step()
    return verdict, world.report.lines, world.digest()


@pytest.mark.parametrize("seed", range(6))
def test_a_twin_that_is_loaded_again_and_again_keeps_in_step(seed, tmp_path):
    rng = random.Random(seed)
    unbroken, twin, taken = world_of(START), world_of(START), []
    for turn in range(120):
        text = " ".join(
            rng.choice(EDITS).format_map(Filler(rng)) for _ in range(rng.choice([1, 1, 2]))
        )
        expected = outcome(unbroken, text)
        assert outcome(twin, text) == expected, "\n".join([*taken, text])
        taken += [text] * (expected[0] != "CodeError")
        if turn % 8 == 0:
            twin.save(tmp_path / "twin")
            twin = oris.World.load(tmp_path / "twin", report=EventLog())
            assert twin.digest() == expected[2], "\n".join(taken)
    assert len(taken) > 20
