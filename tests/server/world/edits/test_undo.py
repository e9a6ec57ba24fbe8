"""Undo takes back all that an edit defined, and nothing else, and says what stays lost."""

import pytest

from oris import CodeError, Denied, RunError
from oris.protocol import intents
from oris.protocol.events import HOST
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm.code import Source
from oris.server.library.plugins.registry import Plugins
from oris.server.world.journal import Format1Undo
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.snapshot.definitions import program_text
from oris.server.world.snapshot.restore import restore_world
from oris.server.world.world import SingleWorld
from tests.server.world.harness import ADA, BOB, UntimedSource, WorldHarness

SHEEP_PROGRAM = """
enum Mood { CALM, WARY }
int animals;
int level = 5;
Object pet;
class Animal {
  void new(void) { animals++; }
  void delete(void) { animals--; getAttributes(); }
}
class Sheep : Animal {
  int steps;
  Mood mood = Mood.WARY;
  void main(void) { steps++; }
}
execute { new Sheep; new Sheep; }
"""
HAWK = """
class Hawk : Animal, Object2d {
  static int dives;
  void main(void) { dives++; forward(1); yield(); }
  void delete(void) { error("this is why the edit is undone"); }
}
execute { pet = new Hawk; new Hawk; }
int Hawk.2::luck = 7;
"""


def restart(harness):
    """Goes on from a snapshot, which must hold the very same world."""
    systems = restore_world(harness.world.save(), UntimedSource(None), Plugins()).systems
    digest, harness.world = harness.world.digest(), SingleWorld(systems)
    assert harness.world.digest() == digest


def code_of(harness):
    program = harness.world.systems.env.program
    return sorted(program_text(program)), sorted(program.included), sorted(harness.world.sources())


def losses(answer):
    return answer.split("\n")[1:]


def test_a_bare_undo_takes_back_only_ones_own_edit():
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(ADA, "int work(void) { return 1; }")
    for stranger in (BOB, HOST):
        with pytest.raises(Denied, match="no edit to undo: the latest is edit 1, by ada"):
            harness.undo(stranger)
    harness.submit(BOB, "int play;")
    harness.undo(BOB)
    with pytest.raises(Denied, match="you have no edit to undo"):
        harness.undo(BOB)
    assert harness.eval("work()") == 1
    assert harness.undo(BOB, 1) == "edit 1 is undone, by edit 4"


def test_a_namesake_is_the_same_person_only_if_they_came_later():
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.join(3, "ada")
    harness.submit(ADA, "int work;")
    harness.join(4, "ada")
    with pytest.raises(Denied, match="you have no edit to undo"):
        harness.undo(3)
    restart(harness)
    assert harness.undo(4) == "edit 1 is undone, by edit 2"


EDITS = [
    HAWK,
    "class Mark { } class Tick : Mark { Mark other; } Mark[] marks = [new Tick];",
    "class Woolly { int wool = 3; } class Sheep : Woolly { }",
    "class Sheep : Object2d { } execute { Sheep.1.circle(1); Sheep.2.attachTo(Sheep.1); }",
    "class Animal : Object3d { } execute { Sheep.1.setVelocity(vec3(1, 0, 0)); }",
    "class Avatar : Animal { }",
    "class Grid { int cells; } execute { new Grid; }",
    'class News : Message { } execute { Sheep.1.setSensitivity("News"); (new News).broadcast(); }',
    "class News : Message { int n; } execute { (new News).sendTo(Sheep.1); }",
    "enum Mood { ANGRY } execute { Sheep.1.mood = Mood.ANGRY; }",
    "enum Wind { EAST } Wind wind; Wind Wind::next(void) { return this; }",
    'include "steering.ors";',
    'include "fuzzy.ors"; include "panels.ors"; execute { new Panel("Score"); }',
    'execute { parse("class Bee { } enum Mood { SAD } int level = 6; int Sheep::wool;"); }',
    'void Sheep::main(void) { parse(format("int gene", steps++, "(void) { return 1; }")); }',
    r'start { parse("execute { parse(\"delete Sheep::main; int deep;\"); }"); }',
    'bool done = parse("include \\"allen.ors\\";");',
]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("restarts", [False, True])
def test_undo_takes_back_all_that_an_edit_defined_and_redo_brings_it_back(edit, restarts):
    def go_on():
        harness.step(2)
        if restarts:
            restart(harness)

    harness = WorldHarness(SHEEP_PROGRAM)
    harness.join(ADA, "ada", "host")
    before = code_of(harness)
    harness.submit(ADA, edit)
    go_on()
    after = code_of(harness)
    harness.undo(ADA)
    assert code_of(harness) == before != after
    go_on()
    harness.world.picture()
    harness.undo(ADA, 2)
    assert code_of(harness)[0] == [each for each in after[0] if "Hawk.2" not in each]
    go_on()
    harness.undo(ADA)
    assert code_of(harness) == before
    harness.submit(ADA, edit)
    go_on()
    assert harness.reasons(HOST) + harness.reasons(ADA) == ""


