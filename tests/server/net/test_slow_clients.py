"""A client that stops reading costs bounded memory, and the others nothing."""

import pytest

from oris.client import connect
from oris.client.replica import Replica
from oris.protocol.events import Answer, Output
from oris.protocol.intents import Evaluate, Leave
from oris.protocol.limits import KIB, MIB
from oris.protocol.messages import Delta, Keyframe
from oris.protocol.serialisation import pack
from oris.server.net import Server, outbox
from oris.server.net.listener import unsent_bytes
from oris.server.net.tls import ephemeral
from tests.server.net.fakes import (
    bare_client,
    closing_frame,
    enlarge_updates,
    noise,
    pass_cycles,
    receive,
)
from tests.support import until


@pytest.fixture(autouse=True)
def long_stuck_timeout(monkeypatch):
    monkeypatch.setattr(outbox, "STUCK_SECONDS", 3600)
    monkeypatch.setattr("oris.server.net.slots.GRACE_SECONDS", 0.01)


@pytest.fixture(params=["plain", "tls"])
async def server(request, world):
    async with Server(world, tls=ephemeral() if request.param == "tls" else None) as server:
        yield server


def unsent(server, user):
    return unsent_bytes(server._context.slots.get(user).outbox._transport)


async def test_a_slow_client_skips_to_a_keyframe_and_misses_no_answer(server, world):
    async with bare_client(server.links["creator"]) as slow:
        await receive(slow, Keyframe)
        slow.transport.pause_reading()
        enlarge_updates(world)
        async with connect(server.links["creator"]) as bystander:
            await pass_cycles(world, 20)
            await slow.send(pack(Evaluate(1, "kept")))
            await until(lambda: (1, Evaluate(1, "kept")) in world.inputs)
            assert await bystander.eval("alive") == "alive"
        assert outbox.LAG_BYTES < unsent(server, 1) < 300 * KIB

        skipped = world.clock
        slow.transport.resume_reading()
        assert (await receive(slow, Answer)).value == "kept"
        replica = Replica()
        replica.update(await receive(slow, Keyframe))
        while not isinstance(update := await receive(slow, Keyframe | Delta), Delta):
            replica.update(update)
        replica.update(update)
        picture = replica.pictures[-1]
        assert picture.clock > skipped
        assert (picture.grounds[0].levels == noise(picture.clock, 100 * KIB)[0].levels).all()


async def test_a_keyframe_that_takes_many_updates_to_send_is_sent_once(server, world):
    world.grounds = noise(0, 2 * MIB)
    async with bare_client(server.links["spectator"]) as slow:
        slow.transport.pause_reading()
        await pass_cycles(world, 6)
        slow.transport.resume_reading()
        updates = [type(await receive(slow, Keyframe | Delta)) for _ in range(10)]
    assert updates == [Keyframe] + [Delta] * 9


async def test_news_that_piles_up_is_dropped_and_counted(server, world):
    async with bare_client(server.links["creator"]) as slow:
        await receive(slow, Keyframe)
        slow.transport.pause_reading()
        for _ in range(12):
            world.events.append((1, Output("x" * 400 * KIB)))
            await until(lambda: not world.events)
        assert unsent(server, 1) < 2 * MIB
        slow.transport.resume_reading()
        received = 0
        while (text := (await receive(slow, list))[0].text).startswith("x"):
            received += 1
    assert text == f"[{12 - received} messages dropped: the connection is too slow]\n"


async def test_answers_that_pile_up_end_the_connection(server, world, monkeypatch):
    monkeypatch.setattr(outbox, "REPLY_BACKLOG_BYTES", 2 * MIB)
    world.scripts["big"] = lambda user, number: Answer(number, "x" * MIB)
    async with bare_client(server.links["creator"]) as slow:
        slow.transport.pause_reading()
        for number in range(1, 5):
            await slow.send(pack(Evaluate(number, "big")))
        await until(lambda: (1, Leave()) in world.inputs)
        slow.transport.resume_reading()
        assert await closing_frame(slow) is None


async def test_a_client_that_stays_stuck_is_dropped(server, world, monkeypatch):
    monkeypatch.setattr(outbox, "STUCK_SECONDS", 0.2)
    enlarge_updates(world)
    async with bare_client(server.links["actor"]) as stuck:
        stuck.transport.pause_reading()
        await until(lambda: (1, Leave()) in world.inputs)
        stuck.transport.resume_reading()
        assert await closing_frame(stuck) is None
