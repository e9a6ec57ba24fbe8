"""All that the server asks of a world."""

from collections.abc import Mapping
from typing import Protocol

from oris.protocol.events import Event
from oris.protocol.intents import Input
from oris.protocol.messages import Timeline
from oris.protocol.panels import Panel
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve
from oris.protocol.queries import Query
from oris.protocol.roles import Role


class ServedWorld(Protocol):
    @property
    def step_seconds(self) -> float:
        """The world time that a cycle adds. It may change."""

    @property
    def exit_status(self) -> int | None:
        """Set once the program has called `exit`."""

    @property
    def epoch(self) -> int:
        """Changes when the run jumps, after which the clock may go back and serials recur."""

    @property
    def timeline(self) -> Timeline | None:
        """Of a replay."""

    @property
    def last_user(self) -> int:
        """The highest number that has ever joined."""

    def present_users(self) -> list[int]:
        """Those who have joined and not left. The first events give each one's `Embodied`."""

    def post(self, user: int, input: Input, /) -> None:
        """Queues an input, which is applied between cycles."""

    def advance(self, fuel: int, /) -> bool:
        """Runs about `fuel` micro-instructions of a cycle. True when that cycle is complete."""

    def apply_inputs(self, fuel: int, /) -> bool:
        """As `advance`, but it only applies inputs. True when they are all applied."""

    def take_events(self) -> list[tuple[int, Event]]:
        """Each with its audience: a user's number, `HOST` or `EVERYONE`."""

    def picture(self) -> Picture:
        """Only between cycles."""

    def curves(self) -> tuple[Curve, ...]:
        """The plots, with the points of all the events taken so far."""

    def panels(self) -> Mapping[int, tuple[Panel, ...]]:
        """By user, and under `EVERYONE` for all the others. Only between cycles."""

    def answer_query(self, role: Role, query: Query, /) -> object:
        """Answers with one of `findings`, or raises `Denied`. Only between cycles."""

    def continue_jobs(self) -> bool:
        """Does a slice of an export, between cycles. True if there is more to do."""

    def asset_bytes(self, sha256: str, /) -> bytes | None: ...

    def gauges(self) -> Mapping[str, float]:
        """Measures of the world, by name, for `/metrics`."""
