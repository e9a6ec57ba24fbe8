"""Each panel against a real world, with no window."""

import math
import random
from contextlib import asynccontextmanager

import pytest
from imgui_bundle import imgui

from oris.client import connect
from oris.client.ui.overlay.widgets import label
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.layout import DockLayout
from oris.client.ui.workbench.panels.plots import columns
from oris.protocol.events import Speech
from oris.server.library.plugins.registry import Plugins
from oris.server.net import Server
from oris.server.store import PersistentWorld, Replay, StateFolder
from tests.client.ui.headless import headless_driver
from tests.client.ui.served_world import SHEEP_PROGRAM, served_world, wait_for_value
from tests.server.world.harness import UntimedSource, loaded


@asynccontextmanager
async def open_workbench(role="creator", more="", **display):
    async with served_world(role, more) as world, headless_driver(world.ada, **display) as driver:
        yield driver, world.ada, world.bob


async def select(driver, name):
    await driver.do("key ctrl+b")
    await driver.type(f"{name}\n")
    await driver.see("Its eyes", "Inspector")
    await driver.see(name, "Inspector")


async def test_the_browser_lists_classes_and_finds_an_instance():
    async with open_workbench() as (driver, _, _):
        await driver.click("Sheep", "Browser")
        await driver.click("Sheep.2", "Browser")
        assert driver.selection.name == "Sheep.2"
        await driver.until(lambda: driver.selection.perception)
        assert (driver.selection.perception.aperture, driver.selection.perception.range) == (1, 2)
        await driver.fill("search", "zebra")
        await driver.see("Nothing has that", "Browser")


async def test_the_inspector_edits_each_kind_of_value_and_follows_a_link():
    async with open_workbench() as (driver, _, bob):
        await select(driver, "Sheep.1")
        await driver.fill("marks", "12\n")
        await driver.fill("name", "Долли ## %s\n")
        await driver.fill("meals", "[1, 2, 3]\n")
        await driver.click("shorn", kind="checkbox")
        await driver.click("mood", kind="begin_combo")
        await driver.click("CROSS")
        state = "[Sheep.1.marks, Sheep.1.meals.size(), Sheep.1.shorn ? 1 : 0]"
        await wait_for_value(bob, state, [12, 3, 1])
        await wait_for_value(bob, "Sheep.1.mood == Mood.CROSS", True)
        assert await bob.eval("Sheep.1.name") == "Долли ## %s"

        await driver.fill("marks", "many\n")
        await driver.until(lambda: "many" in driver.notices)
        await driver.fill("marks", "99")
        await driver.do("key Escape")
        await driver.click("…")
        await driver.type("Sheep.1\n")
        await wait_for_value(bob, "Sheep.1.friend == Sheep.1", True)
        assert await bob.eval("Sheep.1.marks") == 12

        await bob.assign("Sheep.1", "friend", "Sheep.2")
        await driver.click("Sheep.2", "Inspector", "text_link")
        assert driver.selection.name == "Sheep.2"
        await bob.submit("execute { delete Sheep.2; }")
        await driver.until(lambda: not driver.spy.find("Its eyes"))


async def test_a_box_sends_only_what_was_changed_in_it():
    more = "vec2 Sheep::home = vec2(1234.5678, 1); int Sheep::last;"
    async with open_workbench(more=more, size=(1280, 1500)) as (driver, _, bob):
        await select(driver, "Sheep.1")
        await driver.click("home", kind="input_text_with_hint")
        await driver.do("key End Left")
        await driver.type("5\n")
        await wait_for_value(bob, "[Sheep.1.home.x, Sheep.1.home.y]", [1234.5678, 1.05])

        await driver.fill("marks", "99")
        await driver.do("key F2")
        await driver.settled()
        await driver.do("key F2")
        await driver.settled()
        await driver.click("marks", kind="input_text_with_hint")
        await bob.eval('Sheep.1.marks = 3; Sheep.1.name = "Dolly\\nthe second";')
        await driver.see("the second", "Inspector")
        await driver.fill("last", "1\n")
        await wait_for_value(bob, "Sheep.1.last", 1)
        assert await bob.eval("Sheep.1.marks") == 3


