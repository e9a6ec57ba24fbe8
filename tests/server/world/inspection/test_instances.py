import math

import pytest

from oris.protocol import queries
from oris.protocol.errors import Denied
from oris.protocol.findings import Item, Mail, Perception
from tests.server.world.harness import ADA
from tests.server.world.inspection.harness import InspectionHarness, size_of


def names(page):
    return [each.name for each in page.items]


def test_classes_are_the_programs_and_those_of_the_librarys_that_have_instances(sheep_world):
    assert names(sheep_world.query(queries.ListClasses)) == ["Animal", "Bleat", "Secret", "Sheep"]
    sheep_world.eval("new Semaphore")
    found = sheep_world.query(queries.ListClasses, " SE")
    assert [(each.name, each.instances, each.library) for each in found.items] == [
        ("Secret", 1, False),
        ("Semaphore", 1, True),
    ]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("", ["Secret.1", "Sheep.1", "Sheep.2"]),
        ("sheep", ["Sheep.1", "Sheep.2"]),
        ("P.2", ["Sheep.2"]),
        ("ewe", ["Sheep.1"]),
        ("goat", []),
    ],
)
def test_instances_are_found_by_name_or_label(sheep_world, search, found):
    assert names(sheep_world.query(queries.ListInstances, search)) == found


def test_pages_cover_a_long_list_once():
    harness = InspectionHarness(
        "class A { } class B { } execute { for (int i; i < 250; i++) { new A; new B; } }"
    )
    pages = [harness.query(queries.ListInstances, start=start) for start in (0, 200, 400, 600)]
    assert [(len(each.items), each.total) for each in pages] == [
        (n, 500) for n in (200, 200, 100, 0)
    ]
    expected = [f"{kind}.{number}" for kind in "AB" for number in range(1, 251)]
    assert [name for each in pages for name in names(each)] == expected
    assert harness.query(queries.ListInstances, class_name="B").total == 250


def test_attributes_have_their_types_ranges_choices_and_links(sheep_world):
    sheep_world.eval('Sheep.1.kin["son"] = Sheep.2')
    fields = sheep_world.fields("Sheep.1")
    assert list(fields)[:3] == ["legs", "born", "energy"]
    assert (fields["legs"].owner, fields["legs"].value) == ("Animal", 4)
    assert (fields["born"].static, fields["born"].value) == (True, 2)
    energy = fields["energy"]
    assert (energy.kind, energy.value, energy.range) == ("bounded", 5.0, (0.0, 10.0))
    assert energy.doc == "What it has left."
    assert (fields["tag"].const, fields["steps"].const) == (True, False)
    assert (fields["mood"].value, fields["mood"].choices) == ("CROSS", ("CALM", "CROSS"))
    assert (fields["friend"].type, fields["friend"].link) == ("Sheep", "Sheep.2")
    assert fields["home"].value == (1.0, -2.0)
    assert (fields["genes"].size, fields["genes"].items[1]) == (2, Item("1", "1.5"))
    assert fields["kin"].items == (Item("son", "Sheep.2", "Sheep.2"),)
    for name, field in fields.items():
        assert field.text == sheep_world.eval(f"format(Sheep.1.{name})")


def test_a_reference_to_a_deleted_instance_is_no_link(sheep_world):
    sheep_world.eval("delete Sheep.2;")
    assert (
        sheep_world.fields("Sheep.1")["friend"].text,
        sheep_world.fields("Sheep.1")["friend"].link,
    ) == (
        "Sheep.2",
        "",
    )


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("Sheep.9", "Sheep.9 does not exist"),
        ("Secret.1", "Secret.1 was deleted"),
        ("Shep.1", "there is no class 'Shep'; did you mean 'Sheep'"),
        ("Sheep", "does not name an instance, as Sheep.1 would"),
        ("", "there is no class ''"),
    ],
)
def test_a_wrong_name_is_explained(sheep_world, name, why):
    sheep_world.eval("delete Secret.1;")
    with pytest.raises(Denied, match=why):
        sheep_world.query(queries.Inspect, name)


def test_methods_say_where_they_come_from(sheep_world):
    sheep_world.submit(
        ADA, "void Sheep.1::main(void) { } int Sheep.1::jump(int n = 2) { return n; }"
    )
    methods = sheep_world.query(queries.Inspect, "Sheep.1").methods
    assert [(each.signature, each.origin, each.definition, each.overrides) for each in methods] == [
        ("void main()", "instance", "Sheep.1::main", True),
        ("int jump(int n = 2)", "instance", "Sheep.1::jump", False),
        ('void new(string name = "Dolly", int age = 1)', "class", "Sheep::new", False),
        ("void speak()", "inherited", "Animal::speak", False),
    ]
    assert [
        each.customised for each in sheep_world.query(queries.ListInstances, "sheep").items
    ] == [
        True,
        False,
    ]


def test_a_mailbox_shows_its_oldest_live_messages(sheep_world):
    sheep_world.submit(
        ADA,
        "Sheep.2::execute { for (int i; i < 30; i++) (new Bleat).sendTo(Sheep.1);delete Bleat.1; }",
    )
    mailbox = sheep_world.query(queries.Inspect, "Sheep.1").mailbox
    assert (mailbox.total, len(mailbox.items)) == (29, 20)
    assert mailbox.items[0] == Mail("Bleat.2", "Sheep.2", "volume = 3")


