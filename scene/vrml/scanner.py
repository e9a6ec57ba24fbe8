"""This module tokenises VRML97 text."""

import math
import re
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from oris.scene.errors import FileLocation, SceneError
from oris.scene.limits import MAX_FLOAT32

_SPACE = r"\x00-\x20\xa0,"  # Text that was pasted from a web page has no-break spaces.
_GAP = rf"(?:[{_SPACE}]++|#.*+)*+"  # Space and comments. `++` and `*+` never backtrack.
_WORD = rf"""[^{_SPACE}#"\[\]{{}}]++"""
_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_WINDOWS_NAN = r"1\.#(?:IN[DF]|[QS]NAN)[\w+]*+"  # As in 1.#QNAN, whose '#' starts no comment.
_TOKEN = re.compile(rf"{_GAP}([+-]?{_WINDOWS_NAN}|{_WORD}|{_STRING}|[\s\S]?)")
_UP_TO_BRACKET = re.compile(r"""(?:[^#"\[\]{}]++|#.*+)*+""")
_COMMENT = re.compile(r"#.*")
_ESCAPE = re.compile(r'\\(["\\])')
_NUMBER = re.compile(r"[+-]?(?:0[xX][0-9a-fA-F]{1,8}|(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)")
_NOT_FINITE = re.compile(rf"[+-]?(?:nan(?:\(\w*+\))?|inf(?:inity)?|{_WINDOWS_NAN})", re.IGNORECASE)


class BadNumberError(SceneError):
    """This error says that a number is nan, infinite or too large. The syntax round it is sound."""


class Scanner:
    """The scanner reads tokens on demand, so that the parser can have long lists read in bulk.

    `_start` and `_end` bound the next token in the text. Lines are counted only when asked for:
    `_line` is the line at the offset `_counted`.
    """

    def __init__(self, file: str, text: str) -> None:
        self.token = ""  # The next token, which is empty at the end of the file.
        self._file = file
        self._text = text
        self._start = self._end = self._counted = 0
        self._line = 1
        self.take()

    @property
    def location(self) -> FileLocation:
        """Returns where the next token starts."""
        self._line += self._text.count("\n", self._counted, self._start)
        self._counted = self._start
        return FileLocation(self._file, self._line)

    @property
    def at_word(self) -> bool:
        return self.token[:1] not in '"[]{}'

    @property
    def at_name(self) -> bool:
        return self.at_word and not _NUMBER.fullmatch(self.token)

    @property
    def at_number(self) -> bool:
        return bool(_NUMBER.fullmatch(self.token) or _NOT_FINITE.fullmatch(self.token))

    def take(self) -> str:
        taken, match = self.token, _TOKEN.match(self._text, self._end)
        assert match is not None  # The pattern can be empty.
        self.token = match[1]
        if self.token:  # The end of the file is reported at the last thing in it.
            self._start, self._end = match.span(1)
        return taken

    def accept(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"'{token}'")

    def fail(self, expected: str) -> NoReturn:
        special = {"": "the end of the file", '"': "a string that never ends"}
        found = special.get(self.token, repr(self.token[:40]))
        raise SceneError(self.location, f"expected {expected}, found {found}")

    def name(self, expected: str = "a name") -> str:
        """Takes any word as a name, since exporters use punctuation and leading digits in names."""
        if not self.at_word:
            self.fail(expected)
        return self.take()

    def string(self) -> str:
        if len(self.token) < 2 or self.token[0] != '"':
            self.fail("a string in double quotes")
        return _ESCAPE.sub(r"\1", self.take()[1:-1])

    def number(self, whole: bool = False) -> float:
        if _NUMBER.fullmatch(self.token):
            value = float.fromhex(self.token) if "x" in self.token.lower() else float(self.token)
        elif self.at_number:
            value = math.nan
        else:
            self.fail("a number")
        if whole and not (value.is_integer() and abs(value) < 2**32):
            self.fail("a whole number of 32 bits")
        if not abs(value) <= MAX_FLOAT32:
            raise BadNumberError(self.location, f"{self.token[:40]} is no finite number of 32 bits")
        self.take()
        return value

    def numbers_to_bracket(self, whole: bool = False) -> NDArray[np.float64]:
        """Takes the rest of a list of numbers, and its closing bracket."""
        values = self._bulk_numbers(whole) if self.at_number else None
        if values is None:  # The slow path reads hexadecimal too, and finds the line of an error.
            found = []
            while self.at_number:
                found.append(self.number(whole))
            values = np.array(found, np.float64)
        if not self.accept("]"):
            self.fail("a number or ']'")
        return values

    def _bulk_numbers(self, whole: bool) -> NDArray[np.float64] | None:
        """Reads a list's numbers in one NumPy call. Returns None if any needs the slow path."""
        run = _UP_TO_BRACKET.match(self._text, self._start)
        assert run is not None  # The pattern can be empty.
        if "1.#" in run[0]:  # Windows's spelling of NaN, which would read as a comment.
            return None
        text = _COMMENT.sub("", run[0]).replace(",", " ").replace("\n", " ")
        try:
            values = np.loadtxt([text], ndmin=1, comments=None)
        except ValueError:
            return None
        largest = np.abs(values).max()
        if not largest <= MAX_FLOAT32 or (whole and (largest >= 2**32 or (values % 1).any())):
            return None
        self._end = run.end()
        self.take()
        return values
