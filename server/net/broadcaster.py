"""This module fans out the world's pictures and events to the users."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from oris.protocol.events import EVERYONE, HOST, Answer, Embodied, Event, Failure, Plotted, Speech
from oris.protocol.messages import News
from oris.protocol.picture import Picture
from oris.protocol.plots import PlotHistory
from oris.protocol.wire import write_news
from oris.server.net.slots import UserSlots
from oris.server.net.updates import UpdateEncoder
from oris.server.world.simulation import ServedWorld

AddressedEvents: TypeAlias = Sequence[
    tuple[int, Event]
]  # Each is for a user, `HOST` or `EVERYONE`.
_Event = TypeVar("_Event", bound=Event)


class Broadcaster:
    """The broadcaster sends each user their part of an update, and encodes shared parts once."""

    def __init__(
        self, world: ServedWorld, slots: UserSlots, report: Callable[[Event], None]
    ) -> None:
        self._world = world
        self._slots = slots
        self._report = report  # It shows an event to the server's operator.
        self._epoch = 0  # It changes when the run jumps, as when a replay seeks.
        self._encoder: UpdateEncoder | None = None  # The last update's, which deltas build on.

    def publish(self, picture: Picture | None, events: AddressedEvents) -> None:
        """Sends the picture, the news and then the replies.

        In that order, whoever gets an answer has already seen what their request did.
        """
        self._slots.has_activity = False
        if self._world.epoch != self._epoch:
            self._epoch, self._encoder = self._world.epoch, None
        if picture is not None:
            self._send_update(picture, events)
        self.send_events(events)

    def send_events(self, events: AddressedEvents) -> None:
        self._send_news(events)
        self._send_replies(events)
        self._report_to_operator(events)

    def force_keyframe(self) -> None:
        """Makes everyone's next update a keyframe."""
        self._encoder = None

    def _send_update(self, picture: Picture, events: AddressedEvents) -> None:
        new_points = PlotHistory()
        for _, event in events:
            if isinstance(event, Plotted):
                new_points.add(event.chart, event.series, [(event.clock, event.value)])
        self._encoder = encoder = UpdateEncoder(
            picture, self._epoch, self._world.curves, new_points.curves(), self._encoder
        )
        new_bodies = {user: event for user, event in events if isinstance(event, Embodied)}
        for slot in self._slots:
            body = new_bodies.get(slot.user, slot.body)
            # Until a newcomer has a body, it is not known which cells they need.
            if slot.outbox and (body or not slot.is_joining):
                steered = body.agent or body.avatar if body else None
                slot.outbox.send_update(encoder.subscription_for(slot.interest, steered), encoder)

    def _send_replies(self, events: AddressedEvents) -> None:
        for user, event in events:
            if isinstance(event, Answer) and (slot := self._slots.get(user)):
                slot.reply(event)
            elif isinstance(event, Embodied) and (slot := self._slots.get(user)):
                self._slots.set_body(slot, event)

    def _send_news(self, events: AddressedEvents) -> None:
        news = [(recipient, event) for recipient, event in events if isinstance(event, News)]
        if not news:
            return
        hosts = [slot.user for slot in self._slots if slot.role == "host"]
        public: list[News] = []
        personal: dict[int, list[News]] = {}  # Each has the public news too, in order.
        for recipient, event in news:
            if recipient == EVERYONE:
                for feed in (public, *personal.values()):
                    feed.append(event)
                continue
            for user in hosts if recipient == HOST else (recipient,):
                if user not in personal:
                    personal[user] = public.copy()
                _append_once(personal[user], event)

        shared = write_news(public)
        for slot in self._slots:
            if slot.outbox and (feed := personal.get(slot.user, public)):
                slot.outbox.send_news(shared if feed is public else write_news(feed), len(feed))

    def _report_to_operator(self, events: AddressedEvents) -> None:
        reports: list[Event] = []
        for recipient, event in events:
            public_speech = isinstance(event, Speech) and recipient == EVERYONE
            if recipient == HOST or public_speech or isinstance(event, Failure):
                _append_once(reports, event)
        for event in reports:
            self._report(event)


def _append_once(feed: list[_Event], event: _Event) -> None:
    """Appends the event, unless it is the failure that was just appended.

    A failure is addressed to each author on its stack, and one feed may get several authors' news.
    """
    if not (isinstance(event, Failure) and feed and feed[-1] is event):
        feed.append(event)