def test_the_instances_of_a_class_go_with_it_by_their_remaining_destructors():
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(ADA, HAWK)
    harness.step(3)
    assert losses(harness.undo(ADA)) == [
        "the instances of Hawk are deleted with their class",
        "what the blocks of edit 1 did to the world stays",
    ]
    restart(harness)
    assert harness.eval('format(animals, countInstances("Object"), isValid(pet), pet)') == (
        "22falseHawk.1"
    )
    assert "Hawk" not in harness.eval("getClasses()")
    assert losses(harness.undo(ADA, 2)) == [
        "'Hawk.2::luck' does not come back, since its instance is deleted",
        "Hawk comes back with no instances",
        "the blocks of edit 1 do not run again",
    ]
    assert harness.eval("format(new Hawk, Hawk::dives)") == "Hawk.14"


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        ("class Kite : Hawk { }", "class Kite"),
        ("Hawk[] nest;", "'nest'"),
        ("void feed(map<int, Hawk> young) { }", "'feed'"),
        ("bool hunts(Object it) { return (Hawk) it != NONE; }", "'hunts'"),
        ("Wind wind;", "'wind'"),
        ("bool angry(void) { return Sheep.1.mood == Mood.ANGRY; }", "'angry'"),
        ("void shear(void) { Sheep.1.forward(1); }", "'shear'"),
    ],
)
def test_a_type_that_later_code_needs_stays_and_so_does_the_whole_edit(later, broken):
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(ADA, HAWK + "enum Wind { EAST } enum Mood { ANGRY } class Sheep : Object2d { }")
    harness.submit(BOB, later)
    digest = harness.world.digest()
    with pytest.raises(CodeError, match=f"would break {broken}"):
        harness.undo(ADA, force=True)
    assert harness.world.digest() == digest
    harness.undo(BOB)
    harness.undo(ADA)
    assert code_of(harness) == code_of(WorldHarness(SHEEP_PROGRAM))


@pytest.mark.parametrize(
    ("later", "refusal"),
    [
        ("int Hawk::speed;", "bob defined 'Hawk::speed' in edit 2, and it would go with class"),
        ("void Hawk.1::main(void) { }", "bob defined 'Hawk.1::main' in edit 2"),
        ("enum Mood { SAD }", "bob changed 'enum Mood' again in edit 2"),
        ("class Hawk : Semaphore { }", "bob changed 'class Hawk' again in edit 2"),
        ('execute { parse("void Hawk::main(void) { }"); }', "bob changed 'Hawk::main' again"),
    ],
)
def test_later_work_on_a_type_goes_only_by_force(later, refusal):
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(ADA, HAWK + "enum Mood { ANGRY }")
    harness.submit(BOB, later)
    with pytest.raises(Denied, match=refusal):
        harness.undo(ADA)
    harness.undo(ADA, force=True)
    restart(harness)
    assert code_of(harness) == code_of(WorldHarness(SHEEP_PROGRAM))


