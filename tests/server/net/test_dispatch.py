"""Every declared request reaches a handler, and a handler's own failure is contained."""

import pytest
from msgspec import inspect

from oris.client import connect
from oris.common.errors import OrisError
from oris.protocol.controls import Control, Pause
from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.intents import Command, Gesture
from oris.protocol.messages import VERSION, Hello
from oris.protocol.queries import Query
from oris.protocol.serialisation import pack
from oris.protocol.wire import CLIENT_MESSAGES
from oris.server.interp.vm.code import Fault
from oris.server.net import Server
from tests.server.net.fakes import bare_client, closing_frame, receive
from tests.server.regions.worlds import opened
from tests.server.world.harness import loaded

SCALARS = {inspect.IntType: 1, inspect.FloatType: 1.0, inspect.BoolType: True, inspect.StrType: "x"}
REQUESTS = [
    kind
    for kind in CLIENT_MESSAGES
    if issubclass(kind, Command | Gesture | Query | Control) and "request" in kind.__struct_fields__
]


def sample(info):
    """Returns a valid value of the type, whose names need not name anything."""
    match info:
        case inspect.StructType():
            return info.cls(*(sample(field.type) for field in info.fields if field.required))
        case inspect.TupleType():
            return tuple(map(sample, info.item_types))
        case inspect.LiteralType():
            return info.values[0]
    return SCALARS[type(info)]


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("kind", REQUESTS)
async def test_a_real_world_answers_every_request(kind, is_split, tmp_path, caplog):
    world = opened(tmp_path, "").engine if is_split else loaded("")
    async with Server(world) as server, bare_client(server.links["host"]) as client:
        await client.send(pack(sample(inspect.type_info(kind))))
        assert (await receive(client, Answer)).request == 1
    assert [record.message for record in caplog.records if record.exc_info] == []


async def test_a_fault_in_a_querys_handler_is_its_denial(monkeypatch):
    def fail(*arguments):
        raise Fault("Post.1 has no body")

    monkeypatch.setattr("oris.server.world.inspection.flows.overview", fail)
    async with Server(loaded("")) as server, connect(server.links["creator"]) as user:
        with pytest.raises(Denied, match=r"^Post\.1 has no body$"):
            await user.overview()


async def test_a_query_that_fails_is_denied_and_the_world_goes_on(server, world, caplog):
    world.answer_query = lambda role, query: 1 / 0
    async with connect(server.links["creator"]) as user:
        with pytest.raises(Denied, match="failed to answer"):
            await user.overview()
        assert await user.eval("still here") == "still here"
    assert "GetOverview could not be answered" in caplog.text


async def test_a_pace_that_cannot_be_stored_takes_effect_and_is_not_acknowledged(world):
    def fail(paused, speed):
        raise OrisError("the disk is full")

    async with Server(world, on_pace=fail) as server, bare_client(server.links["host"]) as client:
        await client.send(pack(Pause(1)))
        assert (await receive(client, Answer)).denial.endswith("would lose it: the disk is full")
        async with connect(server.links["spectator"]) as user:
            assert user.paused


async def test_a_second_hello_closes_the_connection(server):
    async with bare_client(server.links["actor"]) as client:
        await client.send(pack(Hello(VERSION, server.keys["host"], "ada")))
        assert (await closing_frame(client)).reason == "Hello came twice"
