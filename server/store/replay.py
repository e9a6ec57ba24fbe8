"""A recording, served as if it were a live world. Nothing that a user sends can change it."""

from collections.abc import Iterator

from oris.protocol import intents
from oris.protocol.events import EVERYONE, HOST, Answer, Embodied, Event, Notice
from oris.protocol.messages import Timeline
from oris.protocol.panels import Panel
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve
from oris.protocol.queries import Query
from oris.protocol.roles import REPLAY_DENIAL, Role
from oris.server.library.plugins.registry import Plugins
from oris.server.store.folder import StateFolder
from oris.server.store.player import JournalPlayer
from oris.server.store.segment import StoreError


class Replay:
    exit_status = None
    last_user = 0

    def __init__(self, folder: StateFolder, plugins: Plugins, clock: int | None) -> None:
        self._folder = folder
        self._plugins = plugins
        self._events: list[tuple[int, Event]] = []
        self._seekers: list[tuple[int, int]] = []  # Each user and request that awaits the target.
        self.epoch = 0
        self._seek(clock)
        segments = folder.segments()
        first = next(each.clock for each in segments if each.snapshot.exists())
        self.timeline = Timeline(first, segments[-1].read().end)

    def _seek(self, clock: int | None) -> None:
        self._player = JournalPlayer(self._folder, self._plugins, clock)
        self._course: Iterator[bool] | None = self._player.play()
        self._target: int | None = clock or 0
        self._is_at_rest = False

    @property
    def clock(self) -> int:
        return self._player.world.clock

    @property
    def step_seconds(self) -> float:
        return self._player.world.step_seconds

    def post(self, user: int, input: intents.Input) -> None:
        if isinstance(input, intents.Join):
            self._events.append((user, Embodied(None)))
        elif isinstance(input, intents.Seek):
            try:
                self._seek(max(input.clock, 0))
                self._seekers.append((user, input.request))
            except StoreError as error:
                self._events.append((user, Answer(input.request, denial=str(error))))
        elif request := getattr(input, "request", 0):
            self._events.append((user, Answer(request, denial=REPLAY_DENIAL)))

    def apply_inputs(self, fuel: int) -> bool:
        """Works towards the cycle that was sought."""
        if not self._is_at_rest or self._target is not None:
            self._play_on()
        return self._is_at_rest and self._target is None

    def advance(self, fuel: int) -> bool:
        self._play_on()
        return self._is_at_rest and self._target is None

    def _play_on(self) -> None:
        before = self._player.world
        reached = self._next_slice()
        self.epoch += self._player.world is not before  # It has jumped over a break.
        self._is_at_rest = reached is not False
        # What was for a user of that time is not for whoever has their number now.
        heard = [each for each in self._player.world.take_events() if each[0] in (EVERYONE, HOST)]
        self._events += [(HOST, Notice(note)) for note in self._player.notes]
        self._player.notes.clear()
        if self._target is None:
            self._events += heard
        elif self._is_at_rest and (self.clock >= self._target or self._course is None):
            self._target = None
            self.epoch += 1
            self._events += [(user, Answer(request, self.clock)) for user, request in self._seekers]
            self._seekers.clear()

    def _next_slice(self) -> bool | None:
        """As `Player.play` yields, or None at the end."""
        if self._course is None:
            return None
        try:
            return next(self._course)
        except StoreError as error:
            self._events.append((HOST, Notice(str(error))))
        except StopIteration:
            pass
        self._course = None
        self._events.append((EVERYONE, Notice(f"the recording ends at cycle {self.clock}")))
        return None

    def take_events(self) -> list[tuple[int, Event]]:
        events, self._events = self._events, []
        return events

    def picture(self) -> Picture:
        return self._player.world.picture()

    def curves(self) -> tuple[Curve, ...]:
        return self._player.world.curves()

    def panels(self) -> dict[int, tuple[Panel, ...]]:
        """What was for a user of that time is not for whoever has their number now."""
        return {EVERYONE: self._player.world.panels()[EVERYONE]}

    def answer_query(self, role: Role, query: Query) -> object:
        return self._player.world.answer_query(role, query)

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self._player.world.asset_bytes(sha256)

    def continue_jobs(self) -> bool:
        return False

    def present_users(self) -> list[int]:
        return []

    def gauges(self) -> dict[str, float]:
        return self._player.world.gauges()
