"""What a user can ask about a world. None of it changes the world."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from oris.client.session import Session
from oris.protocol import findings, queries
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Call, Diagnostic
from oris.protocol.findings import Page

T = TypeVar("T")


class InspectionMixin:
    """Each raises `Denied` if the role may not ask, or if there is no such thing."""

    _session: Session

    async def _query(self, kind: type[T], numbered: Callable[[int], queries.Query]) -> T:
        answer = await self._session.request(numbered)
        try:
            return msgspec.convert(answer.value, kind)
        except msgspec.ValidationError as error:
            raise ProtocolError(f"the server's answer is malformed: {error}") from error

    async def overview(self) -> findings.Overview:
        return await self._query(findings.Overview, queries.GetOverview)

    async def classes(self, search: str = "", start: int = 0) -> Page[findings.ClassSummary]:
        """The program's, and those of the library that have instances."""
        return await self._query(
            Page[findings.ClassSummary], lambda number: queries.ListClasses(number, search, start)
        )

    async def instances(
        self, search: str = "", class_name: str = "", start: int = 0
    ) -> Page[findings.InstanceSummary]:
        """Those whose name or label holds `search`, in any case."""
        return await self._query(
            Page[findings.InstanceSummary],
            lambda number: queries.ListInstances(number, search, class_name, start),
        )

    async def inspect(self, target: str) -> findings.Inspection:
        return await self._query(
            findings.Inspection, lambda number: queries.Inspect(number, target)
        )

    async def form(self, class_name: str = "") -> findings.Form:
        """A class's parameters, or with no class the world's."""
        return await self._query(findings.Form, lambda number: queries.GetForm(number, class_name))

    async def definitions(
        self, search: str = "", start: int = 0
    ) -> Page[findings.DefinitionSummary]:
        return await self._query(
            Page[findings.DefinitionSummary],
            lambda number: queries.ListDefinitions(number, search, start),
        )

    async def open(self, name: str) -> findings.Definition:
        """The current text of "twice", "Sheep::main", "Sheep.3::main" or a whole "Sheep"."""
        return await self._query(findings.Definition, lambda number: queries.Open(number, name))

    async def locate(self, function: str, source: str, line: int) -> findings.Definition:
        """The definition that an entry of a stack is in, and the entry's line in its text."""
        call = Call(function, source, line)
        return await self._query(findings.Definition, lambda number: queries.Locate(number, call))

    async def complete(self, text: str, target: str = "") -> findings.Completions:
        """What may be typed at the end of `text`, in the code of that instance or class."""
        return await self._query(
            findings.Completions, lambda number: queries.Complete(number, text, target)
        )

    async def check(self, text: str, target: str = "") -> tuple[Diagnostic, ...]:
        """Why `apply` would refuse the text, conflicts apart. Empty if it would not."""
        return await self._query(
            tuple[Diagnostic, ...], lambda number: queries.Check(number, text, target)
        )

    async def edits(self, start: int = 0) -> Page[findings.EditSummary]:
        """The latest first."""
        return await self._query(
            Page[findings.EditSummary], lambda number: queries.ListEdits(number, start)
        )

    async def edit(self, edit: int) -> findings.EditDetail:
        return await self._query(findings.EditDetail, lambda number: queries.GetEdit(number, edit))

    async def flows(
        self, search: str = "", owner: str = "", start: int = 0
    ) -> Page[findings.FlowSummary]:
        return await self._query(
            Page[findings.FlowSummary],
            lambda number: queries.ListFlows(number, search, owner, start),
        )

    async def flow(self, flow: int) -> findings.FlowDetail:
        return await self._query(findings.FlowDetail, lambda number: queries.GetFlow(number, flow))

    async def profile(self) -> findings.Profile:
        """Of the cycles lately run. The world is sampled only while somebody keeps asking."""
        return await self._query(findings.Profile, queries.GetProfile)
