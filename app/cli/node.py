"""This module has `oris node`, which makes this machine a node of a Ray cluster."""

from contextlib import suppress

import click

from oris.cluster.connection import DEFAULT_PORT
from oris.output.terminal import tell
from oris.system.signals import terminate_as_interrupt


@click.command()
@click.option("--join", metavar="ADDRESS", help="The first node's address, unless this is it.")
@click.option("--host", help="This machine's address on the cluster's private network.")
@click.option(
    "--port",
    type=click.IntRange(1024, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="The first node's.",
)
@click.option("--cores", type=click.IntRange(min=0), metavar="N", help="To offer, if not all.")
def node(join: str | None, host: str | None, port: int, cores: int | None) -> None:
    """Be a node of a Ray cluster, for --ray, until Ctrl+C. It contacts nothing outside it.

    With no --host, a first node is reached from this machine alone.
    """
    from oris.cluster.node import run_node
    from oris.sweeps.pool import core_count

    cores = core_count() if cores is None else cores
    with (
        terminate_as_interrupt(),
        run_node(join, host, port, cores) as started,
        suppress(KeyboardInterrupt),  # Whoever has read the next line may stop it at once.
    ):
        tell(f"the node is up, with {cores} of this machine's cores: use --ray {started.cluster}")
        started.watch()
