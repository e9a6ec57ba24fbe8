"""These tests run `oris relay` between a real `oris serve` and a user."""

import stat

import oris
from oris.protocol.events import Speech
from tests.support import command, until

WORLD = """
class Crier : Object3d {
    void main() { say("news"); plot("town", "clock", getClock()); }
}
execute { new Crier; }
"""


async def test_a_relay_outlasts_its_origin_and_its_link_outlasts_it(serve, tmp_path):
    origin, state = serve(WORLD), tmp_path / "relay"
    relay = serve(None, "relay", origin.links["spectator"], "--state", state, state=state)
    links = relay.links
    async with oris.connect(links["spectator"]) as user:
        await until(
            lambda: any(isinstance(each, Speech) for each in user.take_events()),
            user.next_update,
            timeout=30,
        )
        assert user.plots["town"]["clock"]
        origin.kill()
        async with oris.connect(origin.start().links["creator"]) as creator:
            await creator.submit("execute { new Crier; }")
        await until(lambda: "Crier.2" in user.entities, user.next_update, timeout=30)
    assert relay.stop() == 0
    assert relay.start().links == links
    assert stat.S_IMODE((state / "relay.json").stat().st_mode) == 0o600
    assert links["spectator"].rpartition("/")[2] not in relay.said

    refused = command("relay", links["spectator"], "--state", state)
    assert (refused.returncode, "another server is using" in refused.stderr) == (2, True)
    origin.stop()
    refused = command("relay", origin.links["spectator"])
    assert (refused.returncode, "is the server running?" in refused.stderr) == (2, True)
