"""This module sends to one client, with backpressure that never makes the world wait.

A client that falls behind first misses updates, and then news, of which it is told. It never misses
a reply: if even those pile up, or if it reads nothing at all, it is disconnected.
"""

import asyncio

from websockets.asyncio.server import ServerConnection
from websockets.protocol import OPEN

from oris.protocol.limits import KIB, MAX_ANSWER_BYTES, MAX_NEWS_BYTES
from oris.protocol.messages import Chunk, Missing, Reply, Welcome
from oris.protocol.serialisation import pack
from oris.protocol.wire import dropped_notice, write_news, write_reply
from oris.server.net.listener import close_connection, encode_frame, unsent_bytes
from oris.server.net.metrics import Metrics
from oris.server.net.updates import Subscription, UpdateEncoder

LAG_BYTES = 64 * KIB  # A client with more than this unsent is behind, and misses updates.
NEWS_BACKLOG_BYTES = MAX_NEWS_BYTES  # Once it is behind by this much in events, it misses news.
REPLY_BACKLOG_BYTES = 4 * MAX_ANSWER_BYTES  # Once it is behind by this much, it is disconnected.
STUCK_SECONDS = 10.0  # It is also disconnected if its send buffer does not shrink for this long.


class Outbox:
    """An outbox writes to one client's socket, and bounds the size of its send buffer."""

    def __init__(self, websocket: ServerConnection, metrics: Metrics) -> None:
        self._metrics = metrics
        self._websocket = websocket
        self._transport = websocket.transport
        self._baseline: Subscription = ()  # The client holds these streams' last pictures.
        self._keyframe_bytes = 0  # A keyframe that is still leaving does not count as lag.
        self._event_bytes = 0  # The news and replies sent since the client last kept up.
        self._news_missed = 0
        self._unsent = 0  # The size of the send buffer when it was last seen.
        self._stuck_since: float | None = None  # When that buffer stopped shrinking.
        self._closing: asyncio.Task[None] | None = None

    @property
    def is_behind(self) -> bool:
        return self._unsent > LAG_BYTES + self._keyframe_bytes

    def send_welcome(self, welcome: Welcome) -> None:
        self._write(pack(welcome))

    def send_update(self, subscription: Subscription, encoder: UpdateEncoder) -> None:
        """Sends the update, or skips it if the client lags. It must be called for every update."""
        self._track_backlog()
        if self.is_behind:
            self._baseline, self._keyframe_bytes = (), 0
            self._metrics.skipped_updates.inc()
        else:
            frame, has_keyframe = encoder.encode(subscription, self._baseline)
            self._write_frame(frame, self._unsent)
            self._baseline = subscription
            if has_keyframe:
                self._keyframe_bytes = max(self._keyframe_bytes, len(frame))

        if self._news_missed and not self._event_bytes:
            note = dropped_notice(self._news_missed, "the connection is too slow")
            self._write(write_news([note]))
            self._news_missed = 0

    def send_news(self, data: bytes, count: int) -> None:
        """Sends a message that holds `count` events, or counts them as missed."""
        if self._event_bytes > NEWS_BACKLOG_BYTES:
            self._news_missed += count
        else:
            self._event_bytes += len(data)
            self._write(data)

    def send_reply(self, reply: Reply) -> None:
        data = write_reply(reply)
        self._event_bytes += len(data)
        if self._event_bytes > REPLY_BACKLOG_BYTES:
            self.abort()
        else:
            self._write(data)

    async def send_file_part(self, part: Chunk | Missing) -> None:
        """Sends part of a file and waits for room, so that no update queues behind much of it."""
        data = pack(part)
        await self._websocket.send(data)
        self._metrics.sent_bytes.inc(len(data))
        self._stuck_since = None
        await asyncio.sleep(0)  # Sending yields only when the buffer is full.

    def close(self, code: int, reason: str) -> asyncio.Task[None]:
        """Begins to close the connection with a reason, after which the client does not resume."""
        if self._closing is None:
            self._closing = asyncio.create_task(close_connection(self._websocket, code, reason))
        return self._closing

    def abort(self) -> None:
        """Ends the connection at once. To the client this is a drop, so it may come back."""
        self._transport.abort()

    def _track_backlog(self) -> None:
        """Measures the send buffer, and aborts the connection if it has been stuck too long."""
        unsent = unsent_bytes(self._transport)
        if unsent <= LAG_BYTES:
            self._keyframe_bytes = self._event_bytes = 0
        if unsent < self._unsent or not unsent:
            self._stuck_since = None
        elif self._stuck_since is None:
            self._stuck_since = self._websocket.loop.time()
        elif self._websocket.loop.time() - self._stuck_since > STUCK_SECONDS:
            self.abort()
        self._unsent = unsent

    def _write(self, data: bytes) -> None:
        self._write_frame(encode_frame(data), unsent_bytes(self._transport))

    def _write_frame(self, frame: bytes, unsent: int) -> None:
        """Writes straight to the transport, which never waits. Its buffer has `unsent` bytes."""
        if self._websocket.protocol.state is OPEN and not self._transport.is_closing():
            self._transport.write(frame)
            self._unsent += unsent_bytes(self._transport) - unsent
            self._metrics.sent_bytes.inc(len(frame))
