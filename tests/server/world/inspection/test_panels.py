import pytest

from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE, HOST
from oris.protocol.intents import Leave, Operate
from oris.server.library.plugins.registry import Plugins
from oris.server.world.snapshot.restore import restore_world
from oris.server.world.world import SingleWorld
from tests.server.world.harness import UntimedSource
from tests.server.world.inspection.harness import CLASSROOM, InspectionHarness

CY, DI = 3, 4


@pytest.fixture
def room():
    harness = InspectionHarness(CLASSROOM)
    harness.join(CY, "cy", "actor", avatar=True)
    harness.join(DI, "di", "actor", avatar=True)
    return harness


def seen_by(world, user):
    shown = world.panels()
    return [panel.name for panel in shown.get(user, shown[EVERYONE])]


def test_a_panel_is_described_with_no_trace(room):
    room.eval("Desk.1.show()")
    before = room.contents()
    (panel,) = room.world.panels()[EVERYONE]
    assert room.contents() == before
    assert [(each.kind, each.label) for each in panel.widgets] == [
        *[("text", "Hello"), ("button", "Go"), ("slider", "Rate"), ("checkbox", "Rain")],
        *[("plot", "Scores"), ("inspector", ""), ("button", "Quit")],
    ]
    slider, inspector = panel.widgets[2], panel.widgets[5]
    assert (panel.title, slider.value, slider.high, slider.step) == ("Desk", 0.5, 1.0, 0.1)
    assert [(each.name, each.text, each.initialiser) for each in inspector.fields] == [
        ("score", "3", "")
    ]


def test_callbacks_run_in_flows_of_their_own_and_are_told_who_acted(room):
    room.eval("Desk.1.show()")
    for user, widget, value in [
        (CY, "Button.1", 0),
        (DI, "Slider.1", 0.31),
        (DI, "Slider.1", 7),
        (CY, "CheckBox.1", 1),
    ]:
        room.ask(user, Operate, widget, value)
        room.step()
    assert room.output(HOST) == "cy pressed Go\n0.3\n1.0\ntrue\n"
    assert room.world.panels()[EVERYONE][0].widgets[0].label == "Gone"
    room.ask(DI, Operate, "Quit.1")
    room.step()
    assert (seen_by(room.world, DI), room.eval('countInstances("Widget")')) == ([], 0)


def test_a_user_works_only_what_is_shown_to_them(room):
    def refusal(user, widget):
        with pytest.raises(Denied) as denial:
            room.ask(user, Operate, widget, 1.0)
        return str(denial.value)

    assert "no panel of yours" in refusal(CY, "Button.1")
    room.eval("Desk.1.showTo(Avatar.1); Desk.1.rain.enabled = false;")
    assert [seen_by(room.world, user) for user in (CY, DI, 99)] == [["Desk.1"], [], []]
    assert refusal(DI, "Button.1") == refusal(DI, "Button.9").replace("9", "1")
    assert "'Rain' is disabled" in refusal(CY, "CheckBox.1")
    assert "no panel of yours" in refusal(CY, "Text.1")
    assert "no avatar" in refusal(1, "Button.1")
    room.eval("Desk.1.hideFrom(Avatar.1)")
    assert "no panel of yours" in refusal(CY, "Button.1")
    room.step()
    assert room.output(HOST) == ""


def test_own_and_common_panels_come_in_order_of_age(room):
    room.eval("(new Panel).show(); (new Panel).showTo(Avatar.2); (new Panel).show();")
    assert seen_by(room.world, DI) == ["Panel.1", "Panel.2", "Panel.3"]
    room.world.post(DI, Leave())
    room.step()
    assert seen_by(room.world, DI) == seen_by(room.world, CY) == ["Panel.1", "Panel.3"]


def test_a_sliders_reflex_link_fires(room):
    room.submit(HOST, 'class Link : Reflex { void after(void) { println("link"); } }')
    room.eval('new Link(Slider.1, "value"); Desk.1.show();')
    room.ask(CY, Operate, "Slider.1", 0.2)
    room.step()
    assert room.output(HOST) == "link\n0.2\n"


def test_panels_survive_a_snapshot(room):
    room.eval("Desk.1.showTo(Avatar.2)")
    room.ask(DI, Operate, "Slider.1", 0.8)
    systems = restore_world(room.contents(), UntimedSource(None), Plugins()).systems
    assert SingleWorld(systems).panels() == room.world.panels()
    assert SingleWorld(systems).panels()[DI][0].widgets[2].value == 0.8


def test_whatever_a_program_does_to_its_panels_they_stay_small_and_sound(room):
    room.eval("""
        Desk.1.show(); Slider.1.low = INFINITY - INFINITY; Slider.1.high = -INFINITY;
        Desk.1.widgets.push(NONE); Desk.1.viewers.push(NONE); delete Pupil.1; delete Plot.1;
        for (int i; i < 15; i++) Text.1.label += Text.1.label;
        for (int i; i < 100; i++) { Desk.1.addText(); (new Panel).show(); }""")
    room.submit(HOST, "int Widget::enabled = 3;")
    panels = room.world.panels()[EVERYONE]
    text, _, slider, _, inspector, *_ = panels[0].widgets
    assert (len(panels), len(panels[0].widgets), len(text.label)) == (16, 64, 2000)
    assert (slider.low, slider.value, slider.high, inspector.fields) == (0, 0, 0, ())


def test_another_class_of_that_name_is_no_panel():
    harness = InspectionHarness("class Panel { bool shownToAll = true; } execute { new Panel; }")
    assert harness.world.panels() == {EVERYONE: ()}
