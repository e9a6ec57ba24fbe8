"""This module collects the run-time errors that `World.step` and `World.run` raise."""

from msgspec.structs import replace

from oris.protocol.events import Call, Failure

_MAX_MESSAGES = 100  # Past this many, errors with one call stack count as one.


class FailureCollector:
    """A collector merges errors that are alike, so that its memory stays bounded."""

    def __init__(self) -> None:
        self._failures: dict[tuple[tuple[Call, ...], str], Failure] = {}  # By stack and message.

    def __bool__(self) -> bool:
        return bool(self._failures)

    def add(self, failure: Failure) -> None:
        """Adds an error. Errors that differ only in their object become one, with a count."""
        key = failure.stack, failure.message.replace(failure.owner, "")
        if key not in self._failures and len(self._failures) >= _MAX_MESSAGES:
            key = failure.stack, ""
        if first := self._failures.get(key):
            failure = replace(first, count=first.count + failure.count)
        self._failures[key] = failure

    def take(self) -> list[Failure]:
        failures, self._failures = self._failures, {}
        return [*failures.values()]
