import random

import pytest

from oris.protocol import intents, queries
from oris.protocol.errors import CodeError, Denied, RunError
from oris.protocol.events import Failure
from oris.server.interp.syntax.parser import Parser
from tests.server.world.harness import ADA, BOB
from tests.server.world.inspection.harness import SHEEP_PROGRAM

MAIN = """\
// One step.
void Sheep::main(void) {
  steps += 1;
  view("Sheep", 1.5, 8.0);
}
"""
FASTER = MAIN.replace("+= 1", "+= 10")


def steps_in_a_cycle(sheep_world):
    sheep_world.eval("Sheep.1.steps = Sheep.2.steps = 0")
    sheep_world.step()
    return sheep_world.eval("[Sheep.1.steps, Sheep.2.steps]")


def apply(sheep_world, text, target, user=ADA, **options):
    return sheep_world.submit(user, text, target=target, **options).value


def test_a_method_opens_at_the_margin_with_its_comment(sheep_world):
    opened = sheep_world.query(queries.Open, "Sheep.1::main")
    assert (opened.name, opened.text, opened.author, opened.as_of) == (
        "Sheep::main",
        MAIN,
        "host",
        0,
    )
    assert sheep_world.query(queries.Open, "Sheep::speak").name == "Animal::speak"
    assert (
        sheep_world.query(queries.Open, "rain").text
        == "def rain = [0.0, 1.0].number(0.25);  // How wet it is.\n"
    )
    assert sheep_world.query(queries.Open, "float[]::mean").library
    with pytest.raises(Denied, match="did you mean 'Sheep::main'"):
        sheep_world.query(queries.Open, "Sheep::mian")


def test_every_definition_opens_and_applies_again_as_it_was(sheep_world):
    sheep_world.submit(
        ADA, "int Sheep.2::thirst = (3); float float::km(void) { return this * 1000; }"
    )
    listed = sheep_world.query(queries.ListDefinitions).items
    assert {each.kind for each in listed} == {
        "class",
        "enum",
        "function",
        "method",
        "global",
        "attribute",
    }
    for name in [*(each.name for each in listed), "Sheep.2"]:
        text = sheep_world.world.answer_query("creator", queries.Open(1, name)).text
        sheep_world.submit(BOB, text)
        assert sheep_world.world.answer_query("creator", queries.Open(1, name)).text == text
    assert steps_in_a_cycle(sheep_world) == [1, 1]


def test_try_on_one_then_promote_then_undo(sheep_world):
    assert apply(sheep_world, FASTER, "Sheep.1") == 1
    assert steps_in_a_cycle(sheep_world) == [10, 1]
    assert sheep_world.ask(ADA, intents.Promote, "Sheep.1", "main").value == 2
    assert steps_in_a_cycle(sheep_world) == [10, 10]
    assert sheep_world.query(queries.Open, "Sheep.1::main").text == FASTER
    sheep_world.undo(ADA)
    assert steps_in_a_cycle(sheep_world) == [10, 1]
    sheep_world.undo(ADA)
    assert steps_in_a_cycle(sheep_world) == [1, 1]


def test_an_instances_text_applied_to_the_class_takes_the_override_away(sheep_world):
    apply(sheep_world, FASTER, "Sheep.1")
    apply(sheep_world, "void Sheep.1::main(void) { steps += 5; }", "Sheep")
    assert steps_in_a_cycle(sheep_world) == [5, 5]


