"""This module starts or resumes a sweep, and keeps its files consistent however it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from oris import natives
from oris.common.errors import OrisError
from oris.loader import load_spec, locate
from oris.output.tables import require_table_path
from oris.protocol.errors import CodeError
from oris.protocol.events import Diagnostic
from oris.server.world.loading import scheduling
from oris.server.world.world import SingleWorld
from oris.sweeps import checkpoint_path
from oris.sweeps.checkpoint import ChangedInputError, Checkpoint, Identity
from oris.sweeps.grid import ParameterGrid, is_number
from oris.sweeps.inputs import LISTING, engine_hash, hash_file, relative_name
from oris.sweeps.jobs import Experiment, JobOutcome, JobRunner, TimeLimit
from oris.sweeps.table import EditedTableError, SweepTable
from oris.system.files import is_special, writing
from oris.system.signals import defer_interrupt

_MAX_VALUES_CHECKED = 20  # So many of a name's values are tried before the sweep starts.
_TABLE_SECONDS = 1.0  # The table is rewritten at most this often.


class Sweep:
    """A sweep runs the jobs that have no outcome yet, and saves each. `open_sweep` makes one."""

    def __init__(self, experiment: Experiment, grid: ParameterGrid, path: Path) -> None:
        self._experiment, self._grid, self._path = experiment, grid, path
        self._checkpoint = Checkpoint(checkpoint_path(path))
        self._table = SweepTable(path, grid)
        identity = _identity(experiment, grid)
        mismatch = self._mismatch(identity)
        if mismatch and path.exists() and (self._checkpoint.entries or not self._table.is_blank()):
            raise OrisError(f"{path} {mismatch}: choose another --csv, or delete it to start anew")
        if mismatch or not path.exists():
            self._checkpoint.begin(identity)
        self.outcomes = {each.number: each for each in self._checkpoint.entries}
        self._write_table()

    def _mismatch(self, identity: Identity) -> str:
        """Returns why the runs on disk are not this sweep's, or "" if they are."""
        earlier, folder = self._checkpoint.identity, self._experiment.folder()
        if earlier is None:
            return f"exists, and no {checkpoint_path(self._path).name} says that it is this sweep's"
        if other := [part for part in identity if earlier.get(part) != identity[part]]:
            return f"holds another sweep, which differs in {' and '.join(other)}"
        seeds = max(
            (self._grid.place(each.number)[1] + 1 for each in self._checkpoint.entries), default=0
        )
        if seeds > self._grid.seeds:
            return f"holds runs of {seeds} seeds, which is more than --seeds"
        for name, file_hash in self._checkpoint.inputs.items():
            if hash_file(folder, name) != file_hash:
                return f"holds runs from before {name.removesuffix(LISTING)} changed"
        return ""

    def pending(self, limit: TimeLimit) -> list[int]:
        """Returns the numbers of the runs to do.

        A crashed run is tried again, since the machine may have been the cause. So is a hung run,
        if the time limit has changed.
        """

        def is_settled(outcome: JobOutcome) -> bool:
            return outcome.status in ("ok", "failed") or outcome.cause == str(limit)

        settled = {number for number, each in self.outcomes.items() if is_settled(each)}
        return [number for number in range(self._grid.size) if number not in settled]

    def run(
        self, runner: JobRunner, limit: TimeLimit, on_outcomes: Callable[[list[JobOutcome]], None]
    ) -> None:
        jobs = map(self._grid.job, self.pending(limit))
        due, is_stale = 0.0, False
        try:
            with closing(runner(self._experiment, jobs, limit)) as batches:
                for outcomes in batches:
                    for outcome in outcomes:
                        self._checkpoint.add(outcome)
                        self.outcomes[outcome.number], is_stale = outcome, True
                    on_outcomes(outcomes)
                    if is_stale and (began := time.monotonic()) >= due:
                        is_stale = not self._try_writing_table()
                        # However long the table gets, writing it takes at most 1/50 of the time.
                        pause = max(_TABLE_SECONDS, 50 * (time.monotonic() - began))
                        due = began + pause
        except ChangedInputError as name:
            raise OrisError(
                f"{name} changed during the sweep, which has stopped. {self._path} has only runs "
                "from before: undo the change, and the same command goes on"
            ) from None
        finally:
            if is_stale:
                with defer_interrupt():
                    self._write_table()

    def require_effective_settings(self) -> None:
        """Raises if in every run the program overwrote one setting before it had read it.

        Some runs may rightly do that, such as a control group whose code sets a varied dose to 0.
        """
        lost = [each.lost_settings for each in self.outcomes.values() if each.status == "ok"]
        for name, message in lost[0].items() if lost else ():
            if all(name in each for each in lost):
                option = "--vary" if name in self._grid.varied else "--set"
                hint = f"it has had no effect on any row of {self._path}"
                raise CodeError([Diagnostic(message, option, hint=hint)])

    def _try_writing_table(self) -> bool:
        """Returns False if the table is locked, as on Windows while another program has it open."""
        try:
            self._write_table()
        except EditedTableError:
            raise
        except OrisError:
            return False
        return True

    def _write_table(self) -> None:
        self._checkpoint.sync()
        self._table.write(self.outcomes, self._checkpoint.entries)


