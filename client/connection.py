"""This module has the client's WebSocket, and turns each of its failures into an `OrisError`."""

import asyncio
import logging
import socket
import ssl

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.protocol import State

from oris.common.control_chars import printable
from oris.common.errors import OrisError, cause_of_socket_error
from oris.protocol.client_message import ClientMessage
from oris.protocol.errors import Denied
from oris.protocol.limits import MAX_SERVER_MESSAGE_BYTES, TOKEN_BURST, TOKENS_PER_SECOND
from oris.protocol.links import Link, fingerprint_of
from oris.protocol.messages import KICKED, WRONG_KEY
from oris.protocol.rate_limit import TokenBucket
from oris.protocol.wire import write_client_message

OPEN_SECONDS = 10.0  # These three are the timeouts for opening, sending and closing.
SEND_SECONDS = 30.0
CLOSE_SECONDS = 2.0
IDLE_TIMEOUT_SECONDS = 8  # Well within the time for which the server keeps a dropped user's avatar.

# At the debug level websockets logs the bytes of every frame, which would reveal the user's key.
_SOCKET_LOG = logging.getLogger("oris.client.websockets")
_SOCKET_LOG.setLevel(logging.WARNING)


class _IdleTimeoutConnection(ClientConnection):
    """This connection aborts itself when no byte has come for a while.

    A ping timeout would not do, since a pong may only be queued behind a large keyframe.
    """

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
        """Counts an idle second. A clock would mistake a stall of this process for silence."""
        self._idle_seconds += 1
        self._timer = self.loop.call_later(1, self._count_second)
        if self._idle_seconds > IDLE_TIMEOUT_SECONDS and self.state is not State.CONNECTING:
            self.transport.abort()


class Connection:
    """A connection is one rate-limited WebSocket to a server. It remembers why it ended."""

    def __init__(self, websocket: ClientConnection) -> None:
        self.closed: str | None = None  # Why the connection ended, or None while it is open.
        self.dropped = False  # True if it broke, as opposed to being closed by either end.
        self.denied = False  # True if the server closed it for a wrong key, or kicked the user.
        self._websocket = websocket
        self._send_lock = asyncio.Lock()
        # The rate and the burst are under the server's limits, since a stall bunches messages up.
        self._rate = TokenBucket(0.8 * TOKENS_PER_SECOND, TOKEN_BURST / 8, websocket.loop.time())

    @property
    def round_trip(self) -> float:
        """Returns the round-trip time of the last ping in seconds, or 0 before there is one."""
        return self._websocket.latency

    @classmethod
    async def open(cls, link: Link) -> "Connection":
        """Connects to the link's server, and checks its certificate against the link.

        No proxy is used and no redirect is followed, so the key goes to that server alone.
        """
        try:
            websocket = await connect(
                f"{'wss' if link.fingerprint else 'ws'}://{link.address}/",
                ssl=_pinning_context() if link.fingerprint else None,
                host=link.host,  # With a host and a port named, websockets refuses redirects.
                port=link.port,
                proxy=None,
                compression=None,
                open_timeout=OPEN_SECONDS,
                create_connection=_IdleTimeoutConnection,
                ping_interval=IDLE_TIMEOUT_SECONDS / 2,  # Even a busy server sends a pong.
                ping_timeout=None,
                close_timeout=CLOSE_SECONDS,
                max_size=MAX_SERVER_MESSAGE_BYTES,
                logger=_SOCKET_LOG,
            )
        except OSError as error:
            raise OrisError(f"cannot connect to {link.address}: {_why_failed(error)}") from error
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
        """Sends the messages in the order of the calls, and waits rather than exceed the rate."""
        written = [write_client_message(message) for message in messages]
        async with self._send_lock:
            for data in written:
                self.require_open()
                if delay := self._rate.spend(len(data), self._websocket.loop.time()):
                    await asyncio.sleep(delay)
                await self._write(data)

    async def receive(self) -> bytes | str:
        try:
            return await self._websocket.recv()
        except ConnectionClosed as closing:
            self._record_close(closing)
        raise self._error()

    def require_open(self) -> None:
        if self.closed is not None:
            raise self._error()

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
            self.dropped |= self.closed is None  # It is no drop if it had ended already.
            self.abort("the server has stopped reading")
        except ConnectionClosed as closing:
            self._record_close(closing)
        raise self._error()

    def _error(self) -> OrisError:
        return (Denied if self.denied else OrisError)(self.closed)

    def _record_close(self, closing: ConnectionClosed) -> None:
        if self.closed is not None:
            return
        frame = closing.rcvd or closing.sent
        # The server closes with INTERNAL_ERROR when a pong is late, so that is a drop too.
        self.dropped = frame is None or frame.code == CloseCode.INTERNAL_ERROR
        self.closed = "the connection to the server was lost"
        if closing.rcvd is not None and closing.rcvd.reason and not self.dropped:
            self.closed = printable(closing.rcvd.reason)
            self.denied = closing.rcvd.code in (WRONG_KEY, KICKED)
        elif frame is not None and frame.reason:
            self.closed += f": {printable(frame.reason)}"


def _why_failed(error: OSError) -> str:
    match error:
        case TimeoutError():
            return "it does not answer"
        case socket.gaierror():
            return "unknown host"
        case ssl.SSLError():
            return "it does not use TLS as the link says"
    return f"{cause_of_socket_error(error)}; is the server running?"


def _pinning_context() -> ssl.SSLContext:
    """Returns a TLS context for certificate pinning, which checks no signer and no name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _peer_fingerprint(websocket: ClientConnection) -> str:
    tls = websocket.transport.get_extra_info("ssl_object")
    return fingerprint_of((tls and tls.getpeercert(binary_form=True)) or b"")