def test_perception_is_that_of_the_latest_call(sheep_world):
    assert sheep_world.query(queries.Inspect, "Sheep.1").perception is None
    sheep_world.step()
    assert sheep_world.query(queries.Inspect, "Sheep.1").perception == Perception(
        1.5, 8.0, flat=True
    )
    sheep_world.eval('Sheep.1.neighbors("Sheep", 3)')
    assert sheep_world.query(queries.Inspect, "Sheep.1").perception == Perception(
        math.tau, 3.0, flat=True
    )


@pytest.mark.parametrize("role", ["spectator", "actor"])
def test_those_who_cannot_read_code_learn_only_of_bodies(sheep_world, role):
    seen = sheep_world.query(queries.Inspect, "Sheep.1", role=role)
    assert (seen.position, seen.label) == ((0.0, 0.0, 0.0), "Ewe1")
    assert (seen.attributes, seen.methods, seen.flows.total) == ((), (), 0)
    assert "creator's" in seen.withheld
    assert names(sheep_world.query(queries.ListClasses, role=role)) == ["Sheep"]
    assert names(sheep_world.query(queries.ListInstances, role=role)) == ["Sheep.1", "Sheep.2"]
    assert sheep_world.query(queries.ListInstances, class_name="Secret", role=role).total == 0
    for name in ("Secret.1", "Secrets.1"):
        with pytest.raises(Denied, match=f"^there is no situated object called '{name}'$"):
            sheep_world.query(queries.Inspect, name, role=role)


def test_huge_values_give_a_small_answer():
    harness = InspectionHarness("""class Big {
        string text = "é"; float[] numbers = new float[200000];
        int[][] rows; map<int, string> table;
        void new(void) {
          for (int i; i < 20; i++) text += text;
          int[] row = new int[5000];
          for (int i; i < 5000; i++) { rows.push(row); table[i] = text; }
        }
    } execute { new Big; }""")
    seen = harness.query(queries.Inspect, "Big.1")
    assert [(each.size, each.clipped, each.value) for each in seen.attributes] == [
        (size, True, None) for size in (1 << 20, 200_000, 5000, 5000)
    ]
    assert size_of(seen) < 25_000


def test_the_worlds_form_has_the_programs_globals(sheep_world):
    rain, field, motto = sheep_world.query(queries.GetForm).shared
    assert (rain.value, rain.range, rain.doc) == (0.25, (0.0, 1.0), "How wet it is.")
    assert (field.const, motto.value, motto.doc) == (True, "wool", "")


def test_a_classs_form_has_the_starts_that_need_no_running(sheep_world):
    form = sheep_world.query(queries.GetForm, "Sheep")
    assert [(each.name, each.value) for each in form.shared] == [("born", 2)]
    assert {each.name: (each.text, each.range) for each in form.attributes} == {
        "legs": ("4", None),
        "energy": ("5.0", (0.0, 10.0)),
        "luck": ("", (0.0, 1.0)),
        "tag": ("7", None),
        "mood": ("CROSS", None),
        "friend": ("NONE", None),
        "genes": ("", None),
        "kin": ("{}", None),
        "home": ("(1.0, -2.0)", None),
        "weight": ("", None),
        "steps": ("0", None),
    }
    assert form.attributes[-2].initialiser == "random(30, 40)"
    assert [(each.name, each.value) for each in form.parameters] == [("name", "Dolly"), ("age", 1)]


@pytest.mark.parametrize(
    ("declaration", "known"),
    [
        ("float x = 3", True),
        ("float x = -2 * PI + 1 / 4.0", True),
        ("float x = 7 / 2", False),
        ("int x = 9223372036854775807 + 1", False),
        ("def x = bounded(50, 0, 9)", True),
        ("def x = [1.0, 3.0].number", True),
        ("bool x = true", True),
        ("bool x", True),
        ("Mood x", True),
        ("Mood x = Mood::CROSS", True),
        ("vec3 x = vec3(1, 2, FIELD)", True),
        ("string x = motto", True),
        ('string x = "a" + 1', False),
        ("int motto = 3; int x = motto", False),
    ],
)
def test_a_start_in_a_form_is_what_a_new_instance_gets(sheep_world, declaration, known):
    sheep_world.submit(ADA, f"class Probe {{ {declaration}; }}")
    promised = sheep_world.query(queries.GetForm, "Probe").attributes[-1]
    real = sheep_world.fields(sheep_world.eval("new Probe"))["x"]
    assert (promised.value, promised.range) == ((real.value, real.range) if known else (None, None))


def test_a_range_that_takes_running_is_that_of_the_oldest_instance(sheep_world):
    sheep_world.submit(
        ADA, "class Probe { def x = [0.0, twice(4)].random; } execute { new Probe; }"
    )
    assert sheep_world.query(queries.GetForm, "Probe").attributes[0].range == (0.0, 8.0)
