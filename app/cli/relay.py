"""This module has `oris relay`, which joins a world as one spectator and serves it to many."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from oris.cli.options import FOLDER
from oris.cli.remote import read_link
from oris.cli.serve import address_options


@click.command()
@click.argument("link")
@address_options
@click.option(
    "--state",
    type=FOLDER,
    metavar="DIR",
    help="Where to keep its key, port and links.json, so that its link outlasts a restart.",
)
def relay(link: str, state: Path | None, **options: Any) -> None:
    """Show a served world to more spectators, under a link of the relay's own.

    LINK is a spectator's, or another relay's; - reads it from standard input.
    """
    import asyncio
    import tempfile

    from oris.protocol.links import Link
    from oris.server.store import StateFolder
    from oris.serving.relay import serve_relay
    from oris.serving.server import ListenOptions

    origin = Link.parse(read_link(link))
    with ExitStack() as stack:
        folder = state or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="oris-")))
        stack.enter_context(StateFolder(folder).locked())
        asyncio.run(serve_relay(origin, ListenOptions(**options), folder))
