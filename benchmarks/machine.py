"""Times the VM on four small programs, beside the same in Python, and times a switch of flows."""

import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import in_python

import oris

ROUNDS = 7
SPINNING = """
execute {
  setDeepParallel(1);
  for (int i = 0; i < 1000; i++) start { int n; while (true) n++; }
}"""


def timed(work: Callable[[], object]) -> tuple[float, object]:
    began = time.process_time()
    answer = work()
    return time.process_time() - began, answer


def compare(world: oris.World, name: str) -> tuple[float, float]:
    """Returns the millions of micro-instructions a second, and the speed relative to CPython's."""
    scheduler, ours, theirs = world.engine.env.scheduler, [], []
    for _ in range(ROUNDS):  # These wait for LLVM, and for the system to give the heap its pages.
        world.eval(f"{name}()")
    before = scheduler.executed
    for _ in range(ROUNDS):
        our_time, our_answer = timed(lambda: world.eval(f"{name}()"))
        their_time, their_answer = timed(getattr(in_python, name))
        if not math.isclose(our_answer, their_answer, rel_tol=1e-9):
            raise SystemExit(f"{name}: oRis gives {our_answer}, and Python {their_answer}")
        ours.append(our_time)
        theirs.append(their_time)
    seconds = statistics.median(ours)
    return (scheduler.executed - before) / ROUNDS / seconds / 1e6, statistics.median(
        theirs
    ) / seconds


def switches() -> float:
    """Returns the switches a second, over 2,000 cycles in which 1,000 flows each take a turn."""
    world = oris.World()
    world.parse(SPINNING)
    return (
        1000 * 2000 / statistics.median(timed(lambda: world.step(2000))[0] for _ in range(ROUNDS))
    )


def main() -> None:
    world, ratios = oris.World.open(Path(__file__).with_name("in_oris.ors")), []
    print(f"{'program':12} {'M instructions/s':>17} {'speed over CPython':>19}")
    for name in "calls", "loops", "dispatch", "nbody":
        rate, ratio = compare(world, name)
        ratios.append(ratio)
        print(f"{name:12} {rate:17.0f} {ratio:19.2f}")
    print(f"{'geometric mean':30} {statistics.geometric_mean(ratios):19.2f}")
    print(f"setDeepParallel(1), 1,000 flows: {switches() / 1e6:.1f} million switches a second")


if __name__ == "__main__":
    main()
