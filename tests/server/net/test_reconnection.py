"""A dropped user comes back to the same avatar, or else leaves nothing behind."""

import asyncio

import pytest

from oris.client import OutcomeUnknown, connect
from oris.client.session import RetryPolicy
from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.protocol.events import Embodied
from oris.protocol.intents import Evaluate, Join, Key, Leave, Move, Pad, Track
from oris.protocol.limits import MAX_HELD_KEYS, MIB
from oris.protocol.messages import TICKET_EXPIRED, Ticket, Welcome
from oris.protocol.serialisation import pack
from oris.server.net import Server, slots
from oris.server.net.keys import ROLES, RoleKeys
from tests.server.net.fakes import TcpProxy, bare_client, closing_frame, receive
from tests.support import until


@pytest.fixture(autouse=True)
def long_grace_and_quick_retries(monkeypatch):
    monkeypatch.setattr(slots, "GRACE_SECONDS", 3600)
    monkeypatch.setattr("oris.client.user._RETRY", RetryPolicy(max_delay=0.05))


@pytest.fixture
async def proxy(server):
    async with TcpProxy(server) as proxy:
        yield proxy


async def drop(proxy, user, **how):
    proxy.cut(block=True, **how)
    await until(lambda: user.reconnecting)


async def come_back(proxy, user):
    proxy.blocked = False
    await until(lambda: not user.reconnecting)


@pytest.mark.parametrize("server_knows", [True, False])
async def test_a_dropped_user_returns_to_their_avatar_and_agent(proxy, world, server_knows):
    async with connect(proxy.link("creator")) as ada:
        await ada.take_over("Ball.1")
        await drop(proxy, ada, server_knows=server_knows)
        request = asyncio.create_task(ada.eval("it waits"))
        await come_back(proxy, ada)
        assert await request == "it waits"
        assert (ada.avatar, ada.agent, ada.closed) == ("Avatar.1", "Ball.1", None)
        assert ada.entities["Ball.1"].position == (ada.clock, 0, 0)
        assert world.heard(Join | Leave) == [Join("guest", "creator")]
    await until(lambda: world.heard(Leave))  # A clean close has no grace period.


async def test_a_spectator_returns_too(proxy):
    async with connect(proxy.link("spectator")) as watcher:
        await drop(proxy, watcher)
        await come_back(proxy, watcher)
        await watcher.next_update()
        assert watcher.entities["Ball.1"].position == (watcher.clock, 0, 0)


async def test_while_away_the_avatar_stands_still_and_its_keys_are_up(proxy, world):
    flight = Move((1, 2, 3), 0.5, flying=True)
    async with connect(proxy.link("creator")) as ada:
        await ada.move(flight.velocity, flight.yaw, flight.flying)
        await ada.key("a", True)
        await ada.key("b", True)
        await ada.eval("applied")
        world.inputs.clear()

        await drop(proxy, ada)
        await until(lambda: world.inputs)
        stop = Move((0, 0, 0), flying=True)
        assert world.heard(Move | Key) == [stop, Key("a", False), Key("b", False)]
        world.inputs.clear()

        await ada.key("a", False)
        await come_back(proxy, ada)
        await ada.eval("applied")
        assert world.heard(Move | Key) == [Key("b", True), flight]


async def test_a_controller_is_released_at_a_drop_and_held_again_on_return(proxy, world):
    async with connect(proxy.link("actor")) as ada:
        await ada.pad({"left_x": 1}, ["a"])
        await until(lambda: world.heard(Pad))
        await drop(proxy, ada)
        await until(lambda: len(world.heard(Pad)) == 2)
        await come_back(proxy, ada)
        await until(lambda: len(world.heard(Pad)) == 3)
        held = Pad({"left_x": 1.0}, ("a",))
        assert world.heard(Pad) == [held, Pad(), held]


async def test_held_keys_are_bounded(server, world):
    async with connect(server.links["creator"]) as ada:
        for number in range(MAX_HELD_KEYS + 5):
            await ada.key(str(number), True)
        await ada.eval("applied")
        assert len(world.heard(Key)) == MAX_HELD_KEYS


async def test_a_request_in_flight_fails_and_is_not_sent_again(proxy, world):
    world.scripts["slow"] = lambda user, number: None
    async with connect(proxy.link("creator")) as ada:
        request = asyncio.create_task(ada.eval("slow"))
        await until(lambda: world.heard(Evaluate))
        proxy.cut()
        with pytest.raises(OutcomeUnknown, match=r"was lost; .* outcome is unknown"):
            await request
        await ada.eval("next")
        assert [each.text for each in world.heard(Evaluate)] == ["slow", "next"]


