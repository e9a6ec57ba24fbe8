"""This module writes a sweep's CSV file, and never overwrites what a user has changed in it."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from oris.common.csv_cells import unlimited_cell_size
from oris.common.errors import OrisError
from oris.output.tables import column_for, csv_cell
from oris.sweeps.grid import SEED, STATUS, ParameterGrid, is_number
from oris.sweeps.jobs import JobOutcome
from oris.system.files import Stamp, replacing, stamp_of, writing


class EditedTableError(OrisError):
    """This error says that the table holds something that its sweep did not write."""


class SweepTable:
    """A sweep's table has a row for each run that has ended, in the grid's order."""

    def __init__(self, path: Path, grid: ParameterGrid) -> None:
        self._path, self._grid = path, grid
        self._keys = [*grid.varied, SEED]  # These columns identify a run.
        self._stamp: Stamp = None  # It identifies the file as it was last written.

    def is_blank(self) -> bool:
        return not self._path.exists() or self._path.stat().st_size == 0

    def write(self, outcomes: Mapping[int, JobOutcome], history: Iterable[JobOutcome]) -> None:
        """Rewrites the file. `history` has every outcome that an earlier version of it may show."""
        with writing(self._path):
            if not self.is_blank() and self._stamp != stamp_of(self._path):
                self._require_unedited(history)
        ordered = [outcomes[number] for number in sorted(outcomes, key=self._grid.place)]
        results = dict.fromkeys(self._column(name) for each in ordered for name in each.results)
        with replacing(self._path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, [*self._keys, STATUS, *results])
            writer.writeheader()
            writer.writerows(map(self._row, ordered))
        self._stamp = stamp_of(self._path)

    def _column(self, result: str) -> str:
        return csv_cell(column_for(result, [*self._keys, STATUS], "result:"))

    def _key(self, number: int) -> tuple[str, ...]:
        job = self._grid.job(number)
        return *map(_value_cell, job.values.values()), str(job.seed)

    def _row(self, outcome: JobOutcome) -> dict[str, str]:
        results = {self._column(name): csv_cell(each) for name, each in outcome.results.items()}
        key = dict(zip(self._keys, self._key(outcome.number), strict=True))
        return key | {STATUS: outcome.status} | results

    def _require_unedited(self, history: Iterable[JobOutcome]) -> None:
        """Raises if rewriting would lose anything. The file may lack rows, or end in a torn one.

        A whole row passes if it is one that its run has had, or if the checkpoint has lost that
        run, which will be done again.
        """
        versions: dict[tuple[str, ...], list[dict[str, str]]] = {
            self._key(number): [] for number in range(self._grid.size)
        }
        for outcome in history:
            versions[self._key(outcome.number)].append(_non_empty(self._row(outcome).items()))
        with (
            self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
            unlimited_cell_size(),
        ):
            header, *rows = list(csv.reader(file)) or [[]]
        start = [*self._keys, STATUS]
        if header[: len(start)] != start:
            raise self._edited(1)
        for number, row in enumerate(rows, start=2):  # The header is row 1.
            known = versions.get(tuple(row[: len(self._keys)]))
            cells = _non_empty(zip(header, row, strict=False))
            is_whole = len(row) == len(header) and known is not None
            if row and not (is_whole and (not known or cells in known)):
                is_last = number == len(rows) + 1
                lines = (
                    ",".join(version.get(name, "") for name in header)
                    for each in versions.values()
                    for version in each
                )
                if not (is_last and any(line.startswith(",".join(row)) for line in lines)):
                    raise self._edited(number)

    def _edited(self, row: int) -> EditedTableError:
        return EditedTableError(
            f"row {row} of {self._path} is not as its sweep wrote it, and would be lost: "
            "to go on, keep a copy elsewhere and leave that file empty"
        )


def _value_cell(text: str) -> str:
    """Returns a varied value's cell, which is text unless the value reads as a number or a bool."""
    is_code = re.match(r"0\d", text)  # A code such as 007 is text.
    is_plain = text in ("true", "false", "-inf") or (is_number(text) and not is_code)
    return text if is_plain else csv_cell(text)


def _non_empty(cells: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name: text for name, text in cells if text}
