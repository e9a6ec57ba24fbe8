"""This module has the timed work of `engine.py`, and runs it in any installation of oris.

Each installation runs this file as a worker, which is sent pickled calls. So the trials use only
what every revision has, and return CPU seconds.
"""

import gc
import itertools
import os
import pickle
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from flocks import flock
from harness import resident_bytes

import oris
from oris.protocol.events import Failure

SHEEP = """
class Sheep { int energy; void main(void) { energy++; } void eat(void) { } }
execute { for (int i = 0; i < 100000; i++) new Sheep; }"""


def cpu_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """Returns the mean over the rounds."""
    began = time.process_time()
    for _ in range(rounds):
        work()
    return (time.process_time() - began) / rounds


def _raise_failure(event: object) -> None:
    """Drops a model's output, but not its errors, since a failed run's time means nothing."""
    if isinstance(event, Failure):
        raise oris.OrisError(str(event))


def _open(path: Path) -> oris.World:
    return oris.World.open(path, seed=1, report=_raise_failure)


def _cycles_of(path: Path) -> int | None:
    """Returns the `--cycles` of the command that a model's comment gives, if there is one."""
    found = re.search(r"//.*--cycles (\d+)", path.read_text())
    return int(found[1]) if found else None


def open_and_run(path: Path) -> float:
    gc.collect()
    cycles = _cycles_of(path)
    return cpu_seconds(lambda: _open(path).run(cycles))


def run_only(path: Path) -> float:
    world, cycles = _open(path), _cycles_of(path)
    gc.collect()
    seconds = cpu_seconds(lambda: world.run(cycles))
    assert world.clock == cycles, f"{path.name} ended early"
    return seconds


def open_only(path: Path) -> float:
    return cpu_seconds(lambda: _open(path), 20)


def evaluate(is_repeated: bool) -> float:
    """Times a scalar expression: the same each time, or with a number that no world has seen."""
    world = oris.World()
    world.parse("int count = 3;")
    addends = itertools.repeat(1) if is_repeated else itertools.count(time.time_ns())
    return cpu_seconds(lambda: world.eval(f"count + {next(addends)}"), 2000)


def edits(count: int) -> tuple[float, float]:
    """Edits methods beside 100,000 agents, of which 1,000 have a `main` of their own.

    Returns the median seconds until an edit's code has run, and the bytes that each of `count`
    edits leaves behind. Replaced code waits for a collection, so memory rises until the history is
    full and a few of those have passed. Only what comes after that would go on for ever.
    """
    world, amounts = oris.World(), itertools.count(1)
    world.parse(SHEEP)
    world.parse("".join(f"void Sheep.{n}::main(void) {{ eat(); }}" for n in range(1, 1001)))
    world.step(3)

    def edit() -> None:
        amount = next(amounts)
        world.parse(f"void Sheep::eat(void) {{ energy = {amount}; }} execute {{ Sheep.1.eat(); }}")
        assert world.eval("Sheep.1.energy") == amount

    def resident_after(rounds: int) -> int:
        cpu_seconds(edit, rounds)
        gc.collect()
        return resident_bytes(os.getpid())

    seconds = statistics.median(cpu_seconds(edit) for _ in range(21))
    before = resident_after(5000)
    return seconds, (resident_after(count) - before) / count


def large_flock(birds: int) -> tuple[float, float, float, float]:
    """Returns the seconds of a cycle, the bytes of a bird, and the seconds to save and to load."""
    warm, world = oris.World(), oris.World()
    warm.parse(flock(1000, is_bare=True))
    warm.step(500)  # LLVM must have run, or its own memory would count as the birds'.
    before = resident_bytes(os.getpid())
    world.parse(flock(birds, is_bare=True))
    world.step()
    cycle = cpu_seconds(world.step, 3)
    size = (resident_bytes(os.getpid()) - before) / birds
    with TemporaryDirectory() as folder:
        path = Path(folder) / "flock.world"
        saved = cpu_seconds(lambda: world.save(path))
        return cycle, size, saved, cpu_seconds(lambda: oris.World.load(path))


def serve() -> None:
    """Answers each call on the standard input, until that is closed."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = function(*arguments), ""
        except oris.OrisError as error:
            answer = None, str(error)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
