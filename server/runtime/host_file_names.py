"""This module finds the file names that the host has written, which a served world may read.

Creators can set any variable, so a name that reaches a reader is trusted only if the host wrote it.
"""

from collections.abc import Iterable
from itertools import pairwise

from oris.server.interp.check.program import Program
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.lexer import tokenize
from oris.server.interp.unparse import user_definitions
from oris.server.interp.vm.code import Source
from oris.server.runtime.external import BUNDLED, MAX_NAME_LENGTH
from oris.server.runtime.history import EditHistory

PARSE_SOURCE_NAME = "<parse>"  # A text that a program gives to `parse` has this name.
_WRITERS = ("writeFile", "appendFile", "deleteFile")  # These natives change the file named first.


def names_in_values(values: Iterable[str]) -> list[str]:
    """Returns each value, and the pieces of it in quotes, as in an array or a text for `parse`."""
    pieces = (piece.rstrip("\\") for value in values for piece in (value, *value.split('"')))
    return [each for each in dict.fromkeys(pieces) if 0 < len(each) <= MAX_NAME_LENGTH]


def names_in_code(source: Source) -> list[str]:
    """Returns the names in a source's strings, but for those that only name a file to write."""
    try:
        tokens = tokenize(source)
    except CompileError:
        return []
    outputs = {
        index + 2  # This is the call's first argument, after the name and the bracket.
        for index, (callee, bracket) in enumerate(pairwise(tokens))
        if callee.kind == "name" and callee.value in _WRITERS and bracket.kind == "("
    }
    others = (each for index, each in enumerate(tokens) if index not in outputs)
    return names_in_values(each.value for each in others if each.kind == "string")


class HostFileNames:
    """This cache has the strings in the host's files, edits and settings."""

    def __init__(self, program: Program, history: EditHistory) -> None:
        self._program = program
        self._history = history
        self._as_of: object = None  # The cache holds while the edit count and the files equal this.
        self._by_source: dict[Source, list[str]] = {}
        self._names = frozenset[str]()

    def current(self) -> frozenset[str]:
        program, history = self._program, self._history
        if (now := (history.count, *history.files.values())) != self._as_of:
            sources = {
                *history.files.values(),
                *(source for entry in history.entries for source in entry.sources),
                *(each.node.span.source for each in user_definitions(program)),
            }
            known = self._by_source
            self._as_of, self._by_source = now, {}
            for source in filter(_is_by_host, sources):
                self._by_source[source] = known.get(source) or names_in_code(source)
            settings = names_in_values(program.settings.values())
            self._names = frozenset(settings).union(*self._by_source.values())
        return self._names


def _is_by_host(source: Source) -> bool:
    """Tells whether the host wrote a source.

    A text for `parse` does not count: it has the host's authority, but a creator may have put it
    together.
    """
    is_bundled = source.path.startswith(f"{BUNDLED}/")
    return source.trusted and source.name != PARSE_SOURCE_NAME and not is_bundled
