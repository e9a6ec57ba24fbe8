"""Gathers the run-time errors that `World.step` and `World.run` raise, in bounded memory."""

from msgspec.structs import replace

from oris.protocol.events import Call, Failure

_MAX_MESSAGES = 100  # Past this many, errors with one call stack count as one.


class FailureCollector:
    def __init__(self) -> None:
        self._gathered: dict[tuple[tuple[Call, ...], str], Failure] = {}

    def __bool__(self) -> bool:
        return bool(self._gathered)

    def add(self, failure: Failure) -> None:
        """Errors that differ only in their object become one, with a count."""
        key = failure.stack, failure.message.replace(failure.owner, "")
        if key not in self._gathered and len(self._gathered) >= _MAX_MESSAGES:
            key = failure.stack, ""
        first = self._gathered.get(key)
        self._gathered[key] = (
            failure if first is None else replace(first, count=first.count + failure.count)
        )

    def take(self) -> list[Failure]:
        gathered, self._gathered = self._gathered, {}
        return [*gathered.values()]
