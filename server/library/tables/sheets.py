"""This module finds the table in a file that a spreadsheet saved, among its titles and totals."""

import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from oris.common.csv_cells import unlimited_cell_size
from oris.protocol.errors import CodeError
from oris.protocol.source_text import decode_source
from oris.server.interp.vm.code import Fault
from oris.server.library.tables import delimited, numerals, space_separated
from oris.server.library.tables.delimited import SAMPLE_ROWS, SPACE, TableRow
from oris.server.library.tables.numerals import Cell, are_numbers, cell_text, possible_numbers
from oris.server.library.tables.space_separated import SpaceSeparatedTable

MAX_CELLS = 5_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NO_BREAK_SPACE = "\u00a0"
_COMMENTS = re.compile(r"(?:[ \t]*(?:#[ \t].*|#)?\n)*")  # It matches leading blank and `# ` lines.
_NO_VALUE = numerals.MISSING_VALUES | {"-", "?", "."}
_TOTAL = re.compile(
    r"(grand )?totals?|sum|somme|summe|gesamt|totale|totaal|итого|合计|合計", re.IGNORECASE
)


class ParsedTable(NamedTuple):
    """A parsed table is a header and the rows below it, none of them narrower than it."""

    header: TableRow  # If the file has none, its number is 0, and the columns are 1, 2 and so on.
    rows: list[TableRow]
    separator: str  # It is empty for a workbook.
    warnings: list[str]
    unlisted: int = 0  # This many last columns are the less likely of `_both_readings`.


def read_sheet(data: bytes, file: str, sheet: str, has_header: bool | None = None) -> ParsedTable:
    """Parses a file's table. It raises `Fault`, to which the caller adds the file's name.

    If `has_header` is None, the first row is the header, unless the file leaves that in doubt.
    """
    if file.lower().endswith(_WORKBOOKS):
        return _find_table(_non_empty_rows(_workbook_rows(data, sheet)), "", has_header)
    if sheet:
        raise Fault(f"only a workbook has sheets ({', '.join(_WORKBOOKS)})")
    try:
        separator, text = delimited.named_separator(decode_source(data, file))
    except CodeError as error:
        fault = error.diagnostics[0]
        raise Fault(f"line {fault.line}: {fault.message}; save it as CSV UTF-8") from None
    if has_header is False and (comments := _COMMENTS.match(text)):
        text = "\n" * comments[0].count("\n") + text[comments.end() :]  # Rows keep their numbers.
    with unlimited_cell_size():
        if not separator and (spaced := _split_at_spaces(text)):
            return _both_readings(text, spaced, has_header)
        separator = separator or delimited.detect_separator(text)
        return _find_table(_text_rows(text, separator), separator, has_header)


def _split_at_spaces(text: str) -> SpaceSeparatedTable | None:
    first_line = text.lstrip().partition("\n")[0].rstrip()
    # A web page separates cells with no-break spaces, but a spreadsheet groups digits with them.
    is_from_web = _NO_BREAK_SPACE in first_line and SPACE not in first_line
    if is_from_web and not possible_numbers(first_line):
        text = text.replace(_NO_BREAK_SPACE, SPACE)
    if delimited.may_be_space_separated(text):
        with suppress(Fault):
            return space_separated.find_table(_text_rows(text, SPACE), first_line)
    return None


def _both_readings(text: str, spaced: SpaceSeparatedTable, has_header: bool | None) -> ParsedTable:
    """Returns a table that has both the columns split at spaces, and each line as one column.

    `id mass` may be two columns and `Full name` one, so the name that is asked for decides.
    """
    lines: list[TableRow] = []
    with suppress(Fault):
        lines = _text_rows(text, "\t")
    if [line.number for line in lines] != [row.number for row in spaced.rows]:
        return _find_table(spaced.rows, SPACE, has_header)
    if has_header is False:
        return _find_table(spaced.rows if spaced.is_likely else lines, SPACE, has_header)
    pairs = zip(spaced.rows, lines, strict=True)
    rows = [
        TableRow(row.number, row.cells + line.cells if spaced.is_likely else line.cells + row.cells)
        for row, line in pairs
    ]
    unlisted = 1 if spaced.is_likely else len(spaced.rows[0].cells)
    return _find_table(rows, SPACE, has_header)._replace(unlisted=unlisted)