async def test_the_console_keeps_an_entry_that_was_brought_back_and_changed():
    async with open_workbench() as (driver, _, _):
        await driver.do("key ctrl+j")
        await driver.type("rain * 4\nhalf")
        await driver.see("8.0", "Console")
        await driver.do("key Up")
        await driver.type("2")
        await driver.settled()
        assert [each.text for each in driver.workbench.console.drafts()] == ["half", "rain * 42"]


async def test_the_inspector_tells_whose_a_method_is_and_shows_mail():
    async with open_workbench(size=(1280, 1500)) as (driver, ada, bob):
        await bob.submit("void Sheep.1::main(void) { }  class Bleat : Message { int loud = 3; }")
        await bob.submit("execute { (new Bleat).sendTo(Sheep.1); }")
        await select(driver, "Sheep.1")
        await driver.see("Mailbox (1)")
        texts = [each for each in driver.spy.texts("Inspector") if each != "Promote"]
        origins = {name: texts[texts.index(name) + 1] for name in ("main", "share", "legs")}
        assert origins == {"main": "instance", "share": "class", "legs": "inherited"}
        assert "Bleat.1" in texts

        await driver.click("Take over")
        await driver.click("Give back")
        await driver.see("Take over")
        assert ada.agent is None


async def test_parameters_set_globals_and_add_agents_with_their_values():
    async with open_workbench() as (driver, _, bob):
        await driver.tab("Parameters")
        await driver.click("rain", kind="slider_float", across=0.99)
        await wait_for_value(bob, "rain + 0", 10)
        await driver.click("class", kind="begin_combo")
        await driver.click("Sheep", kind="selectable")
        await driver.click("pace", kind="slider_float", across=0.99)
        await driver.fill("x", "5\n")
        await driver.click("Add Sheep")
        await wait_for_value(bob, 'countInstances("Sheep")', 3)
        assert await bob.eval("[Sheep.3.pace + 0, Sheep.3.getX(), Sheep.1.pace + 0]") == [4, 5, 1]


async def test_the_console_evaluates_acts_as_an_instance_and_leads_to_the_source():
    async with open_workbench() as (driver, _, _):
        await select(driver, "Sheep.2")
        await driver.click("Console", kind="tab", across=0.3)
        await driver.click("As Sheep.2")
        await driver.do("key ctrl+j")
        await driver.type('print("a"); println("b");\n')
        await driver.see("ab", "Console")
        await driver.type("share(4)\n")
        await driver.until(lambda: driver.spy.find("3", "Console"))
        await driver.do("key Up BackSpace BackSpace")
        await driver.type("0)\n")
        await driver.see("division by zero", "Console")
        await driver.click((await driver.see("Sheep::share (", "Console")).text)
        await driver.until(lambda: driver.document and driver.document.box.focused)
        await driver.settled()
        await driver.type("/* here */")
        await driver.until(lambda: "/* here */  return hay / among;" in driver.document.box.text)


async def test_a_flow_shows_its_locals_and_is_suspended_resumed_and_killed():
    async with open_workbench() as (driver, _, bob):
        await bob.submit(
            "void Sheep.1::main(void) { int cud = 42; while (true) { marks++; yield(); } }"
        )
        await bob.submit("execute { Sheep.1.restart(); }")
        (flow,) = (await bob.flows(owner="Sheep.1")).items
        await driver.tab("Flows")
        await driver.click(str(flow.number), "Flows")
        await driver.until(lambda: {"cud", "42"} <= set(driver.spy.texts("Flows")))
        await driver.click("Suspend")
        await driver.see("Resume flow")
        marks = await bob.eval("Sheep.1.marks")
        await bob.next_update()
        assert await bob.eval("Sheep.1.marks") == marks
        await driver.click("Resume flow")
        await wait_for_value(bob, f"Sheep.1.marks > {marks}", True)

        await driver.tab("Profile")
        await driver.see("Sheep.1::main", "Profile")
        await driver.see("bob", "Profile")
        await driver.tab("Flows")
        await driver.click("Kill")
        await driver.until(lambda: not driver.spy.find("Kill"))
        assert (await bob.inspect("Sheep.1")).stopped


