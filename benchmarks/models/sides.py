"""This module times one run of a case on each side, which is oRis, Lua, LuaJIT or Mesa.

A run is construction and all steps, without compiling.
"""

import gc
import multiprocessing
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

from models.cases import Case

HERE = Path(__file__).parent


class Run(NamedTuple):
    """A run has its CPU time, and the measures in the order of its case's answers."""

    seconds: float
    measures: list[float]


Side = Callable[[Case, int], Run]  # A side runs a case with a seed.


class Model(Protocol):
    """A model is a built case that can be stepped and measured."""

    def advance(self, steps: int) -> None: ...
    def measure(self) -> list[float]: ...


def timed(case: Case, build: Callable[[], Model]) -> Run:
    gc.collect()
    seconds, measures, began = 0.0, list[float](), time.process_time()
    model = build()
    for done, step in pairwise(sorted({0, *case.measured_steps, case.steps})):
        model.advance(step - done)
        if step in case.measured_steps:
            seconds += time.process_time() - began
            measures += model.measure()
            began = time.process_time()
    return Run(seconds + time.process_time() - began, measures)


# Each model has the cycles in one of its steps, and the code that gives its measures.
IN_ORIS = {
    "flocking": (1, "[meanNeighbors()]"),
    "schelling": (1, "[happyShare()]"),
    "wolfsheep": (2, '[countInstances("Sheep"), countInstances("Wolf")]'),
}


class OrisModel:
    """This `Model` is compiled at once, and is built only by `populated`, which is timed."""

    def __init__(self, case: Case, seed: int) -> None:
        import oris

        self.world = oris.World.open(HERE / f"{case.model}.ors", seed=seed, set=case.settings)
        self.cycles, self.measures = IN_ORIS[case.model]

    def populated(self) -> "OrisModel":
        self.world.step()
        return self

    def advance(self, steps: int) -> None:
        self.world.step(steps * self.cycles)

    def measure(self) -> list[float]:
        return list(self.world.eval(self.measures))


def run_oris(case: Case, seed: int) -> Run:
    return timed(case, OrisModel(case, seed).populated)


def run_mesa(case: Case, seed: int) -> Run:
    from models.in_mesa import MODELS

    return timed(case, partial(MODELS[case.model], case.settings, seed))


@contextmanager
def _python(side: Side) -> Iterator[Side]:
    """Runs a side in a process of its own, so that no side's collector walks another's objects."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda case, seed: process.submit(side, case, seed).result()


@contextmanager
def _lua(program: str) -> Iterator[Side]:
    if shutil.which(program) is None:
        raise SystemExit(f"{program} is not installed: run sh tools/system-packages.sh bench")
    with subprocess.Popen(
        [program, "run.lua"], cwd=HERE, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as lua:

        def run(case: Case, seed: int) -> Run:
            assert lua.stdin
            assert lua.stdout
            settings = [f"{name}={value}" for name, value in case.settings.items()]
            stops = [f"@{step}" for step in case.measured_steps]
            print(case.model, seed, case.steps, *settings, *stops, file=lua.stdin, flush=True)
            seconds, *measures = map(float, lua.stdout.readline().split())
            return Run(seconds, measures)

        yield run


SIDES: dict[str, Callable[[], AbstractContextManager[Side]]] = {
    "oris": partial(_python, run_oris),
    "lua5.4": partial(_lua, "lua5.4"),
    "luajit": partial(_lua, "luajit"),
    "mesa": partial(_python, run_mesa),
}
