"""The host controls the server's pace, users and keys."""

import asyncio

import pytest

from oris.client import connect
from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE, Notice, Plotted
from oris.protocol.intents import Inquire, Leave, Seek, Sense, Submit, Undo
from oris.protocol.messages import KICKED, Ticket
from oris.protocol.plots import PlotHistory
from oris.server.net import Server
from tests.server.net.fakes import TcpProxy, bare_client, closing_frame, pass_cycles, receive
from tests.support import until


@pytest.fixture
async def host(server):
    async with connect(server.links["host"], "root") as user:
        yield user


async def test_a_pause_stops_the_clock_but_not_joins_edits_or_updates(server, world, host):
    await host.pause()
    clock = host.clock
    assert host.paused
    async with connect(server.links["creator"], "ada") as ada:
        assert ada.paused
        assert await ada.eval("edit") == "edit"
        for _ in range(3):
            await host.next_update()
        assert ada.avatar in host.entities
        assert world.clock == host.clock == ada.clock == clock
        await host.resume()
        await until(lambda: ada.clock > clock and not ada.paused)


async def test_steps_run_exactly_that_many_cycles(world):
    async with Server(world, paused=True) as server, connect(server.links["host"]) as host:
        assert (host.paused, host.clock) == (True, 0)
        await host.step()
        assert host.clock == 1
        await asyncio.gather(host.step(3000), host.step(2))
        await host.next_update()
        assert (host.paused, host.clock, world.clock) == (True, 3003, 3003)
        assert [picture.clock for picture in host.pictures].count(3003) == 1


async def test_a_pause_cuts_steps_short(world, host):
    steps = asyncio.create_task(host.step(10**12))
    await pass_cycles(world, 100)
    await host.pause()
    await steps
    await host.next_update()
    assert host.clock == world.clock


@pytest.mark.parametrize(("step", "speed"), [(3600, 1), (1, 0.001)])
async def test_inputs_do_not_wait_for_a_cycle_that_is_far_off(server, world, host, step, speed):
    await host.set_speed(speed)
    world.step_seconds = step
    await host.pause()
    await host.resume()
    async with connect(server.links["creator"]) as ada:
        clock = ada.clock
        await ada.move((1, 2, 3))
        await until(lambda: ada.entities[ada.avatar].position == (1, 2, 3))
        assert await ada.eval("edit") == "edit"
        assert (ada.clock, ada.speed) == (clock, speed)


async def test_a_higher_speed_shortens_the_wait_under_way(world, host):
    await host.set_speed(0.001)
    world.step_seconds = 1
    await host.pause()
    await host.resume()
    await host.set_speed(1000)
    await pass_cycles(world, 200)
    assert host.speed == 1000


async def test_bad_controls_are_explained(host):
    for attempt, complaint in [
        (host.step(0), "at least 1"),
        (host.step(10**30), "below 2\\^53"),
        (host.set_speed(0), "from 0.001 to 1000"),
        (host.set_speed(float("nan")), "from 0.001 to 1000"),
        (host.renew("king"), "Invalid enum value 'king'"),
        (host.kick("root"), "no other user is called 'root'"),
        (host.seek(-1), "at least 0"),
    ]:
        with pytest.raises(OrisError, match=complaint):
            await attempt


async def test_users_are_listed(server, host):
    async with connect(server.links["spectator"], "eve"), connect(server.links["actor"]) as ada:
        await ada.take_over("Ball.1")
        assert [tuple(user.values()) for user in await host.users()] == [
            (1, "root", "host", True, "Avatar.1", None),
            (2, "eve", "spectator", True, None, None),
            (3, "guest", "actor", True, "Avatar.3", "Ball.1"),
        ]


async def test_a_kicked_user_leaves_at_once_and_is_told(server, host):
    async with connect(server.links["actor"], "ada") as ada:
        await host.kick("ada")
        await until(lambda: ada.closed and "Avatar.2" not in host.entities)
        with pytest.raises(Denied, match="the host has removed you"):
            await ada.say("why?")


