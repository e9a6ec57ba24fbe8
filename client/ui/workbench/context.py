"""What the panels share, and what each must be."""

from collections.abc import Callable
from typing import ClassVar

from oris.client import User
from oris.client.ui.interaction.selection import Selection
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.windowing.input_events import KeyEvent
from oris.client.ui.workbench.requests import BackgroundRequests, PendingValues, Poll
from oris.common.errors import OrisError
from oris.protocol.errors import RunError
from oris.protocol.events import Call, Event
from oris.protocol.findings import Inspection, Overview
from oris.protocol.roles import Ability

_UNDO_LINES = 5


class PanelContext:
    def __init__(self, user: User, notices: Notices, selection: Selection) -> None:
        self.user = user
        self.notices = notices
        self.selection = selection
        self.requests = BackgroundRequests(self._report_error)
        self.pending_values = PendingValues(self.requests)
        self.overview: Overview | None = None
        self.inspection: Inspection | None = None  # Of the selection.
        self.inspection_poll: Poll[Inspection] = Poll(self.requests, 0.12)
        self.to_reveal: list[str] = []  # The titles of panels to bring forward.
        # The editor and the console put themselves here.
        self.open_definition: Callable[[str], None] = lambda name: None
        self.open_call: Callable[[Call], None] = lambda call: None
        self.log_error: Callable[[OrisError], None] = lambda error: None
        self.log: Callable[[str], None] = lambda text: None
        self._overview_poll: Poll[Overview] = Poll(self.requests, 0.3)

    @property
    def latest_edit(self) -> int:
        """The number of the latest: what was read of the code is good until it changes."""
        return self.overview.edits if self.overview else 0

    def refresh(self, *, panels_shown: bool) -> None:
        self.requests.reraise()
        if panels_shown:
            self.overview = self._overview_poll.get(self.user.overview) or self.overview
        selected, poll = self.selection.name, self.inspection_poll
        self.inspection = poll.get(self.user.inspect, selected) if selected else None
        self.selection.perception = self.inspection.perception if self.inspection else None
        gone = poll.refusal and selected not in self.user.entities
        if gone and self.selection.camera_mode in ("follow", "eyes"):
            self.selection.camera_mode = "own"
            self.notices.info(f"{selected} is gone.")

    def why_not(self, ability: Ability) -> str:
        waiting = "the connection is lost, and is being made again" * self.user.reconnecting
        return self.user.why_not(ability) or waiting

    def undo(self, edit: int = 0) -> None:
        async def undo() -> None:
            try:
                self._show_undo(await self.user.undo(edit))
            except RunError as error:
                self._show_undo(error.text)
                raise RunError(error.failures) from None

        self.requests.run(undo())

    def _show_undo(self, answer: str) -> None:
        """Notices are few and soon fade, so the console keeps the whole list of losses."""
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
    """The name of its `main`, or of its class if it has none."""
    acts = any(method.name == "main" for method in inspection.methods)
    return f"{inspection.name}::main" if acts else class_of(inspection.name)


class DockPanel:
    title: ClassVar[str]
    needs: ClassVar[Ability | None] = None  # Without this, it shows only the reason.

    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._user = context.user

    def draw(self) -> None:
        """Is called only while it is in view, so a hidden panel asks the server nothing."""
        raise NotImplementedError

    def handle_event(self, event: Event) -> None:
        pass

    def focus(self) -> None:
        """The user has called it up from the keyboard, and may go on typing."""

    def shortcut(self, key: KeyEvent) -> bool:
        """Is offered each key while it has the focus."""
        return False
