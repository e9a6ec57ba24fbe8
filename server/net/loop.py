"""This module is the server's main loop, which runs a world against the physical clock."""

import asyncio
import math
from collections.abc import Callable

from oris.protocol.events import Event
from oris.protocol.messages import Pace
from oris.server.interp import FUEL
from oris.server.net.broadcaster import AddressedEvents, Broadcaster
from oris.server.net.metrics import Metrics
from oris.server.net.pacing import UPDATE_SECONDS, Pacer
from oris.server.net.panel_sync import PanelSync
from oris.server.net.query_queue import QueryQueue
from oris.server.net.slots import UserSlots
from oris.server.world.simulation import ServedWorld

# The longest gap between two updates while no cycle runs and nobody does anything.
PAUSED_UPDATE_SECONDS = 0.1
IDLE_UPDATE_SECONDS = 1.0

_SOON_SECONDS = 1.5 * UPDATE_SECONDS  # Inputs wait for a cycle that is no further off than this.


class ServerLoop:
    """The server loop runs fixed-timestep cycles (ticks) at the pace that the host sets.

    Between cycles it answers queries and publishes updates. It gives the world its fuel in slices,
    so that a long cycle never blocks the sockets.
    """

    def __init__(
        self,
        world: ServedWorld,
        slots: UserSlots,
        metrics: Metrics,
        report: Callable[[Event], None],
        pace: Pace,
    ) -> None:
        self.pace = pace
        self.queries = QueryQueue(world)
        self._world = world
        self._slots = slots
        self._broadcaster = Broadcaster(world, slots, report)
        self._panels = PanelSync(world, slots)
        self._metrics = metrics
        self._pacer = Pacer(-math.inf)
        self._updated_at = -math.inf
        self._steps_left = 0  # The cycles that the host has asked for with `Step`, and not yet got.
        self._on_paused: list[Callable[[], None]] = []  # They are called once those are shown.
        self._stopping = False

    async def run(self) -> None:
        """Runs until `stop` is called, or until the program exits."""
        self._updated_at = _now()
        self._pacer = Pacer(_now())
        while self._is_running():
            self.queries.process()
            wait = math.inf if self.pace.paused else self._pacer.cycle_due - _now()
            if self._steps_left or wait <= 0:
                await self._cycle()
            elif wait <= _SOON_SECONDS:
                await asyncio.sleep(wait)
            else:
                await self._idle()
        # There is no last picture, since a cycle may be unfinished.
        self._broadcaster.publish(None, self._world.take_events())

    def stop(self) -> None:
        self._stopping = True

    def pause(self, then: Callable[[], None]) -> None:
        """Pauses, and calls `then` once users have been sent the last cycle that runs."""
        self._steps_left = 0
        self.step(0, then)

    def step(self, cycles: int, then: Callable[[], None]) -> None:
        """Pauses, runs that many more cycles, and calls `then` once users have been sent them."""
        self._set_pace(Pace(paused=True, speed=self.pace.speed))
        self._steps_left += cycles
        self._on_paused.append(then)

    def resume(self) -> None:
        if self.pace.paused:
            self._pacer, self._steps_left = Pacer(_now()), 0
        self._set_pace(Pace(paused=False, speed=self.pace.speed))

    def set_speed(self, factor: float) -> None:
        self._pacer.rescale_wait(self.pace.speed / factor, _now())
        self._set_pace(Pace(self.pace.paused, factor))

    def _set_pace(self, pace: Pace) -> None:
        self.pace = pace
        self._slots.broadcast(pace)

    def seconds_since_update(self) -> float:
        return _now() - self._updated_at

    def _is_running(self) -> bool:
        return self._world.exit_status is None and not self._stopping

    async def _cycle(self) -> None:
        """Runs one cycle, which is a step that the host asked for or else is due by the pacer."""
        is_step, began = self._steps_left > 0, _now()
        completed = await self._run_to_completion(self._world.advance)
        self._metrics.cycle_seconds.observe(_now() - began)
        if completed and is_step:
            self._steps_left = max(0, self._steps_left - 1)
            self._publish_if(not self._steps_left or self.seconds_since_update() >= UPDATE_SECONDS)
        elif completed:
            show = self._pacer.end_cycle(self._world.step_seconds / self.pace.speed, _now())
            self._publish_if(show)
        await asyncio.sleep(0)

    async def _idle(self) -> None:
        """Applies and shows inputs while no cycle is near, so that edits and joins still work."""
        if await self._run_to_completion(self._world.apply_inputs):
            events = self._world.take_events()
            max_gap = PAUSED_UPDATE_SECONDS if self.pace.paused else IDLE_UPDATE_SECONDS
            overdue = self.seconds_since_update() >= max_gap
            self._publish_if(bool(events or self._slots.has_activity or overdue), events)
            await asyncio.sleep(UPDATE_SECONDS)

    async def _run_to_completion(self, work: Callable[[int], bool]) -> bool:
        """Does the work in slices. Returns False if the server stopped in the middle of it."""
        while not work(FUEL):
            await asyncio.sleep(0)
            if not self._is_running():
                return False
        return True

    def _publish_if(self, is_due: bool, taken: AddressedEvents = ()) -> None:
        """Publishes an update if one is due, a pause awaits one, or the program has exited.

        `taken` has the events that the caller has already taken from the world.
        """
        awaited = self._on_paused and not self._steps_left
        if not (is_due or awaited or self._world.exit_status is not None):
            return
        self._publish(taken)
        self._updated_at = _now()
        if awaited:
            for callback in self._on_paused:
                callback()
            self._on_paused.clear()

    def _publish(self, taken: AddressedEvents = ()) -> None:
        picture = self._world.picture() if any(slot.outbox for slot in self._slots) else None
        events = [*taken, *self._world.take_events()]
        if picture is not None:
            self._panels.refresh(events)
        self._broadcaster.publish(picture, events)
        self._metrics.updates.inc()


def _now() -> float:
    return asyncio.get_running_loop().time()
