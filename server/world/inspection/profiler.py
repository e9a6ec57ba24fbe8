"""This module answers the profile query: which functions and authors use the cycle."""

from collections import Counter

from oris.protocol import findings
from oris.protocol.findings import Share
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.flow import Flow
from oris.server.runtime.budget_enforcer import START_BLOCK_PREFIX
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory
from oris.server.runtime.subsystems import Subsystem
from oris.server.world.edits.definitions import by_full_name
from oris.server.world.edits.source_text import lines_of
from oris.server.world.inspection.sampler import ProfileSampler

_MIN_WINDOW = 30  # Cycles.
_MAX_WINDOW = 300
_MAX_SHARES = 30  # A profile lists this many functions, and this many authors.


class _Window(ProfileSampler):
    """A window samples a limited number of cycles, so that sampling stops when nobody is asking."""

    def __init__(self, env: Environment) -> None:
        super().__init__()
        self._env = env
        self._first_cycle = env.clock.cycle
        env.scheduler.meter.set_sampler(self)

    @property
    def age(self) -> int:
        return int(self._env.clock.cycle - self._first_cycle)

    def sample(self, flow: Flow, excess: int) -> int:
        if self.age <= _MAX_WINDOW:
            return super().sample(flow, excess)
        self._env.scheduler.meter.set_sampler(None)
        return UNLIMITED  # No next sample is due.


class Profiler(Subsystem):
    """The profiler samples a running world in successive windows, while it keeps being asked."""

    def __init__(self, env: Environment, history: EditHistory) -> None:
        self._env = env
        self._history = history
        self._window: _Window | None = None
        self._last: findings.Profile | None = None

    def profile(self) -> findings.Profile:
        """Returns the profile of the last window that was long enough, or else of the first."""
        window = self._window = self._window or _Window(self._env)
        if window.age >= _MIN_WINDOW:
            self._last, self._window = self._shares(window), _Window(self._env)
        return self._last or self._shares(window)

    def _shares(self, window: _Window) -> findings.Profile:
        """Returns each function's and author's fraction of the work, with a function's top line."""
        name_of = self._history.name_of
        definitions, functions = by_full_name(self._env.program), []
        for name, work in window.own.most_common(_MAX_SHARES):
            share = Share(name, work / window.total)
            for definition in definitions.get(name.removeprefix(START_BLOCK_PREFIX), [])[-1:]:
                source, lines = definition.node.span.source, lines_of(definition)
                line = max(lines, key=lambda line: window.lines[source, line])
                share = Share(name, share.fraction, name_of(source.author), source.name, line)
            functions.append(share)
        by_name: Counter[str] = Counter()  # A person has a new number at each visit.
        for user, work in window.authors.most_common(_MAX_SHARES):
            by_name[name_of(user)] += work
        authors = [Share(name, work / window.total) for name, work in by_name.most_common()]
        cycles = min(window.age, _MAX_WINDOW)
        return findings.Profile(cycles, window.total / max(cycles, 1), (*functions,), (*authors,))
