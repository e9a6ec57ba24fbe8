"""This module has `oris check` and `oris run`, which take a world with no users."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oris.cli.options import FILE, allowed_bridges, regions_option, world_options
from oris.common.control_chars import escape_controls
from oris.output.terminal import tell
from oris.system.gc_tuning import skip_final_collection
from oris.system.signals import defer_interrupt, terminate_as_interrupt

if TYPE_CHECKING:
    from oris.world import World


@click.command()
@world_options
@click.option(
    "--disassemble",
    is_flag=True,
    help="Print the micro-instructions of every definition and block.",
)
def check(world: tuple[str, ...], disassemble: bool, **options: Any) -> None:
    """Type-check a world, and run none of it."""
    from oris import natives
    from oris.engine_code import announce_first_run
    from oris.loader import load_spec
    from oris.server.world.loading import loader
    from oris.server.world.subsystems import Subsystems

    spec, external = load_spec(world, **options)
    announce_first_run()
    systems = Subsystems(0, external, natives.plugins())  # Nothing runs, so any seed will do.
    if disassemble:
        click.echo(escape_controls(loader.disassembly(systems, spec)))
    else:
        loader.load(systems, spec)


@click.command()
@world_options
@click.option("--cycles", type=click.IntRange(min=0), metavar="N", help="Run this many cycles.")
@click.option(
    "--stop-on-error", is_flag=True, help="End after the first cycle that has a run-time error."
)
@click.option("--csv", type=FILE, help="Write what `record` wrote, a row for each cycle.")
@click.option("--parquet", type=FILE, help="The same, as Parquet.")
@click.option("--agents", type=FILE, help="Write a row for each agent and cycle: .csv or .parquet.")
@click.option("--plot", type=FILE, help="Draw the run's curves, as .png, .svg or .pdf.")
@click.option("--record", type=FILE, help="Save a video, as .mp4 or .gif. Needs no display.")
@click.option("--digest", is_flag=True, help="Print a hash of the final state as the last line.")
@click.option("--profile", is_flag=True, help="Tell which functions and lines cost most.")
@click.option(
    "--turn-limit",
    type=click.IntRange(1, 1 << 60),
    metavar="N",
    help="Fail a turn that takes more micro-instructions.",
)
@click.option(
    "--lockstep", is_flag=True, help="Have each cycle wait for every blocking call, so runs repeat."
)
@regions_option
def run(
    cycles: int | None,
    stop_on_error: bool,
    csv: Path | None,
    parquet: Path | None,
    agents: Path | None,
    plot: Path | None,
    digest: bool,
    profile: bool,
    record: Path | None,
    turn_limit: int | None,
    lockstep: bool,
    **options: Any,
) -> None:
    """Run a world as fast as it goes, with no server.

    It ends at exit(), after N cycles, or with no --cycles when no flow can run again. The status is
    0, 1 after a run-time error, 2 for refused files or options, or what exit() gave.
    """
    from oris import natives
    from oris.cli.profiler import profiling
    from oris.cli.run_outputs import RunOutputs
    from oris.engine_code import announce_first_run
    from oris.loader import load_spec
    from oris.output.tables import text_of
    from oris.server.world.world import SingleWorld
    from oris.world import World

    names = options.pop("world")
    outputs = RunOutputs(cycles, csv, parquet, agents, plot, record)
    with terminate_as_interrupt(), ExitStack() as stack:
        make_external = stack.enter_context(outputs.hide_old_files())
        natives.allowances(allowed_bridges())  # A wrong --allow is refused before any code runs.
        spec, external = load_spec(names, **options, make_external=make_external)
        announce_first_run()
        world = World.from_spec(spec, external, outputs.report).allow(*allowed_bridges())
        stack.enter_context(closing(world))
        if not natives.has_loaded_plugins():  # A plug-in may count on its files being flushed.
            skip_final_collection()
        world.lockstep = lockstep
        engine = world.engine
        single = engine if isinstance(engine, SingleWorld) else None
        if single is None and (turn_limit or profile):
            raise click.UsageError("--turn-limit and --profile need a world with no regions")
        if single and turn_limit:
            single.env.scheduler.turn_limit = turn_limit
        if single and profile:
            stack.enter_context(profiling(single))
        add_picture = None
        if record:
            from oris.output.video import record_run

            add_picture = stack.enter_context(record_run(engine, record))
        stack.enter_context(outputs.recording(world, title=" ".join(names)))

        def show_progress() -> None:
            outputs.show_progress(world.clock)

        try:
            world.run(cycles, add_picture, on_progress=show_progress, stop_on_error=stop_on_error)
            # The digest is taken while the last rows are still part of the state.
            final_digest = world.digest() if digest else None
        except (KeyboardInterrupt, BrokenPipeError):
            _finish(stack)  # The video so far is still worth having.
            raise
        is_stopped = stop_on_error and engine.failure_count > 0
        ending = _why_it_ended(world, cycles, is_stopped)
        _finish(stack)
    if final_digest:
        outputs.reporter.end_line()
        click.echo(final_digest)
    if record:
        tell(f"saved {record}")
    for name, value in world.results.items():
        tell(f"result {name} = {text_of(value)}")
    if ending:
        tell(ending)
    sys.exit(int(engine.failure_count > 0) if world.exit_status is None else world.exit_status)


def _finish(outputs: ExitStack) -> None:
    """Closes the outputs, with Ctrl+C held back so that it cannot tear a file."""
    with defer_interrupt():
        outputs.close()


def _why_it_ended(world: "World", cycles: int | None, is_stopped: bool) -> str:
    """Returns an explanation, or "" if the run ended as its user would expect."""
    if world.exit_status is not None or world.clock == cycles:
        return ""
    if is_stopped:
        return f"ended after cycle {world.clock}: there was a run-time error"
    if cycles is not None and world.clock > 0:
        return f"ended after cycle {world.clock}: no flow can run again"
    if cycles is None and world.clock == 0 and world.engine.can_change():
        return "warning: no cycle ran, since there is no flow: give --cycles N"
    return ""
