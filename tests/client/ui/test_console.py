"""The console panel's commands against a real world, with no window."""

from oris.client.console.commands import Console
from oris.client.ui.workbench.drafts import DraftStore
from tests.client.ui.headless import headless_driver
from tests.client.ui.served_world import served_world, wait_for_value
from tests.client.ui.test_panels import open_workbench


def log_of(driver):
    return "\n".join(line.text for line in driver.workbench.console.lines)


async def enter(driver, text, awaited):
    await driver.type(f"{text}\n")
    await driver.until(lambda: awaited in log_of(driver))


async def test_the_panel_shows_the_shared_help_and_errors():
    async with open_workbench() as (driver, ada, _):
        await driver.do("key ctrl+j")
        await enter(driver, ":help", await Console(ada).run(":help"))
        await enter(driver, ":dance", "there is no command ':dance': try :help")
        await enter(driver, ":inspect Sheep.1", 'string name = "Dolly";')


async def test_as_selects_the_instance_and_leaves_the_keyboard_in_the_console():
    async with open_workbench() as (driver, _, bob):
        await driver.tab("Parameters")
        await driver.do("key ctrl+j")
        await driver.type(":as Sheep.2\n")
        assert (await driver.see("As Sheep.2", "Console")).value
        await driver.frames(10)
        await enter(driver, "int legs(void) { return 3; }", "Sheep.2> int legs")
        await enter(driver, ":promote legs", "edit 2 gives 'legs' to Sheep")
        assert await bob.eval("Sheep.1.legs()") == 3
        await driver.type(":as\n")
        await driver.until(lambda: not driver.spy.find("As Sheep.2").value)
        assert driver.selection.name == "Sheep.2"


async def test_code_that_is_typed_ahead_waits_for_as(monkeypatch):
    async with open_workbench() as (driver, ada, bob):
        console, inspect = driver.workbench.console, ada.inspect

        async def slow_inspect(name):
            await driver.until(lambda: any("marks" in each.text for each in console.drafts()))
            await driver.settled()
            return await inspect(name)

        monkeypatch.setattr(ada, "inspect", slow_inspect)
        await driver.do("key ctrl+j")
        await driver.type(":as Sheep.2\nmarks = 7\n")
        await wait_for_value(bob, "[Sheep.1.marks, Sheep.2.marks]", [0, 7])


async def test_tab_completes_a_command_and_its_argument():
    async with open_workbench() as (driver, _, _):
        prompt = driver.workbench.console._prompt
        await driver.do("key ctrl+j")
        for typed, completed in (":insp", ":inspect"), (" she", ":inspect Sheep.1"):
            await driver.type(typed)
            await driver.settled()
            await driver.until(lambda: prompt.completion.is_shown)
            await driver.do("key Tab")
            await driver.until(lambda completed=completed: prompt.text == completed)


async def test_an_undo_that_fails_in_part_shows_its_answer_and_its_error():
    async with open_workbench() as (driver, _, bob):
        await bob.submit("int parts = 1; int part = 6 / parts;")
        await bob.eval("parts = 0;")
        await bob.submit("float part;")
        await driver.do("key ctrl+j")
        await enter(driver, ":undo 2", "division by zero")
        assert "edit 2 is undone, by edit 3" in log_of(driver)


async def test_quit_closes_the_window_and_leaves_no_draft():
    async with served_world() as world, headless_driver(world.ada) as driver:
        await driver.do("key ctrl+j")
        await driver.type(":quit\n")
        await driver.until(lambda: driver.workbench.quitting)
    assert DraftStore(print).recover() == []


async def test_an_entry_that_the_server_never_answered_is_kept_as_a_draft():
    async with served_world() as world, headless_driver(world.ada) as driver:
        await driver.do("key ctrl+j")
        await driver.settled()
        await world.ada._session.close()
        await enter(driver, "rain = 9", "you have left the world")
    assert [each.text for each in DraftStore(print).recover()] == ["rain = 9"]
