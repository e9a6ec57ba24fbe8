"""What a single world and a world of regions have in common, and a state folder relies on."""

from collections.abc import Callable

from oris.protocol.events import Event
from oris.server.world.journal import AnyInput, Record


class Simulation:
    epoch = 0  # Its clock never goes back.
    timeline = None  # It is no replay.

    @property
    def clock(self) -> int:
        raise NotImplementedError

    @property
    def edit_count(self) -> int:
        raise NotImplementedError

    def set_journal(self, write: Callable[[Record], None]) -> None:
        raise NotImplementedError

    def post(self, user: int, input: AnyInput) -> None:
        raise NotImplementedError

    def advance(self, fuel: int) -> bool:
        """Runs about that many micro-instructions of a cycle. True once the cycle is complete."""
        raise NotImplementedError

    def can_change(self) -> bool:
        """Whether more cycles could change or record anything, even if no flow can run."""
        raise NotImplementedError

    def run_to_boundary(self, fuel: int) -> None:
        """Completes the cycle or the input that is under way."""
        raise NotImplementedError

    def send(self, audience: int, event: Event) -> None:
        raise NotImplementedError

    def take_events(self) -> list[tuple[int, Event]]:
        raise NotImplementedError

    def save(self) -> bytes:
        """Only at rest. Raises `SnapshotError`."""
        raise NotImplementedError
