"""This module decides which regions handle an input or a query, from its declared policy."""

import re
from collections import deque
from collections.abc import Container

from oris.protocol import intents, queries
from oris.protocol.client_message import Routing
from oris.protocol.errors import CodeError
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_prompt
from oris.server.interp.vm.code import Source
from oris.server.runtime.external import Returned
from oris.server.world.edits.source_text import normalise_text
from oris.server.world.hot_reload.sources import Reloaded
from oris.server.world.journal import AnyInput

_INSTANCE = re.compile(r"\b[^\W\d]\w{0,200}\.[0-9]{1,18}\b")  # A name such as Sheep.3.
_MAX_NAMES = 20  # Only this many of the instances that a text names are looked for.


def routing_of(input: AnyInput) -> Routing:
    """Returns where an input is applied. The server's own inputs declare no policy."""
    if isinstance(input, intents.Intent):
        return input.policy.routing
    return "edit" if isinstance(input, Reloaded) else "all"


def subjects(request: AnyInput | queries.Query) -> tuple[str | int, ...]:
    """Returns the instances' names or the flow's number that a request is about.

    The request's lead is the region that owns the first of them to exist, or else the home region.
    """
    if (flow := getattr(request, "flow", None)) is not None and not isinstance(request, Returned):
        return (flow,)
    target = getattr(request, "target", "") or getattr(request, "owner", "")
    if "." in target:  # It names an instance, and not a class.
        return (target,)
    if isinstance(request, intents.Submit | intents.Evaluate):
        return tuple(dict.fromkeys(_INSTANCE.findall(request.text)))[:_MAX_NAMES]
    return ()


def is_edit(input: AnyInput) -> bool:
    """Tells whether an input is an edit. A text at the prompt is one unless it is an expression."""
    if not isinstance(input, intents.Evaluate):
        return routing_of(input) == "edit"
    try:
        with compiling():
            parsed = parse_prompt(Source("", normalise_text(input.text)))
        return not isinstance(parsed, tree.Expression)
    except CodeError:
        return False


def is_for_lead_alone(input: AnyInput) -> bool:
    """Tells whether only the lead region applies an input that is not an edit.

    An assignment to a global or to one instance is the lead's, and one to a class is for all.
    """
    if isinstance(input, intents.Assign):
        return not input.target or "." in input.target
    return routing_of(input) != "all"


def take_gestures(
    due: deque[tuple[int, AnyInput]], embodied: Container[int]
) -> tuple[tuple[int, AnyInput], ...]:
    """Takes from the front of `due` the gestures that the regions can apply in one step.

    They need no lead region, and are from the `embodied` users, who have avatars. A gesture that
    is not silent ends the batch, so that how inputs fall into batches never shows.
    """
    batch: list[tuple[int, AnyInput]] = []
    while due:
        user, input = due[0]
        if user not in embodied or routing_of(input) not in ("avatar", "aimed"):
            break
        batch.append(due.popleft())
        if not (isinstance(input, intents.Intent) and input.policy.silent):
            break
    return tuple(batch)
