"""An export always loads, with the right values, and holds only the world's own code."""

from pathlib import Path

import pytest

import oris
from oris import natives
from oris.protocol import exports
from oris.protocol.events import HOST
from oris.protocol.intents import Inquire
from oris.server.library.plugins.registry import Plugins
from oris.server.world.budgets import Budgets
from oris.server.world.export import texts
from tests.server.world.export.harness import exported
from tests.server.world.harness import ADA, WorldHarness
from tests.support import EventLog

STORED = Path(__file__).parents[3] / "stored" / "format-1"


def start(folder, text, description="", **options):
    (folder / "world.ors").write_text(text, encoding="utf-8")
    (folder / "world.xml").write_text(f'<world>{description}<source file="world.ors"/></world>')
    return oris.World.open(folder, report=EventLog(), **options)


def test_code_that_needs_an_instance_is_set_aside_with_it_and_can_be_sent_later(tmp_path):
    world = start(
        tmp_path,
        "class Sheep { int steps; } class Cow { int thirst = 2; int need(void) { return thirst; } }"
        "execute { new Sheep; }",
    )
    world.parse(
        """int Sheep.1::thirst = 5;
        int need(void) { return Sheep.1.thirst; }
        int double(int n = need()) { return 2 * n; }
        int total = double();
        class Lamb : Sheep { int want = total; void main(void) { want++; } }
        class Well { void new(void) { total++; } }
        class Spring : Well { void new(void) { } }
        Object dig(void) { return new Spring; }
        int strides(void) { return Sheep.1.steps + (new Cow).need(); }"""
    )
    again, sources = exported(world, tmp_path)
    loaded = "".join(
        text for name, text in sources.items() if name != exports.SINGLE_INSTANCES_FILE
    )
    assert not any(name in loaded for name in ("double", "total", "want", "dig", "Well::new"))
    again.eval("new Sheep;")
    assert again.eval("strides()") == 2
    again.parse(sources[exports.SINGLE_INSTANCES_FILE].split("those.\n")[1].replace("// ", ""))
    assert again.eval("[need(), total, (new Lamb).want]") == [5, 10, 10]


@pytest.mark.parametrize(
    "initialiser",
    ["Sheep.1.steps", 'getInstances("Sheep")[0].steps', "dolly.steps", "9 / flock", "first()"],
)
def test_a_global_whose_initialiser_needs_the_running_world_is_set_aside(tmp_path, initialiser):
    world = start(
        tmp_path,
        "class Sheep { int steps = 3; } Sheep dolly; int flock; int first(void) { return 1; }"
        "execute { dolly = new Sheep; flock = 3; }",
    )
    world.parse(
        f"int first(void) {{ return Sheep.1.steps; }} int seen = {initialiser};"
        "int after(void) { return seen; } Sheep spare = new Sheep; int own = spare.steps;"
    )
    again, sources = exported(world, tmp_path)
    assert "int seen =" in sources[exports.SINGLE_INSTANCES_FILE]
    assert "int after(void)" in sources[exports.SINGLE_INSTANCES_FILE]
    assert again.eval("own") == 3


@pytest.mark.parametrize(
    ("text", "edit", "value"),
    [
        ("int f(void) { return 1; } int x = f();", "int f(void) { return 2 * late; }", 14),
        ("int f(int n = 1) { return n; } int x = f();", "int f(int n = late) { return n; }", 7),
        ("class A { int n; } int x = (new A).n;", "void A::new(void) { n = late; }", 7),
        ("class A { int n; } class B : A { } int x = (new B).n;", "int A::n = late;", 7),
        (
            "class A { int f(void) { return 1; } } class B : A { } A a = new B; int x = a.f();",
            "int B::f(void) { return late; }",
            7,
        ),
        (
            "class A { int operator+(int n) { return n; } } int x = new A + 1;",
            "int A::operator+(int n) { return n + late; }",
            8,
        ),
        ("int x = 1;", "class Z { static int s = late + 1; } int x = Z::s;", 8),
        ("int x = 1; int y = 2;", "int y = late; int x = y + 1;", 8),
        ("int n; class Z { static int s = ++n; } int x = ++n;", "", 2),
        ("int y = 1 + f(); int x = 5; int f(void) { return x; } ", "int x = y;", 1),
        ("int x = 1 + f(); int y = 5; int f(void) { return y; } ", "", 1),
        ("int x = 5;", "int x = x + 1;", 6),
        ("def x = 1; def y = x + 1;", "def x = y + 1;", 3),
        ("int f(void) { return 1; } int y = f(); int x = y + 1;", "int f(void) { return x; }", 2),
        ("float f(void) { return 1; } def y = f(); float x = y / 2;", "int f() { return 1; }", 0.5),
    ],
)
def test_a_global_starts_with_the_value_that_its_code_gives(tmp_path, text, edit, value):
    world = start(tmp_path, text)
    world.parse("int late = 7; " + edit)
    world.save(tmp_path / "saved")
    for each in (world, oris.World.load(tmp_path / "saved")):
        assert exported(each, tmp_path / str(id(each)))[0].eval("x") == value


