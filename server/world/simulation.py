"""This module has the interface of a world, whether it is single or split into regions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # A relay needs no engine, and a batch run no panels or queries.
    from oris.protocol.events import Embodied, Event
    from oris.protocol.intents import Input
    from oris.protocol.messages import Timeline
    from oris.protocol.panels import Panel
    from oris.protocol.picture import Picture
    from oris.protocol.plots import Curve
    from oris.protocol.queries import Query
    from oris.protocol.roles import Role
    from oris.server.runtime.content import ContentStore
    from oris.server.runtime.external import ExternalSource
    from oris.server.runtime.recorder import RowRecorder
    from oris.server.world.input.queue import InputQueue
    from oris.server.world.journal import AnyInput, Record

SideEffect = Callable[[], None]  # It starts a blocking call.


class ServedWorld(Protocol):
    """A served world is the part of a `Simulation` that a server uses.

    A replay and a relay offer only this part. Pictures, panels, queries and jobs may be asked for
    only between cycles.
    """

    @property
    def step_seconds(self) -> float:
        """Returns the world time that a cycle adds, which the program may change."""

    @property
    def exit_status(self) -> int | None:
        """Returns None until the program calls `exit`."""

    @property
    def epoch(self) -> int:
        """Counts the jumps, such as seeks, after which the clock may go back and ids be reused."""
        return 0

    @property
    def timeline(self) -> Timeline | None:
        """Returns the cycles that a replay can seek to. A live world has none."""
        return None

    @property
    def last_user(self) -> int:
        """Returns the highest number of any user who has ever joined."""

    def present_users(self) -> list[int]:
        """Returns the users who have joined and not left.

        When a server starts, the first events include an `Embodied` for each of them.
        """

    def post(self, user: int, input: Input, /) -> None:
        """Queues an input, which is applied between cycles."""

    def apply_inputs(self, fuel: int, /) -> bool:
        """Spends about `fuel` micro-instructions on queued inputs. Says whether all are applied."""

    def advance(self, fuel: int, /) -> bool:
        """Spends about `fuel` on the inputs and then a cycle. Says whether the cycle is over."""

    def take_events(self) -> list[tuple[int, Event]]:
        """Returns the new events, each with its audience: a user, `HOST` or `EVERYONE`."""

    def picture(self) -> Picture: ...

    def curves(self) -> tuple[Curve, ...]:
        """Returns the plots, with the points of all the events that have been taken."""

    def panels(self) -> Mapping[int, tuple[Panel, ...]]:
        """Returns the panels by user. Users who are not listed see those of `EVERYONE`."""

    def answer_query(self, role: Role, query: Query, /) -> object:
        """Returns the query's result, or raises `Denied`."""

    def continue_jobs(self) -> bool:
        """Does a slice of the background jobs, such as exports, and says whether any is left."""

    def asset_bytes(self, sha256: str, /) -> bytes | None: ...

    def gauges(self) -> Mapping[str, float]:
        """Returns the world's measures by name, for `/metrics`."""


class Simulation(ServedWorld, Protocol):
    """A simulation is a whole world: a `SingleWorld`, or a `SplitWorld` of regions.

    It is a pure function of its seed and its inputs, however the fuel cuts up its work.
    """

    inputs: InputQueue
    recorder: RowRecorder
    content: ContentStore
    can_fork: bool  # A forked copy of this process could save the world.

    @property
    def clock(self) -> int: ...

    @property
    def edit_count(self) -> int: ...

    @property
    def failure_count(self) -> int: ...

    @property
    def is_at_boundary(self) -> bool:
        """Says whether the world is between two cycles, with no input half applied."""

    def advance_many(self, fuel: int, last: int, needs_flows: bool) -> bool:
        """Does what `advance` does, but may go on to later cycles, up to the `last`.

        It stops after a cycle that leaves a blocking call, or an event other than text or a plot.
        With `needs_flows` it also stops once no flow can run. In mid-cycle it only ends that one.
        """
        return self.advance(fuel)

    def run_to_boundary(self, fuel: int) -> None:
        """Completes the cycle or the inputs that are under way."""

    def post(self, user: int, input: AnyInput, /) -> None:
        """Queues an input, which may also be one that only the server makes."""

    def send(self, audience: int, event: Event) -> None:
        """Adds an event to those that `take_events` returns."""

    def embodiment(self, user: int) -> Embodied:
        """Returns the names of a user's avatar, and of the agent that they have taken over."""

    def sources(self) -> dict[str, str]:
        """Returns the texts of the world's own files as they were last applied, by path."""

    def refused_includes(self) -> set[str]:
        """Returns the paths that refused edits have included, which hot reload must watch too."""

    def can_run_again(self) -> bool:
        """Says whether any flow can run again with no more input."""

    def can_change(self) -> bool:
        """Says whether more cycles could change or record anything, even if no flow can run."""

    def exits_at_cycle_end(self) -> bool:
        """Says whether `onCycleEnd`, or a function that it may call, names `exit`."""

    def reopen(self) -> None:
        """Drops what `exit` cut short, so that inputs can run code again. No cycle follows."""

    def finish(self) -> None:
        """Has the next `apply_inputs` run `onRunEnd`."""

    def set_journal(
        self, write: Callable[[Record], None], defer: Callable[[SideEffect], None]
    ) -> None:
        """Passes `write` each input and answer, and `defer` each blocking call to be started."""

    def go_live(self, source: ExternalSource) -> None:
        """Connects a world that was loaded, restored or replayed to the real clock and files."""

    def digest(self) -> str:
        """Returns a hash of the state, which is the same wherever the same run is repeated."""

    def save(self) -> bytes:
        """Returns a snapshot of a world that is at a boundary. Raises `SnapshotError`."""

    def close(self) -> None:
        """Frees what the world holds in other processes."""
