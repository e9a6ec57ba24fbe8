"""Times every native on large inputs, and lists those that take longest for what they charge.

    python benchmarks/prices.py [TOPIC...]

A micro-instruction should take about 2.5 ns. A server charges overtime from 16 ns on.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # The calls are among the tests.

from oris.server.library.catalog import TOPICS
from tests.server.library.large_calls import costs

SIZE = 20_000
MIN_NS = 1_000_000  # A shorter time says more about the processor's cache than about the native.
ROWS = 70


def timed(world: object, run: Callable[[], int]) -> tuple[int, int]:
    began = time.thread_time_ns()
    return run(), time.thread_time_ns() - began


def main() -> None:
    topics = [topic for topic in TOPICS if topic.name in (sys.argv[1:] or [topic.name])]
    found = costs(SIZE, timed, lambda real: min(1 + 10 * MIN_NS // max(real, 1), 100), topics)
    worst = {}
    for cost in sorted(found, key=lambda cost: cost.real / cost.charged):
        if cost.real >= MIN_NS:
            worst[cost.native] = cost
    rates = sorted(((cost.real / cost.charged, cost) for cost in worst.values()), reverse=True)
    median = statistics.median(rate for rate, _ in rates)
    print(f"The worst call of the median native takes {median:.1f} ns for a micro-instruction.")
    for rate, cost in rates[:ROWS]:
        ending = " (it fails)" * cost.has_failed
        print(f"{rate:8.1f} ns {cost.real / 1e6:8.2f} ms  {cost.call}{ending}")


if __name__ == "__main__":
    main()