@pytest.mark.parametrize("role", ["spectator", "actor"])
async def test_a_kicked_user_who_missed_being_told_cannot_return(server, host, role):
    async with bare_client(server.links[role]) as websocket:
        ticket = (await receive(websocket, Ticket)).ticket
        await host.kick("bare")
    async with bare_client(server.links[role], ticket=ticket) as websocket:
        assert (await closing_frame(websocket)).code == KICKED


async def test_users_who_share_a_name_are_told_apart_by_number(server, host):
    async with connect(server.links["actor"]) as first, connect(server.links["actor"]) as second:
        with pytest.raises(Denied, match="give one of @2, @3"):
            await host.kick("guest")
        await host.kick("@3")
        await until(lambda: second.closed)
        assert first.closed is None


async def test_renewing_a_key_ends_its_link_and_its_holders_visits(world):
    saved = []
    async with Server(world, on_keys=saved.append) as server:
        old = server.links
        async with connect(old["host"]) as host, connect(old["actor"]) as ada:
            link = await host.renew("actor")
            assert saved == [server.keys]
            assert server.links == old | {"actor": link} != old
            await until(lambda: ada.closed and (2, Leave()) in world.inputs)
            assert "renewed" in ada.closed
        with pytest.raises(Denied, match="key is wrong"):
            async with connect(old["actor"]):
                pass
        async with connect(link) as user:
            assert user.role == "actor"


async def test_after_the_hosts_key_is_renewed_the_asker_and_other_roles_can_still_return(server):
    async with (
        TcpProxy(server) as proxy,
        connect(proxy.link("host")) as host,
        connect(proxy.link("host")) as rival,
        connect(proxy.link("creator")) as ada,
    ):
        await host.renew("host")
        await until(lambda: rival.closed)
        proxy.cut()
        await until(lambda: host.reconnecting and ada.reconnecting)
        assert await ada.eval("back") == "back"
        assert [user["number"] for user in await host.users()] == [1, 3]


async def test_a_key_that_cannot_be_saved_is_not_renewed(world):
    def fail(keys):
        raise OrisError("the disk is full")

    async with Server(world, on_keys=fail) as server, connect(server.links["host"]) as host:
        keys = server.keys
        with pytest.raises(Denied, match="stays as it was: the disk is full"):
            await host.renew("actor")
        assert server.keys == keys


async def test_history_undo_seek_and_sensors_reach_the_world(world, host):
    await host.sense("Ball.1", "door", "touchTime", [1] * 16)
    assert await host.history() == repr(Inquire(1, "history"))
    assert await host.export() == repr(Inquire(2, "export"))
    assert await host.source("f") == repr(Inquire(3, "source", "f"))
    assert await host.undo(7, force=True) == "undone"
    await host.seek(9)
    world.events.append((EVERYONE, Notice("mind")))
    await host.submit("x", force=True)
    assert world.heard(Sense | Undo | Seek | Submit) == [
        Sense("Ball.1", "door", "touchTime", (1,) * 16),
        Undo(4, 7, True),
        Seek(5, 9),
        Submit(6, "x", force=True),
    ]
    assert host.take_events() == [Notice("mind")]


async def test_a_new_epoch_replaces_all_that_a_client_holds(world, host):
    world.events.append((EVERYONE, Plotted("herd", "sheep", 1, 1.0)))
    await host.step(50)
    before = host.picture
    world.clock, world.epoch, world.ball = 5, 1, "Cube.1"  # Under the same serial.
    world.plots = PlotHistory()
    await until(lambda: host.clock == 5)
    assert list(host.entities) == ["Cube.1", "Avatar.1"]
    assert (len(host.pictures), host.plots) == (1, {})
    assert not before.shapes.keys() & host.picture.shapes.keys()
    assert host.entities["Cube.1"].shape == before.shapes[1]
