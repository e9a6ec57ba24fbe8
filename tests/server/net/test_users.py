"""Users see and act on a served world, through real sockets."""

import asyncio
import math

import numpy as np
import pytest

from oris.client import Entity, connect, replica
from oris.common.errors import OrisError
from oris.protocol.errors import CodeError, Denied, RunError
from oris.protocol.events import (
    EVERYONE,
    HOST,
    Answer,
    Diagnostic,
    Failure,
    Output,
    Plotted,
    Speech,
)
from oris.protocol.intents import Click, Drag, Join, Key, Leave, Move, Say, Submit
from oris.protocol.limits import MAX_CURVE_POINTS, MAX_OPEN_REQUESTS, TOKEN_BURST
from tests.server.net.fakes import BALL, updates_sent
from tests.support import until


async def test_a_user_arrives_with_a_picture_and_an_avatar(server):
    async with connect(server.links["actor"], name="ada") as ada:
        assert (ada.name, ada.role, ada.avatar, ada.agent) == ("ada", "actor", "Avatar.1", None)
        assert ada.closed is None
        assert list(ada.entities) == ["Ball.1", "Avatar.1"]
        assert ada.entities["Avatar.1"] == Entity(
            "Avatar.1", (0, 0, 0), (0, 0, 0, 1), (1, 0, 0.2, 1), 2.0, "ada", BALL
        )


async def test_every_update_is_seen_and_the_last_few_are_kept(server):
    async with connect(server.links["spectator"]) as watcher:
        for _ in range(10):
            await watcher.next_update()
            assert watcher.entities["Ball.1"].position == (watcher.clock, 0, 0)
        clocks = [picture.clock for picture in watcher.pictures]
        assert clocks == list(range(watcher.clock - 7, watcher.clock + 1))
        assert updates_sent(server) >= watcher.clock


async def test_input_reaches_the_world_in_order_and_spectators_leave_no_trace(server, world):
    async with connect(server.links["spectator"]), connect(server.links["actor"], "ada") as ada:
        await ada.move(np.array([1, 0, 2], np.float32), yaw=np.float32(0.5))
        await ada.key("space", True)
        await ada.click("Ball.1")
        await ada.drag("Ball.1", (1, 2, 3))
        await ada.say("hello")
    await until(lambda: (2, Leave()) in world.inputs)
    expected = [
        Join("ada", "actor"),
        Move((1, 0, 2), 0.5),
        Key("space", True),
        Click("Ball.1"),
        Drag("Ball.1", (1, 2, 3)),
        Say("hello"),
        Leave(),
    ]
    assert world.inputs == [(2, input) for input in expected]


async def test_a_request_returns_after_its_effects_are_visible(server, world):
    def talkative(user, number):
        world.events += [(user, Output("1")), (EVERYONE, Output("2")), (user, Output("3"))]
        return Answer(number, world.clock + 1, "now")

    world.scripts["talk"] = talkative
    async with connect(server.links["creator"]) as user:
        answer = await user.ask("talk")
        assert answer.text == "now"
        assert user.clock >= answer.value
        assert user.take_events() == [Output("1"), Output("2"), Output("3")]
        assert user.take_events() == []


async def test_answers_become_values_and_errors(server, world):
    world.scripts = {
        "map": lambda _, number: Answer(number, {1: [math.inf], 2.5: None}),
        "typo": lambda _, number: Answer(number, diagnostics=(Diagnostic("no", "a.ors", 2),)),
        "1/0": lambda _, number: Answer(number, failures=(Failure("division by zero", ()),)),
        "exit": lambda _, number: Answer(number, denial="only the host"),
    }
    async with connect(server.links["creator"]) as user:
        assert await user.eval("map") == {1: [math.inf], 2.5: None}
        with pytest.raises(CodeError, match=r"a\.ors:2: error: no"):
            await user.submit("typo", source="a.ors")
        with pytest.raises(RunError, match="division by zero"):
            await user.eval("1/0")
        with pytest.raises(Denied, match="only the host"):
            await user.submit("exit")
    assert (1, Submit(2, "typo", "a.ors")) in world.inputs


async def test_taking_over_and_releasing(server):
    async with connect(server.links["actor"]) as user:
        await user.take_over("Ball.1")
        assert user.agent == "Ball.1"
        await user.release()
        assert user.agent is None


