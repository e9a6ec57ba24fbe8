"""This module splits a table's text into rows and cells, at commas, semicolons, tabs or spaces."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from oris.common.csv_cells import unescape_cell
from oris.server.interp.vm.code import Fault
from oris.server.library.tables.numerals import Cell, cell_text, possible_numbers, read_number

SAMPLE_ROWS = 100  # The separator and the header are guessed from this many rows.
SPACE = " "
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?\n')  # Excel honours such a first line.


class TableRow(NamedTuple):
    """A row has the cells of one line of a file."""

    number: int  # It counts from 1, empty rows included, as a spreadsheet does.
    cells: list[Cell]

    @property
    def filled(self) -> int:
        """Returns how many cells are not empty."""
        return len(self.cells) - self.cells.count("")


def normalize_cell(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def text_rows(text: str, separator: str) -> Iterator[TableRow]:
    number, lines = 0, io.StringIO(text)
    reader = csv.reader(
        (f"{line.strip()}\n" for line in lines) if separator == SPACE else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for number, cells in enumerate(reader, 1):
            yield TableRow(number, [normalize_cell(unescape_cell(cell)) for cell in cells])
    except csv.Error as error:
        raise Fault(f"row {number + 1} has a quote out of place ({error})") from None


def named_separator(text: str) -> tuple[str, str]:
    """Returns the separator that a first line `sep=X` names, or "", and the rest of the text."""
    named = _SEPARATOR_LINE.match(text)
    return (named[1], text[named.end() :]) if named else ("", text)


def _sample(text: str, separator: str) -> list[TableRow]:
    rows: list[TableRow] = []
    with suppress(Fault):
        for row in islice(text_rows(text, separator), SAMPLE_ROWS):
            rows += [row] if row.filled else []
    return rows


def detect_separator(text: str) -> str:
    """Returns the separator that splits most rows to one width.

    A comma loses a tie, since numbers have commas too.
    """

    def evenness(separator: str) -> int:
        widths = Counter(len(row.cells) for row in _sample(text, separator) if len(row.cells) > 1)
        return max(widths.values(), default=0)

    best = max(("\t", ";", ","), key=evenness)
    lines = [cell_text(row.cells[0]) for row in _sample(text, "\t")]  # These are whole lines.
    has_one_name = best == "," and lines and "," not in lines[0]
    if has_one_name and all(read_number(line, ",") is not None for line in lines[1:]):
        return "\t"  # It is one column of numbers with decimal commas.
    return best


def may_be_space_separated(text: str) -> bool:
    """Tells whether spaces are a text's only separator outside quotes, comments and numbers."""
    lines = [line.strip() for line in islice(io.StringIO(text), SAMPLE_ROWS)]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("#")]
    words = [word for line in unquoted for word in line.split(SPACE)]
    return any(SPACE in line for line in unquoted) and all(
        re.search("[,;\t]", word) is None
        or (bool(possible_numbers(word)) and not word.endswith(","))
        for word in words
    )
