"""This module has `oris run --profile`, which reports the functions and lines that cost most."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oris.output.terminal import tell
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.routine import Routine
from oris.server.runtime.environment import Environment
from oris.server.world.inspection.sampler import ProfileSampler
from oris.server.world.world import SingleWorld

_PERIOD = 20_000  # A shorter interval would be mostly the time that it takes to stop and go on.
_WORK_NS = 2.5  # A micro-instruction takes about this long in a native or in the interpreter,
_COMPILED_WORK_NS = 0.4  # and this long in machine code.
_MAX_SLOWNESS = 20  # An interval that is slower than that by more has met a pause of the process.
_PYTHON_CALL_NS = 1000  # Calling a native in Python takes about this long, besides its body.
_MAX_ROWS = 12
_MIN_SHARE = 0.005  # A function or a line with less of the time is left out.
_MAX_TEXT_WIDTH = 70


class TimedProfile(ProfileSampler):
    """A timed profile weighs code by its real time in nanoseconds, of which a price is a guess.

    A native in Python is timed at each call. All else is sampled by its work, and a sample is then
    scaled by how long the interval before it really took.
    """

    def __init__(self, env: Environment) -> None:
        super().__init__(_PERIOD)
        self.phases: Counter[str] = Counter()  # Each has the CPU time of work that is not code's.
        self._env = env
        self._python_ns = 0  # Natives in Python have taken this long since one was counted.
        self._begin_interval(1)

    def _begin_interval(self, work: int) -> None:
        self._interval, self._executed = work, self._env.scheduler.executed
        self._began = time.perf_counter_ns()  # Whatever is timed apart moves this on.

    def sample(self, flow: Flow, excess: int) -> int:
        self._begin_interval(super().sample(flow, excess))
        return self._interval

    def weigh(self, flow: Flow, work: int, excess: int) -> int:
        elapsed = time.perf_counter_ns() - self._began
        is_compiled = flow.frame is not None and flow.frame.routine.routine_slot != 0
        step_ns = _COMPILED_WORK_NS if is_compiled else _WORK_NS
        steps = min(self._env.scheduler.executed - self._executed, self._interval + excess)
        expected = steps * step_ns + (self._interval + excess - steps) * _WORK_NS
        slowness = min(max(elapsed, 0) / expected, _MAX_SLOWNESS)
        return round(work * (_WORK_NS if excess else step_ns) * slowness)

    def call_native(
        self, flow: Flow, native: Callable[..., object], arguments: list[object]
    ) -> object:
        began = time.perf_counter_ns()
        try:
            return native(*arguments)
        finally:
            self._python_ns += time.perf_counter_ns() - began + _PYTHON_CALL_NS
            self._env.scheduler.meter.until_sample += self._env.state.native_work  # It is timed.
            if self._python_ns >= self.period * _WORK_NS:
                self.count(flow, self._python_ns, just_ran=True)
                self._python_ns = 0
            self._began += time.perf_counter_ns() - began + _PYTHON_CALL_NS

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Times the block as a phase, for which no sample is blamed."""
        began, cpu_began = time.perf_counter_ns(), time.process_time_ns()
        try:
            yield
        finally:
            self.phases[phase] += time.process_time_ns() - cpu_began
            self._began += time.perf_counter_ns() - began


@contextmanager
def profiling(engine: SingleWorld) -> Iterator[None]:
    """Profiles the block, and prints the report at its end, even if the run is interrupted."""
    profile, routines = TimedProfile(engine.env), engine.env.state.routines
    on_hot, began = routines.on_hot, time.process_time_ns()

    def compile_timed(routine: Routine) -> None:
        with profile.timing("compiling"):
            on_hot(routine)

    engine.env.scheduler.meter.set_sampler(profile)
    engine.timing, routines.on_hot = profile.timing, compile_timed
    try:
        yield
    finally:
        tell("\n".join(_report(profile, time.process_time_ns() - began)))


def _report(profile: TimedProfile, cpu_ns: int) -> Iterator[str]:
    total, phases = max(cpu_ns, 1), profile.phases  # Some systems' clocks tick every 16 ms.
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
