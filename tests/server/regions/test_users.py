"""To its users, through a real server, a world of regions is one world."""

import asyncio

import pytest

import oris
from oris.protocol.events import Speech
from tests.server.regions.worlds import WALKER, describe
from tests.support import until

TOWN = (
    WALKER
    + """
    include "panels.ors";
    int rung;
    class Bell : Button {
      void onPress(Avatar who) { rung++; who.tell("rung by ", who.getUser()); }
    }
    execute { Panel panel = new Panel("Town"); panel.add(new Bell("Ring")); panel.show(); }
    void Walker::onClick(Avatar who) { who.tell(this, " clicked by ", who.getUser()); }
    execute { (new Walker(10)).circle(1); (new Walker(80)).rectangle(1, 2); }
    """
)


@pytest.fixture
def town(serve, tmp_path):
    path = describe(tmp_path, TOWN, wrap=False)
    return serve(None, "serve", path, "--state", tmp_path / "state")


async def hear(user, *texts):
    awaited = set(texts)

    def has_heard_all():
        awaited.difference_update(e.text for e in user.take_events() if isinstance(e, Speech))
        return not awaited

    await until(has_heard_all, user.next_update, timeout=30)


async def test_a_client_walks_across_a_border_and_back_on_one_link(town):
    async with (
        oris.connect(town.links["creator"], name="ada") as ada,
        oris.connect(town.links["spectator"]) as spectator,
    ):
        avatar = ada.avatar
        for pace, is_there in [(20, lambda x: x > 56), (-20, lambda x: x < 44)]:
            await ada.move(velocity=(pace, 0, 0))
            async with asyncio.timeout(30):
                while not is_there(ada.entities[avatar].position[0]):
                    await ada.next_update()
                    assert sorted(ada.entities) == [avatar, "Walker.1", "Walker.2"]
            await ada.move(velocity=(0, 0, 0))
            assert await ada.eval(f"isFar({avatar})", target="Walker.1") == (pace > 0)
            await ada.click("Walker.1")
            await ada.click("Walker.2")
            await ada.operate("Bell.1")
            await hear(ada, "Walker.1 clicked by ada", "Walker.2 clicked by ada", "rung by ada")
        assert (ada.avatar, await ada.eval("rung")) == (avatar, 2)
        await until(
            lambda: spectator.entities[avatar].position[0] < 44, spectator.next_update, timeout=30
        )
        kinds = [spectator.entities[f"Walker.{n}"].shape.parts[0].kind for n in (1, 2)]
        assert kinds == ["cylinder", "box"]

        await ada.take_over("Walker.2")
        await ada.move(velocity=(-20, 0, 0))
        await until(lambda: ada.entities["Walker.2"].position[0] < 45, ada.next_update, timeout=30)
        await ada.release()
    async with oris.connect(town.links["spectator"]) as late:
        await until(
            lambda: sorted(late.entities) == ["Walker.1", "Walker.2"], late.next_update, timeout=30
        )


async def test_the_workbench_reaches_the_right_region(town):
    async with oris.connect(town.links["host"], avatar=False) as host:
        assert await host.assign("Walker.2", "pace", 0.001) == "0.001"
        inspection = await host.inspect("Walker.2")
        assert [(each.name, each.value) for each in inspection.attributes] == [("pace", 0.001)]
        (flow,) = inspection.flows.items
        await host.control_flow(flow.number, "suspend")
        assert (await host.flow(flow.number)).flow.state == "suspended"

        added = await host.add_agents("Walker", 150, at=(90, 0, -5))
        await until(lambda: len(host.entities) == 152, host.next_update, timeout=30)
        await host.assign("Walker", "pace", 0)
        assert await host.eval("pace", target="Walker.2") == 0
        assert [each.instances for each in (await host.classes("Walker")).items] == [152]
        listed = []
        while len(listed) < 152:
            listed += (await host.instances("Walker", start=len(listed))).items
        assert {each.name for each in listed} == set(host.entities) >= set(added)
        assert (await host.overview()).flows == (await host.flows()).total == 152
        with pytest.raises(oris.Denied, match="does not exist"):
            await host.inspect("Walker.999")
        with pytest.raises(oris.Denied, match="cannot be preemptive"):
            await host.set_scheduling("preemptive", 1)

        await host.apply("float Walker::twice(void) { return 2 * getX(); }", target="Walker.2")
        with pytest.raises(oris.CodeError):
            await host.eval("Walker.1.twice()")
        await host.promote("Walker.2", "twice")
        assert await host.eval("Walker.1.twice()") == 20


async def test_a_killed_server_resumes_with_every_edit_that_it_answered(town):
    async with oris.connect(town.links["creator"], name="ada") as ada:
        await ada.submit("int Walker.2::mark = 7; void Walker.2::main(void) { forward(-1); }")
        await until(lambda: ada.entities["Walker.2"].position[0] < 45, ada.next_update, timeout=30)
        await ada.submit("int Walker::age = 3;")
    town.kill()
    town.start("--paused")
    assert "and edit 2" in town.said
    async with oris.connect(town.links["creator"], name="ada") as ada:
        mark, age, x = await ada.eval("[Walker.2.mark, Walker.2.age, Walker.2.getX()]")
        assert (mark, age) == (7, 3)
        assert x < 45
        await ada.undo()
        with pytest.raises(oris.CodeError):
            await ada.eval("Walker.2.age")
    assert town.stop() == 0
    assert "with digest" in town.said
