"""Queries and panels, over real connections."""

import asyncio
import time

import pytest

from oris.client import connect
from oris.protocol import queries
from oris.protocol.errors import CodeError, Denied
from oris.protocol.messages import Timeline
from oris.server.library.plugins.registry import Plugins
from oris.server.net import Server, time_budget
from oris.server.store import JournalPlayer, PersistentWorld, Replay, StateFolder
from tests.server.world.harness import UntimedSource, loaded
from tests.server.world.inspection.harness import CLASSROOM, SHEEP_PROGRAM
from tests.support import until

PLOTTING = 'void onCycleEnd(void) { plot("Flock", "steps", Sheep.1.steps); }'


async def test_the_whole_loop_from_a_client_while_another_looks_on():
    async with (
        Server(loaded(SHEEP_PROGRAM), paused=True) as server,
        connect(server.links["host"], "ada") as ada,
        connect(server.links["creator"], "bob") as bob,
    ):
        assert [each.name for each in (await bob.instances("ewe")).items] == ["Sheep.1"]
        for name, value in {"energy": 2.5, "home": (3, 4), "genes": [1, 2], "friend": None}.items():
            await ada.assign("Sheep.1", name, value)
        fields = {each.name: each for each in (await bob.inspect("Sheep.1")).attributes}
        assert [fields[name].text for name in ("energy", "home", "genes", "friend")] == [
            "2.5",
            "(3.0, 4.0)",
            "[1.0, 2.0]",
            "NONE",
        ]
        assert fields["energy"].range == (0.0, 10.0)

        opened = await ada.open("Sheep.1::main")
        broken = opened.text.replace("+= 1", "+= ten")
        with pytest.raises(CodeError) as refusal:
            await ada.apply(broken, "Sheep.1", opened.as_of)
        assert refusal.value.diagnostics == await ada.check(broken, "Sheep.1")
        assert (await ada.complete(broken.partition("ten")[0] + "tw")).items[0].name == "twice"
        await ada.apply(broken.replace("ten", "10"), "Sheep.1", opened.as_of)
        edit = await ada.promote("Sheep.1", "main")
        await ada.step()
        assert await bob.eval("steps", "Sheep.2") == 10
        assert (await bob.edits()).items[0].number == edit == (await bob.overview()).edits
        assert "+  steps += 10;" in (await bob.edit(edit)).changes[0].diff

        assert await bob.add_agents("Sheep", 1, {"energy": 1}, {"name": "Bo"}) == ["Sheep.3"]
        await bob.place("Sheep.3", (5, 0, -5))
        assert bob.entities["Sheep.3"].position == (5, 0, -5)
        main = (await bob.flows(owner="Sheep.3")).items[0]
        await bob.control_flow(main.number, "suspend")
        assert (await ada.flow(main.number)).flow.state == "suspended"
        assert (await ada.locate(main.function, main.source, main.line)).name == "Sheep::main"
        assert (await ada.form("Sheep")).situated
        assert (await ada.definitions("twice")).total == (await ada.classes("sheep")).total == 1
        assert (await ada.profile()).cycles == 0


@pytest.mark.parametrize("role", ["spectator", "actor", "creator", "host"])
async def test_the_server_refuses_just_what_why_not_says(role, monkeypatch):
    monkeypatch.setattr("oris.client.session.why_denied", lambda role, message: "")
    async with Server(loaded(SHEEP_PROGRAM)) as server, connect(server.links[role]) as user:
        for ability, calls in {
            "act": [user.release],
            "read": [
                user.form,
                user.flows,
                user.edits,
                user.profile,
                user.definitions,
                lambda: user.open("twice"),
                lambda: user.check(""),
                lambda: user.complete(""),
            ],
            "change": [
                lambda: user.assign("", "rain", 1),
                lambda: user.add_agents("Secret"),
                lambda: user.place("Sheep.1", (0, 0, 0)),
                lambda: user.restart("Sheep.1"),
            ],
            "schedule": [lambda: user.set_scheduling("cooperative")],
            "control": [user.resume],
            "seek": [lambda: user.seek(0)],
        }.items():
            for call in calls:
                (outcome,) = await asyncio.gather(call(), return_exceptions=True)
                reason = str(outcome) if isinstance(outcome, Exception) else ""
                assert reason == user.why_not(ability)
        assert [each["role"] for each in await user.users()] == [role]
        assert (await user.inspect("Sheep.1")).withheld == user.why_not("read")


