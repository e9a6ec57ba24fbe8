"""This module has `oris replay`, which plays, serves or forks a recorded world."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oris.cli.options import FOLDER, allow_option, allowed_bridges, plugin_option
from oris.cli.serve import listening_options, serve_until_stopped
from oris.common.errors import OrisError
from oris.output.terminal import Reporter, tell
from oris.protocol.events import EVERYONE, HOST, Event, Failure

if TYPE_CHECKING:
    from oris.server.store import JournalPlayer, StateFolder
    from oris.serving.server import ListenOptions


@click.command()
@click.argument("state", metavar="DIR", type=FOLDER)
@click.option("--to", type=click.IntRange(min=0), metavar="CYCLE", help="Stop after this cycle.")
@click.option("--digest", is_flag=True, help="Print a hash of the final state as the last line.")
@click.option("--serve", is_flag=True, help="Serve the recording, from its start or from --to.")
@click.option(
    "--fork",
    type=FOLDER,
    metavar="NEW_DIR",
    help="Serve a new live world from that cycle, kept there.",
)
@plugin_option
@allow_option
@listening_options
def replay(
    state: Path, to: int | None, digest: bool, serve: bool, fork: Path | None, **listening: Any
) -> None:
    """Play again the world that `oris serve` kept in DIR."""
    import asyncio

    from oris import natives
    from oris.engine_code import announce_first_run, link_engine
    from oris.server.store import LATEST, JournalPlayer, Replay, StateFolder
    from oris.serving.server import ListenOptions, serve_replay

    folder, plugins = StateFolder(state), natives.plugins()
    if serve and fork:
        raise click.UsageError("give --serve or --fork, and not both")
    announce_first_run(needs_all=serve)
    if serve:
        link_engine()
        asyncio.run(serve_replay(Replay(folder, plugins, to), ListenOptions(**listening)))
        return
    # A fork starts from the nearest snapshot. A replay checks and shows the whole recording.
    player = JournalPlayer(folder, plugins, near=(LATEST if to is None else to) if fork else None)
    first, show = player.world.clock, Reporter()
    _play(player, to, (lambda event: None) if fork else show)
    tell(f"replayed cycles {first} to {player.world.clock}")
    if digest:
        show.end_line()
        click.echo(player.world.digest())
    if fork:
        _serve_fork(player, state, StateFolder(fork), ListenOptions(**listening))


def _play(player: "JournalPlayer", to: int | None, show: Callable[[Event], None]) -> None:
    """Replays until cycle `to`, or the end, and shows what the host saw and every failure."""
    if to is not None and to < player.world.clock:
        raise OrisError(f"cycle {to} is no longer kept: the first is {player.world.clock}")
    for is_at_boundary in player.play():
        shown = None  # One failure is sent to several users, and is shown once.
        for audience, event in player.world.take_events():
            if (audience in (HOST, EVERYONE) or isinstance(event, Failure)) and event is not shown:
                show(shown := event)
        if is_at_boundary and to is not None and player.world.clock >= to:
            break
    for note in player.notes:
        tell(f"warning: {note}")
    if to not in (None, player.world.clock):
        raise OrisError(f"the recording has no cycle {to}: the nearest is {player.world.clock}")


def _serve_fork(
    player: "JournalPlayer", state: Path, folder: "StateFolder", listening: "ListenOptions"
) -> None:
    from oris.serving.hosted_world import HostedWorld

    with folder.locked():
        if folder.segments():
            raise OrisError(
                f"{folder.path} holds a world already: fork into a new folder, "
                f"or resume that one with: oris serve WORLD --state {folder.path}"
            )
        listening.load_tls(folder.path)  # A wrong certificate must not use up the folder.
        hosted = HostedWorld(folder, allowed_bridges())
        hosted.fork(player.world, state)
        serve_until_stopped(hosted, listening, watch=False)
