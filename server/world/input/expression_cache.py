"""This module keeps the code of recent expressions, since scripts ask for the same ones often.

They also put values into texts, as in `f"Sheep.{n}.feed({amount})"`. So a short expression's
numbers are compiled as parameters, as a database does with a query, and texts that differ only in
those share their code.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

from oris.server.interp.check.program import Program
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.lexer import tokenize
from oris.server.interp.vm.code import Code, Source
from oris.server.runtime.environment import Environment
from oris.server.runtime.subsystems import Subsystem

MAX_EXPRESSIONS = 256
MAX_CHARACTERS = 500

T = TypeVar("T")


class Prepared(NamedTuple):
    """A prepared expression is code, with the arguments that make it one text's."""

    code: Code
    numbers: list[object]


class Pattern(NamedTuple):
    """A pattern is a text without its numbers. One whose code is not to be kept has no pieces."""

    pieces: tuple[str, ...]  # These are the text between the numbers, and their kinds, in turn.
    numbers: Sequence[tree.Literal]


def pattern_of(program: Program, source: Source) -> Pattern:
    """Returns a text's pattern, which is empty if it is long or has a block.

    A `start` block's flow outlives its expression, and would share its source with another's only
    if the world had not been loaded in between, which a snapshot would show.
    """
    text = source.text
    if len(text) > MAX_CHARACTERS or "{" in text:
        return Pattern((), ())
    pieces, numbers, end = list[str](), list[tree.Literal](), 0
    for token in tokenize(source):
        kind, value = token.kind, token.value
        if kind == "instance" and not _has_own_members(program, *value):
            kind, value = f"{value[0]}.", value[1]
        elif kind not in ("int", "float") or value == 1 << 63:  # That is an int only after a minus.
            continue
        pieces += text[end : token.span.start], kind
        numbers.append(tree.Literal(token.span, value))
        end = token.span.end
    return Pattern((*pieces, text[end:]), numbers)


def _has_own_members(program: Program, class_name: str, number: int) -> bool:
    owner = f"{program.class_key(class_name, in_library=False)}.{number}"
    return owner in program.functions or owner in program.variables


class ExpressionCache(Subsystem):
    """The expression cache holds compiled expressions, until anything in the program changes.

    In its methods, `scope` stands for all that the code depends on besides its text.
    """

    def __init__(self, env: Environment) -> None:
        self._journal = env.program.journal
        self._version = self._journal.version
        self._by_text: dict[Hashable, Prepared] = {}
        self._by_pattern: dict[Hashable, Code] = {}

    def get(self, text: str, scope: Hashable) -> Prepared | None:
        """Finds a text that has been added. Call this before the other methods."""
        if self._version != self._journal.version:
            self._version, self._by_text, self._by_pattern = self._journal.version, {}, {}
        return self._by_text.get((text, scope))

    def code_of(self, pattern: Pattern, scope: Hashable) -> Code | None:
        return self._by_pattern.get((pattern.pieces, scope))

    def add(self, text: str, pattern: Pattern, scope: Hashable, code: Code) -> Prepared:
        prepared = Prepared(code, [each.value for each in pattern.numbers])
        if pattern.pieces:
            _remember(self._by_text, (text, scope), prepared)
            _remember(self._by_pattern, (pattern.pieces, scope), code)
        return prepared


def _remember(table: dict[Hashable, T], key: Hashable, value: T) -> None:
    table[key] = value
    if len(table) > MAX_EXPRESSIONS:
        del table[next(iter(table))]