def _find_table(rows: list[TableRow], separator: str, has_header: bool | None) -> ParsedTable:
    if not rows:
        raise Fault("it is empty")
    rows = rows[_rows_above_table(rows[:SAMPLE_ROWS], has_header) :]
    first = rows[0]
    if has_header is None and (doubtful := _numeric_start(rows)):
        raise Fault(
            f"row {doubtful.number} is all numbers, so say whether it is the header: "
            "give readTable a last argument, true if it is or false if it is data"
        )
    if has_header is not False:
        rows = rows[1:]
    if len(rows) * len(first.cells) > MAX_CELLS:
        raise _too_large()
    header = _numbered_header(rows) if has_header is False else first
    for row in rows:
        if any(cell != "" for cell in row.cells[len(header.cells) :]):
            model = "the header in row" if header is first else "row"
            raise Fault(
                f"row {row.number} has more cells than {model} {first.number}: "
                f"put a value that has a {separator!r} in double quotes"
            )
        row.cells.extend([""] * (len(header.cells) - len(row.cells)))
    if has_header is None and _is_second_header(rows[:SAMPLE_ROWS]):
        second = rows[0].number
        raise Fault(
            f"rows {first.number} and {second} both look like headers: if row {second} is the "
            "header, delete the rows above it; if it has units, delete it; if it is data, give "
            "readTable a last argument, true"
        )
    warnings = []
    if _ends_with_totals(rows):
        warnings.append(f"row {rows.pop().number} is left out, since it totals the others")
    return ParsedTable(header, rows, separator, warnings)


def _numbered_header(rows: list[TableRow]) -> TableRow:
    """Returns a header of numbers. An empty column gets no name, so that it is left out."""
    places = range(len(rows[0].cells))
    used = [any(any(map(cell_text, row.cells[at : at + 1])) for row in rows) for at in places]
    return TableRow(0, [str(at + 1) if used[at] else "" for at in places])


def _is_second_header(body: list[TableRow]) -> bool:
    """Tells whether the first of these rows has only words, above columns of only numbers.

    One such word beside a name is data, as in a table of parameters that starts `mode,fast`.
    """
    if len(body) < 3 or any(map(possible_numbers, body[0].cells)):
        return False
    are_over_numbers = [
        are_numbers([*below])
        for top, *below in zip(*(row.cells for row in body), strict=False)
        if cell_text(top).casefold() not in _NO_VALUE
    ]
    return are_over_numbers == [True] or sum(are_over_numbers) > 1


def _numeric_start(rows: list[TableRow]) -> TableRow | None:
    """Returns the first row if it is all numbers, or such a row below what must be a title."""
    is_title = len(rows) > 1 and rows[0].filled == 1 and rows[1].filled > 2
    return next(filter(_is_numeric, rows[: 2 if is_title else 1]), None)


def _is_numeric(row: TableRow) -> bool:
    """Tells whether a row is all numbers. A cell may hold several, with spaces between them."""
    words = [word for cell in row.cells for word in cell_text(cell).split()]
    return are_numbers(row.cells) or are_numbers([*words])


def _too_large() -> Fault:
    return Fault(f"it has more than {MAX_CELLS:,} cells")


def _non_empty_rows(rows: Iterable[TableRow]) -> list[TableRow]:
    filled, cells = [], 0
    for row in rows:
        cells += len(row.cells) or 1
        if cells > MAX_CELLS:
            raise _too_large()
        if row.filled:
            filled.append(row)
    return filled


def _text_rows(text: str, separator: str) -> list[TableRow]:
    return _non_empty_rows(delimited.text_rows(text, separator))


