"""This module collects the data that a model records with `record` and `result`."""

from collections.abc import Callable
from typing import Any, Final

from msgspec import Struct

from oris.server.interp.vm.code import Fault
from oris.server.runtime.subsystems import Subsystem

Row = dict[str, object]
MAX_NAMES: Final = 10_000  # A row may have this many columns, and a run this many results.
MAX_NAME_LENGTH: Final = 200


class StoredRecords(Struct):
    """This record has the rows and results that the caller has yet to take."""

    row: dict[str, Any]
    agent_rows: dict[str, dict[str, Any]]
    results: dict[str, Any]


class RowRecorder(Subsystem):
    """The recorder holds this cycle's rows of the run's tables, and the run's results."""

    def __init__(self) -> None:
        self._row: Row = {}  # A row has a value for each column's name.
        self._agent_rows: dict[str, Row] = {}  # The keys are the agents' names.
        self.results: Row = {}
        self.on_rows: Callable[[int, Row, dict[str, Row]], None] = lambda clock, row, agents: None

    @property
    def row(self) -> Row:
        self.catch_up()
        return self._row

    @property
    def agent_rows(self) -> dict[str, Row]:
        self.catch_up()
        return self._agent_rows

    def catch_up(self) -> None:
        """Brings the rows up to date. Only a subclass can be behind."""

    def flush(self, clock: int) -> None:
        """Passes the cycle's rows to `on_rows`, if there are any, and starts new ones."""
        self.catch_up()
        self._pass_on(clock)

    def _pass_on(self, clock: int) -> None:
        if self._row or self._agent_rows:
            row, agent_rows, self._row, self._agent_rows = self._row, self._agent_rows, {}, {}
            self.on_rows(clock, row, agent_rows)

    def save(self) -> StoredRecords:
        return StoredRecords(self.row, self.agent_rows, self.results)

    def restore(self, stored: StoredRecords) -> None:
        self._row, self._agent_rows, self.results = stored.row, stored.agent_rows, stored.results

    def clear(self) -> None:
        self.restore(StoredRecords({}, {}, {}))


def require_short(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise Fault(f"a name may have {MAX_NAME_LENGTH} characters, and this has {len(name)}")
    return name


def store(row: Row, name: str, value: object) -> None:
    if name not in row and len(row) >= MAX_NAMES:
        raise Fault(f"there are {MAX_NAMES} names already, which is the limit")
    row[name] = value
