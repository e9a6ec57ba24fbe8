"""This module tells a space-separated table from a single column whose cells have spaces."""

from typing import NamedTuple

from oris.server.library.tables.delimited import SAMPLE_ROWS, TableRow
from oris.server.library.tables.numerals import are_numbers, possible_numbers


class SpaceSeparatedTable(NamedTuple):
    """This table is a file's text as split at spaces, which may be the wrong way to read it."""

    rows: list[TableRow]  # They are all of one width, and the first is the header if there is one.
    is_likely: bool  # It looks more like a table than like a single column.


def find_table(rows: list[TableRow], first_line: str) -> SpaceSeparatedTable | None:
    """Returns the table in rows split at spaces, or None unless it has several columns."""
    rows = _without_comments(rows)
    if not rows:
        return None
    header, *below = rows
    if first_line.startswith('"') and {len(row.cells) for row in below} == {len(header.cells) + 1}:
        # R's `write.table` gives the first column, which has the rows' names, no name of its own.
        rows = [TableRow(header.number, ["", *header.cells]), *below]
    body = _without_titles(rows)
    width = len(body[0].cells)
    if width < 2 or any(len(row.cells) != width for row in body):
        return None
    is_laid_out = '"' in first_line or "  " in first_line  # Quotes or padding suggest columns.
    return SpaceSeparatedTable(body, is_laid_out or _has_numeric_column(body))


def _without_comments(rows: list[TableRow]) -> list[TableRow]:
    """Drops leading comments. The last becomes the header if it fits, as in `numpy.savetxt`."""
    count = next((at for at, row in enumerate(rows) if row.cells[0] != "#"), len(rows))
    comments, rest = rows[:count], rows[count:]
    if not (comments and rest and len(rest[0].cells) > 1 and _has_numeric_column(rest)):
        return rows
    names = TableRow(comments[-1].number, comments[-1].cells[1:])
    fits = len(names.cells) == len(rest[0].cells) and are_numbers(rest[0].cells)
    return [names, *rest] if fits else rest


def _without_titles(rows: list[TableRow]) -> list[TableRow]:
    """Drops titles, but only above a row of names that has a column of numbers below it."""
    for at, row in enumerate(rows[:SAMPLE_ROWS]):
        if are_numbers(row.cells):
            break
        is_apart = at > 0 and (
            row.number > rows[at - 1].number + 1
            or all(len(above.cells) != len(row.cells) for above in rows[:at])
        )
        below = rows[at : at + SAMPLE_ROWS]
        if (
            (at == 0 or (is_apart and not any(map(possible_numbers, row.cells))))
            and len(row.cells) > 1
            and all(len(each.cells) == len(row.cells) for each in below)
            and _has_numeric_column(below)
        ):
            return rows[at:]
    return rows


def _has_numeric_column(rows: list[TableRow]) -> bool:
    """Tells whether any column is all numbers, below a first row that may be the header."""
    body = rows[1:SAMPLE_ROWS] or rows
    columns = zip(*(row.cells for row in body), strict=False)
    return any(are_numbers([*column]) for column in columns)
