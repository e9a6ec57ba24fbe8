"""This module reads cells as numbers, in any locale's form: 1234.5, 1.234,5, 1 234,5 or 12%."""

import math
import re
from collections.abc import Iterable

Cell = str | float  # Only a workbook knows that a cell is a number.

DECIMAL_MARKS = (".", ",")
MISSING_VALUES = frozenset(("", "na", "n/a", "#n/a", "nan", "null"))
# This maps the typographic minus, and the spaces and apostrophe that group thousands.
_TO_ASCII = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")


def _numeral(mark: str, grouper: str) -> re.Pattern[str]:
    """Returns the pattern of a number with that decimal mark, and `grouper` between thousands."""
    # A group may have two digits, as in India's 12,34,567.
    groups = rf"[1-9]\d{{0,2}}(?P<group>[{grouper} '])(?:\d{{2,3}}(?P=group))*\d{{3}}"
    digits = rf"(?:{groups}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(
        rf"(?P<digits>[+-]?(?:{digits}))(?:[eE](?P<power>[+-]?\d{{1,3}}))?(?P<percent> ?%)?",
        re.ASCII,
    )


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
_MAX_NUMERAL_LENGTH = 400


def read_number(cell: Cell, mark: str) -> int | float | None:
    """Parses a number with that decimal mark, or returns None.

    Bare digits give an int, since a float would round a long one.
    """
    if not isinstance(cell, str):
        return cell
    text = cell.translate(_TO_ASCII)
    match = _NUMERALS[mark].fullmatch(text) if len(text) <= _MAX_NUMERAL_LENGTH else None
    if match is None:
        return float(text) if _INFINITY.fullmatch(text) else None
    digits = match["digits"].replace(match["group"] or " ", "").replace(mark, ".")
    power = int(match["power"] or 0) - 2 * bool(match["percent"])  # A percent is 10 ** -2.
    if not power and "." not in digits and len(digits) <= 20:  # No oRis int is longer.
        return int(digits)
    number = float(f"{digits}e{power}")
    return number if math.isfinite(number) else None


def cell_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def possible_numbers(cell: Cell) -> list[float]:
    """Returns the numbers that a cell may be, with either decimal mark."""
    numbers = [read_number(cell, mark) for mark in DECIMAL_MARKS]
    return [number for number in numbers if number is not None]


def are_numbers(cells: list[Cell]) -> bool:
    """Tells whether the cells are numbers. Some may be missing, but not all."""
    present = [cell for cell in cells if cell_text(cell).casefold() not in MISSING_VALUES]
    return bool(present) and all(map(possible_numbers, present))


def detect_decimal_marks(texts: Iterable[str]) -> list[str]:
    """Returns each decimal mark that is the only way to read one of the texts."""
    shown: set[str] = set()
    for text in texts:
        if "." in text or "," in text:
            fitting = [mark for mark in DECIMAL_MARKS if read_number(text, mark) is not None]
            shown.update(fitting if len(fitting) == 1 else ())
    return [mark for mark in DECIMAL_MARKS if mark in shown]
