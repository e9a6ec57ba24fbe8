"""This module has a world with bridges, for tests to drive."""

import os
from functools import partial

import oris
from tests.support import EventLog, wait_until


class BridgedWorld:
    def __init__(self, *allowed, include=None):
        self.allowed = allowed
        self.heard = EventLog()
        self.world = oris.World(report=self.heard).allow(*allowed)
        for name in include or [each.partition("=")[0] for each in allowed]:
            self.world.parse(f'include "{name}.ors";')
        # It keeps the cycles coming, so that no step waits for a call that never returns.
        self.world.parse("int flow; int ticks; start { while (true) { ticks++; yield(); } }")

    def begin(self, statements):
        """Starts a flow, and gives its number."""
        self.world.parse(f"execute {{ flow = start {{ {statements} }}; }}")
        return self.world.eval("flow")

    def until(self, condition):
        """Steps the world until the condition, an oRis expression or a function, holds."""
        check = partial(self.world.eval, condition) if isinstance(condition, str) else condition
        wait_until(check, self.world.step, timeout=60, explain=lambda: f"{condition}: {self.heard}")

    def _finish(self, statements):
        self.heard.clear()
        self.until(f"!isFlowAlive({self.begin(statements)})")

    def lines(self, statements):
        """What they print, in a flow that must not fail."""
        self._finish(statements)
        assert self.heard.failures == []
        return self.heard.lines

    def error(self, statements):
        self._finish(statements)
        (failure,) = self.heard.failures
        return failure.message

    def kill(self, flow):
        self.world.eval(f"killFlow({flow})")

    def restart(self):
        self.world.save("saved.world")
        self.world.close()
        self.heard.clear()
        self.world = oris.World.load("saved.world", report=self.heard).allow(*self.allowed)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
