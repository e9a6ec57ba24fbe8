"""Helpers that the tests of all areas share."""

import asyncio
import inspect
import subprocess
import sys
import time

import oris
from oris import natives
from oris.bridges import BUNDLED_LIBRARIES
from oris.protocol.events import Failure, Output


class EventLog(list):
    """An event log stands in for a world's `report`, and keeps each event."""

    def __call__(self, event):
        self.append(event)

    @property
    def lines(self):
        return "".join(each.text for each in self if isinstance(each, Output)).splitlines()

    @property
    def failures(self):
        return [each for each in self if isinstance(each, Failure)]


def world_of(text="", seed=0):
    """A world that has loaded the text. `world.report` is its `EventLog`."""
    world = oris.World(seed, report=EventLog())
    world.parse(text)
    return world


def isolate_libraries(monkeypatch):
    """The libraries that a test registers from now on are gone when it ends."""
    for name in BUNDLED_LIBRARIES:  # Each registers only once, so that must not be undone.
        natives.find_library(name)
    monkeypatch.setattr(natives, "_libraries", dict(natives._libraries))


def command(*arguments, **options):
    """Runs `oris` as a user would."""
    line = [sys.executable, "-P", "-m", "oris", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, encoding="utf-8", **options)


def wait_until(condition, step=lambda: time.sleep(0.02), *, timeout=None, explain=str):
    """Calls `step` until `condition` returns a true value, and returns that value.

    After `timeout` seconds it fails with the text that `explain` returns. With no timeout, the
    suite's own ends a wait for what never happens.
    """
    start = time.monotonic()
    while not (result := condition()):
        assert timeout is None or time.monotonic() - start < timeout, explain()
        step()
    return result


async def until(condition, step=lambda: asyncio.sleep(0.005), *, timeout=None, explain=str):
    """Does as `wait_until` does, but awaits `step`, and `condition` if it returns a coroutine."""

    async def check():
        result = condition()
        return await result if inspect.iscoroutine(result) else result

    try:
        async with asyncio.timeout(timeout):
            while not (result := await check()):
                await step()
    except TimeoutError as error:
        error.add_note(explain())
        raise
    return result