async def test_history_shows_a_diff_and_undoes_another_users_edit():
    async with open_workbench() as (driver, _, bob):
        await bob.submit("int Animal::legs(void) { return 6; }")
        await driver.tab("History")
        await driver.see("bob: Animal::legs", "History")
        await driver.see("+int Animal::legs(void) { return 6; }", "History")
        await driver.see("-int Animal::legs(void) { return 4; }", "History")
        await driver.click("Undo edit 1")
        await wait_for_value(bob, "Sheep.1.legs()", 4)


async def test_the_console_keeps_an_undos_losses_beside_its_errors():
    async with open_workbench() as (driver, _, bob):
        names = [f"g{n}" for n in range(12)]
        await bob.submit("int parts = 1;" + "".join(f"int {each} = 6 / parts;" for each in names))
        await bob.eval("parts = 0;")
        await bob.submit("".join(f"float {each};" for each in names))
        await driver.tab("History")
        await driver.click("Undo edit 2")
        await driver.until(
            lambda: any("division" in each.text for each in driver.workbench.console.lines)
        )
        said = "\n".join(line.text for line in driver.workbench.console.lines)
        assert said.startswith("edit 2 is undone, by edit 3\n")
        assert all(f"'{each}' starts again" in said for each in names)


async def test_the_host_sets_the_speed_and_the_scheduler_and_loads_a_file(tmp_path):
    (tmp_path / "more.ors").write_bytes('\ufeffstring word = "été";\r\n'.encode())
    (tmp_path / "old.ors").write_bytes('string word = "été";'.encode("latin-1"))
    async with open_workbench("host") as (driver, ada, bob):
        await driver.tab("Host")
        await driver.click("Pause", "Host")
        await driver.see("Resume", "Host")
        clock = await bob.eval("getClock()")
        await driver.do("key F10")
        await wait_for_value(bob, "getClock()", clock + 1)
        await driver.click("speed", across=0.99)
        await driver.until(lambda: bob.speed == 20)
        await driver.click("mode")
        await driver.click("deep-parallel")
        await driver.settled()
        await ada.eval("0")  # A user's inputs apply in order, but a query may overtake one.
        assert (await ada.overview()).scheduling == "deep-parallel"

        for name, cause in ("old.ors", "not UTF-8"), ("none.ors", "No such"), ("", "regular file"):
            await driver.fill("path", f"{tmp_path / name}\n")
            await driver.until(lambda cause=cause: cause in driver.notices)
        await driver.fill("path", f'"{tmp_path / "more.ors"}"\n')
        await driver.until(lambda: "Loaded more.ors" in driver.notices)
        assert (await ada.eval("word"), ada.paused) == ("été", True)


async def test_people_are_listed_and_chat_is_kept():
    async with open_workbench() as (driver, _, bob):
        await driver.tab("People")
        await driver.see("bob", "People")
        await driver.fill("say", "¿Qué tal?\nЩи\n")
        await driver.see("ada: Щи", "People")
        await bob.next_update()
        said = [each.text for each in bob.take_events() if isinstance(each, Speech)]
        assert said == ["¿Qué tal?", "Щи"]


async def test_opening_the_chat_box_lets_go_of_held_keys_and_escape_says_nothing():
    async with open_workbench("actor") as (driver, _, bob):
        driver.inputs.append(KeyEvent("w", "w", True))
        await driver.do("key Return")
        await driver.type("never mind")
        await driver.do("key Escape")
        await driver.settled()
        assert driver.passed == [KeyEvent("w", "w", True), KeyEvent("w", "w", False)]
        await driver.until(lambda: not driver.gui.typing)
        await bob.next_update()
        assert bob.take_events() == []


