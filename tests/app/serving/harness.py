"""This module serves a world's folder as `oris serve` does, but lets a test step it."""

import asyncio
import itertools
import os

from oris.server.store import StateFolder
from oris.server.world.budgets import Budgets
from oris.serving.config import WorldOptions
from oris.serving.hosted_world import HostedWorld
from tests.server.world.harness import WorldHarness

_SECONDS = itertools.count(1_700_000_000)


def save(path, contents):
    """Saves by renaming, as many editors do. Each save has a time of its own on any disk."""
    draft = path.with_suffix(".new")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    os.utime(draft, (moment := next(_SECONDS), moment))
    draft.replace(path)


async def watched(hosted, harness, *saves):
    """Lets the watcher see each file in turn."""
    task = asyncio.create_task(hosted.watcher.watch())
    for each in (None, *saves):
        if each:
            save(*each)
        for _ in range(5):
            await asyncio.sleep(0)
            harness.step()
    assert task.cancel()


class ServedFolder:
    """A served folder holds a world with one source, `model.ors`, and its state folder."""

    def __init__(self, path, regions=""):
        self.path = path
        self.state = StateFolder(path / "state")
        self.hosted = None
        self._regions = regions
        self.describe()

    def describe(self, more=""):
        space = '<space width="100" height="100"/>'
        text = f'<world>{space}{self._regions}<source file="model.ors"/>{more}</world>'
        self.write({"world.xml": text})

    def write(self, files):
        for name, contents in files.items():
            save(self.path / name, contents)

    def start(self, text=None, allow=(), allow_read=(), settings=None):
        """Stops the server that runs, if one does, and gives the new one's harness."""
        self.stop()
        if text is not None:
            self.write({"model.ors": text})
        options = WorldOptions((str(self.path / "world.xml"),), None, settings or {}, allow_read)
        hosted = HostedWorld(self.state, allow)
        hosted.open(options, False, Budgets())
        self.hosted, self.harness = hosted, WorldHarness(hosted.world)
        self.harness.eval("0")  # It applies what the start has posted.
        return self.harness

    def stop(self):
        if hosted := self.hosted:
            self.hosted = None
            hosted.close()
            if hasattr(hosted.simulation, "systems"):
                hosted.simulation.systems.external.source.close()

    def kill(self):
        world, self.hosted = self.hosted.world, None
        if world._background:
            world._background.is_done(wait=True)
        world._writer.close()

    async def watch(self, *saves):
        """Each save is a name and its contents."""
        await watched(
            self.hosted, self.harness, *((self.path / name, each) for name, each in saves)
        )
