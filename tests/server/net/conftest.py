import pytest

from oris.server.net import Server
from tests.server.net.fakes import FakeWorld


@pytest.fixture(autouse=True)
def own_cache(cache_folder):
    """Gives every test here a cache of its own."""


@pytest.fixture
def world():
    return FakeWorld()


@pytest.fixture
def reported():
    return []


@pytest.fixture
async def server(world, reported):
    async with Server(world, report=reported.append) as server:
        yield server
