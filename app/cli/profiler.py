"""This module has `oris run --profile`, which reports the functions and lines that cost most."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oris.output.terminal import tell
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.state import VmState
from oris.server.world.inspection.sampler import ProfileSampler
from oris.server.world.world import SingleWorld

_INSTRUCTION_NS = 4  # A micro-instruction takes about this long.
_TIMER_NS = 150  # Timing a call takes about this long.
_MAX_ROWS = 12
_MIN_SHARE = 0.005  # A function or a line with less of the work is left out.
_MAX_TEXT_WIDTH = 70


class _TimedProfile(ProfileSampler):
    """This profile also counts natives' real time, since their fixed costs are only estimates."""

    def __init__(self, state: VmState) -> None:
        super().__init__()
        self._state = state
        self._unpriced = 0  # Natives have taken this many micro-instructions beyond their costs.

    def call_native(
        self, flow: Flow, native: Callable[..., object], arguments: list[object]
    ) -> object:
        began = time.perf_counter_ns()
        result = native(*arguments)
        work = (time.perf_counter_ns() - began - _TIMER_NS) // _INSTRUCTION_NS
        self._unpriced += max(0, work - self._state.native_work)
        if self._unpriced >= self.period:
            self.count(flow, self._unpriced, just_ran=True)
            self._unpriced = 0
        return result


@contextmanager
def profiling(engine: SingleWorld) -> Iterator[None]:
    """Profiles the block, and prints the report at its end, even if the run is interrupted."""
    profile = _TimedProfile(engine.env.state)
    phases: Counter[str] = Counter()  # Each phase of a cycle has its CPU time, in ns.

    @contextmanager
    def timing(phase: str) -> Iterator[None]:
        began = time.process_time_ns()
        try:
            yield
        finally:
            phases[phase] += time.process_time_ns() - began

    engine.env.scheduler.meter.set_sampler(profile)
    engine.timing = timing
    try:
        with timing("all"):
            yield
    finally:
        tell("\n".join(_report(profile, phases)))


def _report(profile: ProfileSampler, phases: Counter[str]) -> Iterator[str]:
    total = max(phases.pop("all"), 1)  # Some systems' clocks tick every 16 ms.
    phases["the program's code"] = total - phases.total()
    parts = [f"{phase} {spent / total:.0%}" for phase, spent in phases.most_common()]
    yield f"{total / 1e9:.2f} s of CPU: {', '.join(parts)}"
    if not profile.total:
        yield "Too little code ran to share its time out."
        return

    def share(work: int) -> str:
        return f"{work / profile.total:6.1%}"

    threshold = _MIN_SHARE * profile.total
    yield "\n   own  with calls  function"
    for name, work in profile.with_calls.most_common(_MAX_ROWS):
        if work >= threshold:
            yield f"{share(profile.own[name])}      {share(work)}  {name}"
    lines = [(at, work) for at, work in profile.lines.most_common(_MAX_ROWS) if work >= threshold]
    places = [f"{source.path or source.name}:{line}" for (source, line), _ in lines]
    yield "\n   own  line"
    for place, ((source, line), work) in zip(places, lines, strict=True):
        text = source.text.split("\n")[line - 1].strip()
        text = text if len(text) <= _MAX_TEXT_WIDTH else f"{text[: _MAX_TEXT_WIDTH - 3]}..."
        yield f"{share(work)}  {place:{max(map(len, places))}}  {text}".rstrip()
