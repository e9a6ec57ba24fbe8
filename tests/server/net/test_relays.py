"""A relay shows many spectators what its origin shows one."""

import asyncio
import hashlib
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest

from oris.client import connect
from oris.client.cache import AssetCache
from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE, HOST, Notice, Output, Plotted, Speech
from oris.protocol.intents import Move
from oris.protocol.links import Link
from oris.protocol.messages import Chunk, Fetch, Keyframe, Missing, Timeline
from oris.protocol.panels import Panel
from oris.protocol.picture import Part, Shape
from oris.protocol.serialisation import pack
from oris.server.net import Server
from oris.server.net.relay import Relay
from oris.serving import uplink
from tests.server.net import fakes
from tests.server.net.fakes import (
    FakeWorld,
    LargeFakeWorld,
    bare_client,
    closing_frame,
    enlarge_updates,
    pass_cycles,
    receive,
)
from tests.support import until


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(uplink, "_RETRY", replace(uplink._RETRY, max_delay=0.02))


@asynccontextmanager
async def relaying(link):
    feed = uplink.Uplink(Link.parse(link), "relay", lambda text: None)
    async with feed.opened(), Relay(feed) as relay:
        relay.following = asyncio.create_task(feed.follow())
        relay.link = relay.links["spectator"]
        try:
            yield relay
        finally:
            relay.following.cancel()
            with suppress(asyncio.CancelledError, Denied):
                await relay.following


@pytest.fixture
async def relay(server):
    async with relaying(server.links["spectator"]) as relay:
        yield relay


def plot_each_cycle(world):
    def plot():
        world.events.append((EVERYONE, Plotted("chart", "series", world.clock, world.clock / 2)))

    world.each_cycle = plot


async def hear(user, last):
    heard = []
    await until(lambda: heard.extend(user.take_events()) or last in heard)
    return heard


async def test_a_chain_shows_early_and_late_joiners_what_the_origin_shows(server, world, relay):
    plot_each_cycle(world)
    world.panels = lambda: {EVERYONE: (Panel("Panel.1", "Score", ()),)}
    async with AsyncExitStack() as stack:
        join = lambda link: stack.enter_async_context(connect(link))  # noqa: E731
        second = await stack.enter_async_context(relaying(relay.link))
        host, early = await join(server.links["host"]), await join(second.link)
        await host.move(velocity=(0.25, 0, -3))
        await pass_cycles(world, 10)
        late = await join(second.link)
        await pass_cycles(world, 3)
        await host.pause()
        for user in (early, late):
            await until(lambda user=user: user.paused and user.clock == host.clock and user.panels)
            assert dict(user.entities) == dict(host.entities)
            assert user.plots == host.plots != {}
            assert user.panels == host.panels
        assert [each["name"] for each in await host.users()] == ["relay", "guest"]


async def test_public_speech_is_passed_on_in_order_and_nothing_private(world, relay):
    said = [Speech("Ball.1", "Ball", f"word {n}") for n in range(3)]
    async with connect(relay.link) as user:
        world.events += [(HOST, Output("secret\n")), *((EVERYONE, each) for each in said)]
        assert await hear(user, said[-1]) == said


async def test_it_has_its_own_key_and_takes_no_input(server, world, relay):
    assert list(relay.links) == ["spectator"]
    for key in (*server.keys.values(), relay.keys["host"], relay.keys["actor"]):
        with pytest.raises(Denied, match="key is wrong"):
            async with connect(replace(Link.parse(relay.link), key=key).text):
                pass
    async with connect(relay.link) as user:
        with pytest.raises(Denied, match="this is a relay"):
            await user.overview()
    async with bare_client(relay.link) as client:
        await client.send(pack(Move((1.0, 0.0, 0.0))))
        assert "only watches" in (await closing_frame(client)).reason
    assert world.inputs == []


async def test_it_refuses_a_link_that_sees_more_than_a_spectator(server):
    with pytest.raises(Denied, match="a spectator's link, and that is the host's"):
        async with relaying(server.links["host"]):
            pass


async def test_a_file_comes_from_the_origin_once_and_only_if_it_was_shown(
    world, relay, monkeypatch
):
    asked, serve = [], world.asset_bytes
    world.asset_bytes = lambda sha256: asked.append(sha256) or serve(sha256)
    model, picture = world.add_asset({"tree.wrl": b"tree"}), world.picture
    shown = {2: Shape((Part("model", model=model),))}
    world.picture = lambda: replace(picture(), shapes=shown, shape_ids=np.array([2]))
    AssetCache().write(b"another world's")
    wanted, other = model.files[0][1], hashlib.sha256(b"another world's").hexdigest()

    async def fetch(sha256):
        async with bare_client(relay.link) as client:
            await client.send(pack(Fetch(sha256)))
            return await receive(client, Chunk | Missing)

    async with connect(relay.link) as user:
        await until(lambda: user.entities["Ball.1"].shape == shown[2])
    assert await asyncio.gather(*map(fetch, [wanted] * 3)) == [Chunk(wanted, 4, b"tree")] * 3
    assert await fetch(other) == Missing(other)
    assert asked == [wanted]


