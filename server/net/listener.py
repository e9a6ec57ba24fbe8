"""This module has the listening socket, and the low-level handling of each WebSocket."""

import asyncio
import logging
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from ipaddress import ip_address
from weakref import WeakSet

from websockets.asyncio.server import ServerConnection, serve
from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response

from oris.common.errors import OrisError, cause_of_socket_error
from oris.protocol.limits import KIB, MAX_CLIENT_MESSAGE_BYTES

HANDSHAKE_SECONDS = 10.0
CLOSE_SECONDS = 2.0
_BACKLOG = 1024  # This many connections may wait to be accepted.
_ACCEPT_RETRY_SECONDS = 0.01  # A lasting failure must not take a whole core.
_OPEN_FILES = 8192  # The process's limit is raised to this.
_CLOSE_REASON_BYTES = 123  # A WebSocket close frame holds no more.

# Left to itself the kernel holds megabytes for a slow client, and hides that it is slow.
_KERNEL_BUFFER_BYTES = 64 * KIB

# At the debug level websockets logs the bytes of every frame, and so the keys.
_SOCKET_LOG = logging.getLogger("oris.server.websockets")
_SOCKET_LOG.setLevel(logging.WARNING)


class _ListeningSocket(socket.socket):
    """This socket can stay open when the event loop gives it up.

    Windows' loop closes a listening socket, and accepts no more, when one client resets its
    connection before it is accepted (python/cpython#93821).
    """

    instead_of_closing: Callable[[], None] | None = None

    def close(self) -> None:
        (self.instead_of_closing or super().close)()


@asynccontextmanager
async def listen(
    handler: Callable[[ServerConnection], Awaitable[None]],
    endpoints: Callable[[ServerConnection, Request], Response | None],
    host: str,
    port: int,
    tls: ssl.SSLContext | None,
) -> AsyncIterator[tuple[str, int]]:
    """Listens for the length of the block, and yields the public host name and the port.

    `endpoints` answers plain HTTP requests, and returns None for those that are to become
    WebSockets. Connections that are still open when the block ends are aborted.
    """
    transports: WeakSet[asyncio.Transport] = WeakSet()

    class _TunedConnection(ServerConnection):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            transports.add(self.transport)
            accepted = transport.get_extra_info("socket")
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER_BYTES)
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    _raise_open_file_limit()
    listening = _bind(host, port)
    address, port = listening.getsockname()[:2]
    start_server = partial(
        serve,
        handler,
        sock=listening,
        backlog=_BACKLOG,
        ssl=tls,
        process_request=endpoints,
        create_connection=_TunedConnection,
        origins=[None],  # Only browsers name an origin, and any web page could drive one.
        compression=None,  # It would run for each client, and updates are compressed already.
        open_timeout=HANDSHAKE_SECONDS,
        close_timeout=CLOSE_SECONDS,
        ping_interval=10,
        max_size=MAX_CLIENT_MESSAGE_BYTES,
        max_queue=4,
        server_header=None,
        logger=_SOCKET_LOG,
    )
    newest = await start_server()
    servers = WeakSet([newest])  # An old server lives on for as long as its connections do.
    stopped_accepting = asyncio.Event()
    listening.instead_of_closing = stopped_accepting.set

    async def keep_accepting() -> None:
        nonlocal newest
        while True:
            await stopped_accepting.wait()
            await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
            stopped_accepting.clear()
            newest = await start_server()
            servers.add(newest)

    accepting = asyncio.create_task(keep_accepting())
    try:
        yield public_name(host, address), port
    finally:
        accepting.cancel()
        listening.instead_of_closing = None
        closing = list(servers)
        for server in closing:
            server.close(close_connections=False)
        await asyncio.sleep(0)  # Let it stop accepting, so that nobody slips in after the aborts.
        for transport in list(transports):
            transport.abort()
        for server in closing:
            await server.wait_closed()


def public_name(host: str, bound_address: str) -> str:
    return socket.gethostname() if ip_address(bound_address).is_unspecified else host


def encode_frame(message: bytes) -> bytes:
    """Returns the message's WebSocket frame, which is the same for every connection."""
    return Frame(Opcode.BINARY, message).serialize(mask=False)


def unsent_bytes(transport: asyncio.Transport) -> int:
    """Returns the size of the transport's send buffer, which shows how far a client lags."""
    if transport.is_closing():
        return 0
    # A TLS transport leaves out what it has handed down, which may be a whole large message,
    # and asyncio has no public way to the transport beneath.
    beneath = getattr(getattr(transport, "_ssl_protocol", None), "_transport", None)
    return transport.get_write_buffer_size() + (beneath.get_write_buffer_size() if beneath else 0)


async def close_connection(websocket: ServerConnection, code: int, reason: str) -> None:
    reason = reason.encode()[:_CLOSE_REASON_BYTES].decode(errors="ignore")
    try:
        # websockets starts its own timeout only once the client has read all that was sent.
        async with asyncio.timeout(CLOSE_SECONDS):
            await websocket.close(code, reason)
    except TimeoutError:
        websocket.transport.abort()


def _raise_open_file_limit() -> None:
    """Allows a file for each user. The default is 1,024 on Linux, and 256 on macOS."""
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = (
            _OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(_OPEN_FILES, hard_limit)
        )
        if soft_limit != resource.RLIM_INFINITY and soft_limit < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard_limit))


def _bind(host: str, port: int) -> _ListeningSocket:
    """Binds a single socket, since a name with two addresses would get two different free ports."""
    if not 0 <= port <= 0xFFFF:
        raise OrisError(f"cannot listen on port {port}: a port is a number from 0 to 65535")
    try:
        found = socket.getaddrinfo(host or None, port, flags=socket.AI_PASSIVE)
    except (socket.gaierror, UnicodeError):
        raise OrisError(f"cannot listen on {host!r}: unknown host") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)  # IPv4 first.
    dual_stack = address[0] == "::" and socket.has_dualstack_ipv6()
    try:
        bound = socket.create_server(address, family=family, dualstack_ipv6=dual_stack)
    except OSError as error:
        reason = cause_of_socket_error(error)
        raise OrisError(f"cannot listen on {host} port {port}: {reason}") from error
    return _ListeningSocket(family, socket.SOCK_STREAM, fileno=bound.detach())
