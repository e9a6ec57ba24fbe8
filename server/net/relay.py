"""This module is the relay server, which shows spectators a world that runs elsewhere."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from oris.protocol.messages import Pace
from oris.protocol.roles import Role
from oris.server.net.loop import IDLE_UPDATE_SECONDS, PAUSED_UPDATE_SECONDS, ServerLoop
from oris.server.net.server import Server
from oris.server.net.tls import TlsIdentity
from oris.server.world.simulation import ServedWorld


class RelayFeed(ServedWorld, Protocol):
    """A relay feed is a world that can only be watched: it runs no cycle and takes no input."""

    @property
    def pace(self) -> Pace: ...

    @property
    def updates(self) -> int:
        """Returns how many updates have arrived."""

    @property
    def keyframes(self) -> int:
        """Returns how many of those were keyframes, whose plots come with no events."""

    async def wait(self, seconds: float) -> None:
        """Waits until something has arrived since the last wait, or for that long at most."""

    async def fetch(self, sha256: str) -> bytes | None: ...


class _RelayLoop(ServerLoop):
    """The relay's loop publishes as the feed's pictures arrive, and keeps no clock of its own.

    Of the pictures that come while it is busy it shows the last, so a delay cannot build up.
    """

    _world: RelayFeed

    async def run(self) -> None:
        feed, clock = self._world, asyncio.get_running_loop().time
        updates, keyframes, shown_at = feed.updates, feed.keyframes, clock()
        self._updated_at, self._timeline = clock(), feed.timeline
        while self._is_running():
            await feed.wait(PAUSED_UPDATE_SECONDS)
            self.queries.process()
            self._forward_pace()
            if keyframes != feed.keyframes:
                self._broadcaster.force_keyframe()
            is_new, updates, keyframes = updates != feed.updates, feed.updates, feed.keyframes
            if is_new:
                self._updated_at = clock()  # So /health reports a stall if the origin is silent.
            # If none comes, the last picture is sent again, for newcomers and to find laggards.
            max_gap = PAUSED_UPDATE_SECONDS if self._slots.has_activity else IDLE_UPDATE_SECONDS
            if is_new or clock() - shown_at >= max_gap:
                self._publish()
                shown_at = clock()
            elif news := feed.take_events():
                self._broadcaster.send_events(news)

    def _forward_pace(self) -> None:
        if self.pace != self._world.pace:
            self._set_pace(self._world.pace)
        if self._timeline != self._world.timeline:
            self._timeline = self._world.timeline
            if self._timeline:
                self._slots.broadcast(self._timeline)


class Relay(Server):
    """A relay is a server for a feed. Only its spectator's key lets anyone in."""

    _allowed_roles: tuple[Role, ...] = ("spectator",)
    _loop_class = _RelayLoop

    def __init__(
        self,
        feed: RelayFeed,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        keys: Mapping[Role, str] | None = None,
        tls: TlsIdentity | None = None,
    ) -> None:
        self._feed = feed
        paused, speed = feed.pace.paused, feed.pace.speed
        super().__init__(feed, host=host, port=port, keys=keys, tls=tls, paused=paused, speed=speed)

    async def _read_file(self, sha256: str) -> bytes | None:
        return await self._feed.fetch(sha256)
