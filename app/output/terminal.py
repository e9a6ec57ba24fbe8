"""This module shows a world's events: the program's output on stdout, and all else on stderr."""

import sys
from contextlib import suppress

from oris.common.control_chars import escape_controls
from oris.protocol.errors import describe_diagnostic, describe_failure
from oris.protocol.events import Event, Failure, Notice, Output, Rejection, Speech

# These colour the words of errors, and a diagnostic's carets, margin and hint, and links.
_STYLES = {
    r"(?m)\b(run-time )?error\b(?=[: ])": "bold red",
    r"(?m)^warning\b": "bold yellow",
    r"(?m)(?<=\| ) *\^+$": "bold red",
    r"(?m)^ *\d* \|": "blue",
    r"(?m)^ +(= .*)": "cyan",
    r"\boris://\S+": "cyan",
}


def tell(text: str) -> None:
    """Prints a message for the user on stderr, in colour if that is a terminal."""
    sys.stdout.flush()
    if not sys.stderr.isatty():
        print(escape_controls(text), file=sys.stderr, flush=True)
        return
    from rich.console import Console  # Rich is slow to import, and a pipe has no use for it.
    from rich.text import Text

    styled = Text(escape_controls(text))
    for pattern, style in _STYLES.items():
        styled.highlight_regex(pattern, style)
    Console(stderr=True).print(styled, soft_wrap=True)


def report(event: Event) -> None:
    match event:
        case Output():
            sys.stdout.write(escape_controls(event.text))
            sys.stdout.flush()
        case Failure():
            tell(describe_failure(event))
        case Rejection():
            tell("\n".join(map(describe_diagnostic, event.diagnostics)))
        case Notice():
            tell(f"warning: {event.text}")
        case Speech():
            tell(f"{event.label}: {event.text}".replace("\n", " "))


class Reporter:
    """A reporter shows events as `report` does, and can end a line that the program left open."""

    def __init__(self) -> None:
        self._line_is_open = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Output) and event.text:
            self._line_is_open = not event.text.endswith("\n")
        report(event)

    def end_line(self) -> None:
        self(Output("\n" if self._line_is_open else ""))


def log(text: str) -> None:
    """Prints as `tell` does, but never lets a full disk or a closed pipe stop a server."""
    with suppress(OSError):
        tell(text)
