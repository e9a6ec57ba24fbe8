"""This module has the methods of `User` that alter a world's objects, flows and single methods."""

from collections.abc import Iterable, Mapping
from typing import cast

from oris.client.entities import to_vector
from oris.client.session import Session
from oris.protocol import intents
from oris.protocol.values import as_text, as_texts


class AlterationMixin:
    """These methods send the changes that an inspector offers.

    Each raises `Denied` with the reason, or `RunError` if code that it set off failed.
    """

    _session: Session

    async def apply(
        self, text: str, target: str = "", as_of: int | None = None, force: bool = False
    ) -> int:
        """Submits an edit, in which the methods are given to the instance or class `target`.

        Returns the edit's number. The text is refused if another user has changed those methods
        since the edit `as_of`.
        """
        answer = await self._session.request(
            intents.Submit, text, "<edit>", bool(force), target, as_of
        )
        return cast(int, answer.value)

    async def promote(self, target: str, method: str) -> int:
        """Gives an instance's own method to its class, and returns the number of that edit."""
        return cast(int, (await self._session.request(intents.Promote, target, method)).value)

    async def assign(self, target: str, attribute: str, value: object) -> str:
        """Sets an attribute of one instance or of a whole class, or a global if `target` is "".

        Returns the new value's text. A `str` is read as a user would type it, so "Sheep.3", "ILL"
        and "[1, 2]" are values.
        """
        return (await self._session.request(intents.Assign, target, attribute, as_text(value))).text

    async def add_agents(
        self,
        class_name: str,
        count: int = 1,
        values: Mapping[str, object] | None = None,
        arguments: Mapping[str, object] | None = None,
        at: Iterable[float] | None = None,
    ) -> list[str]:
        """Makes instances of a class, and returns the names of the first hundred.

        `values` replace initialisers, and `arguments` go to the constructor, both by name.
        """
        place = None if at is None else to_vector(at)
        answer = await self._session.request(
            intents.AddAgents, class_name, count, as_texts(values), as_texts(arguments), place
        )
        return cast(list[str], answer.value)

    async def add_model(self, file: str, at: Iterable[float]) -> str:
        """Puts a model, by the name that `upload` gave, in a new object, and returns its name."""
        answer = await self._session.request(intents.AddModel, file, to_vector(at))
        return cast(str, answer.value)

    async def place(self, target: str, to: Iterable[float]) -> None:
        """Moves any object, unlike `drag`, which only calls its `onDrag`."""
        await self._session.request(intents.Place, target, to_vector(to))

    async def control_flow(self, flow: int, action: intents.FlowAction) -> None:
        await self._session.request(intents.ControlFlow, flow, action)

    async def restart(self, target: str) -> None:
        """Restarts an agent whose `main` has failed or was killed."""
        await self._session.request(intents.Restart, target)

    async def set_scheduling(
        self, scheduling: intents.Scheduling, turn: float = 0.0, shuffled: bool = True
    ) -> None:
        """Sets the scheduling mode, which only the host may do.

        `turn` is in milliseconds if the mode is preemptive, and otherwise in micro-instructions.
        """
        await self._session.request(intents.SetScheduling, scheduling, float(turn), bool(shuffled))

    async def operate(self, widget: str, value: float = 0.0) -> None:
        """Presses a button of one of `panels`, or sets a slider or a check box."""
        await self._session.request(intents.Operate, widget, float(value))
