"""An edit costs by what it changes, and not by the size of the program, the world or the past.

Work is counted in lines of Python that run.
"""

import gc
import sys

import pytest

import oris
from oris.server.runtime import history
from tests.support import world_of

SHEEP = """
class Sheep : Object2d { int energy; void main(void) { eat(); } void eat(void) { energy++; } }
int score(void) { return 0; }
int twice(void) { return 2 * score(); }
execute { new Sheep; new Sheep; }
"""
EDITS = {
    "a class's method": "void Sheep::main(void) { energy += NUMBER; }",
    "an instance's method": "void Sheep.1::main(void) { energy += NUMBER; }",
    "a function": "int score(void) { return NUMBER; }",
    "a new function": "int scoreNUMBER(void) { return score(); }",
    "a new class": "class LambNUMBER : Sheep { int age = NUMBER; void main(void) { age++; } }",
    "a new enum": "enum MoodNUMBER { CALM }",
    "a new global": "int limitNUMBER = 3;",
    "a block": "execute { Sheep.1.energy = twice(); }",
}
GROWTH = {
    "classes": "class GoatNUMBER : Object2d { int age; void main(void) { age++; } }",
    "functions": "int fNUMBER(void) { return 1; } int gNUMBER(void) { return fNUMBER(); }",
    "enums": "enum KindNUMBER { ONE }",
    "agents": "execute { new Sheep; }",
    "overrides": "execute { new Sheep; } void Sheep.NUMBER::main(void) { energy--; }",
}


def numbered(text, number):
    return text.replace("NUMBER", str(number))


def work_of(action):
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    earlier = sys.gettrace()
    gc.disable()  # A collection would run the finalizers of other tests' worlds.
    sys.settrace(count)
    try:
        action()
    finally:
        sys.settrace(earlier)
        gc.enable()
    return lines


def costs(world, first):
    """Returns the work of each edit, when it has been made once already."""
    found = {}
    for name, text in EDITS.items():
        world.parse(numbered(text, first))
        found[name] = work_of(lambda text=text: world.parse(numbered(text, first + 1)))
    return found


@pytest.mark.parametrize("growth", GROWTH)
def test_an_edit_costs_no_more_in_a_larger_world(growth):
    small, large = world_of(SHEEP), world_of(SHEEP)
    for number in range(3, 403):
        large.parse(numbered(GROWTH[growth], number))
    usual = costs(small, 1000)
    extra = {name: work - usual[name] for name, work in costs(large, 1000).items()}
    assert max(extra.values()) < 200, extra  # That is under half a line for each addition.


def test_an_inherited_method_reaches_the_instances_that_have_their_own_members():
    world = world_of(SHEEP + "void Sheep.1::main(void) { eat(); eat(); }")
    world.parse("void Sheep.2::eat(void) { energy += 1000; }")
    world.parse("void Sheep::eat(void) { energy += 10; } int Sheep::size(void) { return 7; }")
    world.step()
    assert world.eval("[Sheep.1.energy, Sheep.2.energy, Sheep.1.size()]") == [20, 1000, 7]


@pytest.mark.parametrize(
    "use",
    ["return size();", "return this.size();", "return Lamb.1.size();", "return Lamb::size();"],
)
def test_a_new_member_recompiles_the_code_that_sought_it_in_that_class(use):
    world = world_of(
        "class Animal { int size(void) { return 1; } } class Sheep : Animal { }"
        "class Lamb : Sheep { } execute { new Lamb; }"
        "class Rock { int size(void) { return 1; } int twice(void) { return 2 * size(); } }"
    )
    world.parse(f"int Lamb::ask(void) {{ {use} }}")
    compiled = world.engine.env.program.compiled
    before = dict(compiled)
    world.parse("int Sheep::size(void) { return 2; }")
    assert [key for key in before if compiled[key] is not before[key]] == [("Lamb", "ask")]
    assert world.eval("Lamb.1.ask()") == 2


def test_a_deleted_instances_definitions_go_once_no_code_names_it():
    world = world_of(SHEEP + "void Sheep.1::eat(void) { } int Sheep.2::age = 3;")
    program = world.engine.env.program
    world.parse("int age(void) { return Sheep.2.age; } execute { delete Sheep.1; delete Sheep.2; }")
    world.parse("int age(void) { return 0; }")
    assert ("Sheep.1" in program.functions, "Sheep.2" in program.variables) == (False, True)
    world.parse("int age(void) { return 1; }")
    assert ("Sheep.2" in program.variables, program.unlinked) == (False, {})