@contextmanager
def open_sweep(experiment: Experiment, grid: ParameterGrid, path: Path) -> Iterator[Sweep]:
    """Checks a sweep and locks its table. The system frees the lock however the process ends."""
    require_table_path(path)
    if is_special(path):
        raise OrisError(f"cannot write {path}: a sweep needs a plain file, to resume from")
    _check(experiment, grid)
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    with writing(path):
        try:
            lock.acquire(timeout=1)  # A sweep that was just killed may take a moment to go.
        except Timeout:
            raise OrisError(f"another sweep is writing {path} now") from None
    try:
        yield Sweep(experiment, grid, path)
    finally:
        with suppress(OSError):  # Whoever waits for the lock sees it gone, and makes another.
            Path(lock.lock_file).unlink()
        lock.release()


def _check(experiment: Experiment, grid: ParameterGrid) -> None:
    """Loads the world with sample values, to refuse a wrong one now and not after hours."""
    natives.allowances(experiment.bridges)
    firsts = {name: values[0] for name, values in grid.varied.items()}
    trials = [firsts]
    for name, values in grid.varied.items():
        trials += [firsts | {name: each} for each in _boundary_values(values) if each != values[0]]
    for settings in (experiment.settings | trial for trial in trials):
        try:
            spec, external = load_spec(
                experiment.world, grid.first_seed, settings, experiment.allow_read
            )
            spec.is_closed = True
            SingleWorld.from_spec(spec, external, natives.plugins())
        except CodeError as error:
            raise CodeError([_blame_vary(each, experiment) for each in error.diagnostics]) from None


def _boundary_values(values: list[str]) -> list[str]:
    """Returns the few values to try. Of numbers, the two ends and one fraction stand for all."""
    if not all(map(is_number, values)):
        return values[:_MAX_VALUES_CHECKED]
    fractions = [value for value in values if not value.lstrip("+-").isdigit()]
    return [*dict.fromkeys([min(values, key=float), max(values, key=float), *fractions[:1]])]


def _blame_vary(fault: Diagnostic, experiment: Experiment) -> Diagnostic:
    """Points a diagnostic at --vary, since the loader takes every setting to be from --set."""
    if fault.source != "--set":
        return fault
    meant = [name for name in scheduling.NAMES if fault.message.endswith(f"no global '{name}'")]
    hint = f"did you mean '{scheduling.PREFIX}{meant[0]}'?" if meant else fault.hint
    return replace(fault, source="--set or --vary" if experiment.settings else "--vary", hint=hint)


def _identity(experiment: Experiment, grid: ParameterGrid) -> Identity:
    """Returns all that must be the same for a sweep to resume from a checkpoint."""
    folder, names = experiment.folder(), experiment.plugins
    plugins = [relative_name(folder, Path(n)) if n.endswith(".py") else n for n in names]
    return {
        "its world's files": [relative_name(folder, locate(name)) for name in experiment.world],
        "--vary": [[name, values] for name, values in grid.varied.items()],
        "--seed": grid.first_seed,
        "--cycles": experiment.cycles,
        "--set": [[name, text] for name, text in experiment.settings.items()],
        "--allow-read": sorted(relative_name(folder, Path(name)) for name in experiment.allow_read),
        "--plugin": [*plugins, *natives.plugins().topics],
        "--allow": sorted(experiment.bridges),
        "the version of oris": engine_hash(),
    }