PANEL = """
string heard;
class Desk : Panel {
  void onPress(Button button, Avatar who) { heard += "p"; }
  void onSlide(Slider slider, Avatar who) { rain = slider.value; }
  void onCheck(CheckBox box, Avatar who) { heard += "c"; }
}
execute {
  Desk desk = new Desk("Desk ###1");
  desk.addText("100%s ## sure");
  desk.addButton("Go##1");
  desk.addButton("Go##1").enabled = false;
  desk.addSlider("Rain", 0, 0, 10, 5);
  desk.addCheckBox("Gate");
  desk.addPlot("Weather");
  desk.addInspector(Sheep.1, ["name"]);
  desk.show();
  plot("Weather", "rain", 2.5);
}
"""


async def test_a_programs_panel_is_shown_as_written_and_calls_back():
    async with open_workbench("actor", PANEL) as (driver, _, bob):
        await driver.do("key F2")
        for text in "100%s ## sure", "rain 2.5", "Dolly":
            await driver.see(text, "Desk ###1")
        assert [each.disabled for each in driver.spy.seen if each.text == "Go##1"] == [False, True]
        await driver.click("Go##1")
        await wait_for_value(bob, "heard", "p")
        await driver.click("Gate")
        await wait_for_value(bob, "heard", "pc")
        await driver.click("Rain", kind="slider_float", across=0.6)
        await wait_for_value(bob, "rain + 0", 5)


@pytest.mark.parametrize("role", ["spectator", "actor"])
async def test_what_a_role_may_not_do_is_disabled_and_says_why(role):
    async with open_workbench(role) as (driver, _, _):
        assert driver.gui.viewport.width == 1280
        assert (await driver.point_at("Pause")).disabled
        await driver.see("needs the host's link")
        await driver.click("Panels")
        await driver.click("Inspector", kind="menu_item")
        await select(driver, "Sheep.1")
        assert driver.spy.find("Take over").disabled == (role == "spectator")
        assert (await driver.point_at("Edit")).disabled
        await driver.see(f"The {role} role cannot read code")
        await driver.do("key ctrl+p")
        await driver.until(lambda: "cannot read code" in driver.notices)


async def test_the_layout_is_remembered_and_a_damaged_one_is_not_fatal(tmp_path):
    async with served_world() as world:
        async with headless_driver(world.ada) as driver:
            first = driver.gui.viewport
            await driver.tab("Flows")
            await driver.drag((400, first.top + first.height), (400, 300))
            moved = driver.gui.viewport
            assert moved.height < first.height - 200
        async with headless_driver(world.ada) as driver:
            assert driver.gui.viewport == moved
            await driver.see("Choose a flow", "Flows")
            await driver.click("Panels")
            await driver.click("Reset the layout")
            await driver.until(lambda: driver.gui.viewport == pytest.approx(first, abs=12))
        (tmp_path / "workbench/window-creator.json").write_text('{"open": [1')
        async with headless_driver(world.ada) as driver:
            assert driver.gui.viewport == first


async def test_a_framebuffer_is_clear_between_the_panels_and_a_dense_screen_doubles_them():
    async with served_world() as world:
        sizes = []
        for scale in 1, 2:
            async with headless_driver(world.ada, (1280 * scale, 720 * scale), scale) as driver:
                await driver.click("Panels")
                await driver.click("Reset the layout")
                await driver.do("key F1")
                await driver.see("give to the class", "Keys")
                await driver.do("key F1")
                await driver.settled()
                opacity, box = driver.screen()[..., 3], driver.spy.find("Step").box
                assert (opacity[200 * scale, 400 * scale], opacity[-40, -40]) == (0, 255)
                sizes.append((box[2] - box[0], box[3] - box[1], driver.gui.viewport.width))
        assert sizes[1] == pytest.approx([each * 2 for each in sizes[0]], rel=0.06)


async def test_both_fonts_have_accents_and_cyrillic():
    async with open_workbench():
        for font in imgui.get_io().fonts.fonts:
            assert all(font.is_glyph_in_font(ord(letter)) for letter in "éŐßЖёΩ…•·")
        plain, broken = (imgui.calc_text_size(each).x for each in ("##", label("##")))
        assert plain == broken