def test_a_class_cannot_come_back_without_its_base():
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(ADA, "class Bird { }")
    harness.submit(ADA, "class Kite : Bird { }")
    harness.undo(ADA)
    harness.undo(ADA)
    with pytest.raises(CodeError, match="Kite cannot come back without its base Bird"):
        harness.undo(ADA, 3)


def test_nothing_keeps_a_value_that_its_enum_has_lost():
    harness = WorldHarness(
        SHEEP_PROGRAM + "Mood[][] log; map<Mood, Mood> next;"
        "enum Sea { ANGRY } start { yield(); Mood seen = Sheep.1.mood; Sea sea = Sea.ANGRY;"
        "yield(); yield(); println(seen); }"
    )
    harness.submit(
        ADA,
        "enum Mood { ANGRY } execute { Sheep.1.mood = Mood.ANGRY; log = [[Mood.WARY, Mood.ANGRY]];"
        "next[Mood.ANGRY] = Mood.WARY; next[Mood.WARY] = Mood.ANGRY; }",
    )
    harness.submit(BOB, "start { while (true) { Sheep.1.mood = Mood.ANGRY; yield(); } }")
    harness.step(2)
    assert losses(harness.undo(ADA))[:2] == [
        "the flow from <edit 2>:1 is ended, since it was in code that needs what the edit defined",
        "whatever held a lost value of Mood now holds Mood.CALM",
    ]
    harness.step(3)
    assert harness.output(HOST) == "CALM\n"
    assert harness.eval("format(Sheep.1.mood, Sheep.2.mood, log, next)") == (
        "CALMWARY[[WARY, CALM]]{WARY: CALM}"
    )


def test_an_instance_that_loses_a_base_is_no_longer_one_of_its_kind():
    harness = WorldHarness(SHEEP_PROGRAM + "Object2d[] bodies;")
    harness.submit(ADA, "class Sheep : Object2d { } execute { bodies = [Sheep.1, new Object2d]; }")
    harness.world.post(3, intents.Join("cy", "actor"))
    harness.ask(3, intents.TakeOver, "Sheep.2")
    assert "references to what is no longer a Object2d are now NONE" in harness.undo(ADA)
    harness.step(2)
    assert harness.eval('format(bodies, getInstances("Object2d"), Sheep.2.steps)') == (
        "[NONE, Object2d.1][Object2d.1]2"
    )
    assert harness.world.embodiment(3).agent is None


def test_a_body_fits_the_bases_that_are_left():
    harness = WorldHarness("class Kite { } execute { new Kite; }")
    harness.submit(ADA, "class Kite : Object2d { }")
    harness.undo(ADA)
    harness.submit(BOB, "class Kite : Object3d { }")
    harness.undo(ADA, 2, force=True)
    harness.eval("Kite.1.forward(2);")
    assert harness.eval("format(Kite.1.getPosition())") == "(2.0, 0.0)"


@pytest.mark.parametrize("cycles", range(1, 7))
def test_a_local_loses_its_value_wherever_its_flow_was_stopped(cycles):
    harness = WorldHarness(SHEEP_PROGRAM + "execute { setDeepParallel(1); }")
    harness.submit(ADA, "enum Mood { ANGRY } execute { Sheep.1.mood = Mood.ANGRY; }")
    harness.submit(BOB, "start { Mood seen = Sheep.1.mood; waitCycles(9); println(seen); }")
    harness.step(cycles)
    harness.undo(ADA)
    harness.step(30)
    assert harness.output(BOB) == "CALM\n"


def test_what_the_worlds_own_code_parses_is_no_part_of_an_edit():
    learner = 'void onCycleEnd(void) { parse("int learnt(void) { return 1; }"); }'
    harness = WorldHarness(SHEEP_PROGRAM + learner)
    harness.submit(ADA, learner + "int extra;")
    harness.step()
    harness.undo(ADA)
    assert harness.eval("learnt()") == 1


