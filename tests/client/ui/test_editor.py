"""The editor against a real world, with no window."""

import subprocess
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from oris.client.ui.workbench import drafts as drafts_module
from oris.client.ui.workbench.code_box import find_keywords
from oris.client.ui.workbench.drafts import Draft, DraftStore
from tests.client.ui.driver import TIMEOUT_SECONDS
from tests.client.ui.headless import headless_driver
from tests.client.ui.served_world import served_world, wait_for_value


async def open_definition(driver, name):
    await driver.do("key ctrl+p")
    await driver.type(f"{name}\n")
    await driver.until(
        lambda: driver.document and driver.document.name == name and driver.document.definition
    )
    await driver.settled()


@asynccontextmanager
async def editing(name):
    """Opens a definition, with the cursor at the end of its first line."""
    async with served_world() as world, headless_driver(world.ada) as driver:
        await open_definition(driver, name)
        await driver.do("key End")
        yield driver, world.bob


async def test_an_error_is_marked_before_anything_is_sent_and_a_name_is_completed():
    async with editing("Sheep::main") as (driver, bob):
        await driver.type("\nmarks = true;")
        await driver.see("Line 2: ", "Editor")
        await driver.do("key BackSpace BackSpace BackSpace BackSpace BackSpace")
        await driver.type("friend.sha")
        await driver.until(
            lambda: driver.document.box.completion.is_shown and "sha" in driver.document.box.text
        )
        await driver.settled()
        await driver.do("key Tab")
        await driver.type("(")
        await driver.see("share(int among)", "Editor")
        await driver.type("2);\nif (shorn) {\nmarks++;\n}")
        await driver.settled()
        written = "{\n  marks = friend.share(2);\n  if (shorn) {\n    marks++;\n  }\n  view"
        assert written in driver.document.box.text
        assert (await bob.edits()).total == 0


async def test_applying_and_promoting_at_once_leaves_no_override_and_loses_no_letter():
    async with editing("Sheep::main") as (driver, bob):
        driver.selection.select("Sheep.1")
        await driver.type("marks = 5;")
        await driver.do("key ctrl+Return ctrl+shift+Return")
        await wait_for_value(bob, "Sheep.2.marks", 5)
        assert (await bob.open("Sheep.1::main")).name == "Sheep::main"
        await driver.see("Every Sheep now has this main.")


async def test_another_users_edit_is_followed_but_never_replaces_unsent_text():
    async with editing("Animal::legs") as (driver, bob):
        await bob.submit("int Animal::legs(void) { return 5; }")
        await driver.until(lambda: "return 5" in driver.document.box.text)
        await driver.type(" // mine")
        await driver.settled()
        await bob.submit("int Animal::legs(void) { return 6; }")
        await driver.see("This has changed in the world since you opened it")
        await driver.do("key ctrl+Return")
        await driver.until(lambda: driver.document.diagnostics)
        await driver.frames(100)  # A check, which finds nothing wrong, must not wipe the refusal.
        assert "bob" in driver.document.diagnostics[0].message
        assert await bob.eval("Sheep.1.legs()") == 6
        await driver.click("Keep mine")
        await driver.click("Apply to Animal")
        await wait_for_value(bob, "Sheep.1.legs()", 5)


async def test_a_refusal_over_a_change_that_does_not_show_can_be_overruled():
    async with editing("Animal::legs") as (driver, bob):
        await driver.do("key BackSpace BackSpace BackSpace")
        await driver.type("1; }")
        await driver.tab("History")
        await bob.submit("int Animal::legs(void) { return 6; }")
        await bob.undo()
        await driver.tab("Editor")
        await driver.click("Apply to Animal")
        await driver.see("bob changed 'Animal::legs' in edit 2", "Editor")
        await driver.click("Keep mine")
        await driver.click("Apply to Animal")
        await driver.see("Applied to every Animal.")
        assert await bob.eval("Sheep.1.legs()") == 41


@pytest.mark.parametrize("target", ["Sheep.2", "Sheep"])
async def test_text_for_an_agent_that_has_died_goes_to_another_or_to_its_class(target):
    async with editing("Sheep::main") as (driver, bob):
        driver.selection.select("Sheep.1")
        driver.selection.toggle_camera("follow")
        await driver.type(" marks = 5;")
        await driver.do("key ctrl+Return")
        await driver.see("Applied to Sheep.1.")
        await bob.eval("delete Sheep.1;")
        await driver.see("Sheep.1 was deleted. Select another Sheep to try this on.", "Editor")
        await driver.until(lambda: driver.selection.camera_mode == "own")
        await driver.type(" marks = true;")
        await driver.see("Line 1: ", "Editor")
        await driver.do("key BackSpace BackSpace BackSpace BackSpace BackSpace")
        await driver.type("7;")
        driver.selection.select("Sheep.2")
        await driver.click(f"Apply to {target}")
        await driver.see("Applied to", "Editor")
        await wait_for_value(bob, "Sheep.2.marks", 7)
        assert (await bob.open("Sheep.2::main")).name == driver.document.name == f"{target}::main"


