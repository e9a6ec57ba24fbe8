"""This module collects the data that a model records with `record` and `result`."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from oris.server.runtime.subsystems import Subsystem

Row = dict[str, object]


class StoredRecords(Struct):
    """This record has the rows and results that the caller has yet to take."""

    row: dict[str, Any]
    agent_rows: dict[str, dict[str, Any]]
    results: dict[str, Any]


class RowRecorder(Subsystem):
    """The recorder holds this cycle's rows of the run's tables, and the run's results."""

    def __init__(self) -> None:
        self.row: Row = {}  # A row has a value for each column's name.
        self.agent_rows: dict[str, Row] = {}  # The keys are the agents' names.
        self.results: Row = {}
        self.on_rows: Callable[[int, Row, dict[str, Row]], None] = lambda clock, row, agents: None

    def flush(self, clock: int) -> None:
        """Passes the cycle's rows to `on_rows`, if there are any, and starts new ones."""
        if self.row or self.agent_rows:
            row, agent_rows, self.row, self.agent_rows = self.row, self.agent_rows, {}, {}
            self.on_rows(clock, row, agent_rows)

    def save(self) -> StoredRecords:
        return StoredRecords(self.row, self.agent_rows, self.results)

    def restore(self, stored: StoredRecords) -> None:
        self.row, self.agent_rows, self.results = stored.row, stored.agent_rows, stored.results

    def clear(self) -> None:
        self.row, self.agent_rows, self.results = {}, {}, {}
