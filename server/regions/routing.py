"""Which region an input or a query is for."""

import re
from collections import deque
from collections.abc import Container

from oris.protocol import intents, queries
from oris.protocol.errors import CodeError
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_prompt
from oris.server.interp.vm.code import Source
from oris.server.regions.local_inputs import Edits
from oris.server.world.edits.draft import normalise_text
from oris.server.world.journal import AnyInput

_INSTANCE = re.compile(r"\b[^\W\d]\w{0,200}\.[0-9]{1,18}\b")
_MAX_NAMES = 20
_Quiet = intents.Move | intents.Key | intents.Pad | intents.Click | intents.Drag
_ForOne = (
    intents.Evaluate
    | intents.AddAgents
    | intents.AddModel
    | intents.Place
    | intents.ControlFlow
    | intents.Restart
    | intents.Seek
    | intents.Gesture
)


def subjects(request: AnyInput | queries.Query) -> tuple[str | int, ...]:
    """It is led by the region that has the first of these instances or flows, or else by home."""
    if isinstance(request, intents.ControlFlow | queries.GetFlow):
        return (request.flow,)
    target = getattr(request, "target", "") or getattr(request, "owner", "")
    if "." in target:
        return (target,)
    if isinstance(request, intents.Submit | intents.Evaluate):
        return tuple(dict.fromkeys(_INSTANCE.findall(request.text)))[:_MAX_NAMES]
    return ()


def is_edit(input: AnyInput) -> bool:
    if not isinstance(input, intents.Evaluate):
        return isinstance(input, Edits)
    try:
        with compiling():
            return not isinstance(
                parse_prompt(Source("", normalise_text(input.text))), tree.Expression
            )
    except CodeError:
        return False


def is_for_lead_alone(input: AnyInput) -> bool:
    """Of one that is no edit."""
    if isinstance(input, intents.Assign):
        return not input.target or "." in input.target
    return isinstance(input, _ForOne)


def take_gestures(
    due: deque[tuple[int, AnyInput]], embodied: Container[int]
) -> tuple[tuple[int, AnyInput], ...]:
    """The first few, if the regions can sort them out among themselves in one step.

    One that may send news ends the batch, so that how inputs fall into batches never shows.
    """
    batch: list[tuple[int, AnyInput]] = []
    while due and (not batch or isinstance(batch[-1][1], _Quiet)):
        user, input = due[0]
        is_plain = isinstance(input, intents.Gesture) and not isinstance(input, intents.TakeOver)
        if user not in embodied or not is_plain:
            break
        batch.append(due.popleft())
    return tuple(batch)
