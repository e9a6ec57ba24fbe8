"""The server admits only valid keys, and closes a faulty connection without harming others."""

import logging
import math
import socket

import pytest
from websockets.exceptions import InvalidStatus

from oris.client import connect
from oris.common.errors import OrisError
from oris.protocol import limits
from oris.protocol.controls import Kick, Pause, Renew, Resume, SetSpeed, Step
from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.intents import (
    Evaluate,
    Inquire,
    Join,
    Leave,
    Move,
    Release,
    Say,
    Seek,
    Sense,
    Submit,
    TakeOver,
    Undo,
)
from oris.protocol.links import Link
from oris.protocol.messages import VERSION, Fetch, Hello, Welcome
from oris.protocol.serialisation import pack
from oris.protocol.uploads import BeginUpload
from oris.server.net import Server
from oris.server.net.keys import ROLES
from oris.server.net.listener import public_name
from tests.server.net.fakes import bare_client, closing_frame, receive
from tests.support import until


async def test_each_link_gives_its_own_role(server):
    assert list(server.links) == ["spectator", "actor", "creator", "host"]
    for role, link in server.links.items():
        async with connect(link) as user:
            assert user.role == role


async def test_a_wrong_key_is_denied(server, world):
    with pytest.raises(Denied, match="key is wrong"):
        async with connect(server.links["host"][:-1]):
            pass
    assert world.inputs == []


async def test_keys_stay_out_of_the_logs(server, caplog):
    caplog.set_level(logging.DEBUG)
    async with connect(server.links["host"]) as user:
        await user.next_update()
    key = Link.parse(server.links["host"]).key
    assert key not in caplog.text
    assert "BINARY" not in caplog.text  # Frames are logged in hexadecimal.


async def test_browsers_are_refused(server):
    with pytest.raises(InvalidStatus, match="403"):
        async with bare_client(server.links["host"], origin="https://pages.example"):
            pass


async def test_compression_is_not_negotiated(server):
    async with bare_client(server.links["spectator"], compression="deflate") as websocket:
        assert "Sec-WebSocket-Extensions" not in websocket.response.headers


async def test_a_version_mismatch_reaches_the_user(server, monkeypatch):
    monkeypatch.setattr("oris.client.user.VERSION", VERSION + 1)
    with pytest.raises(OrisError, match="upgrade oris on the server"):
        async with connect(server.links["actor"]):
            pass


async def test_a_full_server_says_so(server, monkeypatch):
    monkeypatch.setattr("oris.server.net.slots.MAX_USERS", 1)
    async with connect(server.links["actor"]):
        with pytest.raises(OrisError, match="server is full"):
            async with connect(server.links["actor"]):
                pass


async def test_a_silent_stranger_is_sent_away(server, monkeypatch):
    monkeypatch.setattr("oris.server.net.server.HELLO_SECONDS", 0.01)
    async with bare_client(server.links["actor"], hello=False) as websocket:
        assert "no Hello came" in (await closing_frame(websocket)).reason


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (pack(Submit(1, "exit(1);")), "first message must be Hello"),
        (bytes(2000), "first message must be Hello"),
        (pack(Hello(VERSION, "clé", "ada")), "key is wrong"),
        (pack(Hello(VERSION, "key", "\x1b[2J")), "control characters"),
    ],
    ids=["input", "long", "non-ASCII key", "name"],
)
async def test_a_bad_first_message_never_reaches_the_world(server, world, data, reason):
    async with bare_client(server.links["host"], hello=False) as websocket:
        await websocket.send(data)
        assert reason in (await closing_frame(websocket)).reason
    assert world.inputs == []


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([b"\xc1garbage"], "not MessagePack"),
        (["text"], "must be binary"),
        ([pack({"type": "é" * 200})], "malformed"),
        ([pack(Hello(VERSION, "key", "again"))], "Hello came twice"),
        ([pack(Join("root", "host"))], "malformed"),
        ([pack(Move((math.nan, 0, 0)))], "must be finite"),
        ([pack(Release(2)), pack(Release(2))], "greater than the last"),
        ([pack(Say("spam"))] * (2 * limits.TOKEN_BURST), "too many messages"),
        ([bytes(limits.MAX_CLIENT_MESSAGE_BYTES + 1)], "exceeds limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_message_closes_one_connection_and_leaves_no_ghost(
    server, world, monkeypatch, messages, reason
):
    monkeypatch.setattr("oris.protocol.limits.TOKENS_PER_SECOND", 1)
    monkeypatch.setattr("oris.server.net.listener.CLOSE_SECONDS", 60)
    async with connect(server.links["creator"]) as bystander:
        async with bare_client(server.links["actor"]) as websocket:
            await until(lambda: "Avatar.2" in bystander.entities)
            for data in messages:
                await websocket.send(data)
            await until(lambda: websocket.protocol.close_rcvd)
            assert reason in websocket.protocol.close_rcvd.reason
        await until(lambda: "Avatar.2" not in bystander.entities)
        assert world.inputs[-1] == (2, Leave())
        assert await bystander.eval("alive") == "alive"


