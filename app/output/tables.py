"""This module writes tables as CSV or Parquet, in memory that does not grow with their rows.

In either format, a column may first appear in the last row, or change its type there.
"""

import csv
import importlib
import shutil
import tempfile
from collections.abc import Container, Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import IO, Any, Protocol

import msgpack

from oris.common.csv_cells import escape_cell, unlimited_cell_size
from oris.common.errors import OrisError
from oris.system.files import is_special, replacing, require_writable, writing

CLOCK = "cycle"  # This and the next are the names of the built-in columns.
AGENT = "agent"
# Files with these suffixes are sources, checkpoints or spreadsheets, and are never overwritten.
_NOT_TABLES = (".ors", ".xml", ".py", ".sweep", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELLS_PER_GROUP = 200_000  # A Parquet row group, which is built in memory, has about this many.
_MAX_EXACT_INT = 1 << 53  # A double would round a larger int, whose type is noted as "long".

Row = dict[str, object]


def world_rows(clock: int, row: Row) -> list[Row]:
    return [_merge({CLOCK: clock}, row)] if row else []


def agent_rows(clock: int, rows: Mapping[str, Row]) -> list[Row]:
    return [_merge({CLOCK: clock, AGENT: name}, row) for name, row in rows.items()]


def _merge(built_in: Row, recorded: Row) -> Row:
    return built_in | {column_for(name, built_in): value for name, value in recorded.items()}


def column_for(name: str, taken: Container[str], prefix: str = "record:") -> str:
    """Returns the column for a name, with the prefix if the name is taken.

    A name that already has the prefix gets it again, so that no two columns collide.
    """
    return prefix + name if name in taken or name.startswith(prefix) else name


def import_data_extra(module: str, purpose: str) -> ModuleType:
    """Imports pandas or pyarrow, which are optional since they are larger than all else in oris."""
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise OrisError(f"{purpose} needs {package}: pip install 'oris-vr[data]'") from None


def text_of(value: object) -> str:
    """Returns a value as oRis prints it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def csv_cell(value: object) -> str:
    if isinstance(value, str):
        return escape_cell(value)
    return "" if value is None else text_of(value)


class TableWriter(Protocol):
    """A table writer streams rows to a file. An old file stays until it has a row, or is closed."""

    def add(self, rows: Sequence[Row]) -> None: ...

    def close(self) -> None: ...


def require_table_path(path: Path) -> None:
    """Refuses a path that cannot be written now, so that it does not fail after the run."""
    if path.suffix.lower() in _NOT_TABLES:
        raise OrisError(f"cannot write a table as {path}: end its name with .csv")
    require_writable(path)


def is_parquet_name(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def open_table(path: Path, first_columns: Sequence[str], is_parquet: bool = False) -> TableWriter:
    require_table_path(path)
    writer = ParquetWriter if is_parquet or is_parquet_name(path) else CsvWriter
    return writer(path, first_columns)


class CsvWriter:
    """A CsvWriter flushes rows as they come, so the file has them even if the process is killed."""

    def __init__(self, path: Path, first_columns: Sequence[str]) -> None:
        self._path = path
        self._columns = dict.fromkeys(first_columns)
        self._file: IO[str] | None = None
        self._header_width = 0  # The file's header has this many columns.
        self._copied = 0  # All the changes of header so far have copied this many bytes.
        # A pipe cannot be given another header, so it gets the table at the end.
        self._scratch = tempfile.TemporaryDirectory() if is_special(path) else None
        self._working = Path(self._scratch.name) / "table" if self._scratch else path.resolve()

    def add(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        columns = self._columns
        for row in rows:
            if not row.keys() <= columns.keys():
                columns.update(dict.fromkeys(row))
        with writing(self._path):
            file = self._file
            # A new header copies the file, so it waits once the copies total four times its size.
            if file is None or (self._is_header_short() and self._copied <= 4 * file.tell()):
                file = self._write_header()
            csv.writer(file).writerows(
                [csv_cell(row.get(name)) for name in columns] for row in rows
            )
            file.flush()

    def close(self) -> None:
        with writing(self._path):
            file = self._file
            (self._write_header() if file is None or self._is_header_short() else file).close()
            if self._scratch:
                with self._scratch, self._working.open("rb") as table, self._path.open("wb") as out:
                    shutil.copyfileobj(table, out)

    def _is_header_short(self) -> bool:
        return self._header_width < len(self._columns)

    def _write_header(self) -> IO[str]:
        """Rewrites the file with the current header, and pads the rows so far to its width."""
        width = len(self._columns)
        with replacing(self._working) as draft, _open_csv(draft, "w") as new:
            writer = csv.writer(new)
            writer.writerow(map(csv_cell, self._columns))
            if self._file:
                self._copied += self._file.tell()
                self._file.close()
                with _open_csv(self._working, "r") as old, unlimited_cell_size():
                    rows = islice(csv.reader(old), 1, None)
                    writer.writerows(row + [""] * (width - len(row)) for row in rows)
        self._header_width, self._file = width, _open_csv(self._working, "a")
        return self._file


def _open_csv(path: Path, mode: str) -> IO[str]:
    return path.open(mode, encoding="utf-8", newline="")


class ParquetWriter:
    """A ParquetWriter spools rows to disk until the end, since a Parquet file has one schema.

    Meanwhile it notes the types that each column's values have had.
    """

    def __init__(self, path: Path, first_columns: Sequence[str]) -> None:
        self._arrow = import_data_extra("pyarrow", "Parquet")
        self._path = path
        self._types: dict[str, set[str]] = {name: set() for name in first_columns}
        # The spool goes beside the table, since the system's temporary folder may be in memory.
        folder = None if is_special(path) else path.resolve().parent
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`close` closes it)

    def add(self, rows: Sequence[Row]) -> None:
        for row in rows:
            for name, value in row.items():
                is_long = type(value) is int and abs(value) > _MAX_EXACT_INT
                self._types.setdefault(name, set()).add("long" if is_long else type(value).__name__)
        with writing(self._path):
            self._spool.writelines(map(msgpack.packb, rows))

    def close(self) -> None:
        arrow, parquet = self._arrow, import_data_extra("pyarrow.parquet", "Parquet")
        schema = arrow.schema([(name, self._type_of(name)) for name in self._types])
        with (
            self._spool,
            replacing(self._path) as draft,
            draft.open("wb") as file,
            parquet.ParquetWriter(file, schema) as writer,
        ):
            self._spool.seek(0)
            rows = msgpack.Unpacker(self._spool, max_buffer_size=0)  # 0 lifts the limit.
            while group := list(islice(rows, 1 + _CELLS_PER_GROUP // len(schema))):
                columns = [self._cells(group, field) for field in schema]
                writer.write_table(arrow.table(columns, schema=schema))

    def _type_of(self, name: str) -> str:
        """Returns the narrowest Arrow type that loses none of the column's values."""
        types = self._types[name] or {"str" if name == AGENT else "int"}
        if types <= {"int", "long"}:
            return "int64"
        return "double" if types <= {"int", "float"} else "bool" if types == {"bool"} else "string"

    def _cells(self, rows: list[Row], field: Any) -> list[object]:
        name = field.name
        cells = [row.get(name) for row in rows]
        is_text = self._type_of(name) == "string"
        return [None if cell is None else text_of(cell) for cell in cells] if is_text else cells
