"""This module holds the table of `:` commands, and the console that runs and completes them.

A new command needs only a row in `COMMANDS`. Both consoles then run it, list it in `:help` and
complete it.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from oris.client import User
from oris.client.console.formatting import format_flows, format_inspection, format_stack
from oris.protocol.errors import Denied
from oris.protocol.findings import Completion, Completions


class Quit(Exception):
    """`:quit` raises this exception, so that the terminal or the window can close."""


def is_command(entry: str) -> bool:
    return entry.lstrip().startswith(":")


class Console:
    """A console runs and completes one user's entries, and leaves the display to its caller.

    `target` is the instance that the user acts as, or "" for none. `:as` sets it, and then calls
    `on_target` with the new value.
    """

    def __init__(
        self, user: User, target: str = "", on_target: Callable[[str], None] = lambda name: None
    ) -> None:
        self.user = user
        self.target = target
        self.on_target = on_target

    async def run(self, entry: str) -> str:
        """Runs a command or code, and returns the text to show. Raises `OrisError` or `Quit`."""
        if not is_command(entry):
            return (await self.user.ask(entry, self.target)).text if entry else ""
        name, _, argument = " ".join(entry.split()).removeprefix(":").partition(" ")
        if (command := COMMANDS.get(name)) is None:
            raise Denied(f"there is no command ':{name[:40]}': try :help")
        if command.usage and not (argument or command.usage.startswith("[")):
            raise Denied(f"it is written :{name} {command.usage}")
        return await command.run(self, argument)

    async def complete(self, text: str) -> Completions:
        """Returns the commands, arguments or oRis names that may end `text`."""
        if not is_command(text):
            return await self.user.complete(text, self.target)
        name, space, prefix = text.lstrip().removeprefix(":").partition(" ")
        items: list[Completion] = []
        if not space:
            prefix, items = name, [Completion(key, "word", c.help) for key, c in COMMANDS.items()]
        elif name in COMMANDS and (complete := COMMANDS[name].complete):
            items = await complete(self, prefix)
        matches = (each for each in items if each.name.casefold().startswith(prefix.casefold()))
        return Completions(prefix, tuple(matches))


async def _act_as(console: Console, name: str) -> str:
    console.target = (await console.user.inspect(name)).name if name else ""
    console.on_target(console.target)
    return ""


async def _inspect(console: Console, name: str) -> str:
    return format_inspection(await console.user.inspect(name or _require_target(console)))


async def _show(console: Console, name: str) -> str:
    """Returns a definition's text. A bare name is first looked up in the target."""
    if console.target and "::" not in name:
        with suppress(Denied):
            return await _show(console, f"{console.target}::{name}")
    return (await console.user.open(name)).text.rstrip("\n")


async def _promote(console: Console, method: str) -> str:
    edit = await console.user.promote(_require_target(console), method)
    return f"edit {edit} gives '{method}' to {console.target.partition('.')[0]}"


async def _undo(console: Console, edit: str) -> str:
    return await console.user.undo(_parse_number(edit or "0"))  # 0 is the user's latest edit.


async def _list_flows(console: Console, search: str) -> str:
    return format_flows(await console.user.flows(search))


async def _show_stack(console: Console, flow: str) -> str:
    return format_stack(await console.user.flow(_parse_number(flow)))


async def _help(console: Console, _: str) -> str:
    return "\n".join(f":{name} {c.usage}".ljust(22) + c.help for name, c in COMMANDS.items())


async def _quit(console: Console, _: str) -> str:
    raise Quit


async def _instances(console: Console, prefix: str) -> list[Completion]:
    page = await console.user.instances(prefix)
    return [Completion(each.name, "instance", each.label) for each in page.items]


async def _definitions(console: Console, prefix: str) -> list[Completion]:
    page = await console.user.definitions(prefix)
    return [Completion(each.name, "word", each.kind) for each in page.items]


async def _own_methods(console: Console, _: str) -> list[Completion]:
    methods = (await console.user.inspect(console.target)).methods if console.target else ()
    return [Completion(m.name, "method", m.signature) for m in methods if m.origin == "instance"]


def _require_target(console: Console) -> str:
    if not console.target:
        raise Denied("that needs an instance: act as one first, as in :as Sheep.1")
    return console.target


def _parse_number(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 16):  # A longer one might overflow.
        raise Denied(f"expected a number, found {word[:40]!r}")
    return int(word)


class Command(NamedTuple):
    """A command is one row of `COMMANDS`. Its argument is optional if `usage` is in brackets."""

    usage: str
    help: str
    run: Callable[[Console, str], Awaitable[str]]
    complete: Callable[[Console, str], Awaitable[list[Completion]]] | None = None


COMMANDS = {
    "as": Command("[INSTANCE]", "Act as that instance, or as yourself again.", _act_as, _instances),
    "inspect": Command(
        "[INSTANCE]", "Show its attributes, methods, mail and flows.", _inspect, _instances
    ),
    "show": Command("DEFINITION", "Print its current text.", _show, _definitions),
    "promote": Command(
        "METHOD", "Give the method of the :as instance to its class.", _promote, _own_methods
    ),
    "undo": Command("[EDIT]", "Undo that edit, or your latest.", _undo),
    "flows": Command("[SEARCH]", "List the flows.", _list_flows),
    "stack": Command("FLOW", "Show a flow's calls and their locals.", _show_stack),
    "help": Command("", "Show this.", _help),
    "quit": Command("", "Leave. So does Ctrl+D, or Ctrl+Q in a window.", _quit),
}