def test_a_callback_that_fails_for_want_of_an_instance_is_set_aside(tmp_path):
    world = start(
        tmp_path,
        "class Sheep { int steps; } execute { new Sheep; } int far(void) { return Sheep.1.steps; }"
        'void onRunEnd(void) { result("far", far()); }'
        'void onCycleEnd(void) { record("alive", isValid(Sheep.1)); }',
    )
    again, sources = exported(world, tmp_path)
    again.run(1)
    assert "void onRunEnd" in sources[exports.SINGLE_INSTANCES_FILE]
    assert (again.table, again.report.failures) == ([{"cycle": 1, "alive": False}], [])


def test_settings_the_space_the_step_and_the_scheduler_are_kept(tmp_path):
    world = start(
        tmp_path,
        "int food = 4; int meals = 2 * food; string motto; int ended = 1;"
        "class Animal { def pace = bounded(1, 0, 9); } class Wolf : Animal { }"
        "execute { setStep(0.25); }",
        '<space width="30" height="20" wrap="true"/><set name="food" value="9"/>',
        set={"Wolf.pace": 3, "motto": '<a & "b">\n', "ended": 2, "scheduler.order": "fixed"},
    )
    world.parse("int ended = 3;")
    again, _ = exported(world, tmp_path)
    again.step()
    again.eval("(new Object2d).setPosition(vec2(35, 25));")
    assert again.eval("[meals, ended, (new Wolf).pace, (new Animal).pace, getTime()]") == [
        *(18, 3, 3, 1, 250)
    ]
    assert again.eval("format(motto, isRandomOrder(), Object2d.1.getX())") == (
        '<a & "b">\nfalse5.0'
    )


def test_a_world_with_add_ons_of_its_own_does_not_get_the_default_ones(tmp_path):
    (tmp_path / "mine.ors").write_text("float float::km(void) { return this * 1000; }")
    again, _ = exported(start(tmp_path, "float far = 2.km;", '<addons file="mine.ors"/>'), tmp_path)
    assert again.eval("far") == 2000
    with pytest.raises(oris.CodeError):
        again.eval("[1.0, 2.0].mean")


def test_a_library_is_an_include_line(tmp_path):
    world = start(tmp_path, 'include "plans.ors"; include "fuzzy.ors"; class plans : Plan { }')
    world.save(tmp_path / "saved")
    again, sources = exported(oris.World.load(tmp_path / "saved"), tmp_path)
    assert sorted(sources) == ["plans-class.ors", "top-level.ors"]
    assert sources["top-level.ors"].split("\n\n", 1)[1].split() == [
        *("include", '"plans.ors";', "include", '"allen.ors";', "include", '"fuzzy.ors";')
    ]
    assert sorted(again.eval("getClasses()")) == sorted(world.eval("getClasses()"))


