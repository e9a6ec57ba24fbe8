"""This module defines the resource budgets of a served world. `docs/sandbox.md` explains them."""

from msgspec import Struct

from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue

_GUESSED_TURN_WORK = 250  # A flow counts as this much, in a world that has yet to run a cycle.


class Budgets(Struct, frozen=True, tag="Budgets"):
    """Budgets limit what code may use. They are an input, since they change how the world runs."""

    turn: int = 10_000_000  # Micro-instructions in one turn.
    share: int = 10_000_000  # Micro-instructions in one cycle, for each user.
    memory: int = 1 << 30  # Bytes in all.
    allocation: int = 64 << 20  # Bytes in one value.
    flows: int = 50_000  # For each user.
    objects: int = 200_000  # For each user.
    text: int = 60_000  # Characters in one edit.
    cycle: int = 20_000_000  # Micro-instructions in one cycle for the world's own code, at least.

    def apply(self, env: Environment, events: EventQueue) -> None:
        state, limits, meter = env.state, env.state.limits, env.scheduler.meter
        limits.turn, limits.share, limits.heap_bytes = self.turn, self.share, self.memory
        limits.allocation, limits.flows, limits.objects = self.allocation, self.flows, self.objects
        limits.text, limits.cycle = self.text, self.cycle
        meter.peak_work = meter.peak_work or _GUESSED_TURN_WORK * len(env.flow_table.flows)
        state.next_measurement = 0  # The next allocation measures the heap, for the new limit.
        events.is_limited = True  # Output is rationed too.
