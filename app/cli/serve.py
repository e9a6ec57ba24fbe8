"""This module has `oris serve` and `oris demo`, which run a world for users."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oris.cli.new import list_option, suggest_edits
from oris.cli.options import (
    FILE,
    FOLDER,
    F,
    allowed_bridges,
    regions_option,
    screenshot,
    world_options,
)
from oris.output.terminal import report, tell
from oris.protocol.events import HOST

if TYPE_CHECKING:
    from oris.serving.hosted_world import HostedWorld
    from oris.serving.server import ListenOptions

DEFAULT_DEMO = "meadow"
_CYCLES_BEFORE_SCREENSHOT = 150  # This is long enough for a flock to form.
_BUDGETS = ("turn", "share", "cycle", "memory", "allocation", "flows", "objects", "text")
_MAX_AMOUNTS = {"memory": 4 << 30}  # A world has no more addresses than this.


def listening_options(command: F) -> F:
    paused = click.option("--paused", is_flag=True, help="Start no cycle until the host resumes.")
    return address_options(paused(command))


def address_options(command: F) -> F:
    for option in (
        click.option("--key", type=FILE, help="The certificate's private key."),
        click.option("--cert", type=FILE, help="Your own TLS certificate, and not one made here."),
        click.option("--port", type=click.IntRange(0, 65535), help="If not the last one, or any."),
        click.option("--host", default="127.0.0.1", show_default=True, help="Where to listen."),
    ):
        command = option(command)
    return command


def _parse_budgets(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, int]:
    budgets = {}
    for name, _, amount in (each.partition("=") for each in given):
        if name not in _BUDGETS:
            raise click.BadParameter(f"'{name}' is not one of {', '.join(_BUDGETS)}")
        budgets[name] = click.IntRange(1, _MAX_AMOUNTS.get(name, 1 << 50))(amount, option, context)
    return budgets


@click.command()
@world_options
@listening_options
@click.option(
    "--state",
    type=FOLDER,
    metavar="DIR",
    help="Where to keep the world and links.json, if not in your data folder.",
)
@click.option("--fresh", is_flag=True, help="Start anew, and set the old state aside.")
@click.option("--watch", is_flag=True, help="Apply a file's changes whenever it is saved.")
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    default=1024,
    show_default=True,
    metavar="MIB",
    help="How much of the past to keep for replay.",
)
@click.option(
    "--budget",
    multiple=True,
    metavar="NAME=AMOUNT",
    callback=_parse_budgets,
    help=f"Change one of: {', '.join(_BUDGETS)}.",
)
@regions_option
def serve(
    state: Path | None, fresh: bool, watch: bool, keep: int, budget: dict[str, int], **options: Any
) -> None:
    """Serve a world, paced to the clock, until Ctrl+C or exit(). Run again, it resumes."""
    from oris.server.store import StateFolder
    from oris.server.world.budgets import Budgets
    from oris.serving.config import WorldOptions
    from oris.serving.hosted_world import HostedWorld
    from oris.serving.server import ListenOptions

    world = WorldOptions(*map(options.pop, ("world", "seed", "settings", "allow_read")))
    folder = StateFolder(state or world.default_folder(), keep << 20)  # --keep is in MiB.
    listening = ListenOptions(**options)
    with folder.locked():
        listening.load_tls(folder.path)  # A wrong certificate must fail before --fresh acts.
        hosted = HostedWorld(folder, allowed_bridges())
        hosted.open(world, fresh, Budgets(**budget))
        serve_until_stopped(hosted, listening, watch)


def serve_until_stopped(hosted: "HostedWorld", listening: "ListenOptions", watch: bool) -> None:
    import asyncio

    from oris.serving.server import serve_world

    with closing(hosted.simulation):
        try:
            asyncio.run(serve_world(hosted, listening, watch))
        finally:
            hosted.close()
        if hosted.world.exit_status is not None:
            sys.exit(hosted.finish())


@click.command()
@click.argument("name", default=DEFAULT_DEMO)
@list_option
@screenshot
def demo(name: str, screenshot: Path | None) -> None:
    """Serve a bundled world and join it as its host. It starts anew each time, and keeps nothing.

    With no display, it saves demo.png and goes on serving.
    """
    import asyncio

    from oris.client.ui.windowing.display import has_display, no_display_reason
    from oris.engine_code import announce_first_run, link_engine
    from oris.server.net import Server
    from oris.server.world.budgets import Budgets
    from oris.serving.config import read_policy
    from oris.serving.server import print_links, until_stopped
    from oris.world import World

    announce_first_run(needs_all=True)
    link_engine()
    world = World.open(name, report=report)
    in_window = screenshot is None and has_display()
    if not in_window:
        world.step(_CYCLES_BEFORE_SCREENSHOT)
    world.engine.recorder.on_rows = lambda clock, row, agents: None  # They would pile up for ever.
    world.engine.post(HOST, Budgets())
    world.engine.post(HOST, read_policy([name], []))

    async def run() -> int:
        async with Server(world.engine, report=report) as server:
            if screenshot is not None:
                return await _join(server.links["spectator"], "--screenshot", str(screenshot))
            print_links(server.links)
            suggest_edits(name)
            if in_window:
                window = asyncio.create_task(_join(server.links["host"]))
                await until_stopped(server, window)
                return window.result() if window.done() else 0
            tell(f"{no_display_reason()}, so here is a picture; Ctrl+C stops the server")
            await _join(server.links["spectator"], "--screenshot", "demo.png")
            await until_stopped(server)
            return 0

    sys.exit(asyncio.run(run()))


async def _join(link: str, *options: str) -> int:
    """Runs a client in its own process, since a frame drawn in software would hold up the world."""
    import asyncio

    command = sys.executable, "-P", "-m", "oris", "join", "-", *options
    client = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.PIPE)
    try:
        await client.communicate(f"{link}\n".encode())  # `ps` would show an argument.
    finally:
        if client.returncode is None:
            client.terminate()
    return await client.wait()
