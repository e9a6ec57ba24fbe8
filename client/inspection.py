"""This module has the methods of `User` that query a world. None of them changes it."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

import msgspec

from oris.client.session import Session
from oris.protocol import findings, queries
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Call, Diagnostic
from oris.protocol.findings import Page

P = ParamSpec("P")
T = TypeVar("T")


class InspectionMixin:
    """These methods send queries, and decode the answers as the types in `findings.py`.

    Each raises `Denied` if the role may not ask, or if there is no such thing. A long list comes a
    page at a time, and `start` is the index of the page's first item.
    """

    _session: Session

    async def _query(
        self,
        result: type[T],
        kind: Callable[Concatenate[int, P], queries.Query],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        answer = await self._session.request(kind, *args, **kwargs)
        try:
            return msgspec.convert(answer.value, result)
        except msgspec.ValidationError as error:
            raise ProtocolError(f"the server's answer is malformed: {error}") from error

    async def overview(self) -> findings.Overview:
        return await self._query(findings.Overview, queries.GetOverview)

    async def classes(self, search: str = "", start: int = 0) -> Page[findings.ClassSummary]:
        """Lists the program's classes, and those of the library that have instances."""
        return await self._query(Page[findings.ClassSummary], queries.ListClasses, search, start)

    async def instances(
        self, search: str = "", class_name: str = "", start: int = 0
    ) -> Page[findings.InstanceSummary]:
        """Lists the instances whose name or label holds `search`, ignoring case."""
        return await self._query(
            Page[findings.InstanceSummary], queries.ListInstances, search, class_name, start
        )

    async def inspect(self, target: str) -> findings.Inspection:
        return await self._query(findings.Inspection, queries.Inspect, target)

    async def form(self, class_name: str = "") -> findings.Form:
        """Returns a class's variables and parameters, or with no class the world's globals."""
        return await self._query(findings.Form, queries.GetForm, class_name)

    async def definitions(
        self, search: str = "", start: int = 0
    ) -> Page[findings.DefinitionSummary]:
        return await self._query(
            Page[findings.DefinitionSummary], queries.ListDefinitions, search, start
        )

    async def open(self, name: str) -> findings.Definition:
        """Returns the current text of "twice", "Sheep::main", "Sheep.3::main" or all of "Sheep"."""
        return await self._query(findings.Definition, queries.Open, name)

    async def locate(self, function: str, source: str, line: int) -> findings.Definition:
        """Returns the definition that an entry of a stack is in, with the entry's line in it."""
        return await self._query(findings.Definition, queries.Locate, Call(function, source, line))

    async def complete(self, text: str, target: str = "") -> findings.Completions:
        """Returns what may be typed at the end of `text`, in the code of the `target`."""
        return await self._query(findings.Completions, queries.Complete, text, target)

    async def check(self, text: str, target: str = "") -> tuple[Diagnostic, ...]:
        """Returns the errors for which `apply` would refuse the text, except edit conflicts."""
        return await self._query(tuple[Diagnostic, ...], queries.Check, text, target)

    async def edits(self, start: int = 0) -> Page[findings.EditSummary]:
        """Lists the edits, the latest first."""
        return await self._query(Page[findings.EditSummary], queries.ListEdits, start)

    async def edit(self, edit: int) -> findings.EditDetail:
        return await self._query(findings.EditDetail, queries.GetEdit, edit)

    async def flows(
        self, search: str = "", owner: str = "", start: int = 0
    ) -> Page[findings.FlowSummary]:
        return await self._query(
            Page[findings.FlowSummary], queries.ListFlows, search, owner, start
        )

    async def flow(self, flow: int) -> findings.FlowDetail:
        return await self._query(findings.FlowDetail, queries.GetFlow, flow)

    async def profile(self) -> findings.Profile:
        """Returns a profile of recent cycles. The world samples only while it is being asked."""
        return await self._query(findings.Profile, queries.GetProfile)
