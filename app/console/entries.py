"""This module decides when the lines typed so far make a complete console entry."""

import re

from oris.client.console.commands import is_command
from oris.protocol.limits import MAX_CLIENT_MESSAGE_BYTES
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.lexer import tokenize
from oris.server.interp.syntax.parser import parse_prompt
from oris.server.interp.vm.code import Source

# This skips strings and whole comments, and captures a bracket or a comment that stays open.
_BRACKET_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|//.*|/\*.*?\*/|(/\*.*|[(\[{]|[)\]}])')


class EntryBuffer:
    """An entry buffer collects lines until they parse as one whole entry, as a REPL does."""

    def __init__(self, text: str = "") -> None:
        self.lines: list[str] = []
        self.depth = 0  # Counting open brackets saves parsing at each line.
        self._length = 0
        self._is_in_comment = False
        for line in text.split("\n") if text else ():
            self.add(line)

    def add(self, line: str) -> None:
        self.lines.append(line)
        self._length += len(line) + 1
        found = _BRACKET_OR_COMMENT.findall(f"/* {line}" if self._is_in_comment else line)
        marks = [each for each in found if each]
        self.depth += sum((each in "([{") - (each in ")]}") for each in marks)
        self._is_in_comment = bool(marks) and marks[-1].startswith("/*")

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def complete_text(self) -> str | None:
        """Returns the text to send, or None if more lines must come.

        A missing last `;` is added. A text with a syntax error counts as complete, so that the
        server reports the error.
        """
        if self._length > MAX_CLIENT_MESSAGE_BYTES or is_command(self.lines[0]):
            return self.text
        if self.depth > 0 or self._is_in_comment:
            return None
        text = self.text
        try:
            end = tokenize(Source("", text))[-1].span.start  # The last token marks the end.
        except CompileError:
            return text
        error_at = _syntax_error_at(text)
        if error_at is None or error_at < end:
            return text if end else ""  # A text with no tokens is an empty entry.
        closed = f"{text[:end]};{text[end:]}"
        awaits_body = _syntax_error_at(text + "\n{}") is None  # As `while (x)` does.
        return closed if _syntax_error_at(closed) is None and not awaits_body else None

    def may_take_else(self) -> bool:
        """Returns whether the entry ends in an `if` that an `else` could continue."""
        return _syntax_error_at(self.text + "\nelse {}") is None


def _syntax_error_at(text: str) -> int | None:
    """Returns the offset of the first syntax error, or None if the text parses."""
    with compiling():
        try:
            parse_prompt(Source("", text))
        except CompileError as error:
            return error.span.start
    return None
