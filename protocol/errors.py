"""This module has the errors that a request can end in, and formats them for people to read.

A caller catches the same errors whether the world is in its own process or across a connection.
"""

from collections.abc import Sequence

from oris.common.errors import OrisError
from oris.protocol.events import Answer, Diagnostic, Failure

_EXCERPT_WIDTH = 120
_WIDTH_AFTER_ERROR = 20  # A long line is cut so that this much shows past the error's column.

CONFLICT_HINT = "open it again and merge, or force this edit to replace theirs"


class CodeError(OrisError):
    """A code error means that a text was refused, and that nothing changed."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(tuple(diagnostics))
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(describe_diagnostic, self.diagnostics))


class RunError(OrisError):
    """A run error means that a text was accepted, and then failed as it ran."""

    def __init__(self, failures: Sequence[Failure], text: str = "") -> None:
        super().__init__(tuple(failures))
        self.failures = tuple(failures)
        self.text = text  # The answer's text, which an undo has even if some code failed.

    def __str__(self) -> str:
        return "\n".join([*self.text.splitlines(), *map(describe_failure, self.failures)])


class Denied(OrisError):
    """A denial means that the user may not do what they asked, or that it cannot be done."""


def check_answer(answer: Answer) -> Answer:
    """Returns the answer if its request succeeded, and otherwise raises the matching error."""
    if answer.denial:
        raise Denied(answer.denial)
    if answer.diagnostics:
        raise CodeError(answer.diagnostics)
    if answer.failures:
        raise RunError(answer.failures, answer.text)
    return answer


def describe_diagnostic(diagnostic: Diagnostic) -> str:
    """Formats a diagnostic as a compiler does, with carets under the line's faulty part."""
    place = diagnostic.source
    if diagnostic.line:
        place += f":{diagnostic.line}" + (f":{diagnostic.column}" if diagnostic.column else "")
    lines = [f"{place}: error: {diagnostic.message}"]
    if diagnostic.excerpt:
        start = max(0, diagnostic.column - _EXCERPT_WIDTH + _WIDTH_AFTER_ERROR)
        excerpt = diagnostic.excerpt[start : start + _EXCERPT_WIDTH]
        indent = len(excerpt[: diagnostic.column - 1 - start].expandtabs(4))
        carets = "^" * max(1, min(diagnostic.length, len(excerpt.expandtabs(4)) - indent))
        lines.append(f"{diagnostic.line:5} | {excerpt.expandtabs(4)}")
        lines.append(f"      | {' ' * indent}{carets}")
    if diagnostic.hint:
        lines.append(f"      = {diagnostic.hint}")
    return "\n".join(lines)


def describe_failure(failure: Failure) -> str:
    """Formats a run-time error with its stack trace."""
    where = f" in {failure.owner}" if failure.owner else ""
    others = f" (and {failure.count - 1} more like it)" if failure.count > 1 else ""
    calls = [
        f"  at {call.function}" + (f" ({call.source}:{call.line})" if call.line else "")
        for call in failure.stack
    ]
    return "\n".join([f"run-time error{where}: {failure.message}{others}", *calls])


class ProtocolError(OrisError):
    """A protocol error means that a message is malformed, out of turn or beyond a limit."""
