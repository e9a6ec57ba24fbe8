"""This module declares the queries: read-only requests about a world, which no journal records.

A query is answered between two cycles, with the type in `findings.py` that its docstring names.
Every role may ask about what the picture shows anyway, and only creators about the code.
"""

from typing import Annotated, TypeAlias

from oris.protocol.client_message import Policy, Request
from oris.protocol.events import Call
from oris.protocol.validation import (
    ClassName,
    DefinitionName,
    EditNumber,
    FlowNumber,
    ObjectName,
    at_least,
    one_line,
)

_Search: TypeAlias = Annotated[str, one_line("a search")]
_PageStart: TypeAlias = Annotated[int, at_least(0, "a page's start")]  # Its first item's index.


class Query(Request, frozen=True):
    """A query is a request that reads the world and changes nothing."""


class GetOverview(Query, frozen=True, tag=True):
    """Any user sends `GetOverview` for the world's clock and totals. An `Overview` answers it."""

    policy = Policy(needs="watch", routing="all", durable=False)


class ListClasses(Query, frozen=True, tag=True):
    """Any user sends `ListClasses` to browse the classes. A `Page[ClassSummary]` answers it."""

    policy = Policy(needs="watch", routing="all", durable=False)
    search: _Search = ""
    start: _PageStart = 0


class ListInstances(Query, frozen=True, tag=True):
    """Any user sends `ListInstances` to browse the instances, by class and then by age.

    A `Page[InstanceSummary]` answers it.
    """

    policy = Policy(needs="watch", routing="all", durable=False)
    search: _Search = ""
    class_name: ClassName = ""  # It selects the class's own instances, without its subclasses'.
    start: _PageStart = 0


class Inspect(Query, frozen=True, tag=True):
    """Any user sends `Inspect` to examine one instance. An `Inspection` answers it."""

    policy = Policy(needs="watch", routing="owner", durable=False)
    target: ObjectName


class GetForm(Query, frozen=True, tag=True):
    """A creator sends `GetForm` for the variables that a class declares. A `Form` answers it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    class_name: ClassName = ""  # It is empty for the world's globals.


class ListDefinitions(Query, frozen=True, tag=True):
    """A creator sends `ListDefinitions` to browse the code. A `Page[DefinitionSummary]` answers."""

    policy = Policy(needs="read", routing="owner", durable=False)
    search: _Search = ""
    start: _PageStart = 0


class Open(Query, frozen=True, tag=True):
    """A creator sends `Open` for a definition's text, to edit it. A `Definition` answers it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    name: DefinitionName


class Locate(Query, frozen=True, tag=True):
    """A creator sends `Locate` for the code at an entry of a stack. A `Definition` answers it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    call: Annotated[Call, lambda call: at_least(0, "a line")(call.line)]


class Complete(Query, frozen=True, tag=True):
    """A creator sends `Complete` for what may be typed next. `Completions` answers it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    text: str  # It ends at the cursor.
    target: ObjectName = ""  # The instance or class whose code it is.


class Check(Query, frozen=True, tag=True):
    """A creator sends `Check` to learn why `Submit` would refuse a text. Diagnostics answer it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    text: str
    target: ObjectName = ""


class ListEdits(Query, frozen=True, tag=True):
    """A creator sends `ListEdits` for the history, latest first. A `Page[EditSummary]` answers."""

    policy = Policy(needs="read", routing="owner", durable=False)
    start: _PageStart = 0


class GetEdit(Query, frozen=True, tag=True):
    """A creator sends `GetEdit` for what one edit changed. An `EditDetail` answers it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    edit: EditNumber


class ListFlows(Query, frozen=True, tag=True):
    """A creator sends `ListFlows` to browse the flows, oldest first.

    A `Page[FlowSummary]` answers it. With an `owner`, it is routed to that owner's region alone.
    """

    policy = Policy(needs="read", routing="all", durable=False)
    search: _Search = ""  # It is sought in the names of the owners and the outermost functions.
    owner: ObjectName = ""
    start: _PageStart = 0


class GetFlow(Query, frozen=True, tag=True):
    """A creator sends `GetFlow` for one flow's stack. A `FlowDetail` answers it."""

    policy = Policy(needs="read", routing="owner", durable=False)
    flow: FlowNumber


class GetProfile(Query, frozen=True, tag=True):
    """A creator sends `GetProfile` to learn where the time goes. A `Profile` answers it."""

    policy = Policy(needs="read", routing="all", durable=False)