def test_edits_leave_nothing_behind_once_the_history_is_full(monkeypatch):
    monkeypatch.setattr(history, "MAX_EDITS", 10)
    world = world_of(SHEEP)

    def objects_after(rounds):
        for number in range(rounds):
            for name in "a class's method", "an instance's method", "a function", "a block":
                world.parse(numbered(EDITS[name], number))
            world.step()
        world.engine.env.state.free_unused_blocks()
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(100)  # This also fills the decoder's bounded cache of instructions.
    assert objects_after(100) - before < 50


def test_code_that_has_run_is_freed_though_the_world_allocates_nothing():
    world = oris.World()
    for number in range(3000):
        world.eval(f"{number} + 1")
    assert len(world.engine.env.state.routines.all()) < 1000


def test_code_that_has_run_is_freed_beside_many_flows():
    world = world_of(
        "class A { void main(void) { } } execute { for (int i = 0; i < 9000; i++) new A; }"
    )
    for number in range(3000):
        world.eval(f"{number} + 1")
    assert len(world.engine.env.state.routines.all()) < 1000


def test_a_later_world_does_not_compile_the_library_again():
    first, second = oris.World(), oris.World()
    ours, theirs = (world.engine.env.program.compiled for world in (first, second))
    assert ours.keys() == theirs.keys()
    for key, compiled in ours.items():
        assert compiled.code is theirs[key].code
    first.parse("float sqrt(float x) { return 0; } int Object::legs(void) { return 4; }")
    assert (first.eval("sqrt(4)"), second.eval("sqrt(4)")) == (0, 2)
    assert oris.World().engine.env.program.function(("Object", "legs")) is None


def test_an_expression_is_compiled_once_until_the_program_changes():
    world = world_of(SHEEP + "int total = 1;")
    first, second = (work_of(lambda: world.eval("total + 2 * total")) for _ in range(2))
    assert second < first / 2
    world.parse("float total = 0.5;")
    assert world.eval("total + 2 * total") == 1.5


def test_expressions_that_differ_only_in_their_numbers_share_their_code():
    world = world_of("int total = 1;")
    first, second = (work_of(lambda n=n: world.eval(f"total + {n} * total")) for n in (2, 3))
    assert second < first / 2


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("7 / {}", {"2": 3, "2.0": 3.5, "0x7": 1, "0xFFFFFFFFFFFFFFFF": -7}),
        ("-{}", {"5": -5, "9223372036854775808": -(2**63), "9223372036854775807": 1 - 2**63}),
        ('"{0}" + {0} /* {0} */', {"1": "11", "2": "22"}),
        ("Sheep.{0}.energy = {0}", {"1": 1, "2": 2}),
        ("[{0}, {0} + 0.5]", {"1": [1.0, 1.5], "4": [4.0, 4.5]}),
        ("Sheep.1.energy++ * 0 + {}", {"8": 8, "9": 9}),
    ],
)
def test_an_expression_has_its_own_numbers(pattern, values):
    world = world_of(SHEEP)
    assert {text: world.eval(pattern.format(text)) for text in values} == values


def test_instances_share_an_expression_unless_they_have_members_of_their_own():
    world = world_of(SHEEP + "execute { new Sheep; } int Sheep.3::bells = 7;")
    first, second = (work_of(lambda n=n: world.eval(f"Sheep.{n}.energy + 1")) for n in (1, 2))
    assert second < first / 2
    assert world.eval("Sheep.3.bells") == 7
    with pytest.raises(oris.CodeError, match="bells"):
        world.eval("Sheep.1.bells")
    with pytest.raises(oris.RunError, match=r"Sheep\.9"):
        world.eval("Sheep.9.energy + 1")


def test_an_error_is_not_hidden_by_code_for_other_numbers():
    world = world_of()
    assert world.eval("7 / 1") == 7
    with pytest.raises(oris.RunError, match="zero"):
        world.eval("7 / 0")
    with pytest.raises(oris.CodeError, match="does not fit"):
        world.eval("7 / 9223372036854775808")
