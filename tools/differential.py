"""Runs generated programs in every way, and reports where they disagree.

    python tools/differential.py 100000 --ways plain saved quantum-1
    python tools/differential.py 5000 --family models --batch 10
    python tools/differential.py 1000 --family wild --against OTHER/bin/python
    python tools/differential.py 1 --first 1234 --show

The programs of a batch share a world. Worlds run in worker processes, so a crash or a hang is
reported with its batch's seeds, and the run goes on. The status is 1 if any batch has a fault.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # The generator is among the tests.

from tests.server.interp.generator import comparison
from tests.server.interp.generator.ways import QUICK_WAYS, WAYS
from tests.server.interp.generator.workers import Worker, WorkerDied

# Another version of oris may count other instructions, and hash another state.
PORTABLE_FIELDS = ("refused", "lines", "failures", "rejections")
MAX_REPORT_LENGTH = 400


def faults(options: argparse.Namespace, seeds: range, own: Worker, other: Worker) -> Iterator[str]:
    programs, batch = comparison.generate(options.family, seeds)
    compiles = (seeds[0] - options.first) // options.batch % options.compile_every == 0
    ways = [name for name in options.ways if compiles or name in QUICK_WAYS] or options.ways
    outcomes = comparison.run_all(batch, ways, own.run)
    yield from comparison.differences(programs, outcomes)
    if options.against:
        name = ways[0]
        expected = other.run(batch, name, outcomes[name].cycles)
        for each in comparison.outcome_differences(expected, outcomes[name], PORTABLE_FIELDS):
            yield f"{name} against {options.against}: {each}"


def check(options: argparse.Namespace, batches: list[range]) -> int:
    """Prints the faults of those batches, and returns how many batches have any."""
    own, other = Worker(sys.executable, options.timeout), Worker(options.against, options.timeout)
    faulty = 0
    with closing(own), closing(other):
        for seeds in batches:
            found: list[str] = []
            try:
                found += faults(options, seeds, own, other)
            except WorkerDied as error:
                found.append(str(error))
            faulty += bool(found)
            for fault in found:
                line = f"seeds {seeds[0]} to {seeds[-1]}: {fault[:MAX_REPORT_LENGTH]}\n"
                print(line, end="", flush=True)
    return faulty


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def executable(text: str) -> str:
    if not (path := shutil.which(text)):
        raise ValueError(text)
    return str(Path(path).absolute())  # Following links would leave a virtual environment.


def parse_options() -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    add = parser.add_argument
    add("count", type=positive, help="how many programs to run")
    add("--first", type=int, default=0, help="the first seed")
    add("--family", choices=comparison.FAMILIES, default="evaluated")
    add("--ways", nargs="+", choices=WAYS, default=[*WAYS], metavar="WAY", help=", ".join(WAYS))
    every = "the ways that compile every function are slow, and run in one batch of so many"
    add("--compile-every", type=positive, default=1, metavar="N", help=every)
    add("--against", type=executable, metavar="PYTHON", help="also run the first way with its oris")
    add("--batch", type=positive, default=25, help="how many programs share a world")
    add("--jobs", type=positive, default=os.cpu_count() or 1, help="how many worlds run at once")
    add("--timeout", type=float, default=300, help="the seconds after which a run has hung")
    add("--show", action="store_true", help="print each batch's text, and run nothing")
    options = parser.parse_args()
    if options.first < 0 or options.timeout <= 0:
        parser.error("a seed cannot be negative, and the timeout must be positive")
    return options


def main() -> int:
    options = parse_options()
    seeds = range(options.first, options.first + options.count)
    batches = [seeds[at : at + options.batch] for at in range(0, len(seeds), options.batch)]
    if options.show:
        for each in batches:
            batch = comparison.generate(options.family, each)[1]
            print(batch.prelude, batch.text, sep="\n")
        return 0
    shares = [batches[job :: options.jobs] for job in range(options.jobs)]
    with ThreadPool(options.jobs) as pool:  # Its threads, unlike an executor's, let Ctrl+C end it.
        faulty = sum(pool.map(lambda share: check(options, share), shares))
    print(f"{len(seeds):,} programs in {len(batches):,} batches, {faulty:,} with a fault")
    return int(faulty > 0)


if __name__ == "__main__":
    sys.exit(main())
