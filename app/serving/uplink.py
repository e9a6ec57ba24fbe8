"""A relay's one connection to its origin, and the world as that shows it."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress

from oris.client.replica import Replica
from oris.client.session import Session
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

_RETRY_SECONDS = 1.0
_CHECK_SECONDS = 0.25


class Uplink:
    """A `RelayFeed`. While the origin is away, it holds the last picture."""

    step_seconds = UPDATE_SECONDS
    exit_status = None
    last_user = 0

    def __init__(self, link: Link, name: str, log: Callable[[str], None]) -> None:
        self.epoch = self.updates = self.keyframes = 0
        self._link, self._log = link, log
        self._hello = Hello(VERSION, link.key, name, avatar=False)
        self._events: list[Event] = []
        self._received = asyncio.Event()
        self._reopened = asyncio.Event()
        self._shapes: Mapping[int, Shape] = {}
        # Only the files that pictures have named. An audience that could ask for any other would
        # make work for the origin, and could read this machine's cache of other worlds.
        self._files: dict[str, bytes | None] = {}

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Raises if the origin cannot be reached now, which is more likely a wrong link."""
        self._session = await self._open()
        try:
            yield
        finally:
            await self._session.close()

    async def follow(self) -> None:
        """Rides out every absence of the origin. It ends only by raising `Denied`."""
        while True:
            while self._session.is_connected:
                await asyncio.sleep(_CHECK_SECONDS)
            self._announce("the relay has lost the world, and waits for it")
            await self._regain()
            self._announce("the relay has the world again")

    async def _regain(self) -> None:
        try:
            await self._session.connected()  # A line mends a drop by itself, for a while.
            return
        except Denied:
            raise
        except OrisError:
            await self._session.close()
        while True:
            await asyncio.sleep(_RETRY_SECONDS * random.uniform(0.5, 1.5))
            try:
                self._session = await self._open()
            except Denied:
                raise
            except OrisError:
                continue
            self._reopened.set()
            return

    async def _open(self) -> Session:
        session = Session(self._link, self._hello)
        session.replica = _ForwardingReplica(self._on_update, self._on_news)
        try:
            await session.open()
            if session.role != "spectator":  # Any other is sent what is not for everyone.
                raise Denied(f"a relay takes a spectator's link, and that is the {session.role}'s")
        except BaseException:
            await session.close()
            raise
        return session

    def _announce(self, text: str) -> None:
        self._log(text)
        self._on_news([Notice(text)])

    def _on_update(self, replica: Replica, update: Keyframe | Delta, has_jumped: bool) -> None:
        self._replica = replica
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
        shapes = replica.pictures[-1].shapes
        for key in shapes.keys() - self._shapes.keys():
            for sha256 in _files_of(shapes[key]):
                self._files.setdefault(sha256)
        self._shapes = shapes
        self._received.set()

    def _on_news(self, news: list[News]) -> None:
        self._events += news
        self._received.set()

    async def wait(self, seconds: float) -> None:
        await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._received.wait()
        self._received.clear()

    async def fetch(self, sha256: str) -> bytes | None:
        """From the origin once, however many ask."""
        while sha256 in self._files and self._files[sha256] is None:
            session = self._session
            try:
                fetched = await session.downloads.fetch(Asset(sha256, ((sha256, sha256),)))
            except OrisError:
                if not session.end_reason:
                    return None
                while self._session is session:
                    self._reopened.clear()
                    await self._reopened.wait()
            else:
                self._files[sha256] = fetched[sha256]
        return self._files.get(sha256)

    # What a server asks of a world.

    @property
    def pace(self) -> Pace:
        return self._session.pace

    @property
    def timeline(self) -> Timeline | None:
        return self._session.timeline

    def picture(self) -> Picture:
        return self._replica.pictures[-1]

    def curves(self) -> tuple[Curve, ...]:
        return self._replica.plots.curves()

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
    """Passes on what it is sent, as it comes."""

    def __init__(
        self,
        on_update: Callable[[Replica, Keyframe | Delta, bool], None],
        on_news: Callable[[list[News]], None],
    ) -> None:
        super().__init__()
        self._on_update, self._on_news = on_update, on_news

    def update(self, message: Keyframe | Delta) -> None:
        has_jumped = isinstance(message, Keyframe) and message.epoch != self._epoch
        super().update(message)
        self._on_update(self, message, has_jumped)

    def add_news(self, news: list[News], size: int) -> None:
        self._on_news(news)


def _files_of(shape: Shape) -> Iterator[str]:
    assets = [shape.texture, *(sound.clip for sound in shape.sounds)]
    assets += [asset for part in shape.parts for asset in (part.model, part.texture)]
    return (sha256 for asset in assets if asset for _, sha256 in asset.files)
