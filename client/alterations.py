"""The changes that a user can make to a world with no code to write, or to one agent's code."""

from collections.abc import Iterable, Mapping
from typing import cast

from oris.client.session import Session
from oris.common.errors import OrisError
from oris.protocol import intents
from oris.protocol.picture import Vector
from oris.protocol.values import as_text, as_texts


class AlterationMixin:
    """Each raises `Denied` with the reason, or `RunError` if code that it set off failed."""

    _session: Session

    async def apply(
        self, text: str, target: str = "", as_of: int | None = None, force: bool = False
    ) -> int:
        """As `submit`, but the text's methods go to the instance or the class that is `target`.

        It is refused if another user has changed them since the edit `as_of`. Gives its number.
        """
        answer = await self._session.request(
            lambda number: intents.Submit(number, text, "<edit>", bool(force), target, as_of)
        )
        return cast(int, answer.value)

    async def promote(self, target: str, method: str) -> int:
        """Gives an instance's own method to its class, in one edit. Gives that edit's number."""
        answer = await self._session.request(lambda number: intents.Promote(number, target, method))
        return cast(int, answer.value)

    async def assign(self, target: str, attribute: str, value: object) -> str:
        """Of an instance, of all of a class's, or with no target a global. Gives the new text.

        A `str` is read as a user would type it, so "Sheep.3", "ILL" and "[1, 2]" are values.
        """
        text = as_text(value)
        answer = await self._session.request(
            lambda number: intents.Assign(number, target, attribute, text)
        )
        return answer.text

    async def add_agents(
        self,
        class_name: str,
        count: int = 1,
        values: Mapping[str, object] | None = None,
        arguments: Mapping[str, object] | None = None,
        at: Iterable[float] | None = None,
    ) -> list[str]:
        """`values` stand in for initialisers, and `arguments` are the constructor's, by name.

        Gives the names of the first hundred.
        """
        presets, given = as_texts(values), as_texts(arguments)
        place = None if at is None else to_vector(at)
        answer = await self._session.request(
            lambda number: intents.AddAgents(number, class_name, count, presets, given, place)
        )
        return cast(list[str], answer.value)

    async def add_model(self, file: str, at: Iterable[float]) -> str:
        """Puts a model, by the name that `upload` gave, in a new object. Gives its name."""
        place = to_vector(at)
        answer = await self._session.request(lambda number: intents.AddModel(number, file, place))
        return cast(str, answer.value)

    async def place(self, target: str, to: Iterable[float]) -> None:
        """Moves any object. `drag` only tells it, through its `onDrag`."""
        place = to_vector(to)
        await self._session.request(lambda number: intents.Place(number, target, place))

    async def control_flow(self, flow: int, action: intents.FlowAction) -> None:
        await self._session.request(lambda number: intents.ControlFlow(number, flow, action))

    async def restart(self, target: str) -> None:
        """Starts a `main` that died or was killed."""
        await self._session.request(lambda number: intents.Restart(number, target))

    async def set_scheduling(
        self, scheduling: intents.Scheduling, turn: float = 0.0, shuffled: bool = True
    ) -> None:
        """For the host. `turn` is in milliseconds if preemptive, and else in micro-instructions."""
        await self._session.request(
            lambda number: intents.SetScheduling(number, scheduling, float(turn), bool(shuffled))
        )

    async def operate(self, widget: str, value: float = 0.0) -> None:
        """Presses a button of one of `panels`, or sets a slider or a check box."""
        await self._session.request(lambda number: intents.Operate(number, widget, float(value)))


def to_vector(numbers: Iterable[float]) -> Vector:
    try:
        x, y, z = map(float, numbers)
    except (TypeError, ValueError):
        raise OrisError(f"expected three numbers, not {numbers!r}") from None
    return x, y, z
