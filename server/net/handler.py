"""This module handles one admitted connection: it checks each message, and dispatches it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from oris.protocol import limits
from oris.protocol.client_message import ClientMessage, Request, why_denied
from oris.protocol.controls import Control
from oris.protocol.errors import ProtocolError
from oris.protocol.events import Answer
from oris.protocol.intents import Intent
from oris.protocol.messages import Chunk, Fetch, Hello, Look, Missing
from oris.protocol.queries import Query
from oris.protocol.rate_limit import TokenBucket
from oris.protocol.roles import Role
from oris.protocol.uploads import BeginUpload, FinishUpload, Piece
from oris.protocol.wire import read_client_message
from oris.server.net.host_controls import HostControls
from oris.server.net.loop import ServerLoop
from oris.server.net.metrics import Metrics
from oris.server.net.outbox import Outbox
from oris.server.net.slots import UserSlots
from oris.server.net.uploads import UploadReceiver
from oris.server.world.simulation import ServedWorld

_CLEAN_CLOSE_CODES = (CloseCode.NORMAL_CLOSURE, CloseCode.GOING_AWAY, CloseCode.NO_STATUS_RCVD)


@dataclass(frozen=True)
class ServerContext:
    """The context holds the parts of a server that all its connection handlers share."""

    world: ServedWorld
    slots: UserSlots
    loop: ServerLoop
    controls: HostControls
    uploads: UploadReceiver
    metrics: Metrics
    read_file: Callable[[str], Awaitable[bytes | None]]  # It takes the file's SHA-256.


class ConnectionHandler:
    """A connection handler rate-limits, validates and authorises what one client sends.

    It also streams the files that the client fetches.
    """

    def __init__(
        self, websocket: ServerConnection, context: ServerContext, hello: Hello, role: Role
    ) -> None:
        """Takes a slot for the user, or raises `ConnectionRejected`."""
        self._websocket = websocket
        self._context = context
        self._role = role
        self._outbox = Outbox(websocket, context.metrics)
        self._slot = context.slots.admit(hello, role, self._outbox)
        self._now = websocket.loop.time
        self._rate = TokenBucket(limits.TOKENS_PER_SECOND, limits.TOKEN_BURST, self._now())
        self._fetches: asyncio.Queue[str] = asyncio.Queue(limits.MAX_OPEN_FETCHES)
        context.uploads.abandon(self._slot)  # The previous connection may have begun an upload.
        self._slot.reply(context.loop.pace)
        if timeline := context.world.timeline:
            self._slot.reply(timeline)

    async def run(self) -> None:
        """Receives messages until the connection ends. Raises `ProtocolError` for a bad one."""
        sender = asyncio.create_task(self._send_files())
        depart = self._context.slots.remove
        try:
            while True:
                data = await self._websocket.recv()
                if self._owns_slot:
                    self._receive(data)
        except ConnectionClosed as closing:
            if _is_drop(closing):
                depart = self._context.slots.drop
        finally:
            sender.cancel()
            if self._slot.outbox in (self._outbox, None):
                self._context.uploads.abandon(self._slot)
            if self._owns_slot:
                depart(self._slot)

    @property
    def _owns_slot(self) -> bool:
        """Returns False once the user has been removed, or is back on another connection."""
        return self._slot.outbox is self._outbox

    def _receive(self, data: bytes | str) -> None:
        self._context.metrics.received_bytes.inc(len(data))
        if self._rate.spend(len(data), self._now()) > 0:  # It came too early.
            raise ProtocolError(
                f"too many messages: the limit is {limits.TOKENS_PER_SECOND} a second"
            )
        message = read_client_message(data)
        if isinstance(message, Request):
            self._accept_request(message)
        elif reason := why_denied(self._role, message):
            raise ProtocolError(reason)
        else:
            self._dispatch(message)

    def _accept_request(self, request: Request) -> None:
        slot = self._slot
        if request.request <= slot.last_request:
            raise ProtocolError("each request's number must be greater than the last")
        slot.last_request = request.request
        reason = why_denied(self._role, request)
        if len(slot.open_requests) >= limits.MAX_OPEN_REQUESTS:
            reason = f"{limits.MAX_OPEN_REQUESTS} earlier requests are still unanswered"
        if reason:
            slot.reply(Answer(request.request, denial=reason))
        else:
            slot.open_requests.add(request.request)
            self._dispatch(request)

    def _dispatch(self, message: ClientMessage) -> None:
        match message:
            case Intent():
                self._context.slots.post(self._slot, message)
            case Query():
                self._context.loop.queries.add(self._slot, message)
            case Control():
                self._context.controls.handle(self._slot, message)
            case BeginUpload() | Piece() | FinishUpload():
                self._context.uploads.receive(self._slot, message)
            case Fetch() if self._fetches.full():
                limit = limits.MAX_OPEN_FETCHES
                raise ProtocolError(f"more than {limit} files were asked for at once")
            case Fetch():
                self._fetches.put_nowait(message.sha256)
            case Look():
                self._slot.interest.point = message.point
            case Hello():
                raise ProtocolError("Hello came twice")

    async def _send_files(self) -> None:
        with suppress(ConnectionClosed):
            while True:
                await self._send_file(await self._fetches.get())

    async def _send_file(self, sha256: str) -> None:
        contents = await self._context.read_file(sha256)
        if contents is None or len(contents) > limits.MAX_ASSET_BYTES:
            await self._outbox.send_file_part(Missing(sha256))
            return
        for start in range(0, max(1, len(contents)), limits.CHUNK_BYTES):  # Even if it is empty.
            data = contents[start : start + limits.CHUNK_BYTES]
            await self._outbox.send_file_part(Chunk(sha256, len(contents), data))


def _is_drop(closing: ConnectionClosed) -> bool:
    """Returns whether the connection was lost, and not closed on purpose or for a bad frame.

    A close with code 1011 is a drop too, since websockets sends that when a pong is late.
    """
    if closing.sent is not None and not closing.rcvd_then_sent:
        return closing.sent.code == CloseCode.INTERNAL_ERROR
    return closing.rcvd is None or closing.rcvd.code not in _CLEAN_CLOSE_CODES
