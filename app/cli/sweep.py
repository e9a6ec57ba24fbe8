"""This module has `oris sweep`, which runs a world for many values and seeds."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oris.cli.options import FILE, PLUGINS, allowed_bridges, ray_option, world_options
from oris.common.errors import OrisError
from oris.output.backups import backed_up
from oris.output.terminal import tell
from oris.system.signals import terminate_as_interrupt

if TYPE_CHECKING:
    from oris.sweeps.grid import ParameterGrid, SweepJob
    from oris.sweeps.jobs import Experiment, JobOutcome, JobRunner, TimeLimit
    from oris.sweeps.sweep import Sweep

_CYCLE_SECONDS = 60  # With --cycles and no --timeout, each cycle may take this long.
_OPEN_RUN_SECONDS = 600  # With neither, a whole run may take this long.
_MAX_CAUSES_SHOWN = 3  # This is for each kind of bad outcome.


@click.command()
@world_options
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=VALUES",
    help="A name that --set takes, with a list such as 1,2,5 or a range FROM:TO:STEP.",
)
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Runs for each combination, with seeds that count up from --seed.",
)
@click.option("--cycles", type=click.IntRange(min=0), metavar="N", help="End each run after N.")
@click.option("--csv", type=FILE, required=True, help="The table, with a row for each run.")
@click.option("--plot", type=FILE, help="Draw each result's mean and spread: .png, .svg or .pdf.")
@click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Runs at once, if not one a core."
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help=f"The most that a run may take. Without it, a cycle may take {_CYCLE_SECONDS}.",
)
@ray_option("Do the runs on this Ray cluster.")
@click.pass_context
def sweep(
    context: click.Context,
    world: tuple[str, ...],
    seed: int | None,
    settings: dict[str, str],
    allow_read: tuple[Path, ...],
    vary: tuple[str, ...],
    seeds: int,
    cycles: int | None,
    csv: Path,
    plot: Path | None,
    jobs: int | None,
    timeout: float | None,
    ray: str | None,
) -> None:
    """Run a world for every combination of values and seeds, and collect each `result`.

    The same command resumes a sweep that was interrupted. The status is 0 if every run is ok, 1 if
    not, and 2 for refused files or options.
    """
    from oris.cli.run_outputs import require_distinct
    from oris.loader import load_spec
    from oris.output import figures
    from oris.output.tables import is_parquet_name
    from oris.sweeps import figure
    from oris.sweeps.grid import ParameterGrid, parse_varied
    from oris.sweeps.jobs import Experiment, TimeLimit
    from oris.sweeps.sweep import open_sweep

    if is_parquet_name(csv):
        raise OrisError(f"cannot write {csv}: a sweep's table is CSV")
    if plot:
        require_distinct([csv, plot])
        figures.require_figure_path(plot)
    first_seed = load_spec(world, seed, None, allow_read)[0].seed
    grid = ParameterGrid(parse_varied(vary, [*settings]), first_seed, seeds)
    readable = tuple(map(str, allow_read))
    experiment = Experiment(
        world, settings, cycles, readable, context.meta[PLUGINS], allowed_bridges()
    )
    # With no --cycles, a run can go on for ever although each of its cycles ends.
    is_for_each_cycle = cycles is not None and not timeout
    seconds = _CYCLE_SECONDS if is_for_each_cycle else timeout or _OPEN_RUN_SECONDS
    limit = TimeLimit(seconds, is_for_each_cycle)

    with terminate_as_interrupt(), ExitStack() as stack:
        runner = stack.enter_context(_runner(experiment, jobs, ray))
        opened = stack.enter_context(open_sweep(experiment, grid, csv))
        stack.enter_context(backed_up(plot))
        _warn_if_preemptive(experiment, grid)
        progress = _SweepProgress(experiment, grid, opened, limit)
        try:
            opened.run(runner, limit, progress.show)
        except KeyboardInterrupt:
            progress.bar.hide()
            done = f"{len(opened.outcomes):,} of {grid.size:,} runs"
            tell(f"stopped with {done} in {csv}: the same command goes on")
            raise
        finally:
            progress.bar.hide()
        opened.require_effective_settings()
        outcomes = [*opened.outcomes.values()]
        counts = Counter(each.status for each in outcomes)
        tell(f"saved {csv}: " + ", ".join(f"{n:,} {status}" for status, n in counts.most_common()))
        if counts["ok"] and not any(each.results for each in outcomes):
            tell("warning: no run called result(name, value), so the table has no results")
        if plot:
            figure.draw(grid, outcomes, plot, " ".join(world))
    sys.exit(int(counts["ok"] < grid.size))


@contextmanager
def _runner(
    experiment: "Experiment", jobs: int | None, address: str | None
) -> Iterator["JobRunner"]:
    if address is None:
        from oris.engine_code import announce_first_run
        from oris.sweeps.pool import LocalPool, core_count

        announce_first_run(needs_all=True)
        yield LocalPool(jobs or core_count())
    else:
        from oris.cluster.connection import connected
        from oris.cluster.provisioning import PluginBundle
        from oris.cluster.sweep_pool import RayPool

        bundle = PluginBundle.of(experiment.plugins, experiment.bridges)
        with connected(address) as ray:
            yield RayPool(ray, bundle, jobs, tell)


def _warn_if_preemptive(experiment: "Experiment", grid: "ParameterGrid") -> None:
    modes = grid.varied.get("scheduler.mode") or [experiment.settings.get("scheduler.mode", "")]
    if "preemptive" in modes:
        tell("warning: preemptive turns follow the machine's clock, so those runs do not repeat")


class _SweepProgress:
    """This shows a sweep's progress, and the first few runs that go wrong, as soon as they do."""

    def __init__(
        self, experiment: "Experiment", grid: "ParameterGrid", sweep: "Sweep", limit: "TimeLimit"
    ) -> None:
        from oris.output.progress import ProgressBar

        self._experiment, self._grid = experiment, grid
        self._done = grid.size - len(sweep.pending(limit))
        self._counts: Counter[str] = Counter()
        self.bar = ProgressBar("runs", grid.size, self._done)
        if self._done:
            tell(f"resuming: {self._done:,} of {grid.size:,} runs are done")

    def show(self, outcomes: list["JobOutcome"]) -> None:
        for outcome in outcomes:
            self._counts[outcome.status] += 1
            if outcome.status != "ok" and self._counts[outcome.status] <= _MAX_CAUSES_SHOWN:
                self.bar.hide()
                hint = "; --timeout sets another limit" if outcome.status == "hung" else ""
                again = _command_for(self._experiment, self._grid.job(outcome.number))
                tell(f"{outcome.status}: {again}\n{outcome.cause}{hint}")
        self._done += len(outcomes)
        self.bar.show(self._done)


def _command_for(experiment: "Experiment", job: "SweepJob") -> str:
    """Returns the `oris run` command that repeats one job."""
    words = ["oris", "run", *experiment.world, "--seed", str(job.seed)]
    for option, values in {
        "--set": [f"{name}={text}" for name, text in (experiment.settings | job.values).items()],
        "--cycles": [] if experiment.cycles is None else [str(experiment.cycles)],
        "--allow-read": experiment.allow_read,
        "--plugin": experiment.plugins,
        "--allow": experiment.bridges,
    }.items():
        words += [word for value in values for word in (option, value)]
    if experiment.plugins or experiment.bridges:  # Only these make blocking calls.
        words.append("--lockstep")
    return shlex.join(words)
