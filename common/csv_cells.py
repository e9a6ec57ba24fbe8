"""This module escapes text for CSV cells, against formula injection and unwanted conversion.

A spreadsheet runs some text as a formula, and converts other text to a number or a date, whether or
not it is quoted. A leading ' prevents both.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager

_FORMULA = r"[\t\r].*|\s*[=+\-@\uff1d\uff0b\uff0d\uff20].*"  # Excel takes the full-width signs too.
_MONTH = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t(ember)?)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?"
)
_VECTOR = r"\(.*, "  # "(1, 2)" is left as text, though "(1)" is an accountant's -1.
_NUMBER_OR_DATE = (
    rf"(?!{_VECTOR})[\s($€£¥.,+-]*+(({_MONTH})[\s./-]*+)?\d"
    rf"([\d\s)$€£¥.,+:/%-]|{_MONTH}|[ap]m?|[etz])*+"
)
_CONSTANT = r"\s*(true|false|#n/a|#[\w/]+[!?])\s*"  # Booleans, and errors such as #DIV/0!.
_NEEDS_ESCAPE = re.compile(
    rf"'.*|{_FORMULA}|{_NUMBER_OR_DATE}|{_CONSTANT}", re.IGNORECASE | re.DOTALL
)


@contextmanager
def unlimited_cell_size() -> Iterator[None]:
    """Lifts the limit of 131,072 characters that Python's `csv` puts on a cell."""
    previous = csv.field_size_limit(2**31 - 1)  # The most that a C long holds on Windows.
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def escape_cell(text: str) -> str:
    return f"'{text}" if _NEEDS_ESCAPE.fullmatch(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_ESCAPE.fullmatch(cell, 1) else cell