def test_changes_to_a_library_are_kept(tmp_path):
    world = start(tmp_path, 'include "allen.ors"; include "panels.ors"; include "fuzzy.ors";')
    world.parse(
        """class Framed { int width = 2; } class Panel : Framed { int uses = 1; }
        class Avatar : Semaphore { } int Grid::size3 = 3;
        void Panel::hideFrom(Avatar who) { uses = 9; }
        delete Panel::showTo;
        enum Defuzzifier { MINE }
        const string[] ALLEN_RELATIONS = "a b c d e f g h i j k l m".words();"""
    )
    again, sources = exported(world, tmp_path)
    assert "Slider.ors" not in sources
    for name in ("Panel::hideFrom", "Defuzzifier", "ALLEN_RELATIONS", "Avatar", "Grid::size3"):
        assert again.eval(f'getSource("{name}")') == world.eval(f'getSource("{name}")')
    assert again.eval('(new Panel("")).width') == 2
    assert again.eval("_COMPOSITIONS") == world.eval("_COMPOSITIONS")
    with pytest.raises(oris.CodeError, match="showTo"):
        again.eval('(new Panel("")).showTo(NONE)')


def test_a_librarys_class_keeps_a_base_that_took_the_place_of_its_own(tmp_path):
    world = start(tmp_path, "class Walker : Object3d { int laps = 2; }")
    world.parse("class Avatar : Walker { }")
    assert exported(world, tmp_path)[0].eval("(new Avatar).laps") == 2


def test_a_library_that_no_longer_fits_its_include_line_is_written_out(tmp_path):
    world = start(tmp_path, 'include "allen.ors"; class Sheep { } execute { new Sheep; }')
    world.parse(
        "int Sheep.1::n; const int[][] _ZONES = [[Sheep.1.n]]; delete _deriveZones;"
        "int one(void) { return 1; }"
    )
    again, sources = exported(world, tmp_path)
    assert "include" not in sources["top-level.ors"]
    assert again.eval("one()") == 1


def test_the_files_that_the_code_reads_come_with_it(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "more.ors").write_text(
        "Object2d hut = build(); Object2d build(void) { def it = new Object2d;"
        'it.loadShape("hut.wrl"); return it; } int dose = readTable("doses.csv").getInt(0, "dose");'
        'int odd = readTable("odd.sh").getInt(0, "dose");'
    )
    (tmp_path / "parts" / "hut.wrl").write_text('#VRML V2.0 utf8\nInline { url "in/wall.wrl" }')
    (tmp_path / "parts" / "in").mkdir()
    (tmp_path / "parts" / "in" / "wall.wrl").write_text("#VRML V2.0 utf8\nShape { geometry Box{} }")
    for name in ("doses.csv", "odd.sh"):
        (tmp_path / name).write_text("dose,unit\n4,mg\n")
    again, sources = exported(start(tmp_path, 'include "parts/more.ors";'), tmp_path)
    assert again.eval("format(dose, hut)") == "4Object2d.1"
    assert (tmp_path / "export" / "in" / "wall.wrl").exists()
    assert "int odd" in sources[exports.SINGLE_INSTANCES_FILE]


def test_an_export_calls_no_plug_in_and_keeps_what_needs_one(tmp_path, plugged_in):
    world = start(tmp_path, "int ticket = ticket_machine(); int share = 10 / ticket;")
    sources = world._ask(Inquire(0, "export")).value
    assert plugged_in == [1]
    assert list(sources) == ["top-level.ors"]


@pytest.fixture
def plugged_in(monkeypatch):
    monkeypatch.setattr(natives, "_registered", Plugins())
    tickets = []

    @oris.native
    def ticket_machine() -> int:
        tickets.append(len(tickets) + 1)
        return tickets[-1]

    return tickets


def test_a_function_that_an_upgrade_has_withdrawn_is_set_aside(tmp_path):
    world = start(tmp_path, "int old(void) { return abs(1); } int one(void) { return 1; }")
    source = world.engine.systems.history.files["world.ors"]
    source.text = source.text.replace("abs", "sba")  # As if the library had lost that name.
    world.save(tmp_path / "saved")
    with pytest.warns(UserWarning, match="'old' is withdrawn"):
        upgraded = oris.World.load(tmp_path / "saved")
    again, sources = exported(upgraded, tmp_path)
    assert "sba(1)" in sources[exports.SINGLE_INSTANCES_FILE]
    assert again.eval("one()") == 1


