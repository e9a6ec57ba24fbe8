"""This module is the bridge to TCP sockets."""

import asyncio
import socket
from urllib.parse import urlsplit

import oris
from oris.bridges import source
from oris.bridges.streams import LineStream, failing_to, opened
from oris.common.errors import cause_of_socket_error
from oris.protocol.links import address_of

_PORTS = range(1 << 16)


def _parse_address(what: str) -> str:
    """Parses HOST, HOST:PORT or [IPV6]:PORT, and returns "host port", with * for any port."""
    try:
        parts = urlsplit(f"//{what}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if what and (not host or parts.netloc != what or "@" in what):
        raise oris.OrisError("write HOST or HOST:PORT, with an IPv6 address in brackets")
    return what and f"{host} {'*' if port is None else port}"


sockets = oris.library("sockets", source("sockets"), guard=_parse_address)


def _require_allowed(call: oris.Call, host: str, port: int) -> None:
    """Raises unless `--allow sockets` allows every address, this whole host, or this one port."""
    if port not in _PORTS or not host:
        raise ValueError("a host has a name, and a port is from 0 to 65535")
    if {"", f"{host.lower()} *", f"{host.lower()} {port}"}.isdisjoint(call.allowed):
        raise ValueError(f"it is not allowed: add --allow sockets={address_of(host, port)}")


def _keep(handle: oris.Handle, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    handle.keep(LineStream(reader, writer), writer.close)


@sockets.native
async def _socketConnect(call: oris.Call, handle: oris.Handle, host: str, port: int) -> None:
    with failing_to(f"connect to {address_of(host, port)}"):
        _require_allowed(call, host, port)
        try:
            _keep(handle, *await asyncio.open_connection(host, port))
        except ConnectionError as error:  # asyncio's own text leaves the cause out.
            raise ValueError(cause_of_socket_error(error)) from None


class _Listener:
    """A listener accepts only while a flow asks, so other clients wait in the system's backlog."""

    def __init__(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        self.socket = listening
        self.lock = asyncio.Lock()  # One flow accepts at a time.
        self.accepting: asyncio.Task[tuple[socket.socket, object]] | None = None

    def close(self) -> None:
        if self.accepting is not None and self.accepting.cancel():
            self.accepting.add_done_callback(lambda _: self.socket.close())
        else:
            self.socket.close()


@sockets.native
async def _socketListen(call: oris.Call, handle: oris.Handle, host: str, port: int) -> int:
    with failing_to(f"listen on {address_of(host, port)}"):
        _require_allowed(call, host, port)
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = found[0]
        listener = _Listener(socket.create_server(address, family=family))
        number: int = listener.socket.getsockname()[1]
        handle.keep(listener, listener.close)
        return number


@sockets.native
async def _socketAccept(server: oris.Handle, connection: oris.Handle) -> None:
    listener: _Listener = opened(server)
    with failing_to(f"accept a connection to {server.name}"):
        async with listener.lock:
            loop = asyncio.get_running_loop()
            listener.accepting = loop.create_task(loop.sock_accept(opened(server).socket))
            try:
                accepted, _ = await listener.accepting
            except asyncio.CancelledError:
                opened(server)  # It raises if the listener was closed; else the flow was killed.
                raise
        _keep(connection, *await asyncio.open_connection(sock=accepted))