async def test_a_double_click_opens_only_code_that_there_is():
    more = "execute { new Animal; new Object2d; }"
    async with served_world(more=more) as world, headless_driver(world.ada) as driver:
        for name in "Object2d.1", "Animal.1", "Sheep.1":
            driver.selection.select(name)
            driver.workbench.edit_selection()
        await driver.see("Sheep.1::main", "Editor")
        assert [each.name for each in driver.workbench.editor.documents] == [
            "Animal",
            "Sheep.1::main",
        ]


async def test_a_dropped_source_opens_and_runs_only_when_applied(tmp_path):
    (tmp_path / "storm.ors").write_text("execute { rain = 9; }")
    async with served_world() as world, headless_driver(world.ada) as driver:
        driver.workbench.drop(tmp_path / "storm.ors", (0, 0, 0))
        await driver.see("storm.ors", "Editor")
        assert await world.bob.eval("rain + 0") == 2
        await driver.click("Apply")
        await wait_for_value(world.bob, "rain + 0", 9)


async def test_a_dropped_file_that_is_of_no_use_is_named_with_the_reason(tmp_path):
    files = {"open.wrl": b"#VRML V2.0 utf8\nShape {", "x.glb": b"x", "a.txt": b"", "b.ors": b"\xe9"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "folder.wrl").mkdir()
    async with served_world() as world, headless_driver(world.ada) as driver:
        for name in *files, "folder.wrl", "missing.wrl":
            driver.workbench.drop(tmp_path / name, (0, 0, 0))
            await driver.until(lambda: driver.workbench.console.lines)
            assert name in driver.workbench.console.lines[0].text
            driver.workbench.console.lines.clear()
        assert await world.bob.eval('countInstances("Scenery")') == 0


async def test_unsent_text_outlives_its_server_and_its_window():
    async with AsyncExitStack() as serving:
        world = await serving.enter_async_context(served_world())
        async with headless_driver(world.ada) as driver:
            await open_definition(driver, "Animal::legs")
            await serving.aclose()
            await driver.type("/* Ж */ ")
            await driver.do("key ctrl+Return ctrl+j")
            await driver.type("rain +")
            await driver.settled()
    async with served_world() as world:
        async with headless_driver(world.ada) as driver:
            assert driver.document.box.text.startswith("/* Ж */ int Animal::legs")
            assert [each.text for each in driver.workbench.console.drafts()] == ["rain +"]
            await driver.tab("Editor")
            await driver.click("Apply to Animal")
            await driver.see("Applied")
        async with headless_driver(world.ada) as driver:
            assert driver.document is None


def test_keywords_are_found_only_outside_comments_and_strings():
    text = 'def start = "if"; // for\n/* if\n   this */ start { int newer;\n}\n/* new'
    assert find_keywords(text) == [(0, 0, "def"), (2, 11, "start"), (2, 19, "int")]


def test_drafts_are_taken_from_a_window_that_was_killed_and_not_from_one_that_runs():
    program = (
        "from oris.client.ui.workbench.drafts import Draft, DraftStore\n"
        "drafts = DraftStore(print); drafts.save([Draft('f', 'é')])\n"
        "print('kept', flush=True); input()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-P", "-c", program], stdin=pipe, stdout=pipe) as other:
        try:
            assert other.stdout.readline().strip() == b"kept"
            assert DraftStore(pytest.fail).recover() == []
        finally:
            other.kill()
    store = DraftStore(pytest.fail)
    assert store.recover() == [Draft("f", "é")]
    assert DraftStore(pytest.fail).recover() == []
    store.close()


def test_a_slow_disk_holds_up_no_frame_and_the_last_draft_is_saved(monkeypatch):
    released, write = threading.Event(), drafts_module.write_atomically

    def slow_write(path, value):
        assert released.wait(TIMEOUT_SECONDS)
        write(path, value)

    monkeypatch.setattr(drafts_module, "write_atomically", slow_write)
    store = DraftStore(pytest.fail)
    for text in "a", "ab":
        store.save([Draft("f", text)], wait=False)
    released.set()
    store.save([Draft("f", "abc")])
    store.close()
    assert DraftStore(pytest.fail).recover() == [Draft("f", "abc")]


def test_drafts_that_cannot_be_read_or_kept_are_reported_and_left_alone(tmp_path, monkeypatch):
    damaged = tmp_path / "workbench/drafts/old.json"
    damaged.parent.mkdir(parents=True)
    damaged.write_text('[{"name": "f", "text": "precious')
    errors = []
    assert DraftStore(errors.append).recover() == []
    assert "precious" in damaged.read_text()

    monkeypatch.setenv("ORIS_WORKBENCH", str(damaged))
    drafts = DraftStore(errors.append)
    for text in "a", "ab":
        drafts.save([Draft("f", text)])
    assert [each.split(" in ")[0] for each in errors] == [
        "Cannot read the unsent text",
        "Cannot keep unsent text",
    ]
