"""Users edit one world together, with numbered edits, undo, conflicts, export and hot reload."""

import pytest

import oris
from oris import CodeError, Denied
from oris.protocol import intents
from oris.protocol.events import HOST, Rejection
from oris.server.world.hot_reload.sources import Reloaded
from oris.server.world.snapshot.definitions import program_text
from oris.server.world.snapshot.save import world_digest
from tests.server.world.harness import ADA, BOB, WorldHarness
from tests.support import EventLog

WORLD = """
enum Mood { CALM, WARY }
int level = 5;
class Sheep : Object2d {
  int steps;
  string cry(void) { return "baa"; }
  void main(void) { steps++; }
}
execute { println("loaded"); new Sheep; new Sheep; }
"""


def cry(text, owner="Sheep"):
    return f'string {owner}::cry(void) {{ return "{text}"; }}'


def test_edits_are_numbered_with_their_author_and_source():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, cry("one"))
    with pytest.raises(CodeError):
        harness.submit(ADA, "int broken = true;")
    harness.step(2)
    harness.submit(BOB, "int level = 6; int level2;", source="levels.ors")
    assert harness.eval("level", ADA) == 6
    first, second = harness.inquire(ADA, "history")
    assert (first["number"], first["author"], first["text"]) == (1, "ada", cry("one"))
    assert (second["source"], second["clock"], second["changed"]) == (
        "levels.ors",
        2,
        ["level", "level2"],
    )


def test_undo_restores_definitions_and_not_state():
    harness = WorldHarness(WORLD)
    harness.submit(
        ADA, "void Sheep::main(void) { steps += 10; } int Sheep::wool = 3; delete Sheep::cry;"
    )
    harness.step()
    assert harness.undo(ADA) == "edit 1 is undone, by edit 2"
    harness.step()
    assert harness.eval("[Sheep.1.steps]") == [11]
    assert harness.eval("Sheep.1.cry()") == "baa"
    assert harness.eval("Sheep.1.getAttributes()") == ["steps"]


def test_undo_walks_back_through_ones_own_edits_and_can_be_undone():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, cry("one"))
    harness.submit(ADA, cry("two"))
    harness.submit(BOB, cry("own", "Sheep.2"))
    seen = []
    for _ in range(2):
        harness.undo(ADA)
        seen.append(harness.eval("[Sheep.1.cry(), Sheep.2.cry()]"))
    assert seen == [["one", "own"], ["baa", "own"]]
    harness.undo(ADA, 5)
    assert harness.eval("Sheep.1.cry()") == "one"


def test_undo_spares_a_later_edit_unless_forced():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, cry("one"))
    harness.submit(BOB, cry("two"))
    with pytest.raises(Denied, match="bob changed 'Sheep::cry' again in edit 2"):
        harness.undo(ADA)
    harness.undo(ADA, 1, force=True)
    assert harness.eval("Sheep.1.cry()") == "baa"
    with pytest.raises(Denied, match="undone already"):
        harness.undo(ADA, 1)


def test_undo_is_refused_if_other_code_needs_the_definition():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, "int twice(int x) { return 2 * x; }")
    harness.submit(BOB, "int four(void) { return twice(2); }")
    with pytest.raises(CodeError, match="would break 'four'"):
        harness.undo(ADA)
    assert harness.eval("four()") == 4


def test_undo_passes_over_a_deleted_instance():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, cry("own", "Sheep.2") + cry("one"))
    harness.submit(BOB, "execute { delete Sheep.2; }")
    harness.undo(ADA)
    assert harness.eval("Sheep.1.cry()") == "baa"


@pytest.mark.parametrize(
    "opening",
    [
        lambda harness: harness.inquire(ADA, "source", "Sheep::cry"),
        lambda harness: harness.inquire(ADA, "source", "Sheep"),
        lambda harness: harness.inquire(ADA, "export"),
        lambda harness: harness.eval('getSource("Sheep::cry")', ADA),
        lambda harness: harness.submit(ADA, cry("first")),
    ],
)
def test_whoever_would_replace_an_unseen_change_is_told(opening):
    harness = WorldHarness(WORLD)
    opening(harness)
    harness.submit(BOB, cry("bob's"))
    with pytest.raises(
        CodeError, match=r"bob changed 'Sheep::cry' in edit \d, after you opened it"
    ):
        harness.submit(ADA, cry("ada's") + "int extra;")
    assert harness.eval("Sheep.1.cry()") == "bob's"
    harness.submit(ADA, cry("ada's"), force=True)
    assert harness.eval("Sheep.1.cry()") == "ada's"


def test_a_text_tells_its_age_across_connections():
    harness = WorldHarness(WORLD)
    text = harness.inquire(ADA, "source", "Sheep::cry")
    harness.world.post(ADA, intents.Leave())
    harness.submit(BOB, cry("bob's"))
    harness.join(3, "someone else")
    with pytest.raises(CodeError, match="after you opened it"):
        harness.submit(3, text.replace("baa", "mine"))
    harness.submit(3, harness.inquire(3, "source", "Sheep::cry").replace("bob's", "mine"))
    assert harness.eval("Sheep.1.cry()") == "mine"


def test_an_export_loads_again(tmp_path):
    harness = WorldHarness(WORLD)
    harness.submit(
        ADA, "int base = 4; int level = base + 3; class Lamb : Sheep { static def most = 2.5; }"
    )
    harness.submit(
        ADA, cry("edited") + cry("own", "Sheep.2") + "int int::twice() { return 2 * this; }"
    )
    harness.submit(ADA, "class Avatar { int score = 1; } class Mark { }")
    for name, text in harness.inquire(ADA, "export").items():
        (tmp_path / name).write_text(text)
    again = oris.World.open(*sorted(tmp_path.iterdir()), report=EventLog())
    assert (
        again.eval(
            "format((new Lamb).cry(), level.twice, Lamb::most, Mood.WARY, (new Avatar).score)"
        )
        == "edited142.5WARY1"
    )
    assert 'Sheep.2::cry(void) { return "own"' in (tmp_path / "single-instances.ors").read_text()
    assert not again.report


