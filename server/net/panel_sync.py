"""This module replicates the program's panels to the users who are shown them."""

import time

from oris.protocol.events import EVERYONE, Answer, Embodied
from oris.protocol.panels import Panel, Panels
from oris.server.net.broadcaster import AddressedEvents
from oris.server.net.outbox import Outbox
from oris.server.net.slots import UserSlots
from oris.server.net.time_budget import TimeBudget
from oris.server.world.simulation import ServedWorld

REFRESH_SECONDS = 0.1
TIME_SHARE = 0.1  # The share of the server's time that panels may take.


class PanelSync:
    """The panel sync polls the world's panels, and sends each user theirs when they change."""

    def __init__(self, world: ServedWorld, slots: UserSlots) -> None:
        self._world = world
        self._slots = slots
        self._sent: dict[Outbox, tuple[Panel, ...]] = {}  # What each connection was last sent.
        self._refreshed_at = 0.0
        self._budget = TimeBudget(TIME_SHARE)

    def refresh(self, events: AddressedEvents) -> None:
        """Sends the panels if they are due, or if a newcomer or an answer awaits them.

        It is called before an update, so that the panels arrive ahead of the answer.
        """
        is_awaited = any(isinstance(event, Answer | Embodied) for _, event in events) or any(
            slot.outbox not in self._sent for slot in self._slots if slot.outbox
        )
        is_due = time.monotonic() - self._refreshed_at >= REFRESH_SECONDS
        if (is_awaited or is_due) and self._budget.has_time():
            self._refreshed_at = time.monotonic()
            self._send()
            self._budget.charge()

    def _send(self) -> None:
        shown, sent, self._sent = self._world.panels(), self._sent, {}
        for slot in self._slots:
            if outbox := slot.outbox:
                self._sent[outbox] = sent.get(outbox, ())
                panels = shown.get(slot.user, shown[EVERYONE])
                if panels != self._sent[outbox] and not outbox.is_behind:
                    self._sent[outbox] = panels
                    slot.reply(Panels(panels))
