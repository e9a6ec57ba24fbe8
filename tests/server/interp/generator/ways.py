"""This module runs a batch of programs in one world, in one of several ways."""

import random
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import oris
from oris.protocol.events import HOST, Answer, Failure, Output, Rejection
from oris.protocol.intents import Join, Submit
from oris.server.world.budgets import Budgets
from oris.system.gc_tuning import infrequent_gc
from tests.server.world.harness import ADA, UntimedSource

_EDIT = "edit "  # The sender submits the rest of a line of output that starts so.


class Rules(NamedTuple):
    """Rules are what may change a run's outcome. Ways with the same rules agree in everything."""

    quantum: int = 0  # A turn has this many micro-instructions, or with 0 is cooperative.
    is_served: bool = False  # A creator sends the programs, under budgets that they often exceed.


class Way(NamedTuple):
    """A way says how to run a world."""

    rules: Rules = Rules()
    policy: str = ""  # This is the name of the JIT's policy, or "" for the installation's own.
    fuel: tuple[int, ...] = (10**9,)  # The size of each slice of a cycle is drawn from these.
    saves: int = 0  # The world is saved and loaded at this many random cycles.


_SLICES = (1, 1, 2, 3, 5, 8, 13, 50, 400)
# Machine code is entered only with a budget above its routine's length, so these are longer.
_LONG_SLICES = (1, 7, 40, 90, 150, 250, 400, 700, 2000)
_BUDGETS = {"turn": 6000, "share": 15_000, "flows": 60, "objects": 150, "text": 10**6}
_QUANTUM_1, _QUANTUM_211, _SERVED = Rules(quantum=1), Rules(quantum=211), Rules(is_served=True)
WAYS = {
    "plain": Way(),
    "interpreted": Way(policy="NEVER"),
    "sliced": Way(fuel=_SLICES),
    "saved": Way(fuel=_SLICES, saves=1),
    "quantum-1": Way(_QUANTUM_1),
    "quantum-1-saved": Way(_QUANTUM_1, fuel=_SLICES, saves=1),
    "quantum-211": Way(_QUANTUM_211, "NEVER"),
    "served": Way(_SERVED, "NEVER"),
    "served-saved": Way(_SERVED, fuel=_SLICES, saves=1),
    "compiled": Way(policy="ALWAYS"),
    "compiled-sliced": Way(policy="ALWAYS", fuel=_LONG_SLICES),
    "compiled-saved": Way(policy="ALWAYS", fuel=_LONG_SLICES, saves=1),
    "compiled-quantum-211": Way(_QUANTUM_211, "ALWAYS"),
    "compiled-served": Way(_SERVED, "ALWAYS"),
    "compiled-served-saved": Way(_SERVED, "ALWAYS", fuel=_LONG_SLICES, saves=1),
}
QUICK_WAYS = [name for name, way in WAYS.items() if way.policy != "ALWAYS"]


def jit_policy(name):
    """Returns a context in which new worlds have the JIT's policy of that name."""
    from oris.server.interp.jit import tiering  # An older installation has no such module.

    return mock.patch.object(tiering, "POLICY", tiering.Policy[name])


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
    charged_bytes: int
    digest: str


def _reloaded(engine):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "world.snapshot"
        path.write_bytes(engine.save())
        return _untimed(oris.World.load(path).engine)


def _untimed(engine):
    engine.systems.external.source = UntimedSource(None)
    return engine


class _Run:
    def __init__(self, batch, way):
        self.way, self.rng = way, random.Random(batch.seed)
        self.engine = _untimed(oris.World(batch.seed).engine)
        self.sender = ADA if way.rules.is_served else HOST
        self.lines, self.failures, self.rejections = [], [], []
        self.instructions = 0
        self.edits = []
        if way.rules.is_served:
            self.engine.post(HOST, Budgets(**_BUDGETS))
            self.engine.post(ADA, Join("ada", "creator", avatar=False))
            self.drive(self.engine.apply_inputs)

    def drive(self, work):
        events = self.engine.systems.events
        events.is_limited = False  # No snapshot has what it holds back, so it must hold nothing.
        while not work(self.rng.choice(self.way.fuel)):
            pass
        for _, event in [*self.engine.take_events(), *events.take(self.engine.clock, False)]:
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
            self.engine.post(self.sender, Submit(0, text, source))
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
    with jit_policy(way.policy) if way.policy else nullcontext(), infrequent_gc():
        state = _Run(batch, way)
        saves = {int(expected_cycles * state.rng.random() ** 2) for _ in range(way.saves)}
        quantum = way.rules.quantum
        mode = [f"execute {{ setDeepParallel({quantum}); }}"] if quantum else []
        state.submit([batch.text, *mode], "<batch>")
        refused, state.rejections = state.rejections, []
        while state.engine.clock < batch.cycles and state.engine.can_run_again():
            if state.engine.clock in saves:
                state.reload()
            state.cycle()
        engine, instructions = state.engine, state.instructions + state.executed()
        shown = state.lines, state.failures, state.rejections
        charged = engine.gauges()["charged_bytes"]
        return Outcome(refused, *shown, engine.clock, instructions, charged, engine.digest())
