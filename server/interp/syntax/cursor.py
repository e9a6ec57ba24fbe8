"""This module is the parser's base: a cursor over tokens, and the grammar of types."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from oris.common.keywords import KEYWORDS
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span
from oris.server.interp.syntax.hints import KEYWORD_HINTS
from oris.server.interp.syntax.lexer import Token, tokenize
from oris.server.interp.vm.code import Source

MAX_NESTING = 200  # Brackets, blocks and prefix operators inside one another.
MAX_CHAIN_LENGTH = 2000  # Operators, calls and accesses on one path through a tree.
MAX_TYPE_DEPTH = 16

# The token after a word shows whether it was meant as another language's keyword or as a variable.
_AFTER_A_KEYWORD = {"name", "instance", "string", "{", "(", "[", ":", *KEYWORDS}
_AFTER_A_VARIABLE = ("=", ";", ",", ")")

T = TypeVar("T")


class TokenCursor:
    """A token cursor is a position in a list of tokens, with helpers that grammar rules share."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.position = 0
        self.nesting = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def previous(self) -> Token:
        return self.tokens[self.position - 1]

    def peek(self, offset: int) -> Token:
        return self.tokens[min(self.position + offset, len(self.tokens) - 1)]

    def advance(self) -> Token:
        token = self.token
        self.position += token.kind != "end"  # The cursor never passes the end.
        return token

    def at(self, *kinds: str) -> bool:
        return self.tokens[self.position].kind in kinds

    def at_word(self, word: str, followed_by: str) -> bool:
        """Tells whether a contextual keyword is next: a name, then a token of the given kind."""
        return self.at("name") and self.token.value == word and self.peek(1).kind == followed_by

    def accept(self, kind: str) -> bool:
        """Consumes the next token if it is of that kind, and tells whether it was."""
        found = self.tokens[self.position].kind == kind
        if found:
            self.position += 1
        return found

    def expect(self, kind: str, where: str = "") -> Token:
        """Consumes a token of that kind, or fails. `where` is for the error: "after the label".

        A missing ';' is reported at the end of the line that lacks it.
        """
        if self.at(kind):
            return self.advance()
        span = self.token.span
        if kind == ";" and self.previous.span.line < span.line:
            last = self.previous.span
            span = Span(self.source, last.end, last.end + 1, last.line)
        expected = f"'{kind}' {where}".rstrip()
        raise CompileError(span, f"expected {expected}, found {self.token}")

    def expect_name(self, what: str) -> Token:
        """Consumes a name, or fails. `what` describes the name in the error, as in "a type"."""
        if self.at("name"):
            return self.advance()
        hint = f"{self.token} is a keyword" if self.token.kind in KEYWORDS else ""
        raise self.error_here(f"expected {what}, found {self.token}", hint)

    def expect_closing(self, opening: Token, kind: str) -> Token:
        if self.at(kind):
            return self.advance()
        hint = f"the {opening} on line {opening.span.line} is still open"
        raise self.error_here(f"expected '{kind}', found {self.token}", hint)

    def improve_error(self, error: CompileError) -> CompileError:
        """Returns a clearer error if another language's keyword led to this one.

        It searches the tokens from the start of the statement, `first`, up to the error, `last`. An
        operator such as `->` is two tokens.
        """
        last = self.position
        while last and self.tokens[last].span.start > error.span.start:
            last -= 1
        first = last
        while first and self.tokens[first - 1].kind not in (";", "{", "}"):
            first -= 1
        pairs = list(pairwise(self.tokens))
        variables = {token.span.text for token, after in pairs if after.kind in _AFTER_A_VARIABLE}
        for index, (token, after) in enumerate(pairs[first : last + 1], first):
            if token.kind == "name":
                span, as_keyword = token.span, index == last or after.kind in _AFTER_A_KEYWORD
            else:
                span, as_keyword = token.span.to(after.span), index + 1 == last
            if as_keyword and span.text in KEYWORD_HINTS and span.text not in variables:
                return CompileError(span, f"oRis has no '{span.text}'", KEYWORD_HINTS[span.text])
        return error

    def error_here(self, message: str, hint: str = "") -> CompileError:
        return CompileError(self.token.span, message, hint)

    def span_from(self, first: Span) -> Span:
        return first.to(self.previous.span)

    def nested(self, rule: Callable[[], T]) -> T:
        """Applies a rule one level deeper, within the limit on nesting."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.error_here(f"this is nested more than {MAX_NESTING} deep")
        result = rule()
        self.nesting -= 1
        return result

    def comma_list(self, rule: Callable[[], T], opening: Token, closing: str) -> tuple[T, ...]:
        """comma_list := (rule (',' rule)*)? closing

        A trailing comma is allowed before ']' and '}', but not before ')'.
        """
        items = []
        while not self.at(closing) or (closing == ")" and self.previous.kind == ","):
            items.append(rule())
            if not self.accept(","):
                break
        self.expect_closing(opening, closing)
        return tuple(items)

    def type_name(self) -> tree.TypeName:
        """type := NAME ('<' type (',' type)* '>')? ('[' ']')*"""
        first = self.expect_name("a type")
        arguments: list[tree.TypeName] = []
        if self.at("<"):
            opening = self.advance()
            while not arguments or self.accept(","):
                arguments.append(self.nested(self.type_name))
            self._split_angles()
            self.expect_closing(opening, ">")
        dimensions = 0
        while self.at("[") and self.peek(1).kind == "]":
            self.position += 2
            dimensions += 1
        if self.at("*", "&"):
            hint = "leave it out: instances, arrays and maps are passed by reference"
            raise self.error_here(f"a type takes no {self.token}", hint)
        return tree.TypeName(self.span_from(first.span), first.value, tuple(arguments), dimensions)

    def _split_angles(self) -> None:
        """Splits the `>>` that ends `map<int, map<int, int>>` into two tokens."""
        token, span = self.token, self.token.span
        if token.kind in (">>", ">>>"):
            # The token before has been read, so its place is free and the list need not grow.
            self.position -= 1
            rest = token.kind[1:]
            self.tokens[self.position : self.position + 2] = [
                Token(">", ">", Span(self.source, span.start, span.start + 1, span.line)),
                Token(rest, rest, Span(self.source, span.start + 1, span.end, span.line)),
            ]

    def scan_type(self, offset: int = 0) -> int:
        """Looks ahead to the offset after the type at `offset`. Returns -1 if none is there."""
        first = self.peek(offset)
        if first.kind != "name":
            return -1
        offset += 1
        if first.value == "map" and self.peek(offset).kind == "<":
            open_angles = 0
            for _ in range(20 * MAX_TYPE_DEPTH):  # A generous bound on the lookahead.
                kind = self.peek(offset).kind
                if kind not in ("<", ">", ">>", ">>>", "name", ",", "[", "]"):
                    return -1
                open_angles += (kind == "<") - kind.count(">")
                offset += 1
                if open_angles <= 0:
                    break
        while self.peek(offset).kind == "[" and self.peek(offset + 1).kind == "]":
            offset += 2
        return offset
