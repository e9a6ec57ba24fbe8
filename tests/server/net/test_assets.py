import asyncio
import random

import pytest

from oris.client import connect
from oris.common.errors import OrisError
from oris.protocol.limits import CHUNK_BYTES, MAX_OPEN_FETCHES, MIB
from oris.protocol.messages import Chunk, Delta, Fetch, Keyframe
from oris.protocol.picture import Asset
from oris.protocol.serialisation import pack
from tests.server.net.fakes import bare_client, receive, scripted_server
from tests.support import until

BARN = {
    "barn.wrl": random.Random(0).randbytes(5 * CHUNK_BYTES + 1),
    "whole.png": bytes(CHUNK_BYTES),
    "../../empty": b"",
}


async def fetch(link, asset):
    async with connect(link) as user:
        return await user.fetch(asset)


async def test_files_are_cached_under_their_hashes_alone(server, world, tmp_path):
    asset = world.add_asset(BARN)
    assert await fetch(server.links["spectator"], asset) == BARN
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == set(world.files)
    world.files.clear()
    assert await fetch(server.links["spectator"], asset) == BARN


async def test_a_damaged_cache_is_mended(server, world, cache_folder):
    asset = world.add_asset(BARN)
    await fetch(server.links["spectator"], asset)
    cached = cache_folder / "assets" / asset.files[0][1]
    cached.write_bytes(b"rot")
    assert await fetch(server.links["spectator"], asset) == BARN
    assert cached.read_bytes() == BARN["barn.wrl"]


async def test_an_unwritable_cache_is_harmless(server, world, cache_folder):
    cache_folder.write_text("a file where the folder should be")
    assert await fetch(server.links["spectator"], world.add_asset(BARN)) == BARN


async def test_many_fetches_at_once_share_their_files(server, world):
    asked = []
    world.asset_bytes = lambda sha256: asked.append(sha256) or world.files[sha256]
    bundles = [{"own": bytes(i) * 1000, "shared": b"bark"} for i in range(3 * MAX_OPEN_FETCHES)]
    async with connect(server.links["spectator"]) as user:
        assert await asyncio.gather(*(user.fetch(world.add_asset(b)) for b in bundles)) == bundles
    assert sorted(asked) == sorted(world.files)


@pytest.mark.parametrize(
    ("sha256", "complaint"),
    [
        ("0" * 64, "cannot fetch 'a.wrl': the server does not have it"),
        ("1" * 64, "does not match its hash"),
        ("../../a.wrl", "not a SHA-256 hash"),
    ],
)
async def test_a_failed_fetch_is_explained_and_stores_nothing(
    server, world, cache_folder, sha256, complaint
):
    world.files["1" * 64] = b"forged"
    async with connect(server.links["spectator"]) as user:
        with pytest.raises(OrisError, match=complaint):
            await user.fetch(Asset("a.wrl", (("a.wrl", sha256),)))
        await user.next_update()
    assert not cache_folder.exists()


async def test_a_download_that_is_cut_off_says_why():
    async def give_half(websocket):
        await websocket.recv()
        await websocket.send(pack(Chunk("0" * 64, 2, b"x")))
        await websocket.close(1001, "closing time")

    async with scripted_server(give_half) as link:
        with pytest.raises(OrisError, match="closing time"):
            await fetch(link, Asset("a.wrl", (("a.wrl", "0" * 64),)))


async def test_updates_overtake_a_large_file_on_a_slow_connection(server, world):
    [(_, sha256)] = world.add_asset({"big": bytes(8 * MIB)}).files
    async with bare_client(server.links["spectator"]) as slow:
        await receive(slow, Keyframe)
        await slow.send(pack(Fetch(sha256)))
        await receive(slow, Chunk)
        slow.transport.pause_reading()
        goal = world.clock + 5
        await until(lambda: world.clock >= goal)
        slow.transport.resume_reading()
        kinds = []
        while kinds.count(Chunk) < 4 * MIB // CHUNK_BYTES:
            kinds.append(type(await receive(slow, Chunk | Delta | Keyframe)))
    assert kinds.count(Delta) >= 5
    assert Keyframe not in kinds