def test_promotion_brings_what_the_method_needs_and_keeps_what_it_called(sheep_world):
    sheep_world.submit(
        ADA,
        """int Sheep.1::thirst = 100; int Sheep.1::unused;
        int Sheep.1::extra(void) { return thirst; }
        void Sheep.1::main(void) { Sheep::main(); steps += extra(); }
        void Sheep.1::speak(void) { Sheep::speak(); println("baa"); }
        execute { Sheep.1.thirst = 200; }""",
    )
    sheep_world.ask(ADA, intents.Promote, "Sheep.1", "main")
    assert steps_in_a_cycle(sheep_world) == [201, 101]
    assert (
        "thirst" in sheep_world.fields("Sheep.2"),
        "unused" in sheep_world.fields("Sheep.2"),
    ) == (True, False)
    sheep_world.undo(ADA)
    assert steps_in_a_cycle(sheep_world)[1] == 1
    assert "Sheep::mainBefore2" not in [
        each.name for each in sheep_world.query(queries.ListDefinitions).items
    ]
    sheep_world.ask(ADA, intents.Promote, "Sheep.1", "speak")
    sheep_world.eval("Sheep.2.speak()", ADA)
    assert sheep_world.output(ADA) == "...\nbaa\n"


def test_a_kept_method_keeps_the_defaults_of_its_prototype(sheep_world):
    sheep_world.submit(ADA, "int Sheep::eat(int n = 2);\nint Sheep::eat(int n) { return n; }")
    sheep_world.submit(ADA, "int Sheep.1::eat(int n) { return Sheep::eat() * n; }")
    sheep_world.ask(ADA, intents.Promote, "Sheep.1", "eat")
    assert sheep_world.eval("Sheep.2.eat(5)") == 10


def test_only_an_own_method_is_promoted(sheep_world):
    with pytest.raises(Denied, match=r"Sheep\.1 has no method of its own called 'main'"):
        sheep_world.ask(ADA, intents.Promote, "Sheep.1", "main")


def test_of_a_whole_class_an_instance_takes_what_differs(sheep_world):
    whole = sheep_world.query(queries.Open, "Sheep").text
    apply(sheep_world, whole.replace("+= 1", "+= 10"), "Sheep.2")
    assert sheep_world.query(queries.ListEdits).items[0].changed == ("Sheep.2::main",)
    assert steps_in_a_cycle(sheep_world) == [1, 10]


def test_a_bare_method_goes_to_the_target_and_a_function_stays_one(sheep_world):
    apply(
        sheep_world, "int six(void) { return 6; }\nvoid main(void) { steps += six(); }", "Sheep.2"
    )
    assert (steps_in_a_cycle(sheep_world), sheep_world.eval("six()")) == ([1, 6], 6)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("int twice(int n) { return 0; }", "nothing in this text is a member of Sheep.1"),
        ("class Sheep { void main(void) { } }", "outside the braces, as Sheep::main"),
        ("void Sheep::new(void) { }", "only a class can define 'new'"),
    ],
)
def test_what_is_meant_for_one_instance_never_reaches_the_others(sheep_world, text, why):
    with pytest.raises(CodeError, match=why):
        apply(sheep_world, text, "Sheep.1")


@pytest.mark.parametrize("target", ["", "Sheep", "Sheep.1"])
@pytest.mark.parametrize("owner", ["Sheep::", "Animal::", "Sheep.2::"])
@pytest.mark.parametrize("gap", [" ", "\r\n"])
def test_an_error_points_into_the_text_as_it_was_written(sheep_world, target, owner, gap):
    text = f"// é\nvoid {owner}main(void) {{{gap}legs = wrong; }}"
    with pytest.raises(CodeError) as refusal:
        apply(sheep_world, text, target)
    (error,) = refusal.value.diagnostics
    line = text.splitlines()[error.line - 1]
    assert (error.source, error.excerpt) == ("<edit>", line)
    assert line[error.column - 1 :][: error.length] == "wrong"
    assert sheep_world.query(queries.Check, text, target) == (error,)


def test_a_check_runs_nothing_and_reads_no_file_into_the_world(sheep_world):
    text = (
        'include "panels.ors"; class Goat : Sheep { int horns; } execute { new Goat; new Panel; }'
    )
    assert sheep_world.query(queries.Check, text) == ()
    (broken,) = sheep_world.query(queries.Check, "delete Sheep::steps;")
    assert (broken.source, broken.line) == ("world.ors", 35)
    assert "takes 60,000" in sheep_world.query(queries.Check, " " * 60_001)[0].message
    native = 'float root(float x) = native "sqrt";'
    assert [
        len(sheep_world.query(queries.Check, native, role=each)) for each in ("creator", "host")
    ] == [
        1,
        0,
    ]


