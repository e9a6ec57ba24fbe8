"""This module holds the panels' shared context and their base class."""

from collections.abc import Callable
from typing import ClassVar

from oris.client import User
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.requests import BackgroundRequests, PendingValues
from oris.common.errors import OrisError
from oris.protocol.errors import RunError
from oris.protocol.events import Call, Event
from oris.protocol.findings import Inspection, Overview
from oris.protocol.roles import Ability

_UNDO_LINES = 5  # A notice shows this many lines of an undo's report.


class PanelContext:
    """A panel context holds what all panels share: the user, the selection and the requests."""

    def __init__(self, user: User, notices: Notices, selection: Selection) -> None:
        self.user = user
        self.notices = notices
        self.selection = selection
        self.requests = BackgroundRequests(self._report_error)
        self.pending_values = PendingValues(self.requests)
        self.overview: Overview | None = None
        self.inspection: Inspection | None = None  # This describes the selection.
        self.inspection_poll = self.requests.poll(user.inspect, seconds=0.12)
        self.to_reveal: list[str] = []  # These panels are to be brought forward, by title.
        # The editor and the console replace these callbacks with their own.
        self.open_definition: Callable[[str], None] = lambda name: None
        self.open_call: Callable[[Call], None] = lambda call: None
        self.log_error: Callable[[OrisError], None] = lambda error: None
        self.log: Callable[[str], None] = lambda text: None
        self._overview_poll = self.requests.poll(user.overview, seconds=0.3)

    @property
    def latest_edit(self) -> int:
        """Returns the latest edit's number. Fetched code is valid until it changes."""
        return self.overview.edits if self.overview else 0

    def refresh(self, *, panels_shown: bool) -> None:
        """Polls the overview and the selection. The workbench calls it once a frame."""
        self.requests.reraise()
        if panels_shown:
            self.overview = self._overview_poll.get() or self.overview
        selected, poll = self.selection.name, self.inspection_poll
        self.inspection = poll.get(selected) if selected else None
        self.selection.perception = self.inspection.perception if self.inspection else None
        gone = poll.refusal and selected not in self.user.entities
        if gone and self.selection.camera_mode in ("follow", "eyes"):
            self.selection.camera_mode = "own"
            self.notices.info(f"{selected} is gone.")

    def why_not(self, ability: Ability) -> str:
        """Returns why the user cannot do this now, or "" if they can."""
        waiting = "the connection is lost, and is being made again"
        return self.user.why_not(ability) or (waiting if self.user.reconnecting else "")

    def undo(self, edit: int = 0) -> None:
        """Undoes an edit in the background. 0 is this user's latest."""

        async def undo() -> None:
            try:
                self._show_undo(await self.user.undo(edit))
            except RunError as error:
                self._show_undo(error.text)
                raise RunError(error.failures) from None  # Without the text, which was just shown.

        self.requests.run(undo())

    def _show_undo(self, answer: str) -> None:
        """Shows the start of an undo's answer as a notice, and logs all of it."""
        lines = answer.splitlines()
        if (hidden := len(lines) - _UNDO_LINES) > 1:
            lines[_UNDO_LINES:] = [f"and {hidden} more losses, which the console lists"]
        self.notices.success("\n".join(lines))
        self.log(answer)

    def _report_error(self, error: OrisError) -> None:
        self.notices.error(str(error).partition("\n")[0])
        self.log_error(error)


def class_of(instance: str) -> str:
    return instance.partition(".")[0]


def main_definition(inspection: Inspection) -> str:
    """Returns the name of an instance's `main`, or of its class if it has no `main`."""
    has_main = any(method.name == "main" for method in inspection.methods)
    return f"{inspection.name}::main" if has_main else class_of(inspection.name)


class DockPanel:
    """A dock panel is one tab of the workbench."""

    title: ClassVar[str]
    needs: ClassVar[Ability | None] = None  # A user without this ability sees only the reason.

    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._user = context.user

    def draw(self) -> None:
        """Draws the panel. A hidden panel is not drawn, and so asks the server nothing."""
        raise NotImplementedError

    def handle_event(self, event: Event) -> None:
        """Takes an event from the server, even while the panel is hidden."""

    def focus(self) -> None:
        """Gives the keyboard to the panel's text box, after its shortcut was pressed."""

    def shortcut(self, key: KeyEvent) -> bool:
        """Handles a key while the panel has the focus. Returns whether it took the key."""
        return False
