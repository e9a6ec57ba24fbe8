"""This module is the bridge to SWI-Prolog. Its other half, prolog.pl, runs in a child process."""

import asyncio
import json
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import oris
from oris.bridges import source
from oris.bridges.bridged import to_json
from oris.bridges.files import read_text
from oris.bridges.runtime_process import RuntimeProcess
from oris.bridges.streams import failing_to
from oris.server.runtime.content import ONLY_WRITTEN, resolve_name
from oris.system.protected_paths import PROTECTED, is_protected


def command() -> list[str]:
    if (program := shutil.which("swipl")) is None:
        raise oris.OrisError("SWI-Prolog is not installed: on Debian, apt install swi-prolog-nox")
    script = str(Path(__file__).with_name("prolog.pl"))
    return [program, "--quiet", "--no-tty", "-f", "none", "-g", "oris:serve", "-t", "halt", script]


def _check_installed(what: str) -> str:
    """Accepts `--allow prolog`, if SWI-Prolog is installed."""
    if what:
        raise oris.OrisError("Prolog is allowed whole, with no =")
    command()  # This raises if there is no `swipl`.
    return what


prolog = oris.library("prolog", source("prolog"), guard=_check_installed)


@dataclass
class _KnowledgeBase:
    """A knowledge base is a module in the Prolog process, named after its oRis instance."""

    runtime: RuntimeProcess
    loaded: int = 0  # It has loaded this many of the instance's texts.
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)


def _is_live(handle: oris.Handle) -> bool:
    return handle.value is not None and not handle.value.runtime.exit_reason


async def _loaded_base(
    call: oris.Call, handle: oris.Handle, texts: list[str], changed: bool
) -> _KnowledgeBase:
    """Returns the knowledge base with all its texts loaded, which a restarted Prolog lacks.

    `changed` says that queries have asserted or retracted facts, which loading cannot bring back.
    """
    if not _is_live(handle):
        if changed:
            raise oris.OrisError(
                f"Prolog was started again, and {handle.name} has lost what its queries asserted"
            )
        runtime = RuntimeProcess.of(call, "Prolog", command)
        handle.keep(
            _KnowledgeBase(runtime), partial(runtime.notify, do="forget", module=handle.name)
        )
    base: _KnowledgeBase = handle.value
    if base is None:
        raise oris.OrisError(f"{handle.name} was deleted")
    async with base.loading:
        while base.loaded < len(texts):
            await _load(base, handle, "<clauses>", texts[base.loaded])
    return base


async def _load(base: _KnowledgeBase, handle: oris.Handle, name: str, text: str) -> None:
    await base.runtime.request(do="load", module=handle.name, name=name, text=text)
    base.loaded += 1


@prolog.native
def _prologGoal(goal: str) -> str:
    """Returns the goal as it is, but only for the host's code, like every native here.

    A goal is code, so a user must not be able to prepare a query that the host's code then runs.
    """
    return goal


@prolog.native
async def _prologRead(call: oris.Call, name: str) -> str:
    with failing_to(f"read '{name}'"):
        if call.read_rule and not call.read_rule.allows(name, resolve_name("", name)):
            raise ValueError(ONLY_WRITTEN)
        # The name is normalised as the rule took it, so that no link and `..` lead elsewhere.
        path = Path(call.folder, resolve_name("", name)).resolve()
        if is_protected(path, Path(call.folder)):
            raise ValueError(PROTECTED)
        call.note_file(name, "read")
        return await asyncio.to_thread(read_text, path, name)


@prolog.native
async def _prologLoad(
    call: oris.Call, handle: oris.Handle, texts: list[str], changed: bool, name: str, text: str
) -> None:
    base = await _loaded_base(call, handle, texts, changed)
    async with base.loading:
        await _load(base, handle, name, text)


@prolog.native
async def _prologIsOpen(handle: oris.Handle, changed: bool) -> bool:
    return _is_live(handle) or not changed


@prolog.native
async def _prologSolve(
    call: oris.Call,
    handle: oris.Handle,
    texts: list[str],
    changed: bool,
    search: oris.Handle,
    goal: str,
    values: dict[str, str],
    limit: int,
) -> list[str]:
    """Starts a search for up to `limit` solutions, or for all with 0. `_to_strings` has the result.

    `values` has the JSON of each bound variable. Deleting `search` stops the search.
    """
    runtime = (await _loaded_base(call, handle, texts, changed)).runtime
    id = runtime.new_id()
    search.keep((runtime, id), partial(runtime.notify, id=id, do="stop"))
    given = [[variable, json.loads(value)] for variable, value in values.items()]
    request = {"module": handle.name, "goal": goal, "values": given, "most": limit}
    return _to_strings(await runtime.request(id, do="solve", **request))


@prolog.native
async def _prologResume(search: oris.Handle, result: str) -> list[str]:
    """Gives a search the result of the oRis call that it asked for, and awaits its next answer."""
    if search.value is None:
        raise oris.CallLost("the world was restarted during a query")
    runtime, id = search.value
    return _to_strings(await runtime.request(id, do="resume", result=json.loads(result)))


def _to_strings(answer: dict[str, Any]) -> list[str]:
    """Flattens an answer for prolog.ors, as its kind, "changed" or "", and then its details.

    The kind is "call", "error" or "solved". "changed" says that queries have changed the facts.
    """
    changed = "changed" if answer["changed"] else ""
    match answer:
        case {"call": [callee, member, arguments]}:
            return ["call", changed, callee, member, to_json(arguments)]
        case {"thrown": message}:
            return ["error", changed, f"Prolog: {message}"]
    return ["solved", changed, *map(to_json, answer["solutions"])]
