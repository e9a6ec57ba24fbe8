"""This module is the lexer, which cuts a text into tokens with one regular expression."""

import math
import re
import unicodedata
from typing import Any

from msgspec import Struct

from oris.common.keywords import KEYWORDS
from oris.server.interp.syntax.diagnostics import CompileError, Span, whole_span
from oris.server.interp.vm.code import Source

MAX_SOURCE_LENGTH = 1_000_000  # Characters.

_TOKEN = re.compile(
    r"""
    [ ]*(?:  # Taking the spaces with the token halves the number of matches.
    (?P<skip>\s+|//[^\n]*|/\*.*?\*/)
  | (?P<name>[^\W\d]\w*(?:\.[0-9]+\b)?)
  | (?P<number>0[xX][0-9a-fA-F]+\w*
      |(?:[0-9]+(?:\.[0-9]+|\.(?![^\W\d])|\.(?=[eE][+-]?[0-9]))?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\w*)
  | (?P<string>"(?:[^"\\\n]|\\[^\n])*+")
  | (?P<symbol>>>>=|>>>|<<=|>>=|\.\.\.|::|\+\+|--|&&|\|\||<<|>>|[-+*/%&|^<>=!]=
      |/(?!\*)|[-+*%&|^<>=!~?:;,.(){}\[\]])
  | (?P<stray>.))
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\"}
_INT = re.compile(r"0|[1-9][0-9]*|0[xX][0-9a-fA-F]+")
_FLOAT = re.compile(r"([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]+)?")


class Token(Struct, frozen=True, gc=False):
    """A token is one word, literal or symbol of a text.

    Its value is a literal's own, or for an instance such as `Sheep.3` the class's name and the
    number. A name, a keyword or a symbol has its text.
    """

    kind: str  # A keyword or symbol itself, or: name, instance, int, float, string, end.
    value: Any
    span: Span

    def __str__(self) -> str:
        return "the end of the text" if self.kind == "end" else f"'{self.span.text[:40]}'"


def tokenize(source: Source) -> list[Token]:
    text = source.text
    if len(text) > MAX_SOURCE_LENGTH:
        message = f"the text has {len(text):,} characters, and the limit is {MAX_SOURCE_LENGTH:,}"
        raise CompileError(whole_span(source), message, "split it into several files")
    tokens = []
    line = 1
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        word = match[kind]
        if kind == "skip":
            line += word.count("\n")
            continue
        span = Span(source, match.start(kind), match.end(), line)
        if kind == "symbol" or word in KEYWORDS:
            tokens.append(Token(word, word, span))
        elif kind == "name":
            tokens.append(_name(word, span))
        elif kind == "number":
            tokens.append(_number(word, span))
        elif kind == "string":
            tokens.append(Token("string", _unescape(span), span))
        else:
            raise _unexpected_character(word, span)
    last = tokens[-1].span if tokens else Span(source, 0, 0, 1)
    return [*tokens, Token("end", None, Span(source, last.end, last.end, last.line))]


def _name(word: str, span: Span) -> Token:
    name, dot, number = word.partition(".")
    if not dot:
        return Token("name", name, span)
    if len(number) > 18 or number.startswith("0"):  # More digits might not fit in an int.
        raise CompileError(span, f"'{word[:40]}' cannot name an instance: they count from {name}.1")
    return Token("instance", (name, int(number)), span)


def _number(word: str, span: Span) -> Token:
    """Reads a number. A hexadecimal one may use all 64 bits, of which the top one is the sign."""
    if _INT.fullmatch(word):
        is_hex = word[1:2] in ("x", "X")
        value = int(word, 0) if len(word) <= 40 else 1 << 64  # A longer one is surely too large.
        # 2**63 passes here for the sake of its negative; the parser refuses it alone.
        if value > ((1 << 64) - 1 if is_hex else 1 << 63):
            hint = "add .0 to make it a float"
            raise CompileError(span, "this number does not fit in an int", hint)
        return Token("int", value - (1 << 64) if is_hex and value >= 1 << 63 else value, span)
    if _FLOAT.fullmatch(word):
        if math.isinf(float(word)):
            raise CompileError(span, "this number does not fit in a float")
        return Token("float", float(word), span)
    hint = (
        "leave out the leading zeros" if word.isdigit() else "numbers take no suffix or separator"
    )
    raise CompileError(span, f"'{word[:40]}' is not a number", hint)


def _unescape(span: Span) -> str:
    def replace(match: re.Match[str]) -> str:
        code = match.group(1)
        if code in _ESCAPED:
            return _ESCAPED[code]
        if len(code) == 5 and not 0xD800 <= int(code[1:], 16) <= 0xDFFF:  # No lone surrogate.
            return chr(int(code[1:], 16))
        at = span.start + 1 + match.start()
        raise CompileError(
            Span(span.source, at, at + len(code) + 1, span.line),
            f"unknown escape '\\{code}'",
            r"strings know \n \t \r \" \\ and \u00e9",
        )

    return _ESCAPE.sub(replace, span.text[1:-1])


def _unexpected_character(character: str, span: Span) -> CompileError:
    if character == '"':
        return CompileError(span, "this string does not end on its line")
    if character == "/":
        return CompileError(span, "this comment never ends", "close it with */")
    if character in "'\u2018\u2019\u201c\u201d\u00ab\u00bb":  # Single, curly and angle quotes.
        hint = 'strings take straight double quotes: "'
        return CompileError(span, f"unexpected {character}", hint)
    if character == "#":
        hint = 'comments start with //, and includes are: include "x";'
        return CompileError(span, "unexpected '#'", hint)
    if character == "@":
        return CompileError(span, "unexpected '@'", "there are no annotations: leave it out")
    if character == "\0":
        hint = "save the file as UTF-8, not as UTF-16"
        return CompileError(span, "unexpected NUL character", hint)
    name = unicodedata.name(character, "a control character").lower()
    return CompileError(span, f"unexpected character U+{ord(character):04X} ({name})")
