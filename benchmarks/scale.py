"""Many agents: what they take in time and memory, and how long an edit or a snapshot takes.

Each measure has a new process, whose resident memory it reads in /proc, and so needs Linux.
"""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from flocks import flock
from harness import resident_bytes

import oris

FEW, MANY, MILLION = 10_000, 100_000, 1_000_000
COUNTERS = """
class Counter {{ int count; void main(void) {{ {main} }} }}
execute {{ for (int i = 0; i < {agents}; i++) new Counter; }}"""
SLEEPERS = """
class Sleeper {{ void main(void) {{ {wait}; }} }}
execute {{ for (int i = 0; i < {agents}; i++) new Sleeper; }}"""


def apart(measure: Callable[..., Any], *arguments: object) -> Any:
    """Runs a measure in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def cpu_ms(work: Callable[[], object], rounds: int = 1) -> float:
    times = []
    for _ in range(rounds):
        began = time.process_time()
        work()
        times.append((time.process_time() - began) * 1000)
    return statistics.median(times)


def running(text: str) -> oris.World:
    world = oris.World()
    world.parse(text)
    world.step(2)
    return world


def cycle_and_memory(program: Callable[[int], str], agents: int, cycles: int) -> tuple[float, int]:
    """Returns the ms of a cycle, and the bytes beyond those of the same world with few agents."""
    running(program(1000)).step(500)  # So the compiler's own memory does not count.
    before = resident_bytes(os.getpid())
    world = running(program(agents))
    return cpu_ms(world.step, cycles), resident_bytes(os.getpid()) - before


def growth() -> None:
    (few_ms, few_bytes), (many_ms, many_bytes) = (
        apart(cycle_and_memory, flock, birds, 9) for birds in (FEW, MANY)
    )
    print(
        f"{FEW:,} and {MANY:,} birds at one density: {few_ms:.1f} and {many_ms:.1f} ms a cycle, "
        f"{many_ms / few_ms:.1f} times; {few_bytes / 2**20:.1f} and {many_bytes / 2**20:.1f} MiB, "
        f"{many_bytes / few_bytes:.1f} times"
    )


def counters(agents: int) -> str:
    return COUNTERS.format(main="count++;", agents=agents)


def million() -> None:
    programs = {
        "agents that count": counters,
        "bare birds": partial(flock, is_bare=True),
        "birds with shapes": flock,
    }
    for name, program in programs.items():
        ms, size = apart(cycle_and_memory, program, MILLION, 3)
        print(f"{MILLION:,} {name}: {size / MILLION:.0f} bytes each, {ms:.0f} ms a cycle")


def beside_sleepers(wait: str) -> tuple[float, float]:
    """Returns the ms of a cycle of 1,000 counters, alone and beside many agents that wait."""
    alone, beside = running(counters(1000)), running(counters(1000))
    beside.parse(SLEEPERS.format(wait=wait, agents=MANY))
    beside.step(2)
    rounds = [(cpu_ms(alone.step, 20), cpu_ms(beside.step, 20)) for _ in range(15)]
    alone_ms, beside_ms = map(statistics.median, zip(*rounds, strict=True))
    return alone_ms, beside_ms


def waiting() -> None:
    for wait in "sleep(1e9)", "waitCycles(1000000)", "waitMessage()":
        alone, beside = apart(beside_sleepers, wait)
        print(
            f"1,000 agents that count: {alone:.3f} ms a cycle, and {beside / alone:.2f} times that "
            f"beside {MANY:,} in {wait}"
        )


def replacement() -> tuple[float, float, float]:
    """Returns the ms of an edit of `main`, of the cycle after it, and of any other cycle."""
    world = running(counters(MANY))
    usual, edits, afters = cpu_ms(world.step, 5), [], []
    for amount in range(2, 7):
        text = f"void Counter::main(void) {{ count += {amount}; }}"
        before = world.eval("Counter.1.count")
        edits.append(cpu_ms(lambda text=text: world.parse(text)))
        afters.append(cpu_ms(world.step))
        assert world.eval("Counter.1.count") == before + amount
    return statistics.median(edits), statistics.median(afters), usual


def edit() -> None:
    ms, after, usual = apart(replacement)
    print(
        f"replacing `main` among {MANY:,} agents: {ms:.1f} ms; "
        f"the next cycle takes {after:.1f} ms, and others {usual:.1f}"
    )


def saving(birds: int) -> tuple[float, float, int]:
    """Returns the ms to save a flock, the ms to load it, and the file's bytes."""
    world = running(flock(birds))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "flock.world"
        saved = cpu_ms(lambda: world.save(path))
        return saved, cpu_ms(lambda: oris.World.load(path)), path.stat().st_size


def snapshots() -> None:
    for birds in FEW, MANY:
        saved, loaded, size = apart(saving, birds)
        print(
            f"a snapshot of {birds:,} birds: {saved:.0f} ms to save, {loaded:.0f} to load, "
            f"{size / 2**20:.1f} MiB"
        )


MEASURES = {each.__name__: each for each in (growth, million, waiting, edit, snapshots)}


@click.command(help=__doc__)
@click.argument("names", type=click.Choice(MEASURES), nargs=-1)
def main(names: tuple[str, ...]) -> None:
    print("All times are of CPU.")
    for name in names or MEASURES:
        MEASURES[name]()


if __name__ == "__main__":
    main()