async def test_a_user_who_vanishes_leaves_no_ghost_and_their_number_is_not_reused(
    server, world, monkeypatch
):
    monkeypatch.setattr("oris.server.net.slots.GRACE_SECONDS", 0.01)
    async with bare_client(server.links["actor"]) as websocket:
        await receive(websocket, Welcome)
    await until(lambda: (1, Leave()) in world.inputs)
    async with connect(server.links["actor"]) as user:
        assert list(user.entities) == ["Ball.1", "Avatar.2"]


@pytest.mark.parametrize(
    ("role", "refused"),
    [
        ("spectator", TakeOver(1, "Ball.1")),
        ("actor", Submit(1, "x")),
        ("actor", Evaluate(1, "x")),
        ("actor", Inquire(1, "export")),
        ("actor", Undo(1)),
        ("actor", BeginUpload(1, 1, 1)),
        ("creator", Seek(1, 0)),
        ("creator", Pause(1)),
        ("creator", Resume(1)),
        ("creator", Step(1)),
        ("creator", SetSpeed(1, 2.0)),
        ("creator", Kick(1, "bare")),
        ("creator", Renew(1, "host")),
    ],
)
async def test_the_server_itself_enforces_roles(server, world, role, refused):
    async with bare_client(server.links[role]) as websocket:
        await websocket.send(pack(refused))
        answer = await receive(websocket, Answer)
    assert (answer.request, f"the {role} role" in answer.denial) == (1, True)
    later = world.clock + 2
    await until(lambda: world.clock >= later)
    assert refused not in [input for _, input in world.inputs]


@pytest.mark.parametrize("input", [Say("hello"), Sense("Ball.1", "door", "touchTime")])
async def test_a_spectator_who_sends_input_is_told_why_it_is_closed(server, world, input):
    async with bare_client(server.links["spectator"]) as websocket:
        await websocket.send(pack(input))
        assert "only watches" in (await closing_frame(websocket)).reason
    assert world.inputs == []


async def test_open_requests_are_bounded(server, world):
    world.scripts["never"] = lambda user, number: None
    async with bare_client(server.links["creator"]) as websocket:
        for number in range(1, limits.MAX_OPEN_REQUESTS + 2):
            await websocket.send(pack(Evaluate(number, "never")))
        answer = await receive(websocket, Answer)
    assert answer.request == limits.MAX_OPEN_REQUESTS + 1
    assert "still unanswered" in answer.denial


async def test_open_fetches_are_bounded(server, world):
    [(_, sha256)] = world.add_asset({"big": bytes(1 << 20)}).files
    async with bare_client(server.links["spectator"]) as websocket:
        for _ in range(limits.MAX_OPEN_FETCHES + 2):
            await websocket.send(pack(Fetch(sha256)))
        assert "files were asked for at once" in (await closing_frame(websocket)).reason


async def test_a_port_in_use_is_explained(server, world):
    port = Link.parse(server.links["host"]).port
    with pytest.raises(OrisError, match=f"port {port}: Address already in use"):
        async with Server(world, port=port):
            pass


async def test_a_port_out_of_range_is_explained(world):
    with pytest.raises(OrisError, match="0 to 65535"):
        async with Server(world, port=70000):
            pass


def test_links_of_a_wildcard_address_name_the_machine():
    assert public_name("0.0.0.0", "0.0.0.0") == public_name("", "::") == socket.gethostname()
    assert public_name("localhost", "127.0.0.1") == "localhost"


async def test_given_keys_are_used(world):
    keys = {"spectator": "s", "actor": "a", "creator": "c", "host": "h"}
    async with Server(world, keys=keys) as server:
        assert server.keys == keys
        async with connect(f"oris://127.0.0.1:{server.port}/c") as user:
            assert user.role == "creator"


@pytest.mark.parametrize("keys", [{}, dict.fromkeys(ROLES, "same"), {r: f"{r}/" for r in ROLES}])
def test_unfit_keys_are_refused(world, keys):
    with pytest.raises(OrisError, match="a key of its own"):
        Server(world, keys=keys)
