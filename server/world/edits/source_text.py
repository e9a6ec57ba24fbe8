"""This module converts text for editors: what they paste, and definitions as they show them."""

import re

from oris.protocol.source_text import decode_source
from oris.server.interp.check.program import Function, Variable
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.unparse import unparse_member

_COMMENT_RANGE = 4000  # Comments are looked for within this many characters of a definition.
# A `////` heading and the stamp on a text that the server gave out are no definition's comment.
_COMMENT = re.compile(r"\s*(?!////|// as of edit [0-9]+$)//.*")
_TRAILING_COMMENT = re.compile(r"[)\s]*;[ \t]*(//.*)")  # It follows the final semicolon.


def extent_of(definition: Function | Variable) -> Span:
    """Returns the span of a whole definition, with its body or initialiser."""
    node = definition.node
    if isinstance(node, tree.FunctionDefinition):
        return node.span.to(node.extent)
    initialiser = node.variable.initialiser
    return node.span.to(initialiser.span) if initialiser else node.span


def lines_of(definition: Function | Variable) -> range:
    """Returns the numbers of the lines that a definition takes in its source."""
    extent = extent_of(definition)
    return range(extent.line, extent.line + extent.text.count("\n") + 1)


def _leading_comments(definition: Function | Variable) -> list[str]:
    """Returns the comment lines above a definition.

    A comment belongs only to the first definition on the next line, and one at the top of a file
    belongs to none.
    """
    span = definition.node.span
    before = span.source.text[max(0, span.start - _COMMENT_RANGE) : span.start]
    *lines, same_line = before.split("\n")
    comments: list[str] = []
    while lines and _COMMENT.fullmatch(lines[-1]) and not re.search("[{};]", same_line):
        comments.insert(0, lines.pop().strip())
    return [] if span.source.path and not lines else comments


def _trailing_comment(definition: Function | Variable) -> str:
    extent = extent_of(definition)
    match = _TRAILING_COMMENT.match(extent.source.text, extent.end, extent.end + _COMMENT_RANGE)
    return match[1].rstrip() if match else ""


def comment_of(definition: Function | Variable) -> str:
    """Returns a definition's documentation: the comment after it, or else the one above it."""
    trailing = _trailing_comment(definition)
    lines = [trailing] if trailing else _leading_comments(definition)
    return " ".join(line.lstrip("/").strip() for line in lines)


def editable_text(definition: Function | Variable) -> str:
    """Returns a definition's text with its comments.

    The result ends with the definition's own lines, as many as there are in its source.
    """
    lines = unparse_member(definition).split("\n")
    indent = lines[-1][: len(lines[-1]) - len(lines[-1].lstrip())]
    if lines[-1].lstrip().startswith("}"):  # The definition was indented inside a class.
        lines = [line.removeprefix(indent) for line in lines]
    if trailing := _trailing_comment(definition):
        lines[-1] += f"  {trailing}"
    return "\n".join([*_leading_comments(definition), *lines, ""])


def normalise_text(text: str) -> str:
    """Normalises pasted text, such as its line endings, as if it had been read from a file."""
    return decode_source(text.encode(errors="replace"), "")
