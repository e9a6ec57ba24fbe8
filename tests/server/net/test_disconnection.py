"""However a connection fails or ends, its user learns why, and nothing hangs."""

import asyncio
import socket
from http import HTTPStatus

import pytest

from oris.client import connect
from oris.common.errors import OrisError
from oris.protocol.events import HOST, Answer, Output
from oris.protocol.links import Link
from oris.protocol.messages import Chunk, Delta, Welcome
from oris.protocol.serialisation import pack
from oris.server.net import Server
from tests.server.net.fakes import scripted_server
from tests.support import until


async def visit(link, name="guest"):
    """Watches until the connection ends."""
    async with connect(link, name) as user:
        while True:
            await user.next_update()


@pytest.mark.parametrize("in_mid_cycle", [False, True])
async def test_exit_delivers_the_last_words_and_stops_serving(server, world, in_mid_cycle):
    def leave(user, number):
        world.events.append((user, Output("bye")))
        if in_mid_cycle:
            world.exit_status = 3
        else:
            world.each_cycle = lambda: setattr(world, "exit_status", 3)
        return Answer(number)

    world.scripts["exit"] = leave
    async with connect(server.links["host"]) as host:
        await host.submit("exit")
        await server.wait_closed()
        with pytest.raises(OrisError, match="exit status 3"):
            await host.next_update()
        assert host.closed == "the world has ended, with exit status 3"
        assert host.take_events() == [Output("bye")]
        assert "Ball.1" in host.entities


async def test_a_world_that_exited_while_loading_still_reports(world, reported):
    world.events, world.exit_status = [(HOST, Output("done"))], 0
    async with Server(world, report=reported.append) as server:
        await server.wait_closed()
    assert (reported, world.clock) == ([Output("done")], 0)


async def test_stopping_the_server_fails_what_waits_and_what_follows(world):
    world.scripts["never"] = lambda user, number: None
    server = await Server(world).__aenter__()
    async with connect(server.links["creator"]) as user:
        request = asyncio.create_task(user.eval("never"))
        await until(lambda: len(world.inputs) == 2)
        await server.__aexit__(None, None, None)
        for attempt in request, user.eval("1"), user.say("hello"), user.next_update():
            with pytest.raises(OrisError, match="the server has stopped"):
                await attempt


async def test_neither_a_long_step_nor_a_mute_socket_delays_stopping(world, monkeypatch):
    monkeypatch.setattr("oris.server.net.listener.HANDSHAKE_SECONDS", 3600)
    world.step_seconds = 3600
    async with Server(world) as server:
        link = Link.parse(server.links["host"])
        reader, writer = await asyncio.open_connection(link.host, link.port)
        await until(lambda: world.clock)
    assert await reader.read() == b""
    writer.close()


async def test_a_fault_in_the_world_tells_the_users_and_is_raised(world):
    world.scripts["bug"] = lambda user, number: 1 / 0
    server = await Server(world).__aenter__()
    async with connect(server.links["creator"]) as user:
        with pytest.raises(OrisError, match="the server failed"):
            await user.eval("bug")
    with pytest.raises(ZeroDivisionError):
        await server.wait_closed()


async def test_a_user_who_has_left_cannot_act(server):
    async with connect(server.links["creator"]) as user:
        pass
    with pytest.raises(OrisError, match="you have left"):
        await user.eval("1")


async def test_a_bad_name_is_refused(server):
    with pytest.raises(OrisError, match="at most 32 characters"):
        await visit(server.links["actor"], name="a" * 2000)


@pytest.mark.parametrize(("listening", "reason"), [(False, "refused"), (True, "does not answer")])
async def test_a_port_with_no_server_is_explained(monkeypatch, listening, reason):
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        if listening:
            sock.listen()
            monkeypatch.setattr("oris.client.connection.OPEN_SECONDS", 0.05)
        with pytest.raises(OrisError, match=reason):
            await visit(Link(*sock.getsockname(), "key").text)


async def test_a_world_that_never_shows_itself_is_given_up_on(server, world, monkeypatch):
    monkeypatch.setattr("oris.client.session.JOIN_SECONDS", 0.05)
    world.advance = lambda fuel: False
    with pytest.raises(OrisError, match="showed no world"):
        await visit(server.links["actor"])


async def test_proxies_in_the_environment_are_not_used(server, monkeypatch):
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        for variable in "ws_proxy", "http_proxy", "https_proxy":
            monkeypatch.setenv(variable, f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        async with connect(server.links["actor"]) as user:
            assert user.avatar == "Avatar.1"


async def test_a_redirect_is_not_followed(server):
    def redirect(websocket, request):
        response = websocket.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = f"ws://{Link.parse(server.links['host']).address}/"
        return response

    async with scripted_server(None, process_request=redirect) as link:
        with pytest.raises(OrisError, match="does not answer as an oris server"):
            await visit(link)


async def test_a_lost_connection_is_explained():
    async def vanish(websocket):
        websocket.transport.close()

    async with scripted_server(vanish) as link:
        with pytest.raises(OrisError, match="connection to the server was lost"):
            await visit(link)


async def test_a_reason_cannot_drive_the_terminal():
    async with scripted_server(lambda websocket: websocket.close(1008, "\x1b[2Jgo")) as link:
        with pytest.raises(OrisError, match=r"^\ufffd\[2Jgo$"):
            await visit(link)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\xc1", "not MessagePack"),
        (pack(Delta(b"\x90")), "malformed"),
        (pack(Welcome("host")), "Welcome must come first, and once"),
        (pack(Chunk("0" * 64, 1, b"x")), "not asked for"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_server_that_breaks_the_protocol_is_left(data, complaint):
    async with scripted_server(lambda websocket: websocket.send(data)) as link:
        with pytest.raises(OrisError, match=f"the server broke the protocol: .*{complaint}"):
            await visit(link)
