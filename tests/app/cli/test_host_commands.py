"""These tests run `oris host` and `oris upload` against a server in this process."""

import asyncio

import pytest
from click.testing import CliRunner

from oris.cli.host import host, upload
from oris.client import connect
from oris.protocol.errors import Denied
from oris.protocol.intents import Join, Seek
from oris.server.net import Server
from tests.server.net.fakes import FakeWorld
from tests.support import until

pytestmark = pytest.mark.usefixtures("cache_folder")


@pytest.fixture
def world():
    return FakeWorld()


@pytest.fixture
async def server(world):
    async with Server(world, report=[].append) as server:
        yield server


async def run(command, *arguments, **options):
    words = list(map(str, arguments))
    result = await asyncio.to_thread(
        CliRunner().invoke, command, words, catch_exceptions=False, **options
    )
    return result.output


async def test_pacing(server, world):
    link = server.links["host"]
    assert await run(host, link, "pause") == f"paused at cycle {world.clock}, speed 1\n"
    clock = world.clock
    await run(host, link, "step")
    assert await run(host, link, "step", 10) == f"paused at cycle {clock + 11}, speed 1\n"
    assert "speed 2.5" in await run(host, "-", "speed", 2.5, input=f"{link}\n")
    assert "running" in await run(host, link, "resume")
    await run(host, link, "seek", 4)
    assert world.heard(Seek) == [Seek(1, 4)]
    assert not any(join.avatar for join in world.heard(Join))


async def test_listing_kicking_and_renewing(server):
    link = server.links["host"]
    async with connect(server.links["actor"], "ada") as ada:
        listing = await run(host, link, "users")
        assert listing.splitlines()[0].split() == ["@1", "actor", "ada", "Avatar.1"]
        await run(host, link, "kick", "ada")
        await until(lambda: ada.closed)
    assert await run(host, link, "renew", "actor") == server.links["actor"] + "\n"
    with pytest.raises(Denied, match="needs the host's link"):
        await run(host, server.links["creator"], "pause")


async def test_an_upload_prints_its_name(server, tmp_path):
    (tmp_path / "leaf.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert await run(upload, server.links["creator"], tmp_path / "leaf.obj") == "uploads/leaf.obj\n"