async def test_a_download_goes_on_after_a_drop(proxy, world):
    files = {"big": bytes(MIB)}
    asset, asked = world.add_asset(files), []

    def cut_the_first_time(sha256):
        asked.append(sha256)
        if len(asked) == 1:
            proxy.cut()
        return world.files[sha256]

    world.asset_bytes = cut_the_first_time
    async with connect(proxy.link("spectator")) as user:
        assert await user.fetch(asset) == files
    assert len(asked) == 2


async def test_one_who_stays_away_too_long_leaves_and_is_told(proxy, world, monkeypatch):
    monkeypatch.setattr(slots, "GRACE_SECONDS", 0.01)
    async with connect(proxy.link("actor")) as ada:
        await drop(proxy, ada)
        await until(lambda: world.heard(Leave))
        await come_back(proxy, ada)
        assert "away too long" in ada.closed
        assert world.present_users() == []


async def test_one_who_is_kicked_while_away_is_told_on_return(server, proxy):
    async with connect(proxy.link("actor"), "ada") as ada, connect(server.links["host"]) as host:
        await drop(proxy, ada)
        while (await host.users())[0]["connected"]:
            await host.next_update()
        await host.kick("ada")
        proxy.blocked = False
        with pytest.raises(Denied, match="removed you"):
            await ada.say("hello?")


async def test_a_client_gives_up_in_the_end(proxy, monkeypatch):
    monkeypatch.setattr("oris.client.user._RETRY", RetryPolicy(timeout=0.1))
    async with connect(proxy.link("actor")) as ada:
        proxy.cut(block=True)
        await until(lambda: ada.closed)
        with pytest.raises(OrisError, match="gave up reconnecting"):
            await ada.move((1, 0, 0))


async def test_leaving_while_away_does_not_hang(proxy):
    async with connect(proxy.link("actor")) as ada:
        await drop(proxy, ada)
        waiting = asyncio.create_task(ada.say("hello"))
    with pytest.raises(OrisError, match="you have left"):
        await waiting


async def test_a_body_that_changed_meanwhile_is_told_on_return(proxy, world):
    async with connect(proxy.link("creator")) as ada:
        await ada.take_over("Ball.1")
        await drop(proxy, ada)
        world.events.append((1, Embodied("Avatar.1")))
        await until(lambda: not world.events)
        await come_back(proxy, ada)
        await ada.eval("told")
        assert ada.agent is None


async def test_users_return_to_a_restarted_server_and_numbers_go_on(world, monkeypatch):
    first = await Server(world).__aenter__()
    async with TcpProxy(first) as proxy, connect(proxy.link("creator"), "ada") as ada:
        await drop(proxy, ada)
        await first.__aexit__()
        async with Server(world, keys=first.keys, port=first.port) as second:
            assert second.links == first.links
            await come_back(proxy, ada)
            assert await ada.eval("back") == "back"
            async with connect(second.links["actor"]) as newcomer:
                assert (ada.avatar, newcomer.avatar) == ("Avatar.1", "Avatar.2")


async def test_users_of_an_earlier_run_who_never_return_leave(world, monkeypatch):
    monkeypatch.setattr(slots, "GRACE_SECONDS", 0.01)
    world.post(7, Join("ada", "actor"))
    world.apply_inputs(0)
    async with Server(world):
        await until(lambda: not world.present_users())
    assert world.inputs[1:] == [(7, Move((0, 0, 0))), (7, Pad()), (7, Track()), (7, Leave())]


@pytest.mark.parametrize("restarted", [False, True])
async def test_no_other_holder_of_the_link_can_take_a_slot(world, restarted):
    server = await Server(world).__aenter__()
    link, keys = server.links["actor"], server.keys
    async with bare_client(link, name="ada") as ada, bare_client(link, name="ada") as eve:
        real, own = [(await receive(each, Ticket)).ticket for each in (ada, eve)]
    if restarted:
        await server.__aexit__()
        server = await Server(world, keys=keys, port=server.port).__aenter__()

    guessed = RoleKeys({role: role for role in ROLES} | {"host": keys["actor"]})
    for forged in "1" + own[1:], guessed.sign_ticket(1, "actor", "ada"), "1", "²", "9" * 800:
        async with bare_client(link, name="ada", ticket=forged) as websocket:
            assert (await closing_frame(websocket)).code == TICKET_EXPIRED
    async with bare_client(link, name="ada", ticket=real) as websocket:
        await receive(websocket, Welcome)
        await websocket.send(pack(Key("k", True)))
        await until(lambda: (1, Key("k", True)) in world.inputs)
    await server.__aexit__()
