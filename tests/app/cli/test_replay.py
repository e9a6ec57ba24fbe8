"""`oris replay` plays, serves and forks a recorded world, whether or not it has regions."""

import json
import re
from pathlib import Path

import pytest

import oris
from tests.app.serving.processes import ServerProcess
from tests.support import command, wait_until

MODEL = """
class Walker : Object2d { void main(void) { forward(1); } }
void onCycleEnd(void) { println("cycle ", getClock()); }
execute { for (int i = 0; i < 4; i++) (new Walker).setPosition(vec2(5 * i, 5)); }
"""


@pytest.fixture(params=["", '<regions columns="2" margin="3"/>'], ids=["single", "regions"])
async def recorded(request, serve, tmp_path):
    """The server has run 20 cycles, with an edit after 8 that reads a file, which is now gone."""
    space = '<space width="20" height="20" wrap="true"/>'
    world = tmp_path / "world.xml"
    world.write_text(f'<world>{space}{request.param}<source file="model.ors"/></world>')
    (tmp_path / "model.ors").write_text(MODEL)
    (tmp_path / "late.ors").write_text("int late = 7;")
    served = serve(None, "serve", world, "--state", tmp_path / "state", "--paused")
    async with oris.connect(served.links["host"], avatar=False) as host:
        await host.step(8)
        await host.submit('include "late.ors"; execute { new Walker; }')
        await host.step(12)
    assert served.stop() == 0
    (tmp_path / "late.ors").unlink()
    return served


async def test_it_prints_what_the_cycles_printed_and_reaches_the_server_s_digest(recorded):
    done = command("replay", recorded.state, "--digest")
    *lines, digest = done.stdout.splitlines()
    assert (done.returncode, done.stderr) == (0, "replayed cycles 0 to 20\n")
    assert lines == [f"cycle {clock}" for clock in range(1, 21)]
    assert f"with digest {digest}" in recorded.said
    assert command("replay", recorded.state, "--to", 3).stdout.splitlines() == lines[:3]
    assert "the nearest is 20" in command("replay", recorded.state, "--to", 21).stderr


async def test_a_served_recording_seeks_both_ways_and_takes_no_edit(recorded, tmp_path):
    server = ServerProcess(tmp_path / "shown", "replay", recorded.state, "--serve", "--paused")
    server.launch()
    try:
        (path,) = wait_until(lambda: re.findall(r"the links are in (.*)\n", server.said))
        links = json.loads(Path(path).read_text())
        async with oris.connect(links["host"]) as host:
            for clock, walkers in (15, 5), (2, 4), (8, 5):
                await host.seek(clock)
                assert (host.clock, len(host.picture.names)) == (clock, walkers)
                assert (await host.instances("Walker")).total == walkers
            await host.step(2)
            assert host.clock == 10
            with pytest.raises(oris.Denied, match="replay"):
                await host.submit("int more;")
    finally:
        status = server.stop()
    assert (status, "warning" in server.said) == (0, False)


async def test_a_fork_goes_on_live_from_its_cycle_and_resumes(recorded, serve, tmp_path):
    state = tmp_path / "fork"
    fork = serve(
        None, "replay", recorded.state, "--to", 9, "--fork", state, "--paused", state=state
    )
    assert fork.links["host"] != recorded.links["host"]
    async with oris.connect(fork.links["host"], avatar=False) as host:
        await host.submit("int forked = late + 1;")
        await host.step(2)
        assert await host.eval("[getClock(), forked]") == [11, 8]
    fork.kill()
    again = serve(None, "serve", tmp_path / "world.xml", "--state", state, "--paused", state=state)
    async with oris.connect(again.links["host"], avatar=False) as host:
        assert await host.eval('[getClock(), forked, countInstances("Walker")]') == [11, 8, 5]
    assert "holds a world already" in command("replay", state, "--fork", recorded.state).stderr
