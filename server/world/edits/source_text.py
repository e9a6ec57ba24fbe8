"""Definitions as an editor shows them: at the margin, and with their comments."""

import re

from oris.server.interp.check.program import Function, Variable
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.unparse import unparse_member

_COMMENT_RANGE = (
    4000  # Characters on either side of a definition, in which its comments are sought.
)
_COMMENT = re.compile(r"\s*(?!////|// as of edit [0-9]+$)//.*")
_TRAILING_COMMENT = re.compile(r"[)\s]*;[ \t]*(//.*)")


def extent_of(definition: Function | Variable) -> Span:
    node = definition.node
    if isinstance(node, tree.FunctionDefinition):
        return node.span.to(node.extent)
    initialiser = node.variable.initialiser
    return node.span.to(initialiser.span) if initialiser else node.span


def lines_of(definition: Function | Variable) -> range:
    """In its source."""
    extent = extent_of(definition)
    return range(extent.line, extent.line + extent.text.count("\n") + 1)


def _leading_comments(definition: Function | Variable) -> list[str]:
    """A comment above a line is about the first definition on it, and one atop a file is not."""
    span = definition.node.span
    *lines, same_line = span.source.text[max(0, span.start - _COMMENT_RANGE) : span.start].split(
        "\n"
    )
    comments: list[str] = []
    while lines and _COMMENT.fullmatch(lines[-1]) and not re.search("[{};]", same_line):
        comments.insert(0, lines.pop().strip())
    return [] if span.source.path and not lines else comments


def _trailing_comment(definition: Function | Variable) -> str:
    extent = extent_of(definition)
    match = _TRAILING_COMMENT.match(extent.source.text, extent.end, extent.end + _COMMENT_RANGE)
    return match[1].rstrip() if match else ""


def comment_of(definition: Function | Variable) -> str:
    lines = (
        [trailing] if (trailing := _trailing_comment(definition)) else _leading_comments(definition)
    )
    return " ".join(line.lstrip("/").strip() for line in lines)


def editable_text(definition: Function | Variable) -> str:
    """It ends with the definition's own lines, as many as there are in its source."""
    lines = unparse_member(definition).split("\n")
    indent = lines[-1][: len(lines[-1]) - len(lines[-1].lstrip())]
    if lines[-1].lstrip().startswith("}"):  # It stood inside a class.
        lines = [line.removeprefix(indent) for line in lines]
    trailing = _trailing_comment(definition)
    return (
        "\n".join([*_leading_comments(definition), *lines]) + (trailing and f"  {trailing}") + "\n"
    )
