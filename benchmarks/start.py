"""Times `oris run` on an empty file, beside a bare Python: the median of many starts."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time

STARTS = 15


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(arguments: list[str]) -> tuple[float, float]:
    """Returns the seconds that one start takes, by the clock and of CPU."""
    began, cpu = time.perf_counter(), children_cpu_seconds()
    subprocess.run([sys.executable, "-P", *arguments], check=True)
    return time.perf_counter() - began, children_cpu_seconds() - cpu


def main() -> None:
    with tempfile.NamedTemporaryFile(suffix=".ors") as empty:
        commands = {"oris run": ["-m", "oris", "run", empty.name], "python": ["-c", ""]}
        rounds = [list(map(start, commands.values())) for _ in range(STARTS)]
    for name, starts in zip(commands, zip(*rounds, strict=True), strict=True):
        wall, cpu = map(statistics.median, zip(*starts, strict=True))
        print(f"{name}, with nothing to do: {wall:.3f} s, and {cpu:.3f} s of CPU")


if __name__ == "__main__":
    main()
