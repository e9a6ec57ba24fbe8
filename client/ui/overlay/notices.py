"""This module keeps the notices, or toasts, that the HUD shows for a few seconds."""

from collections import deque
from typing import NamedTuple

from oris.client.render.overlay.text import WHITE, TextColor
from oris.protocol.errors import describe_diagnostic, describe_failure
from oris.protocol.events import Event, Failure, Notice, Output, Rejection, Speech

ERROR: TextColor = (255, 160, 150)
_PRIVATE: TextColor = (255, 225, 150)  # For speech that is meant for this user alone.
_SUCCESS: TextColor = (160, 230, 200)
_INFO: TextColor = (190, 205, 220)
_MAX_LINES = 8
_SECONDS_SHOWN = 12.0


class NoticeLine(NamedTuple):
    """A notice line is one line of text, with the time at which it disappears."""

    text: str
    color: TextColor
    expiry: float


class Notices:
    """Notices are the last few lines of speech, output, errors and status."""

    def __init__(self) -> None:
        self.lines: deque[NoticeLine] = deque(maxlen=_MAX_LINES)
        self._now = 0.0

    def advance(self, seconds: float) -> None:
        self._now += seconds
        while self.lines and self.lines[0].expiry < self._now:
            self.lines.popleft()

    def handle_event(self, event: Event) -> None:
        match event:
            case Speech():
                self._add(f"{event.label}: {event.text}", _PRIVATE if event.private else WHITE)
            case Output():
                self.info(event.text)
            case Notice():
                self._add(event.text, _SUCCESS)
            case Failure():
                self.error("\n".join(describe_failure(event).splitlines()[:2]))
            case Rejection():
                for diagnostic in event.diagnostics:
                    self.error(describe_diagnostic(diagnostic).splitlines()[0])

    def info(self, text: str) -> None:
        self._add(text, _INFO)

    def success(self, text: str) -> None:
        self._add(text, _SUCCESS)

    def error(self, text: str) -> None:
        self._add(text, ERROR)

    def _add(self, text: str, color: TextColor) -> None:
        expiry = self._now + _SECONDS_SHOWN
        self.lines += (NoticeLine(row, color, expiry) for row in text.splitlines() if row.strip())
