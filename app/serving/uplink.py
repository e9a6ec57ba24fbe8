"""This module connects a relay to its origin, the server whose world it shows."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from oris.client.replica import Replica
from oris.client.session import RetryPolicy, Session
from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE, Event, Notice, Plotted
from oris.protocol.intents import Input
from oris.protocol.links import Link
from oris.protocol.messages import VERSION, Delta, Hello, Keyframe, News, Pace, Timeline
from oris.protocol.panels import Panel
from oris.protocol.picture import Asset, Picture, Shape
from oris.protocol.plots import Curve
from oris.protocol.queries import Query
from oris.protocol.roles import Role
from oris.server.net.pacing import UPDATE_SECONDS

_RETRY = RetryPolicy(timeout=math.inf, max_delay=1.0, after_close=True)


class Uplink:
    """An uplink joins the origin as one spectator, and presents what it sees as a `RelayFeed`.

    While the origin is away, it holds the last picture and keeps trying to reconnect.

    `updates` and `keyframes` count what has arrived. `epoch` counts the times that the origin has
    jumped to another timeline, as after a restart or a seek.
    """

    step_seconds = UPDATE_SECONDS
    exit_status = None
    last_user = 0  # The relay's world has had no user, so numbers start from 1.

    def __init__(self, link: Link, name: str, log: Callable[[str], None]) -> None:
        self.epoch = self.updates = self.keyframes = 0
        self._log = log
        self._session = Session(link, Hello(VERSION, link.key, name, avatar=False), _RETRY)
        self._session.replica = _ForwardingReplica(self)
        self._events: list[Event] = []
        self._received = asyncio.Event()
        self._shapes: Mapping[int, Shape] = {}  # The last picture had these.
        # By hash, this has the files that pictures have named, with None until one is fetched.
        # Spectators who could ask for any other would make work for the origin, and could read this
        # machine's cache of other worlds.
        self._files: dict[str, bytes | None] = {}

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Connects for the length of the block.

        This first attempt is not retried, since its failure most likely means a wrong link.
        """
        try:
            await self._session.open()
            if (role := self._session.role) != "spectator":  # Any other is sent private events.
                raise Denied(f"a relay takes a spectator's link, and that is the {role}'s")
            yield
        finally:
            await self._session.close()

    async def follow(self) -> None:
        """Tells the spectators of every absence of the origin. It ends only by raising `Denied`."""
        while True:
            await self._session.wait_until(lambda: not self._session.is_connected)
            self._announce("the relay has lost the world, and waits for it")
            await self._session.connected()
            self._announce("the relay has the world again")

    def _announce(self, text: str) -> None:
        self._log(text)
        self.on_news([Notice(text)])

    def on_update(self, update: Keyframe | Delta, has_jumped: bool) -> None:
        self.updates += 1
        if has_jumped:
            self.epoch += 1
            self._shapes, self._files = {}, {}
        if isinstance(update, Keyframe):
            self.keyframes += 1
        else:
            self._events += (
                Plotted(curve.chart, curve.series, *point)
                for curve in update.plots
                for point in curve.points
            )
        shapes = self.picture().shapes
        for key in shapes.keys() - self._shapes.keys():
            for asset in shapes[key].assets():
                for _, sha256 in asset.files:
                    self._files.setdefault(sha256)
        self._shapes = shapes
        self._received.set()

    def on_news(self, news: list[News]) -> None:
        self._events += news
        self._received.set()

    async def wait(self, seconds: float) -> None:
        await asyncio.sleep(0)  # Other tasks get a turn even if something has arrived.
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._received.wait()
        self._received.clear()

    async def fetch(self, sha256: str) -> bytes | None:
        """Returns a file that a picture has named, which is downloaded once however many ask."""
        if sha256 in self._files and self._files[sha256] is None:
            with suppress(OrisError):
                fetched = await self._session.downloads.fetch(Asset(sha256, ((sha256, sha256),)))
                self._files[sha256] = fetched[sha256]
        return self._files.get(sha256)

    # The rest is what a server asks of any world.

    @property
    def pace(self) -> Pace:
        return self._session.pace

    @property
    def timeline(self) -> Timeline | None:
        return self._session.timeline

    def picture(self) -> Picture:
        return self._session.replica.pictures[-1]

    def curves(self) -> tuple[Curve, ...]:
        return self._session.replica.plots.curves()

    def panels(self) -> Mapping[int, tuple[Panel, ...]]:
        return {EVERYONE: self._session.panels}

    def take_events(self) -> list[tuple[int, Event]]:
        events, self._events = self._events, []
        return [(EVERYONE, event) for event in events]

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self._files.get(sha256)

    def gauges(self) -> Mapping[str, float]:
        return {"clock": self.picture().clock, "reached": self._session.is_connected}

    def answer_query(self, role: Role, query: Query) -> object:
        raise Denied("this is a relay, which only shows the world: that needs the world's own link")

    def continue_jobs(self) -> bool:
        return False

    def present_users(self) -> list[int]:
        return []

    def post(self, user: int, input: Input) -> None:
        raise Denied("a relay takes no input")

    def advance(self, fuel: int) -> bool:
        return True

    apply_inputs = advance


class _ForwardingReplica(Replica):
    """This replica hands each update and all news to the uplink as they arrive."""

    def __init__(self, uplink: Uplink) -> None:
        super().__init__()
        self._uplink = uplink

    def update(self, message: Keyframe | Delta) -> None:
        has_jumped = isinstance(message, Keyframe) and message.epoch != self._epoch
        super().update(message)
        self._uplink.on_update(message, has_jumped)

    def add_news(self, news: list[News], size: int) -> None:
        self._uplink.on_news(news)