async def test_a_slow_spectator_holds_up_nobody_and_skips_to_a_keyframe(world, relay):
    async with bare_client(relay.link) as slow, connect(relay.link) as quick:
        await receive(slow, Keyframe)
        slow.transport.pause_reading()
        enlarge_updates(world)
        await until(lambda: relay._context.slots.get(1).outbox.is_behind)
        later = world.clock + 5
        await until(lambda: quick.clock > later)
        slow.transport.resume_reading()
        await receive(slow, Keyframe)


async def test_plots_stay_whole_when_the_relay_itself_misses_updates(server, world, relay):
    plot_each_cycle(world)
    async with connect(relay.link) as user, connect(server.links["host"]) as host:
        await pass_cycles(world, 3)
        server._context.slots.get(1).outbox._baseline = ()
        await pass_cycles(world, 3)
        await host.pause()
        await until(lambda: user.clock == host.clock)
        assert user.plots == host.plots


async def test_it_rides_out_a_drop(server, world):
    async with (
        fakes.TcpProxy(server) as proxy,
        relaying(proxy.link("spectator")) as relay,
        connect(relay.link) as user,
    ):
        proxy.cut(block=True)
        await hear(user, Notice("the relay has lost the world, and waits for it"))
        later, proxy.blocked = world.clock + 2, False
        await until(lambda: user.clock > later)


async def test_it_rides_out_a_restart_and_serves_newcomers_meanwhile():
    async with AsyncExitStack() as stack:
        async with Server(FakeWorld()) as first:
            relay = await stack.enter_async_context(relaying(first.links["spectator"]))
            stayer = await stack.enter_async_context(connect(relay.link))
        await hear(stayer, Notice("the relay has lost the world, and waits for it"))
        newcomer = await stack.enter_async_context(connect(relay.link))
        assert list(newcomer.entities) == ["Ball.1"]

        again = FakeWorld()
        again.ball = "Ball.2"  # With the serial that the first had.
        await stack.enter_async_context(Server(again, port=first.port, keys=first.keys))
        await until(lambda: list(stayer.entities) == list(newcomer.entities) == ["Ball.2"])


async def test_it_does_not_retry_an_origin_that_refuses_it_at_the_start(server, monkeypatch):
    monkeypatch.setattr("oris.server.net.slots.MAX_USERS", 0)
    with pytest.raises(OrisError, match="the server is full"):
        async with relaying(server.links["spectator"]):
            pass


async def test_it_keeps_trying_an_origin_that_is_full_after_a_restart(monkeypatch):
    async with AsyncExitStack() as stack:
        async with Server(FakeWorld()) as first:
            relay = await stack.enter_async_context(relaying(first.links["spectator"]))
            user = await stack.enter_async_context(connect(relay.link))
        with monkeypatch.context() as full:
            full.setattr("oris.server.net.slots.MAX_USERS", 0)
            second = Server(FakeWorld(), port=first.port, keys=first.keys)
            await stack.enter_async_context(second)
            await until(lambda: 'refusals_total{code="1013"} 2' in second._context.metrics.text())
        await hear(user, Notice("the relay has the world again"))


async def test_it_is_not_let_back_in_with_a_higher_role():
    async with AsyncExitStack() as stack:
        async with Server(FakeWorld()) as first:
            await stack.enter_async_context(relaying(first.links["spectator"]))
        keys = first.keys | {"spectator": first.keys["host"], "host": first.keys["spectator"]}
        second = await stack.enter_async_context(Server(FakeWorld(), port=first.port, keys=keys))
        await until(lambda: 'refusals_total{code="4003"}' in second._context.metrics.text())
        assert list(second._context.slots) == []


async def test_kicking_it_ends_it(server, relay):
    async with connect(server.links["host"]) as host:
        await host.kick("relay")
    with pytest.raises(Denied, match="removed you"):
        await relay.following


async def test_spectators_who_stay_learn_that_the_origin_has_become_a_replay():
    async with AsyncExitStack() as stack:
        async with Server(FakeWorld()) as first:
            relay = await stack.enter_async_context(relaying(first.links["spectator"]))
            user = await stack.enter_async_context(connect(relay.link))
        replay = FakeWorld()
        replay.timeline = Timeline(0, 100)
        await stack.enter_async_context(Server(replay, port=first.port, keys=first.keys))
        await until(lambda: user.timeline)
        assert user.timeline == Timeline(0, 100)


async def test_renewing_the_spectators_key_ends_it(server, relay):
    async with connect(server.links["host"]) as host:
        await host.renew("spectator")
    with pytest.raises(Denied, match="renewed"):
        await relay.following


async def test_in_a_large_world_it_sends_each_the_cells_that_the_origin_would():
    async with (
        Server(LargeFakeWorld(), paused=True) as server,
        relaying(server.links["spectator"]) as relay,
        connect(server.links["spectator"]) as direct,
        connect(relay.link) as relayed,
    ):
        everyone = len(relayed.entities)
        for user in (direct, relayed):
            await user.look_from((600, 0, 600))
            await until(lambda user=user: len(user.entities) < everyone / 5)
        assert dict(relayed.entities) == dict(direct.entities)
