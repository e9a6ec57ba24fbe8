"""The console's commands against a real world, with neither a terminal nor a window."""

import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from oris.client.console.commands import COMMANDS, Console, Quit
from oris.protocol.errors import Denied
from tests.client.ui.served_world import served_world

CHEWING = """
class Goat : Object {
  void main(void) { int cud = 42; string word = "a\\"b"; while (true) yield(); }
}
execute { new Goat; }
"""


@asynccontextmanager
async def open_console(role="creator", more=""):
    async with served_world(role, more) as world:
        yield Console(world.ada)


async def completed(console, text):
    found = await console.complete(text)
    return found.prefix, [each.name for each in found.items]


async def test_help_lists_every_command_and_quit_is_left_to_the_caller():
    async with open_console() as console:
        lines = (await console.run("  :help")).splitlines()
        assert [line.split()[0] for line in lines] == [f":{name}" for name in COMMANDS]
        assert lines[2] == ":show DEFINITION      Print its current text."
        with pytest.raises(Quit):
            await console.run(":quit")


async def test_a_command_that_is_misused_says_why_and_keeps_the_target():
    reasons = {
        ":": "there is no command ':': try :help",
        ":dance": "there is no command ':dance': try :help",
        ":show": "it is written :show DEFINITION",
        ":stack": "it is written :stack FLOW",
        ":stack ٣": "expected a number, found '٣'",
        ":undo -1": "expected a number, found '-1'",
        ":undo 9999999999999999": "expected a number",
        ":inspect": "that needs an instance",
        ":promote main": "that needs an instance",
        ":as Sheep.9": "Sheep.9 does not exist",
    }
    async with open_console() as console:
        for entry, reason in reasons.items():
            with pytest.raises(Denied, match=reason):
                await console.run(entry)
        assert console.target == ""


async def test_an_actor_cannot_read_through_a_command():
    async with open_console("actor") as console:
        for entry in ":show Sheep", ":flows", ":stack 1", ":undo":
            with pytest.raises(Denied, match="needs a creator's"):
                await console.run(entry)


async def test_show_looks_in_the_target_first_and_then_everywhere():
    async with open_console(more="int legs(void) { return 2; }") as console:
        assert "return 2" in await console.run(":show legs")
        await console.run(":as Sheep.1")
        assert "return 4" in await console.run(":show legs")
        assert (await console.run(":show Mood")).startswith("enum Mood")


async def test_a_flow_from_the_list_shows_its_stack_and_locals():
    async with open_console(more=CHEWING) as console:
        await console.user.next_update()
        number, owner, *_ = (await console.run(":flows Goat")).split()
        head, call, *variables = (await console.run(f":stack {number}")).splitlines()
        assert (owner, head.split()[0], call.split()[:2]) == (
            "Goat.1",
            number,
            ["at", "Goat::main"],
        )
        assert variables == ["    int cud = 42;", '    string word = "a\\"b";']


async def test_commands_their_arguments_and_code_are_completed():
    async with open_console() as console:
        assert await completed(console, ":") == ("", list(COMMANDS))
        assert await completed(console, " :s") == ("s", ["show", "stack"])
        assert await completed(console, ":as sheep.") == ("sheep.", ["Sheep.1", "Sheep.2"])
        assert await completed(console, ":show Sheep::sha") == ("Sheep::sha", ["Sheep::share"])
        for text in ":promote ", ":undo ", ":dance ":
            assert await completed(console, text) == ("", [])
        await console.run(":as Sheep.1")
        await console.run("int legs(void) { return 3; }")
        assert await completed(console, ":promote ") == ("", ["legs"])
        assert await completed(console, "1 + mark") == ("mark", ["marks"])


def test_the_commands_need_neither_opengl_nor_a_terminal():
    program = "import sys, oris.client.console.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()
    assert not {"moderngl", "imgui_bundle", "glfw", "prompt_toolkit", "rich"} & set(loaded)