def test_an_edit_over_anothers_unseen_work_is_refused(sheep_world):
    as_of = sheep_world.query(queries.Open, "Sheep::main").as_of
    apply(sheep_world, FASTER, "Sheep", user=BOB, as_of=as_of)
    with pytest.raises(CodeError, match="bob changed 'Sheep::main' in edit 1"):
        apply(sheep_world, MAIN, "Sheep", as_of=as_of)
    assert apply(sheep_world, MAIN, "Sheep", as_of=as_of, force=True) == 2


def test_the_history_has_authors_and_diffs(sheep_world):
    apply(sheep_world, FASTER + "int herd;", "Sheep")
    sheep_world.undo(BOB, 1)
    edits = sheep_world.query(queries.ListEdits).items
    assert [(each.author, each.summary, each.undone) for each in edits] == [
        ("bob", "undo of edit 1: Sheep::main, herd", False),
        ("ada", "Sheep::main, herd", True),
    ]
    main, herd = sheep_world.query(queries.GetEdit, 1).changes
    assert [line for line in main.diff.split("\n") if line[0] in "+-"] == [
        "-  steps += 1;",
        "+  steps += 10;",
    ]
    assert (herd.before, herd.after) == ("", "int herd;\n")
    assert sheep_world.query(queries.GetEdit, 2).changes[0].after == MAIN
    with pytest.raises(Denied, match="no edit 3"):
        sheep_world.query(queries.GetEdit, 3)


def located(sheep_world, call):
    found = sheep_world.query(queries.Locate, call)
    return found.name, found.text.split("\n")[found.line - 1].strip(), found.current


def test_a_stack_leads_to_its_lines_even_after_they_were_replaced(sheep_world):
    sheep_world.submit(
        ADA,
        "\n// Risky.\nint twice(int n) {\n  n++;\n  return 2 / (n - 1);\n}\n"
        "class Ox { int w = twice(0); }",
    )
    with pytest.raises(RunError) as error:
        sheep_world.eval("new Ox")
    inner, initialiser, prompt = error.value.failures[0].stack
    assert located(sheep_world, inner) == ("twice", "return 2 / (n - 1);", True)
    assert located(sheep_world, initialiser) == ("Ox::w", "int Ox::w = twice(0);", True)
    with pytest.raises(Denied, match="<prompt> is not kept"):
        located(sheep_world, prompt)
    sheep_world.submit(ADA, "int twice(int n) { return 0; }")
    assert located(sheep_world, inner) == ("<edit 1>", "return 2 / (n - 1);", False)


def test_code_runs_as_an_instance(sheep_world):
    sheep_world.submit(ADA, "int Sheep.2::thirst = 5;")
    assert sheep_world.ask(ADA, intents.Evaluate, "energy + thirst", "Sheep.2").value == 10.0
    sheep_world.ask(
        ADA, intents.Evaluate, "for (int i; i < 3; i++) legs++; println(this, legs);", "Sheep.2"
    )
    sheep_world.ask(ADA, intents.Evaluate, "start { error(this); }", "Sheep.1")
    sheep_world.step()
    assert (sheep_world.output(ADA), sheep_world.told(ADA, Failure)[0].owner) == (
        "Sheep.27\n",
        "Sheep.1",
    )
    with pytest.raises(Denied, match="does not exist"):
        sheep_world.ask(ADA, intents.Evaluate, "1", "Sheep.3")


IN_MAIN = "void Sheep::main(void) {\n"


