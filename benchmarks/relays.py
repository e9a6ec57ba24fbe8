"""What a growing audience costs a world's server: when it joins the server, and when a relay.

Each figure is the CPU time of one process for one update. All run on loopback, with no TLS.
"""

import resource
from contextlib import ExitStack, closing

import click
from flocks import flock
from harness import Served, listening, serving
from spectators import Crowd, Spectator

from oris.protocol.links import Link
from oris.protocol.messages import Look

AUDIENCES = 1, 100, 1000
WARM_UPDATES = 30


def cost(origin: Served, joined: Served, audience: int, updates: int) -> tuple[float, float, float]:
    """Returns an update's ms in the origin and in `joined`, and the bytes to each spectator."""
    crowd, link = Crowd(), Link.parse(joined.links["spectator"])
    with ExitStack() as stack:
        for _ in range(audience):
            crowd.add(stack.enter_context(closing(Spectator(link, Look(None)))))
        members = [*crowd.members.values()]
        while not all(each.deltas > WARM_UPDATES for each in members):
            crowd.sweep()
        first = members[0]
        first.deltas = first.bytes = 0
        before = [(each.cpu_seconds(), each.updates()) for each in (origin, joined)]
        while first.deltas < updates:
            crowd.sweep()
        origin_ms, joined_ms = (
            1000 * (each.cpu_seconds() - seconds) / (each.updates() - count)
            for each, (seconds, count) in zip((origin, joined), before, strict=True)
        )
    return origin_ms, joined_ms, first.bytes / first.deltas


@click.command(help=__doc__)
@click.option("--birds", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--updates", type=click.IntRange(10), default=200, show_default=True)
def main(birds: int, updates: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for audience in AUDIENCES:
        # Each has a new world, since a flock costs more as it gathers.
        with serving(flock(birds)) as origin:
            direct, _, size = cost(origin, origin, audience, updates)
        with (
            serving(flock(birds)) as origin,
            listening("relay", origin.links["spectator"]) as relay,
        ):
            behind, relayed, _ = cost(origin, relay, audience, updates)
        print(
            f"{birds:,} birds, {audience:,} watching, {size:,.0f} bytes each: the origin takes "
            f"{direct:.1f} ms alone, or {behind:.1f} behind a relay, which takes {relayed:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