def test_an_edit_that_parses_for_ever_keeps_only_the_texts_in_use():
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(
        ADA,
        'execute { parse("start { while (true) { level++; yield(); } }"); }'
        'void onCycleEnd(void) { parse(format("int best(void) { return ", getClock(), "; }")); }',
    )
    harness.step(200)
    assert len(harness.world.systems.history.entries[0].extra_sources) <= 64
    harness.undo(ADA)
    harness.step()
    assert (code_of(harness), harness.eval("level")) == (code_of(WorldHarness(SHEEP_PROGRAM)), 205)


@pytest.mark.parametrize(
    "edit",
    ["int level; int bonus(void) { return 1; }", "int level = 5; int extra;", SHEEP_PROGRAM[:-35]],
)
def test_undo_leaves_alone_a_value_that_the_edit_left_alone(edit):
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.ask(ADA, intents.Assign, "", "level", "500")
    harness.submit(ADA, edit)
    for number in (1, 2, 3):
        restart(harness)
        assert losses(harness.undo(ADA, number)) == []
        assert harness.eval("level") == 500


def test_undo_leaves_alone_a_setting_that_the_edit_left_alone():
    source = Source("world.ors", SHEEP_PROGRAM, "world.ors")
    spec = WorldSpec(
        sources=[source], overrides=[VariableSetting("Sheep.mood", "CALM", whole_span(source))]
    )
    harness = WorldHarness(SingleWorld.from_spec(spec, UntimedSource(None)))
    for edit in ("Mood Sheep::mood;", 'execute { parse("Mood Sheep::mood = (Mood) 1;"); }'):
        harness.submit(ADA, edit)
        harness.undo(ADA)
        assert harness.eval("format((new Sheep).mood)") == "CALM"


def test_what_an_edit_only_sent_again_is_no_part_of_its_undo():
    loop = "void Dog::main(void) { starts++; while (true) yield(); } int bark(void) { return 1; }"
    harness = WorldHarness("class Dog { int starts; } " + loop + " execute { new Dog; }")
    harness.submit(ADA, loop + "int extra;")
    harness.step()
    harness.submit(BOB, "int bark(void) { return 2; }")
    harness.undo(ADA)
    harness.step()
    assert harness.eval("[bark(), Dog.1.starts]") == [2, 1]


def test_initialisers_run_again_in_their_first_order():
    harness = WorldHarness("int side = 2; int area = side * side;")
    harness.submit(ADA, "int area = 1; int side = 9;")
    assert losses(harness.undo(ADA)) == []
    assert harness.eval("[side, area]") == [2, 4]


@pytest.mark.parametrize("edit", ["int animals = 0;", "delete count;", "float count = 1.5;"])
def test_a_global_with_no_initialiser_gets_back_the_value_that_it_held(edit):
    harness = WorldHarness(SHEEP_PROGRAM + "int count; execute { count = 7; }")
    harness.submit(ADA, edit)
    restart(harness)
    assert losses(harness.undo(ADA)) == []
    assert harness.eval("[animals, count]") == [2, 7]


@pytest.mark.parametrize(
    ("edit", "loss"),
    [
        ("int level = 6;", "'level' starts again from its initialiser, though it held 500"),
        ("Object pet = NONE;", "'pet' does not get back the value that it held"),
        ("delete Sheep::mood;", "instances do not get back the values that they held in 'Sheep::m"),
        ("float Sheep::steps;", "instances do not get back the values that they held in 'Sheep::s"),
        ("delete Sheep.1::luck;", "'Sheep.1::luck' does not get back the value that it held"),
        ("execute { delete Sheep.2; }", "what the blocks of edit 1 did to the world stays"),
        ("int pace = 0;", "the flow from world.ors:16 has failed since the edit, and is not start"),
        ("void rest(void) { yield(); }", "the flow from world.ors:16 is ended, since it was in th"),
    ],
)
def test_undo_says_what_it_cannot_bring_back(edit, loss):
    harness = WorldHarness(
        SHEEP_PROGRAM + "start { while (true) { level += 0 / pace; rest(); yield(); } }\n"
        "int pace = 1; int Sheep.1::luck = 1; void rest(void) { } execute { level = 500; }"
    )
    harness.submit(ADA, edit)
    harness.step()
    restart(harness)
    (said,) = losses(harness.undo(ADA))
    assert said.startswith(loss)


