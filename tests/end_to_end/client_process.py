"""A real `oris join`, with an X server and a sound server of its own, in a real served world."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import numpy as np

import oris
from oris.server.net import Server
from tests.support import EventLog, until

RATE = 16_000
TIMEOUT_SECONDS = 100


@contextmanager
def running(*line, **options):
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


async def run(environment, *line, given=None):
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*line, env=environment, stdin=pipe, stdout=pipe)
    output, _ = await process.communicate(given)
    assert process.returncode == 0, line
    return output.decode()


class ClientProcess:
    """A client process is driven from outside. `host` is another user, who queries the world."""

    def __init__(self, environment, host, client):
        self.environment, self.host, self._client = environment, host, client

    async def do(self, words):
        return await run(self.environment, "xdotool", *words.split())

    async def until(self, condition):
        """Waits until the condition, an oRis expression or a coroutine function, holds."""

        async def pause():
            assert self._client.poll() is None
            await asyncio.sleep(0.1)

        check = partial(self.host.eval, condition) if isinstance(condition, str) else condition
        await until(check, pause, timeout=TIMEOUT_SECONDS)

    async def takes_keys(self):
        await self.do("key x")
        return await self.host.eval("keyed")

    async def open_microphones(self):
        listed = await run(self.environment, "pactl", "list", "short", "source-outputs")
        return len(listed.splitlines())

    async def microphone_is(self, is_open):
        async def is_so():
            return await self.open_microphones() == is_open

        await self.until(is_so)

    async def speak(self, samples, rate):
        options = "--device=room", "--channels=1", f"--rate={rate}", "--latency-msec=200"
        await run(self.environment, "pacat", *options, given=samples + bytes(rate))

    @asynccontextmanager
    async def loudspeakers(self):
        """Gives a way to wait for a quarter second of sound, left and right, that is as wanted."""
        options = "--device=speakers.monitor", "--format=float32le", f"--rate={RATE}"
        recorder = await asyncio.create_subprocess_exec(
            "parec", *options, "--latency-msec=100", env=self.environment, stdout=subprocess.PIPE
        )

        async def hear(wanted):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while self._client.poll() is None:
                    data = await recorder.stdout.readexactly(RATE // 4 * 8)
                    if wanted(block := np.frombuffer(data, "<f4").reshape(-1, 2)):
                        return block
            raise AssertionError("the client has ended")

        try:
            yield hear
        finally:
            recorder.terminate()
            await recorder.communicate()


@asynccontextmanager
async def joined_client(folder, environment, settings="", cycles=0):
    """Joins the world `a.ors` as Avatar.1, after it has run that many cycles."""
    (folder / "devices.toml").write_text(settings)
    environment = {**os.environ, **environment, "ORIS_DEVICES": str(folder / "devices.toml")}
    world = oris.World.open(folder / "a.ors", report=EventLog())
    world.parse("bool keyed; class Avatar { void onKey(string key, bool down) { keyed = true; } }")
    world.step(cycles)
    async with (
        Server(world.engine) as server,
        oris.connect(server.links["host"], avatar=False) as host,
    ):
        line = sys.executable, "-P", "-m", "oris", "join", server.links["actor"], "--name", "Ada"
        with running(*line, env=environment) as process:
            client = ClientProcess(environment, host, process)
            # A small window leaves the processor to the rest.
            await client.do(
                "search --sync --onlyvisible --name oris windowsize 400 240 windowfocus"
            )
            await client.until(client.takes_keys)
            yield client
