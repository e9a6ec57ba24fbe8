"""This module serves a recorded world as if it were live, for `oris replay --serve`."""

from collections.abc import Iterator

from oris.protocol import intents
from oris.protocol.events import EVERYONE, HOST, Answer, Embodied, Event, Notice
from oris.protocol.messages import Timeline
from oris.protocol.panels import Panel
from oris.protocol.roles import REPLAY_DENIAL
from oris.server.library.plugins.registry import Plugins
from oris.server.store.folder import StateFolder
from oris.server.store.player import JournalPlayer
from oris.server.store.proxy import WorldProxy
from oris.server.store.segment import StoreError


class Replay(WorldProxy):
    """A replay lets users watch, inspect and seek in a recording. Nothing they send changes it.

    Events and panels that were for one user are withheld, since their number may be a viewer's now.

    `_target` is the cycle that a seek is heading for, or None once it is there. `_slices` is the
    player's `play()`, or None at the end of the recording.
    """

    exit_status = None
    epoch = last_user = 0
    timeline: Timeline | None = None

    def __init__(self, folder: StateFolder, plugins: Plugins, clock: int | None) -> None:
        self._folder, self._plugins = folder, plugins
        self._events: list[tuple[int, Event]] = []
        self._seekers: list[tuple[int, int]] = []  # Unanswered seeks, as (user, request).
        self._seek(clock)
        segments = folder.segments()
        first = next(each.clock for each in segments if each.snapshot.exists())
        self.timeline = Timeline(first, segments[-1].read().end)

    def _seek(self, clock: int | None) -> None:
        """Starts again from the last snapshot before that cycle, which becomes the target."""
        self._player = JournalPlayer(self._folder, self._plugins, clock)
        self.simulation = self._player.world
        self._slices: Iterator[bool] | None = self._player.play()
        self._target: int | None = clock or 0
        self._is_at_boundary = False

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
        """Works towards the cycle that was sought, if any was."""
        return (self._is_at_boundary and self._target is None) or self.advance(fuel)

    def advance(self, fuel: int) -> bool:
        self._is_at_boundary = self._play_slice()
        world = self._player.world
        if world is not self.simulation:  # The player has switched to a snapshot.
            self.epoch += 1
        self.simulation = world
        public = [(user, event) for user, event in world.take_events() if user in (EVERYONE, HOST)]
        self._events += [(HOST, Notice(note)) for note in self._player.notes]
        self._player.notes.clear()
        if self._target is None:
            self._events += public
        elif self._is_at_boundary and (world.clock >= self._target or self._slices is None):
            self._target = None
            self.epoch += 1
            self._events += [(user, Answer(each, world.clock)) for user, each in self._seekers]
            self._seekers.clear()
        return self._is_at_boundary and self._target is None

    def _play_slice(self) -> bool:
        """Plays one slice, and says whether it has ended a cycle or the recording."""
        if self._slices is None:
            return True
        try:
            return next(self._slices)
        except StoreError as error:
            self._events.append((HOST, Notice(str(error))))
        except StopIteration:
            pass
        self._slices, clock = None, self._player.world.clock
        self._events.append((EVERYONE, Notice(f"the recording ends at cycle {clock}")))
        return True

    def take_events(self) -> list[tuple[int, Event]]:
        events, self._events = self._events, []
        return events

    def panels(self) -> dict[int, tuple[Panel, ...]]:
        return {EVERYONE: self.simulation.panels()[EVERYONE]}

    def continue_jobs(self) -> bool:
        return False

    def present_users(self) -> list[int]:
        return []
