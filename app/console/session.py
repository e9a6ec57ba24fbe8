"""Carries out a console's entries, and shows what comes of them."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

import click

from oris.client import User
from oris.common.errors import OrisError
from oris.output.terminal import Reporter, escape_controls, tell
from oris.protocol.errors import Denied, RunError, describe_failure
from oris.protocol.events import Failure
from oris.protocol.findings import Field, FlowSummary

COMMANDS = {
    "as": ("[INSTANCE]", "Act as that instance, or with none, as yourself again."),
    "inspect": ("[INSTANCE]", "Show its attributes, methods, mail and flows."),
    "show": ("DEFINITION", "Print its current text."),
    "promote": ("METHOD", "Give a method of the instance that you act as to its class."),
    "undo": ("[EDIT]", "Undo that edit, or your latest."),
    "flows": ("[SEARCH]", "List the flows."),
    "stack": ("FLOW", "Show a flow's calls and their locals."),
    "help": ("", "Show this."),
    "quit": ("", "Leave. So does Ctrl-D."),
}
_MAX_CALLS_TRIED = 3  # Of a stack, for one whose text is kept.


class Quit(Exception):
    pass


class TerminalConsole:
    def __init__(self, user: User, ends_lines: bool) -> None:
        """`ends_lines` is for a terminal, where the prompt would overwrite an unfinished line."""
        self.user = user
        self.target = ""
        self.has_seen_failure = False
        self._ends_lines = ends_lines
        self._report = Reporter()
        self._output_lock = (
            asyncio.Lock()
        )  # Showing a failure takes a request, and nothing may overtake.

    async def relay_events(self) -> NoReturn:
        """Raises `OrisError` once the visit has ended."""
        while True:
            try:
                await self.user.next_update()
            finally:
                await self.show_events()

    async def show_events(self) -> None:
        async with self._output_lock:
            for event in self.user.take_events():
                if isinstance(event, Failure):
                    await self.show_failure(event)
                else:
                    self._report(event)
            if self._ends_lines:
                self._report.end_line()

    async def show_failure(self, failure: Failure) -> None:
        """With the line at which it happened."""
        self.has_seen_failure, lines = True, describe_failure(failure).split("\n")
        for at, call in enumerate(failure.stack[:_MAX_CALLS_TRIED]):
            with suppress(OrisError, IndexError):
                found = await self.user.locate(call.function, call.source, call.line)
                excerpt = found.text.split("\n")[found.line - 1].strip()[:200]
                lines.insert(len(lines) - len(failure.stack) + at + 1, f"{call.line:5} | {excerpt}")
                break
        tell("\n".join(lines))

    async def enter(self, text: str) -> bool:
        """Says whether its code ran with no error. Raises any other `OrisError`, and `Quit`."""
        failures: tuple[Failure, ...] = ()
        shown = ""
        try:
            if text.lstrip().startswith(":"):
                shown = await self._command(*" ".join(text.split())[1:].partition(" ")[::2])
            elif text:
                shown = (await self.user.ask(text, self.target)).text
        except RunError as error:
            failures, shown = error.failures, error.text
        finally:
            await self.show_events()
        for failure in failures:
            await self.show_failure(failure)
        if shown:
            self._report.end_line()
            click.echo(escape_controls(shown))
        return not failures

    async def _command(self, name: str, argument: str) -> str:
        commands: dict[str, Callable[[str], Awaitable[str]]] = {
            "as": self._act_as,
            "inspect": self._inspect,
            "show": self._show,
            "promote": self._promote,
            "undo": self._undo,
            "flows": self._flows,
            "stack": self._stack,
        }
        if name == "quit":
            raise Quit
        if name == "help":
            usages = ((f":{each} {form}", doc) for each, (form, doc) in COMMANDS.items())
            return "\n".join(f"{usage:22}{doc}" for usage, doc in usages)
        if name not in commands:
            raise Denied(f"there is no command ':{name[:40]}': try :help")
        if not argument and not COMMANDS[name][0].startswith("["):
            raise Denied(f"it is written :{name} {COMMANDS[name][0]}")
        return await commands[name](argument)

    async def _act_as(self, name: str) -> str:
        self.target = (await self.user.inspect(name)).name if name else ""
        return ""

    def _actor(self) -> str:
        if not self.target:
            raise Denied("that needs an instance: act as one first, as in :as Sheep.1")
        return self.target

    async def _inspect(self, name: str) -> str:
        seen = await self.user.inspect(name or self._actor())
        place = " at ({:g}, {:g}, {:g})".format(*seen.position) if seen.position else ""
        lines = [f"{seen.name} : {', '.join(seen.lineage)}{place}", *map(_field, seen.attributes)]
        lines += [f"  {each.signature};  // {each.origin}" for each in seen.methods]
        lines += [f"  mail {each.name}: {each.summary}" for each in seen.mailbox.items]
        return "\n".join([*lines, *(f"  flow {_flow(each).lstrip()}" for each in seen.flows.items)])

    async def _show(self, name: str) -> str:
        """A bare name is first that of a member of the instance acted as."""
        if self.target and "::" not in name:
            with suppress(Denied):
                return (await self.user.open(f"{self.target}::{name}")).text.rstrip("\n")
        return (await self.user.open(name)).text.rstrip("\n")

    async def _promote(self, method: str) -> str:
        edit = await self.user.promote(self._actor(), method)
        return f"edit {edit} gives '{method}' to {self.target.partition('.')[0]}"

    async def _undo(self, edit: str) -> str:
        return await self.user.undo(_number(edit or "0"))

    async def _flows(self, search: str) -> str:
        found = await self.user.flows(search)
        more = found.total - len(found.items)
        return "\n".join([*map(_flow, found.items), *[f"and {more:,} more"] * bool(more)])

    async def _stack(self, flow: str) -> str:
        found = await self.user.flow(_number(flow))
        lines = [_flow(found.flow).lstrip()]
        for call in found.stack.items:
            lines += [f"  at {call.function} ({call.source}:{call.line}): {call.excerpt}"]
            lines += [f"  {_field(each)}" for each in call.locals]
        return "\n".join(lines)


def _number(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 16):
        raise Denied(f"expected a number, found {word[:40]!r}")
    return int(word)


def _field(field: Field) -> str:
    bounds = "  // from {} to {}".format(*field.range) if field.range else ""
    text = json.dumps(field.text, ensure_ascii=False) if field.kind == "string" else field.text
    marks = "static " * field.static + "const " * field.const
    return f"  {marks}{field.type} {field.name} = {text};{bounds}"


def _flow(flow: FlowSummary) -> str:
    where = f"{flow.function} ({flow.source}:{flow.line})"
    return f"{flow.number:6}  {flow.owner or '-'}  {where}  {flow.state} {flow.detail}".rstrip()