DOTS = """
int stride = 1;
int copy = 1;
int pace(void) { return copy; }
class Dot {
  int turns;
  void main(void) { for (int i = 0; i < 10; i += pace()) { } turns += 10 / pace() / 10; }
}
class Dud { int runs; void main(void) { error(++runs); } }
void onCycleEnd(void) { copy = stride; }
execute { for (int i = 0; i < 5; i++) new Dot; }
"""


@pytest.mark.parametrize(
    "edit",
    [
        "int stride = 0;",
        "int copy = 0; int stride = 0;",
        "int pace(void) { return 0; }",
        'execute { parse("int stride = 0;"); }',
    ],
)
@pytest.mark.parametrize("endless", [True, False])
def test_undo_revives_what_its_value_got_withdrawn_or_killed(edit, endless):
    world = DOTS if endless else DOTS.replace("i += pace()", "i++")
    harness = WorldHarness(
        world.replace("{ return copy; }", "{ return min(copy + 1, stride); }"), turn=50_000
    )
    harness.submit(ADA, edit)
    harness.submit(BOB, "execute { new Dud; }")
    harness.step(3)
    assert ("is withdrawn" in harness.reasons(HOST)) == endless
    restart(harness)
    harness.undo(ADA)
    harness.step(10)
    assert harness.eval("[Dot.1.turns, Dot.5.turns, Dud.1.runs]") == [10, 10, 1]


def test_what_had_failed_before_the_edit_stays_so():
    harness = WorldHarness(DOTS, turn=50_000)
    harness.ask(ADA, intents.Assign, "", "copy", "0")
    harness.step(2)
    harness.submit(ADA, "int stride = 2;")
    harness.undo(ADA)
    harness.step(2)
    assert harness.eval("Dot.1.turns") == 0
    assert harness.world.systems.budgets.withdrawn() == ["Dot::main"]


@pytest.mark.parametrize(("permits", "is_told"), [(2, True), (3, False)])
def test_undo_tells_of_a_semaphore_that_the_flows_it_ends_may_have_emptied(permits, is_told):
    harness = WorldHarness(SHEEP_PROGRAM + f"Semaphore gate = new Semaphore({permits});")
    harness.submit(ADA, "void Sheep::main(void) { gate.acquire(); while (true) yield(); }")
    harness.step()
    loss = "Semaphore.1 has no permit left, and those of ended flows stay taken"
    assert losses(harness.undo(ADA)) == [loss] * is_told


def test_an_undo_whose_code_fails_stands_and_still_lists_its_losses():
    harness = WorldHarness(SHEEP_PROGRAM + "int parts = 1; int share = 6 / parts;")
    harness.submit(ADA, HAWK + "int share = 9;")
    harness.submit(BOB, 'void Animal::delete(void) { error("stuck"); } execute { parts = 0; }')
    with pytest.raises(RunError) as raised:
        harness.undo(ADA)
    assert raised.value.text.startswith("edit 1 is undone, by edit 3\n")
    assert "the instances of Hawk are deleted with their class" in losses(raised.value.text)
    assert str(raised.value).startswith(raised.value.text + "\nrun-time error")
    assert {each.message for each in raised.value.failures} >= {"stuck", "division by zero"}
    assert harness.eval('countInstances("Animal")') == 2


def test_an_undo_from_a_journal_of_format_1_keeps_its_meaning():
    harness = WorldHarness(SHEEP_PROGRAM)
    harness.submit(
        ADA, 'class Bee { int legs; } enum Mood { SAD } execute { parse("int hives;"); }'
    )
    assert harness.ask(BOB, Format1Undo).text == "edit 1 is undone, by edit 2"
    assert harness.eval("format((new Bee).getAttributes(), Mood.SAD, hives)") == "[]SAD0"