@pytest.mark.parametrize(
    ("text", "target", "offered"),
    [
        ("tw", "", ["twice"]),
        ("ene", "", []),
        ("ene", "Sheep.1", ["energy"]),
        ("Sheep.", "", ["1", "2"]),
        ("Sheep.1.fri", "", ["friend"]),
        ("Sheep.1.friend.friend.getPosition().", "", ["x", "y"]),
        ("1 + Sheep.1.genes.me", "", ["mean"]),
        ("Sheep.1.kin.ke", "", ["keys"]),
        ("Mood.", "", ["CALM", "CROSS"]),
        ("Mood::CR", "", ["CROSS"]),
        ("Sheep::bo", "", ["born"]),
        ("new Sh", "", ["Sheep", "ShapePart"]),
        ('getInstances("Se', "", ["Secret"]),
        ('getInstances("Sheep")[0].lu', "", ["luck"]),
        ('println("tw', "", []),
        ("// tw", "", []),
        ('/* " */ tw', "", ["twice"]),
        ("nothing.", "", []),
        (IN_MAIN + "  if (true) energy.h", "", ["high"]),
        (IN_MAIN + "  if (steps > 1) friend.moo", "", ["mood"]),
        (IN_MAIN + "  this.we", "", ["weight"]),
        (IN_MAIN + "  int zeal = 1, zest; { int zone; } z", "", ["zeal", "zest"]),
        (IN_MAIN + '  for (def other : neighbors("Sheep", 2)) { other.ge', "", ["genes"]),
        (IN_MAIN + "  for (Sheep other : [this]) other.ta", "", ["tag"]),
        (IN_MAIN + "  for (int zz; zz < 3; zz++) steps++; zz", "", []),
        (IN_MAIN + "}\nvoid f(Secret s, int n) { s.co", "", ["code"]),
        (IN_MAIN + "}\nvoid f(void) { ene", "", []),
        ("class Sheep { void eat(Bleat b) { energy += b.vol", "", ["volume"]),
        ("void Animal::speak(void) { ene", "Sheep.1", ["energy"]),
    ],
)
def test_completion(sheep_world, text, target, offered):
    items = sheep_world.query(queries.Complete, text, target).items
    assert [each.name for each in items][: max(len(offered), 1)] == offered


def test_completion_tells_signatures_and_docs(sheep_world):
    found = sheep_world.query(queries.Complete, 'Sheep.1.view("Sheep", twice(2), Sheep.1.getPosi')
    assert found.prefix == "getPosi"
    assert (
        found.signature
        == "Object[] Situated::view(Class<Object> className, float aperture, float range)"
    )
    assert (found.items[0].detail, found.items[0].doc) == (
        "vec2 Object2d::getPosition()",
        "Where it is in the world.",
    )
    assert "string name" in sheep_world.query(queries.Complete, "new Sheep(").signature
    assert not [
        each for each in sheep_world.query(queries.Complete, "_").items if each.name[0] == "_"
    ]


def test_nested_declarations_are_not_each_read_to_the_end(sheep_world, monkeypatch):
    read, statement = [], Parser.statement
    monkeypatch.setattr(Parser, "statement", lambda self: read.append(1) or statement(self))
    sheep_world.query(queries.Complete, "{ def a = start" * 50 + "{" + "a = 1;" * 500)
    assert 500 <= len(read) < 5000


def test_no_unfinished_text_breaks_completion_or_checking(sheep_world):
    rng, before, offers = random.Random(1), sheep_world.contents(), 0
    for _ in range(300):
        cut = rng.randrange(len(SHEEP_PROGRAM))
        text = SHEEP_PROGRAM[rng.choice([0, rng.randrange(cut + 1)]) : cut] + rng.choice(
            ["", ".", "::", "(", ")."]
        )
        target = rng.choice(["", "Sheep", "Sheep.1"])
        offers += bool(
            sheep_world.world.answer_query("creator", queries.Complete(1, text, target)).items
        )
        sheep_world.world.answer_query("creator", queries.Check(1, text, target))
    assert offers > 50
    assert sheep_world.contents() == before
