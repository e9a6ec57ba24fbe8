"""A flock as one world, and as two regions in Ray actors. It needs Linux and two idle cores.

It enters a network that has only loopback, and starts a node there. The two take turns at the same
cycles. The regions' times include their snapshots.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from flocks import flock
from harness import cpu_seconds

import oris
from oris.cluster.placement import on_cluster
from oris.system.gc_tuning import infrequent_gc

ADDRESS = "127.0.0.1:6379"
DESCRIPTION = '<world><regions columns="2" rows="1" margin="5"/><source file="flock.ors"/></world>'
WARM_CYCLES = 2


def enter_loopback() -> None:
    """Restarts this script in a network namespace that has only loopback, unless it is in one."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        unshare = ["unshare", *["-r"] * bool(os.geteuid()), "-npf", "--kill-child", "--mount-proc"]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@contextmanager
def node() -> Iterator[None]:
    line = [sys.executable, "-P", "-m", "oris", "node", "--cores", "2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            if "is up" not in (said := process.stderr.readline()):
                raise SystemExit(said)
            yield
        finally:
            process.terminate()


def actors() -> list[int]:
    names = Path("/proc").glob("[0-9]*/cmdline")
    return [
        int(name.parent.name) for name in names if name.read_text().startswith("ray::RegionActor")
    ]


def timed(world: oris.World, cycles: int, processes: list[int]) -> list[float]:
    """Returns the ms of a cycle: by the clock, and then of each process's CPU."""
    before = [time.perf_counter(), *map(cpu_seconds, processes)]
    world.step(cycles)
    after = [time.perf_counter(), *map(cpu_seconds, processes)]
    return [1000 * (end - start) / cycles for start, end in zip(before, after, strict=True)]


@click.command(help=__doc__)
@click.option("--birds", type=click.IntRange(1), default=400_000, show_default=True)
@click.option("--cycles", type=click.IntRange(1), default=20, show_default=True, help="In a turn.")
@click.option("--turns", type=click.IntRange(1), default=5, show_default=True)
def main(birds: int, cycles: int, turns: int) -> None:
    enter_loopback()
    with TemporaryDirectory() as folder, infrequent_gc():
        os.environ["XDG_CONFIG_HOME"] = folder  # For the cluster's token.
        Path(folder, "flock.ors").write_text(flock(birds))
        Path(folder, "world.xml").write_text(DESCRIPTION)
        single = oris.World.open(Path(folder, "flock.ors"))
        with node(), on_cluster(ADDRESS), closing(oris.World.open(folder)) as split:
            sides = (single, [os.getpid()]), (split, [os.getpid(), *actors()])
            for world, _ in sides:
                world.step(WARM_CYCLES)
            rounds = [[timed(world, cycles, own) for world, own in sides] for _ in range(turns)]
            if (count := len(split.engine.picture().serials.nonzero()[0])) != birds:
                raise SystemExit(f"the regions have {count:,} birds")
    (one, one_cpu), (two, caller, *regions) = (
        [sum(times) / turns for times in zip(*side, strict=True)]
        for side in zip(*rounds, strict=True)
    )
    print(
        f"{birds:,} birds: {one:.0f} ms a cycle as one world and {two:.0f} as two regions, "
        f"{one / two:.2f} times as fast\n"
        f"CPU: {one_cpu:.0f} ms, against {' and '.join(f'{each:.0f}' for each in regions)} in the "
        f"regions and {caller:.0f} in their caller, "
        f"which allows {one_cpu / (max(regions) + caller):.2f} times"
    )


if __name__ == "__main__":
    main()
