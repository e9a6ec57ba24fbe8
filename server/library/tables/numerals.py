"""This module parses numbers as any locale writes them: 1234.5, 1.234,5, 1 234,5 or 12%."""

import math
import re
from collections.abc import Iterable

DECIMAL_MARKS = (".", ",")
MISSING_VALUES = frozenset(("", "na", "n/a", "#n/a", "nan", "null"))
# This maps the typographic minus, and the spaces and apostrophe that group thousands.
_TO_ASCII = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")


def _numeral(mark: str, grouper: str) -> re.Pattern[str]:
    # The second form of groups is India's, as in 12,34,567.
    groups = rf"[1-9]\d{{0,2}}(?P<group>[{grouper} '])(?:\d{{2,3}}(?P=group))*\d{{3}}"
    digits = rf"(?:{groups}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(
        rf"(?P<digits>[+-]?(?:{digits}))(?:[eE](?P<power>[+-]?\d{{1,3}}))?(?P<percent> ?%)?",
        re.ASCII,
    )


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
_MAX_NUMERAL_LENGTH = 400


def read_number(text: str, mark: str) -> int | float | None:
    """Parses a number with that decimal mark, or returns None.

    Bare digits give an int, since a float would round a long one.
    """
    text = text.translate(_TO_ASCII)
    match = _NUMERALS[mark].fullmatch(text) if len(text) <= _MAX_NUMERAL_LENGTH else None
    if match is None:
        return float(text) if _INFINITY.fullmatch(text) else None
    digits = match["digits"].replace(match["group"] or " ", "").replace(mark, ".")
    power = int(match["power"] or 0) - 2 * bool(match["percent"])
    if not power and "." not in digits and len(digits) <= 20:
        return int(digits)
    number = float(f"{digits}e{power}")
    return number if math.isfinite(number) else None


def detect_decimal_marks(texts: Iterable[str]) -> list[str]:
    """Returns each decimal mark that is the only way to read one of the texts."""
    shown: set[str] = set()
    for text in texts:
        if "." in text or "," in text:
            fitting = [mark for mark in DECIMAL_MARKS if read_number(text, mark) is not None]
            shown.update(fitting if len(fitting) == 1 else ())
    return [mark for mark in DECIMAL_MARKS if mark in shown]
