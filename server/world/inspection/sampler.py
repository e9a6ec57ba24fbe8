"""This module is a sampling profiler, which attributes work to functions, lines and authors.

Work is measured in micro-instructions. A native counts as many as would take the same time.
"""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from oris.server.interp.vm.code import IDLE, Source
from oris.server.interp.vm.flow import Flow
from oris.server.scheduler.meter import Sampler

_TARGET_SAMPLES = 2000  # A long run is sampled ever more rarely, and so is hardly slowed.
_GOLDEN_RATIO = 0.6180339887498949  # Its multiples spread evenly, and never repeat.
_MAX_DEPTH = 200  # One sample looks at this many frames.


class ProfileSampler(Sampler):
    """A profile sampler estimates where work goes. The library's work goes to the calling line.

    `period` is the mean work between two samples. By function, `own` has the work done in it, and
    `with_calls` adds that of its callees.
    """

    def __init__(self, period: int = 2000) -> None:
        self.total = 0
        self.lines: Counter[tuple[Source, int]] = Counter()
        self.own: Counter[str] = Counter()
        self.with_calls: Counter[str] = Counter()
        self.authors: Counter[int] = Counter()  # By user.
        self._min_period = self.period = period
        self._sampled_work = 0
        self._jitter = 0.0  # A fixed period could fall in step with a loop.

    def sample(self, flow: Flow, excess: int) -> int:
        """Takes a sample, and returns the work until the next, from 0.5 to 1.5 periods.

        A long native may have run `excess` past the sampling point, and so count for several.
        """
        periods, over = divmod(excess, self.period)
        work = self.period * (1 + periods)
        self.count(flow, self.weigh(flow, work, excess), just_ran=excess > 0)
        self._sampled_work += work
        self.period = max(self._min_period, self._sampled_work // _TARGET_SAMPLES)
        self._jitter = (self._jitter + _GOLDEN_RATIO) % 1.0
        return max(1, round(self.period * (0.5 + self._jitter)) - over)

    def weigh(self, flow: Flow, work: int, excess: int) -> int:
        """Returns the weight of a sample that stands for so much work."""
        return work

    def call_native(
        self, flow: Flow, native: Callable[..., object], arguments: list[object]
    ) -> object:
        return native(*arguments)

    def count(self, flow: Flow, weight: int, just_ran: bool) -> None:
        """Adds `weight` to the flow's stack, at the instruction that just ran or else the next."""
        code, calls = flow.code, [*islice(flow.calls(), _MAX_DEPTH)]
        if code is IDLE:  # What has just run ended the flow, and left no line to blame.
            return
        if not just_ran:
            calls[0] = code, code.sites[min(flow.pc, len(code.sites) - 1)]
        calls = [call for call in calls if not call[1].hidden] or calls[-1:]
        code, site = calls[0]
        self.total += weight
        self.lines[site.source, site.line] += weight
        self.own[code.name] += weight
        self.authors[site.source.author] += weight
        for name in {code.name for code, _ in calls}:
            self.with_calls[name] += weight