def test_a_class_that_the_library_has_retired_is_written_out_if_it_is_used(tmp_path):
    world = oris.World.load(STORED / "flows-cooperative.world", report=EventLog())
    assert "Panel.ors" not in exported(world, tmp_path / "unused")[1]
    world.parse('class Sign : Panel { void new(void) { Panel::new("voyage.gif"); } }')
    again, sources = exported(world, tmp_path)
    assert "class Panel : Object3d" in sources["Panel.ors"]
    assert again.eval('getSource("Sign::new")') == world.eval('getSource("Sign::new")')


def test_a_users_endless_initialiser_is_set_aside():
    harness = WorldHarness("int one = 1;", turn=50_000)
    with pytest.raises(oris.RunError):
        harness.submit(ADA, "int spin(void) { while (true) { } } int never = spin();")
    assert "int never" in harness.inquire(ADA, "export")[exports.SINGLE_INSTANCES_FILE]


def test_a_hosts_initialiser_is_set_aside_if_an_edit_has_made_it_endless():
    harness = WorldHarness("int first(void) { return 1; } int one = first();")
    harness.submit(HOST, "int first(void) { while (true) { } }")
    assert "int one" in harness.inquire(ADA, "export")[exports.SINGLE_INSTANCES_FILE]


def test_slow_initialisers_are_each_tried_in_full():
    harness = WorldHarness(
        "int flock; int slow(void) { for (int i = 0; i < 20000; i++) { } return 1; }"
    )
    harness.world.post(HOST, Budgets(turn=50_000))
    for n in range(9):
        harness.submit(ADA, f"int g{n} = slow();")
    harness.eval("flock = 1;")
    harness.submit(HOST, "int share = slow() / flock;")
    sources = harness.inquire(ADA, "export")
    assert sources["top-level.ors"].count("= slow();") == 9
    assert "int share" in sources[exports.SINGLE_INSTANCES_FILE]


def test_initialisers_that_fail_only_without_each_other_are_all_set_aside(tmp_path):
    world = start(tmp_path, "int[] marks; int flock; execute { flock = 1; }")
    world.parse("int mark(void) { marks.push(1); return 1; } int g0 = mark() / flock;")
    for n in range(1, 8):
        world.parse(f"int g{n} = mark() / (marks.size() - 1);")
    assert "int g7" in exported(world, tmp_path)[1][exports.SINGLE_INSTANCES_FILE]


@pytest.mark.parametrize("seed", [7, -(2**63), 2**64 - 1])
def test_the_seed_is_kept(tmp_path, seed):
    start(tmp_path, "float luck = random();", seed=seed).save(tmp_path / "saved")
    world = oris.World.load(tmp_path / "saved")
    assert exported(world, tmp_path)[0].eval("luck") == world.eval("luck")


def test_one_name_for_two_files_gives_neither_the_others_contents(tmp_path):
    for dose, part in enumerate("ab"):
        (tmp_path / part).mkdir()
        (tmp_path / part / "doses.csv").write_text(f"dose,unit\n{dose},mg\n")
        text = f'int {part} = readTable("doses.csv").getInt(0, "dose");'
        (tmp_path / part / "part.ors").write_text(text)
    world = start(tmp_path, 'include "a/part.ors"; include "b/part.ors";')
    assert world._ask(Inquire(0, "export", exports.DATA_FILES)).value == {"doses.csv": None}
    assert exported(world, tmp_path)[1][exports.SINGLE_INSTANCES_FILE].count("readTable") == 2


def test_a_file_that_would_be_too_long_comes_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "MAX_SOURCE_LENGTH", 100)
    chain = "int g0 = 1;" + "".join(f"int g{n + 1} = g{n} + 1;" for n in range(60))
    again, sources = exported(start(tmp_path, chain), tmp_path)
    assert max(map(len, sources.values())) <= 100
    assert again.eval("g60") == 61


@pytest.mark.parametrize("name", ["../a.csv", "/a.csv", "c:a.csv", ".git/a.txt", "a.py", "a\n.png"])
def test_a_server_cannot_have_just_any_file_written(name):
    assert not exports.is_data_name(name)
    assert not exports.is_text_name(name)
