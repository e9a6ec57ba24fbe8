"""This module defines the resource budgets of a served world. `docs/sandbox.md` explains them."""

from msgspec import Struct

from oris.server.interp.vm.state import VmState
from oris.server.runtime.event_queue import EventQueue


class Budgets(Struct, frozen=True, tag="Budgets"):
    """Budgets limit what code may use. They are an input, since they change how the world runs."""

    turn: int = 10_000_000  # Micro-instructions in one turn.
    share: int = 10_000_000  # Micro-instructions in one cycle, for each user.
    memory: int = 1 << 30  # Bytes in all.
    allocation: int = 64 << 20  # Bytes in one value.
    flows: int = 50_000  # For each user.
    objects: int = 200_000  # For each user.
    text: int = 60_000  # Characters in one edit.

    def apply(self, state: VmState, events: EventQueue) -> None:
        limits = state.limits
        limits.turn, limits.share, limits.heap_bytes = self.turn, self.share, self.memory
        limits.allocation, limits.flows, limits.objects = self.allocation, self.flows, self.objects
        limits.text = self.text
        state.next_measurement = 0  # The next allocation measures the heap, for the new limit.
        events.is_limited = True  # Output is rationed too.
