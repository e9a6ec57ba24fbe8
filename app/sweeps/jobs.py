"""This module does one run of a sweep, and has the interface of whatever does many.

All that crosses that interface is plain data, since runs are done in other processes.
"""

import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from oris import natives
from oris.common.errors import OrisError
from oris.loader import load_spec, locate
from oris.protocol.errors import describe_failure
from oris.protocol.events import Event, Failure
from oris.server.world.loading.spec import WorldSpec
from oris.sweeps.file_tracker import FileTracker
from oris.sweeps.grid import SweepJob
from oris.sweeps.inputs import (
    InputRecorder,
    hash_file,
    python_files,
    recording_source,
    relative_name,
)
from oris.system.external import SystemSource
from oris.world import World

_MAX_CAUSE_LENGTH = 2000  # An outcome keeps this much of its error's text.


class Experiment(Struct, frozen=True):
    """An experiment is what all the runs of a sweep share.

    Its fields are WORLD, `--set`, `--cycles`, `--allow-read`, `--plugin` and `--allow`, as given.
    """

    world: tuple[str, ...]
    settings: dict[str, str]
    cycles: int | None
    allow_read: tuple[str, ...]
    plugins: tuple[str, ...]
    bridges: tuple[str, ...]

    def folder(self) -> Path:
        return locate(self.world[0]).parent


class TimeLimit(Struct, frozen=True):
    """A time limit says how long a run, or each cycle, may take before the run counts as hung."""

    seconds: float
    is_for_each_cycle: bool

    def __str__(self) -> str:
        return f"{'a cycle' if self.is_for_each_cycle else 'it'} took over {self.seconds:g} s"


class JobOutcome(Struct, frozen=True, array_like=True):
    """An outcome says how one run ended, and what it gave to `result`.

    A run has "failed" if its world was refused or went wrong, "hung" if it passed the time limit,
    and "crashed" if its process died. `cause` has the details. `lost_settings` has a message for
    each setting that the program overwrote before it had read it.
    """

    number: int
    status: Literal["ok", "failed", "hung", "crashed"]
    cause: str = ""
    results: dict[str, bool | int | float | str] = {}
    inputs: list[tuple[str, str]] = []  # The run read these files, which then had these hashes.
    lost_settings: dict[str, str] = {}

    @classmethod
    def refused(cls, number: int, error: OrisError) -> "JobOutcome":
        return cls(number, "failed", str(error)[:_MAX_CAUSE_LENGTH])


class JobRunner(Protocol):
    """A runner does a sweep's jobs, on this machine or on a cluster."""

    def __call__(
        self, experiment: Experiment, jobs: Iterable[SweepJob], limit: TimeLimit
    ) -> Generator[list[JobOutcome], None, None]:
        """Yields one outcome for each job, in any order, whatever becomes of the job.

        It yields the new outcomes at least once a second. Closing it ends all its work.
        """


def run_job(
    experiment: Experiment, job: SweepJob, record: InputRecorder, on_progress: Callable[[], None]
) -> JobOutcome:
    """Runs a job as `oris run` would. The process must be fresh, since a plug-in may keep state."""
    tracker = FileTracker(experiment.folder(), record)

    def prepare() -> tuple[WorldSpec, SystemSource]:
        if experiment.plugins:
            tracker.watch_python([Path(), experiment.folder(), *map(Path, experiment.allow_read)])
        _load_plugins(experiment, record)
        spec, external = load_job(experiment, job, record)
        external.note_file = tracker.note
        return spec, external

    outcome = run_world(job.number, prepare, experiment.cycles, experiment.bridges, on_progress)
    tracker.finish()
    return outcome


def run_world(
    number: int,
    prepare: Callable[[], tuple[WorldSpec, SystemSource]],
    cycles: int | None,
    bridges: tuple[str, ...],
    on_progress: Callable[[], None],
) -> JobOutcome:
    """Runs the world that `prepare` returns, and turns its end into an outcome."""
    failures: list[Failure] = []

    def report(event: Event) -> None:
        if isinstance(event, Failure) and not failures:
            failures.append(event)

    try:
        world = World.from_spec(*prepare(), report, refuses_lost_settings=False)
    except OrisError as error:
        return JobOutcome.refused(number, error)
    world.engine.recorder.on_rows = lambda clock, row, agents: None  # A sweep keeps no rows.
    world.lockstep = True  # Otherwise a blocking call's cycle would depend on the machine's load.
    with closing(world.allow(*bridges)):
        world.run(cycles, on_progress=on_progress)
    cause = describe_failure(failures[0]) if failures else ""
    cause = cause or (f"it called exit({world.exit_status})" if world.exit_status else "")
    results: dict[str, Any] = world.results  # `result` stores anything but a scalar as text.
    lost = {name: each.message for name, each in world.lost_settings().items()}
    status: Literal["ok", "failed"] = "failed" if cause else "ok"
    return JobOutcome(number, status, cause[:_MAX_CAUSE_LENGTH], results, lost_settings=lost)


def load_job(
    experiment: Experiment, job: SweepJob, record: InputRecorder
) -> tuple[WorldSpec, SystemSource]:
    paths = [*map(locate, experiment.world)]
    _record_files(experiment, paths, record)
    settings, source = experiment.settings | job.values, recording_source(record)
    try:
        return load_spec(experiment.world, job.seed, settings, experiment.allow_read, source)
    finally:  # They are hashed again, in case one was saved while it was being read.
        _record_files(experiment, paths, record)


def _load_plugins(experiment: Experiment, record: InputRecorder) -> None:
    paths = [Path(name) for name in experiment.plugins if name.endswith(".py")]
    _record_files(experiment, paths, record)
    imported = set(sys.modules)
    try:
        for name in experiment.plugins:
            natives.load_plugin(name)
        natives.plugins()  # This loads the installed plug-ins too.
    finally:
        _record_files(experiment, [*paths, *python_files(sys.modules.keys() - imported)], record)


def _record_files(experiment: Experiment, paths: Iterable[Path], record: InputRecorder) -> None:
    folder = experiment.folder()
    for name in (relative_name(folder, path) for path in paths):
        record(name, hash_file(folder, name))
