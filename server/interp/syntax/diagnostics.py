"""This module defines source spans, and the compile errors that point at them."""

import difflib
from collections.abc import Iterable

from msgspec import Struct

from oris.protocol.events import Diagnostic
from oris.server.interp.vm.code import Source


class Span(Struct, frozen=True, gc=False):
    """A span is a range of characters in a source. Its line is 0 if it means the whole text."""

    source: Source
    start: int
    end: int
    line: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def to(self, last: "Span") -> "Span":
        """Returns the span from the start of this one to the end of `last`."""
        return Span(self.source, self.start, last.end, self.line)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"


class CompileError(Exception):
    """A compile error is one reason to refuse a text, with its place and perhaps a hint."""

    def __init__(self, span: Span, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.span = span
        self.message = message
        self.hint = hint

    def diagnostic(self) -> Diagnostic:
        span, text = self.span, self.span.source.text
        if span.line == 0:
            return Diagnostic(self.message, span.source.name, hint=self.hint)
        line_start = text.rfind("\n", 0, span.start) + 1
        line_end = text.find("\n", span.start)
        excerpt = text[line_start:] if line_end < 0 else text[line_start:line_end]
        column = span.start - line_start + 1
        length = max(1, min(span.end - span.start, len(excerpt) - column + 1))
        return Diagnostic(
            self.message, span.source.name, span.line, column, length, excerpt, self.hint
        )


def whole_span(source: Source) -> Span:
    """Returns the span for an error that concerns a text as a whole."""
    return Span(source, 0, 0, 0)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns a hint with the known name that is most like `name`, or "" if none is close."""
    by_lower_case = {each.lower(): each for each in sorted(known) if each != name}
    close = difflib.get_close_matches(name[:80].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"did you mean '{by_lower_case[close[0]]}'?" if close else ""
