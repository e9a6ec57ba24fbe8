"""The listening socket survives and reports its errors, including those of Windows."""

import asyncio
import errno
import gc
import socket
import weakref

import pytest
from websockets.asyncio.client import connect

from oris.client.connection import Connection
from oris.common.errors import OrisError
from oris.protocol.links import Link
from oris.server.net.listener import listen

HOST = "127.0.0.1"


async def echo(websocket):
    async for message in websocket:
        await websocket.send(message)


def listening(handler=echo, port=0):
    return listen(handler, lambda *request: None, HOST, port, None)


@pytest.fixture
async def failing_accepts(monkeypatch):
    """Each entry has one accept fail as in Windows' event loop, which then closes the listener."""
    loop, failures = asyncio.get_running_loop(), []
    accept, stop = loop._accept_connection, loop._stop_serving

    def accept_or_fail(factory, listener, *others):
        if not failures:
            return accept(factory, listener, *others)
        failures.pop().set()
        loop._remove_reader(listener.fileno())
        listener.close()

    monkeypatch.setattr(loop, "_accept_connection", accept_or_fail)
    monkeypatch.setattr(loop, "_stop_serving", lambda each: each.fileno() < 0 or stop(each))
    return failures


async def test_failed_accepts_turn_nobody_away_and_cut_nobody_off(failing_accepts):
    async with listening() as (_, port):
        early = await connect(f"ws://{HOST}:{port}", proxy=None)
        failing_accepts += [asyncio.Event() for _ in range(3)]
        late = await connect(f"ws://{HOST}:{port}", proxy=None)
        assert failing_accepts == []
        for client in early, late:
            await client.send("hello")
            assert await client.recv() == "hello"
    for client in early, late:
        await client.wait_closed()
    socket.create_server((HOST, port)).close()


async def test_a_server_that_stops_just_after_a_failed_accept_frees_its_port(failing_accepts):
    failing_accepts.append(failed := asyncio.Event())
    async with listening() as (_, port):
        with socket.create_connection((HOST, port)):
            await failed.wait()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((HOST, port))


async def test_failed_accepts_leave_nothing_behind(failing_accepts):
    servers = weakref.WeakSet()

    async def note(websocket):
        servers.add(websocket.server)

    async with listening(note) as (_, port):
        for _ in range(6):
            failing_accepts.append(asyncio.Event())
            await (await connect(f"ws://{HOST}:{port}", proxy=None)).wait_closed()
        gc.collect()
        assert 1 <= len(servers) <= 2


async def test_a_taken_port_and_an_absent_server_are_named_in_the_system_s_words():
    async with listening() as (_, port):
        with pytest.raises(OrisError, match=rf"port {port}: Address already in use$"):
            await listening(port=port).__aenter__()
    with pytest.raises(OrisError, match=": Connection refused; is the server running"):
        await Connection.open(Link(HOST, port, "key"))


async def test_a_taken_port_on_windows_is_named_in_windows_words(monkeypatch):
    def bind(self, address):
        raise OSError(10048, "Only one usage of each socket address is normally permitted")

    monkeypatch.setattr(socket.socket, "bind", bind)
    with pytest.raises(OrisError, match=r"port 0: Only one usage .* is normally permitted$"):
        await listening().__aenter__()


async def test_an_absent_server_on_windows_is_named_in_windows_words(monkeypatch):
    async def refuse(*arguments):
        error = OSError(errno.EINVAL, "The remote computer refused the network connection")
        error.winerror = 1225
        raise error

    monkeypatch.setattr(asyncio.get_running_loop(), "sock_connect", refuse)
    with pytest.raises(OrisError, match=": The remote computer refused the network connection; is"):
        await Connection.open(Link(HOST, 1, "key"))