async def test_only_those_who_read_code_learn_which_agent_is_a_person():
    async with (
        Server(loaded(SHEEP_PROGRAM)) as server,
        connect(server.links["actor"], "cy") as cy,
        connect(server.links["actor"]) as other,
        connect(server.links["creator"]) as creator,
    ):
        await cy.take_over("Sheep.1")
        agents = [(await each.users())[0]["agent"] for each in (cy, other, creator)]
        assert agents == ["Sheep.1", None, "Sheep.1"]


async def test_panels_reach_late_joiners_and_follow_the_program():
    async with Server(loaded(CLASSROOM)) as server, connect(server.links["host"]) as host:
        assert host.panels == ()
        await host.eval("Desk.1.show(); (new Panel).showTo(Avatar.1);")
        async with (
            connect(server.links["spectator"]) as guest,
            connect(server.links["actor"]) as cy,
        ):
            await until(lambda: guest.panels and cy.panels and host.panels)
            assert [len(each.panels) for each in (host, guest, cy)] == [2, 1, 1]
            await cy.operate("Button.1")
            await until(lambda: guest.panels[0].widgets[0].label == "Gone")
            with pytest.raises(Denied, match="only watches"):
                await guest.operate("Button.1")


async def test_plots_and_alterations_outlive_a_crash_and_are_replayed(tmp_path):
    folder = StateFolder(tmp_path)
    with folder.locked():
        world = PersistentWorld(loaded(SHEEP_PROGRAM + PLOTTING), folder, UntimedSource(None))
        async with Server(world, paused=True) as server, connect(server.links["host"]) as host:
            await host.step(3)
            world._start_segment(in_background=False)
            await host.assign("Sheep.1", "steps", 100)
            await host.add_agents("Sheep", 2, {"legs": 3})
            await host.apply("void Sheep::main(void) { steps += 2; }", "Sheep.1")
            await host.promote("Sheep.1", "main")
            await host.set_scheduling("deep-parallel", 500)
            await host.step(2)
            await host.restart("Sheep.1")  # An answer, after which all is on disk.
            size, digest = world._writer.size, world.simulation.digest()
            await host.inspect("Sheep.1"), await host.open("Sheep"), await host.profile()
            assert world._writer.size == size
            again = JournalPlayer.at_end(folder, Plugins()).world
        world._writer.close()
    assert again.digest() == digest
    points = [(1, 1), (2, 2), (3, 3), (4, 102), (5, 104)]
    async with Server(again, paused=True) as server, connect(server.links["spectator"]) as guest:
        assert guest.plots["Flock"]["steps"] == points

    replay = Replay(folder, Plugins(), None)
    async with Server(replay, paused=True) as server, connect(server.links["host"]) as host:
        assert (host.timeline, host.why_not("seek")) == (Timeline(0, 5), "")
        for clock, count in (4, 4), (2, 2):
            await host.seek(clock)
            assert host.plots["Flock"]["steps"] == points[:clock]
            assert (await host.instances("sheep")).total == count
        with pytest.raises(Denied, match=host.why_not("change")):
            await host.assign("Sheep.1", "steps", 0)


async def test_a_flood_of_costly_questions_holds_up_neither_the_world_nor_others(monkeypatch):
    world, order = loaded(SHEEP_PROGRAM), []

    def look(role, query):
        order.append((role, world.clock))
        if isinstance(query, queries.GetProfile):
            raise KeyError("a fault of the server's own")
        time.sleep(time_budget.BURST_SECONDS)
        return {"items": [], "total": 0}

    monkeypatch.setattr(world, "answer_query", look)
    async with (
        Server(world) as server,
        connect(server.links["spectator"]) as pest,
        connect(server.links["creator"]) as ada,
    ):
        flood = asyncio.gather(*(pest.classes() for _ in range(200)), return_exceptions=True)
        await until(lambda: len(order) >= 3)
        with pytest.raises(Denied, match="failed to answer"):
            await ada.profile()
        assert len(order) < 100
        assert order[-1][1] > order[0][1]
    await flood