def saved(harness, text):
    harness.world.post(HOST, Reloaded((("world.ors", text),)))
    harness.step()


def test_a_saved_file_applies_what_changed_and_reruns_no_block():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, "execute { level = 9; } void Sheep::main(void) { steps = 77; }")
    saved(
        harness, "// A comment.\n" + WORLD.replace("baa", "bleat") + 'execute { println("new"); }'
    )
    assert harness.output(HOST) == "loaded\nnew\n"
    assert (
        harness.eval('format(Sheep.1.cry(), level, Sheep.1.steps, countInstances("Sheep"))')
        == "bleat9772"
    )
    assert harness.inquire(ADA, "history")[-1]["changed"] == ["Sheep::cry"]


def test_a_changed_block_is_not_run_and_a_cut_definition_goes():
    harness = WorldHarness(WORLD)
    saved(harness, WORLD.replace("new Sheep; ", "", 1).replace("void main(void) { steps++; }", ""))
    assert "world.ors:9: this block has changed" in harness.reasons(HOST)
    assert harness.eval('[countInstances("Sheep"), Sheep.1.steps]') == [2, 0]


def test_a_broken_file_changes_nothing_and_its_mended_form_applies():
    harness = WorldHarness(WORLD)
    saved(harness, WORLD.replace("baa", "bleat").replace("= 5", "= true"))
    assert harness.told(HOST, Rejection)[0].diagnostics[0].line == 3
    saved(harness, WORLD.replace("baa", "bleat"))
    assert harness.eval("Sheep.1.cry()") == "bleat"


def test_a_saved_file_replaces_a_users_change_only_after_a_warning():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, cry("ada's"))
    saved(harness, WORLD.replace("baa", "bleat"))
    assert harness.eval("Sheep.1.cry()") == "ada's"
    assert "save the file again" in harness.told(HOST, Rejection)[0].diagnostics[0].hint
    saved(harness, WORLD.replace("baa", "bleat"))
    assert harness.eval("Sheep.1.cry()") == "bleat"


def test_watching_and_inspecting_leave_the_digest_alone():
    text = WORLD + "start { while (true) { Sheep.1.forward(random()); yield(); } }"
    watched, alone = WorldHarness(text), WorldHarness(text)
    for _ in range(5):
        watched.world.picture()
        watched.world.gauges()
        watched.inquire(ADA, "history")
        watched.inquire(ADA, "export")
        watched.eval(
            'format(Sheep.1.view("Sheep", 7, 50), Sheep.1.canSee(Sheep.2), getWallTime())', ADA
        )
        watched.eval(
            'Sheep.1.getAttribute("steps") + getSource("Sheep") + Sheep.2.getNbMessages()', BOB
        )
        watched.step()
        alone.step()
    assert world_digest(watched.world.systems) == world_digest(alone.world.systems)


def test_undoing_a_redo_leaves_the_edit_undone():
    harness = WorldHarness(WORLD)
    harness.submit(ADA, cry("one"))
    for number in (1, 2, 3):
        harness.undo(ADA, number)
    assert harness.eval("Sheep.1.cry()") == "baa"
    assert [each["undone"] for each in harness.inquire(ADA, "history")] == [
        True,
        False,
        True,
        False,
    ]


def test_another_worlds_stamp_hides_no_conflict():
    exported = "// as of edit 57\n" + WORLD
    harness = WorldHarness(exported)
    harness.inquire(BOB, "source", "Sheep::cry")
    harness.submit(ADA, cry("ada's"))
    with pytest.raises(CodeError, match="ada changed"):
        harness.submit(BOB, "// as of edit 57\n" + cry("bob's"))
    saved(harness, exported.replace("baa", "bleat").replace("57", "1"))
    assert harness.eval("Sheep.1.cry()") == "ada's"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int a = 1, b = 2;", "int a = 1, b = 4;"),
        ("int v = 1;", "int v(void) { return 1; }"),
        ("int v(void) { return 1; }", "int v(void) { return 1; } int v = 1;"),
        ("int v(void) { return 1; } int v = 1;", "int v(void) { return 1; }"),
        ("int v(void) { return 1; } int v = 1;", "int v(void) { return 2; }"),
        ("int v(void) { return 1; } int v = 1;", ""),
        ("int Sheep::operator-(void) { return 1; }", "int Sheep::operator-(int n) { return 2; }"),
        ("int int[]::n() { return 1; }", "int int [ ]::n() { return 2; }"),
        ("int f(int x = 1); int f(int x) { return x; }", "int f(int x) { return -x; }"),
        ("class Sheep { void new(void) { } }", "class Sheep { static int most = 2; }"),
        ("int Sheep::operator+(int n) { return 1; }", "int Sheep::operator-(int n) { return 2; }"),
        ('float r(float x) = native "math.sqrt";', "float sqrt(float x) { return x; }"),
    ],
)
def test_a_saved_file_gives_the_definitions_that_loading_it_would_and_can_be_undone(old, new):
    def definitions(harness):
        return sorted(program_text(harness.world.systems.env.program))

    harness = WorldHarness(WORLD + old)
    before = definitions(harness)
    saved(harness, WORLD + new)
    assert definitions(harness) == definitions(WorldHarness(WORLD + new))
    harness.undo(HOST)
    assert definitions(harness) == before
