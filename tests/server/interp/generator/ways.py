"""This module runs a batch of programs in one world, in one of several ways."""

import random
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import oris
from oris.protocol.events import HOST, Answer, Failure, Output, Rejection
from oris.protocol.intents import Submit
from oris.system.gc_tuning import infrequent_gc

_EDIT = "edit "  # The host submits the rest of a line of output that starts so.


class Way(NamedTuple):
    """A way says how to run a world. Those that have the same quantum must agree in everything.

    `setting` returns a context manager that is open for the whole run. A tier of the engine is a
    way such as `Way(setting=partial(mock.patch.object, module, "NAME", value))`.
    """

    quantum: int = 0  # A turn has this many micro-instructions, or with 0 is cooperative.
    fuel: tuple[int, ...] = (10**9,)  # The size of each slice of a cycle is drawn from these.
    saves: int = 0  # The world is saved and loaded at this many random cycles.
    setting: Callable = nullcontext


_SLICES = (1, 1, 2, 3, 5, 8, 13, 50, 400)
WAYS = {
    "plain": Way(),
    "sliced": Way(fuel=_SLICES),
    "saved": Way(fuel=_SLICES, saves=1),
    "quantum-1": Way(quantum=1),
    "quantum-1-saved": Way(quantum=1, fuel=_SLICES, saves=1),
}


class Batch(NamedTuple):
    seed: int
    text: str
    cycles: int  # The run ends after this many cycles, or when no flow can run again.


class Outcome(NamedTuple):
    """An outcome is all that a run showed. It is plain data, so that processes can exchange it."""

    refused: list[str]  # These are the errors in the batch's own text.
    lines: list[str]
    failures: list[tuple[str, str, list[tuple[str, str, int]]]]  # The message, owner and stack.
    rejections: list[str]  # These are the errors in the edits.
    cycles: int
    instructions: int
    digest: str


def _reloaded(engine):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "world.snapshot"
        path.write_bytes(engine.save())
        return oris.World.load(path).engine


class _Run:
    def __init__(self, batch, way):
        self.way, self.rng = way, random.Random(batch.seed)
        self.engine = oris.World(batch.seed).engine
        self.lines, self.failures, self.rejections = [], [], []
        self.instructions = 0
        self.edits = []

    def drive(self, work):
        while not work(self.rng.choice(self.way.fuel)):
            pass
        for _, event in self.engine.take_events():
            self.note(event)

    def note(self, event):
        if isinstance(event, Output):
            for line in event.text.removesuffix("\n").split("\n"):
                (self.edits if line.startswith(_EDIT) else self.lines).append(line)
        elif isinstance(event, Failure):
            stack = [(call.function, call.source, call.line) for call in event.stack]
            self.failures += [(event.message, event.owner, stack)] * event.count
        elif isinstance(event, Answer | Rejection):
            self.rejections += [f"{x.source}:{x.line}: {x.message}" for x in event.diagnostics]
            for failure in getattr(event, "failures", ()):
                self.note(failure)

    def submit(self, texts, source):
        for text in texts:
            self.engine.post(HOST, Submit(0, text, source))
        self.drive(self.engine.apply_inputs)

    def cycle(self):
        if self.edits:
            edits, self.edits = self.edits, []
            self.submit([line.removeprefix(_EDIT) for line in edits], "<edit>")
        self.drive(self.engine.advance)

    def executed(self):
        return self.engine.gauges()["instructions"]

    def reload(self):
        self.instructions += self.executed()
        self.engine = _reloaded(self.engine)
        self.instructions -= self.executed()


def run(batch, name, expected_cycles=0):
    """Runs a batch in the named way. Its saves fall in the `expected_cycles`, most often early."""
    way = WAYS[name]
    with way.setting(), infrequent_gc():
        state = _Run(batch, way)
        saves = {int(expected_cycles * state.rng.random() ** 2) for _ in range(way.saves)}
        mode = [f"execute {{ setDeepParallel({way.quantum}); }}"] if way.quantum else []
        state.submit([batch.text, *mode], "<batch>")
        refused, state.rejections = state.rejections, []
        while state.engine.clock < batch.cycles and state.engine.can_run_again():
            if state.engine.clock in saves:
                state.reload()
            state.cycle()
        engine, instructions = state.engine, state.instructions + state.executed()
        shown = state.lines, state.failures, state.rejections
        return Outcome(refused, *shown, engine.clock, instructions, engine.digest())