async def test_any_series_can_be_plotted():
    more = (
        'execute { plot("Odd", "huge", 1.7e308); plot("Odd", "tiny", -1.7e308); plot("", "", 1); }'
    )
    async with open_workbench(more=more) as (driver, _, _):
        await driver.tab("Plots")
        await driver.see("huge 1.7e+308", "Plots")
        assert driver.screen().any()
    clocks, values = columns([(0, math.inf), (1, 2.0)])
    assert (clocks.tolist(), math.isnan(values[0]), values[1]) == ([0, 1], True, 2)


async def test_a_replays_timeline_seeks_and_nothing_can_be_changed(tmp_path):
    folder = StateFolder(tmp_path)
    with folder.locked():
        world = PersistentWorld(loaded(SHEEP_PROGRAM), folder, UntimedSource(None))
        async with Server(world, paused=True) as server, connect(server.links["host"]) as host:
            await host.step(40)
            await host.assign("Sheep.1", "marks", 1)  # An answer, after which all is on disk.
        world._writer.close()
    async with (
        Server(Replay(folder, Plugins(), None), paused=True) as server,
        connect(server.links["host"]) as host,
        headless_driver(host) as driver,
    ):
        await driver.click("timeline", across=0.75)
        await driver.until(lambda: 28 <= host.clock <= 32)
        await driver.click("timeline", across=0.25)
        await driver.until(lambda: 8 <= host.clock <= 12)
        await select(driver, "Sheep.1")
        assert (await driver.point_at("pace", kind="slider_float")).disabled
        await driver.see("This is a replay")
        await driver.do("key ctrl+j")
        await driver.type(":show Animal::legs\nrain = 3\n")
        await driver.see("return 4;", "Console")
        await driver.see("this is a replay", "Console")


AWKWARD = r"""
string odd = "\u0000##%n%s\n\t\u202e\u4e16";
class Sheep { float lost = INFINITY; def endless = [-1e308, 1e308].number(0); vec3 far; }
execute {
  Sheep.1.name = odd;
  Sheep.1.setLabel(odd);
  Sheep.1.far = vec3(1e300, 0, 0);
  Sheep.1.say(odd);
  plot(odd, odd, 1);
  println(odd);
  for (string text : ["", odd]) {
    Panel panel = new Panel(text);
    panel.addText(text);
    panel.addButton(text);
    panel.addCheckBox(text);
    panel.addSlider(text, 1, 1, 1);
    panel.addSlider(text, 0, -1e308, 1e308, 1e-300);
    panel.addPlot(text);
    panel.addInspector(Sheep.1);
    panel.show();
  }
}
"""


@pytest.mark.parametrize("size", [(1280, 720), (90, 60)])
async def test_no_text_number_or_stray_input_brings_the_workbench_down(size):
    rng = random.Random(size[0])
    keys = "Return Escape Tab Up Down F1 F3 F10 ctrl+e ctrl+p ctrl+b ctrl+j ctrl+space ctrl+Return"
    async with open_workbench("host", size=size) as (driver, ada, _):
        await ada.submit(AWKWARD)
        driver.selection.select("Sheep.1")
        for title in sorted(DockLayout("host").state.open):
            await driver.tab(title)
        for _ in range(25):
            left, top, right, bottom = rng.choice(driver.spy.seen).box
            await driver.do(f"mousemove {rng.uniform(left, right)} {(top + bottom) / 2}")
            await driver.do(rng.choice(["click 1", "click 1", f"key {rng.choice(keys.split())}"]))
            await driver.type(rng.choice(["", "", "Sheep.", "}", "#%é"]))
            await driver.settled()
        assert driver.screen().any()
        assert len(ada.panels) == 2


async def test_a_long_list_is_read_a_page_at_a_time():
    more = "class Ant { } execute { for (int n = 0; n < 300; n++) new Ant; }"
    async with open_workbench(more=more) as (driver, ada, _):
        size = len((await ada.instances("", "Ant")).items)
        await driver.click("Ant", "Browser")
        await driver.click("Next", "Browser")
        await driver.see(f"{size + 1} to ", "Browser")
        await driver.click("Previous", "Browser")
        await driver.see(f"1 to {size} of 300", "Browser")
