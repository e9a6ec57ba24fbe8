"""The server serves many spectators at once."""

import os
import resource
from contextlib import AsyncExitStack

from oris.protocol.messages import Delta
from oris.server.net import Server
from tests.server.net.fakes import bare_client, receive


async def test_a_crowd_is_not_held_to_the_open_files_that_the_process_began_with(world):
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    async with AsyncExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, usual)
        highest = max(map(int, os.listdir("/dev/fd")))  # noqa: PTH208
        resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 10, usual[1]))
        server = await stack.enter_async_context(Server(world))
        link = server.links["spectator"]
        crowd = [await stack.enter_async_context(bare_client(link)) for _ in range(30)]
        assert all([(await receive(each, Delta)).picture for each in crowd])
