"""The client's socket. Whatever goes wrong with it becomes an `OrisError` that says what."""

import asyncio
import logging
import socket
import ssl

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.protocol import State

from oris.common.errors import OrisError, cause_of_socket_error
from oris.protocol.errors import Denied
from oris.protocol.limits import MAX_SERVER_MESSAGE_BYTES, TOKEN_BURST, TOKENS_PER_SECOND
from oris.protocol.links import Link, fingerprint_of
from oris.protocol.messages import KICKED, WRONG_KEY, ClientMessage
from oris.protocol.rate_limit import TokenBucket
from oris.protocol.wire import printable, write_client_message

OPEN_SECONDS = 10.0
SEND_SECONDS = 30.0
CLOSE_SECONDS = 2.0
IDLE_TIMEOUT_SECONDS = 8  # Well within the time for which the server keeps a dropped user's avatar.

# At the debug level websockets logs the bytes of every frame, and so the key.
_SOCKET_LOG = logging.getLogger("oris.client.websockets")
_SOCKET_LOG.setLevel(logging.WARNING)


class _IdleTimeoutConnection(ClientConnection):
    """Cuts itself off when no byte comes. A late pong may only be behind a large keyframe."""

    _idle_seconds = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._timer = self.loop.call_later(1, self._count_second)

    def data_received(self, data: bytes) -> None:
        self._idle_seconds = 0
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _count_second(self) -> None:
        """Counting, not timing, keeps a stall of this process from being taken for silence."""
        self._idle_seconds += 1
        self._timer = self.loop.call_later(1, self._count_second)
        if self._idle_seconds > IDLE_TIMEOUT_SECONDS and self.state is not State.CONNECTING:
            self.transport.abort()


class Connection:
    def __init__(self, websocket: ClientConnection) -> None:
        self.closed: str | None = None  # The first reason for which it ended.
        self.dropped = False  # Neither end chose to end it.
        self._error: type[OrisError] = OrisError
        self._websocket = websocket
        self._send_lock = asyncio.Lock()
        # Well under the server's limit, since a stall on the way delivers many seconds at once.
        self._rate = TokenBucket(0.8 * TOKENS_PER_SECOND, TOKEN_BURST / 8, websocket.loop.time())

    @property
    def round_trip(self) -> float:
        """In seconds, as the last ping found it; 0 until there has been one."""
        return self._websocket.latency

    @classmethod
    async def open(cls, link: Link) -> "Connection":
        """The key goes to the link's server alone: through no proxy, and after no redirect."""
        try:
            websocket = await connect(
                f"{'wss' if link.fingerprint else 'ws'}://{link.address}/",
                ssl=_pinning_context() if link.fingerprint else None,
                host=link.host,  # Naming these two is what refuses redirects.
                port=link.port,
                proxy=None,
                compression=None,
                open_timeout=OPEN_SECONDS,
                create_connection=_IdleTimeoutConnection,
                ping_interval=IDLE_TIMEOUT_SECONDS
                / 2,  # A server that is busy still has to answer.
                ping_timeout=None,
                close_timeout=CLOSE_SECONDS,
                max_size=MAX_SERVER_MESSAGE_BYTES,
                logger=_SOCKET_LOG,
            )
        except TimeoutError as error:
            raise OrisError(f"cannot connect to {link.address}: it does not answer") from error
        except socket.gaierror as error:
            raise OrisError(f"cannot connect to {link.address}: unknown host") from error
        except ssl.SSLError as error:
            raise OrisError(
                f"cannot connect to {link.address}: it does not use TLS as the link says"
            ) from error
        except OSError as error:
            reason = cause_of_socket_error(error)
            raise OrisError(
                f"cannot connect to {link.address}: {reason}; is the server running?"
            ) from error
        except (WebSocketException, ValueError) as error:
            raise OrisError(
                f"{link.address} does not answer as an oris server: {printable(str(error))}"
            ) from error
        if link.fingerprint and link.fingerprint != _peer_fingerprint(websocket):
            websocket.transport.abort()
            raise OrisError(
                f"the server at {link.address} is not the one in the link: "
                "its certificate differs, so the key was not sent"
            )
        return cls(websocket)

    async def send(self, *messages: ClientMessage) -> None:
        """Messages leave in the order of the calls, and wait if they would be over the rate."""
        written = [write_client_message(message) for message in messages]
        async with self._send_lock:
            for data in written:
                self.require_open()
                if early := self._rate.spend(len(data), self._websocket.loop.time()):
                    await asyncio.sleep(early)
                await self._write(data)

    async def receive(self) -> bytes | str:
        try:
            return await self._websocket.recv()
        except ConnectionClosed as closing:
            self._record_close(closing)
        raise self._error(self.closed)

    def require_open(self) -> None:
        if self.closed is not None:
            raise self._error(self.closed)

    def abort(self, reason: str) -> None:
        self.closed = self.closed or reason
        self._websocket.transport.abort()

    async def close(self) -> None:
        reason = self.closed = self.closed or "you have left the world"
        try:
            async with asyncio.timeout(CLOSE_SECONDS):
                await self._websocket.close()
        except TimeoutError:
            pass
        finally:
            self.abort(reason)

    async def _write(self, data: bytes) -> None:
        try:
            async with asyncio.timeout(SEND_SECONDS):
                return await self._websocket.send(data)
        except TimeoutError:
            self.dropped |= self.closed is None
            self.abort("the server has stopped reading")
        except ConnectionClosed as closing:
            self._record_close(closing)
        raise self._error(self.closed)

    def _record_close(self, closing: ConnectionClosed) -> None:
        if self.closed is not None:
            return
        frame = closing.rcvd or closing.sent
        # The server closes with 1011 when a pong is late.
        self.dropped = frame is None or frame.code == CloseCode.INTERNAL_ERROR
        self.closed = "the connection to the server was lost"
        if closing.rcvd is not None and closing.rcvd.reason and not self.dropped:
            self.closed = printable(closing.rcvd.reason)
            self._error = Denied if closing.rcvd.code in (WRONG_KEY, KICKED) else OrisError
        elif frame is not None and frame.reason:
            self.closed += f": {printable(frame.reason)}"


def _pinning_context() -> ssl.SSLContext:
    """It checks no signer and no name: the link's fingerprint is checked in their place."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _peer_fingerprint(websocket: ClientConnection) -> str:
    tls = websocket.transport.get_extra_info("ssl_object")
    return fingerprint_of((tls and tls.getpeercert(binary_form=True)) or b"")