def _workbook_rows(data: bytes, name: str) -> Iterator[TableRow]:
    import python_calamine as calamine

    def cell_of(value: object) -> Cell:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, int | float):
            return float(value)
        if isinstance(value, calamine.CellError):
            return value.value
        return delimited.normalize_cell(str(value))

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = calamine.SheetVisibleEnum.Visible
        shown = [each.name for each in book.sheets_metadata if each.visible == visible]
        if name and name not in book.sheet_names:
            raise Fault(f"it has no sheet '{name[:80]}', but {', '.join(shown)}")
        wanted = [name] if name else shown
        sheets = (book.get_sheet_by_name(each, load_merged_cells=False) for each in wanted)
        used = [sheet for sheet in sheets if sheet.end]  # An empty sheet has no `end`.
        # A sheet of notes has one column, and is not worth asking about.
        used = [sheet for sheet in used if sheet.width > 1] or used
        if len(used) > 1:
            names = ", ".join(sheet.name for sheet in used)
            raise Fault(f"it has several sheets, so give one's name after the file's: {names}")
        for sheet in used:
            if sheet.height * sheet.width > MAX_CELLS:
                raise _too_large()
            first = sheet.start[0] + 1 if sheet.start else 1
            rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
            for number, values in enumerate(rows, first):
                yield TableRow(number, [cell_of(value) for value in values])
    except calamine.CalamineError as error:
        raise Fault(f"it is not a workbook that can be read ({error})") from None


def _rows_above_table(rows: list[TableRow], has_header: bool | None) -> int:
    """Counts the titles and notes above the table.

    A title has one cell. Other notes are narrower than the table, and a gap sets them off.
    """
    # The table's width is the commonest one. In a tie, the rows farthest down the file win.
    [(width, _)] = Counter(row.filled for row in reversed(rows)).most_common(1)
    if width == 1 and has_header is not False and (above := _rows_above_column(rows)):
        return above
    first_full = next(at for at, row in enumerate(rows) if row.filled >= width)
    cells = rows[first_full].cells
    has_names = has_header is not False and all(_is_word(cell) for cell in cells if cell != "")
    # With no `has_header`, words above numbers may be a header that names only its first column.
    is_data = has_header is not None and are_numbers(cells)
    above = 0
    for at, row in enumerate(rows[:first_full]):
        is_note = has_names or (is_data and not any(map(possible_numbers, row.cells)))
        if not is_note:
            break
        if rows[at + 1].number > row.number + 1 or (at == above and row.filled == 1):
            above = at + 1
    return above


def _rows_above_column(rows: list[TableRow]) -> int:
    """Counts the rows above a single column, where a title shows only by a gap before the name."""
    start = next((at for at, row in enumerate(rows) if are_numbers(row.cells)), 0)  # Of the data.
    if start < 2 or not are_numbers([cell for row in rows[start:] for cell in row.cells]):
        return 0
    title, name = rows[start - 2 : start]
    is_name = any(cell_text(cell).casefold() not in _NO_VALUE for cell in name.cells)
    return start - 1 if is_name and name.number > title.number + 1 else 0


def _is_word(cell: Cell) -> bool:
    """Tells whether a cell can be a column's name. A year can, since many are named so."""
    numbers = possible_numbers(cell)
    return not numbers or all(number % 1 == 0 and 1500 < number < 2500 for number in numbers)


def _ends_with_totals(rows: list[TableRow]) -> bool:
    """Tells whether the last row sums the others. Its label alone might name a parameter."""
    if len(rows) < 3:
        return False
    label = next(cell for cell in rows[-1].cells if cell != "")
    if not _TOTAL.fullmatch(cell_text(label).rstrip(": ")):
        return False
    for column in zip(*(row.cells for row in rows), strict=False):
        for mark in numerals.DECIMAL_MARKS:
            *parts, total = (numerals.read_number(cell, mark) for cell in column)
            if total and math.isclose(sum(filter(None, parts)), total, rel_tol=1e-3):
                return True
    return False