async def test_roles_are_explained_and_the_connection_stays(server):
    async with connect(server.links["spectator"]) as watcher, connect(server.links["actor"]) as ada:
        with pytest.raises(Denied, match="only watches"):
            await watcher.move((1, 0, 0))
        with pytest.raises(Denied, match="cannot run code"):
            await ada.eval("1")
        await asyncio.gather(watcher.next_update(), ada.next_update())


async def test_bad_arguments_are_refused_and_the_connection_stays(server):
    async with connect(server.links["creator"]) as user:
        with pytest.raises(OrisError, match="too long"):
            await user.submit("x" * 2_000_000)
        with pytest.raises(OrisError, match="finite"):
            await user.move((math.nan, 0, 0))
        with pytest.raises(OrisError, match="three numbers"):
            await user.move((1, 0))
        assert await user.eval("x" * 1_000_000) == "x" * 1_000_000


async def test_many_requests_at_once_each_get_their_own_answer(server):
    texts = [str(number) for number in range(MAX_OPEN_REQUESTS + 50)]
    async with connect(server.links["creator"]) as user:
        assert await asyncio.gather(*map(user.eval, texts)) == texts


async def test_an_eager_script_is_slowed_and_not_thrown_out(server, monkeypatch):
    monkeypatch.setattr("oris.protocol.rate_limit.BYTES_PER_TOKEN", 2)
    monkeypatch.setattr("oris.protocol.limits.TOKENS_PER_SECOND", 2500)
    monkeypatch.setattr("oris.client.connection.TOKENS_PER_SECOND", 2500)
    async with connect(server.links["creator"]) as user:
        for _ in range(8):
            await user.say("x" * (TOKEN_BURST // 3))
        assert await user.eval("still here") == "still here"


async def test_the_answer_to_an_abandoned_request_is_ignored(server, world):
    world.scripts["slow"] = lambda user, number: None
    async with connect(server.links["creator"]) as user:
        request = asyncio.create_task(user.eval("slow"))
        await until(lambda: len(world.inputs) == 2)
        request.cancel()
        world.events.append((1, Answer(1, "late")))
        assert await user.eval("next") == "next"


async def test_events_reach_their_recipients_and_the_operator(server, world, reported):
    failure, lone_failure = Failure("shared", ()), Failure("ada's", ())
    public, private = Speech("A.1", "a", "hi"), Speech("A.1", "a", "psst", private=True)
    links = server.links
    async with (
        connect(links["creator"]) as ada,
        connect(links["host"]) as host,
        connect(links["spectator"]) as watcher,
    ):
        world.events += [
            (HOST, Output("log")),
            (1, Output("mine")),
            (EVERYONE, public),
            (1, private),
            (HOST, failure),
            (1, failure),
            (2, failure),
            (1, lone_failure),
            (99, Output("for one who has left")),
        ]
        sent = world.clock + 1
        await until(lambda: min(ada.clock, host.clock, watcher.clock) > sent)
        assert ada.take_events() == [Output("mine"), public, private, failure, lone_failure]
        assert host.take_events() == [Output("log"), public, failure]
        assert watcher.take_events() == [public]
        assert reported == [Output("log"), public, failure, lone_failure]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_BUFFERED_NEWS", 3), ("MAX_BUFFERED_NEWS_BYTES", 70)]
)
async def test_unread_events_are_bounded(server, world, monkeypatch, limit, value):
    monkeypatch.setattr(replica, limit, value)
    async with connect(server.links["creator"]) as user:
        world.events += [(1, Output(str(number))) for number in range(5)]
        await user.eval("wait")
        note, *rest = user.take_events()
        assert note.text.startswith("[2 messages dropped")
        assert rest == [Output("2"), Output("3"), Output("4")]


async def test_a_late_joiner_gets_the_recent_plots_and_then_each_new_point(server, world):
    def plot(clocks):
        world.events += [(EVERYONE, Plotted("herd", "sheep", c, c / 2)) for c in clocks]

    plot(range(5000))
    await until(lambda: not world.events)
    async with connect(server.links["creator"]) as user:
        assert user.plots["herd"]["sheep"][-1] == (4999, 2499.5)
        plot([5000, 5001])
        await user.eval("wait")
        expected = [(c, c / 2) for c in range(5002 - MAX_CURVE_POINTS, 5002)]
        assert user.plots == {"herd": {"sheep": expected}}
