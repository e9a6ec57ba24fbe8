"""This module runs a batch of programs in one world, in one of several ways."""

import random
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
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
    """Rules are what may change a run's outcome. Ways with the same rules agree in everything.

    A batch's seed draws one of the quanta, and one amount for each budget.
    """

    quanta: tuple[int, ...] = (0,)  # A turn has this many micro-instructions, or with 0 any number.
    budgets: tuple[tuple[str, tuple[int, ...]], ...] = ()  # With these, a creator sends the text.
    has_host_prelude: bool = False  # So the host's code and the creator's call each other.


class Way(NamedTuple):
    """A way says how to run a world."""

    rules: Rules = Rules()
    policy: str = ""  # This is the name of the JIT's policy, or "" for the installation's own.
    fuel: tuple[int, ...] = (10**9,)  # The size of each slice of a cycle is drawn from these.
    saves: int = 0  # The world is saved and loaded at this many random cycles.
    warm_up: int = 0  # A routine first runs this many steps in the interpreter, so the tiers mix.
    collects: bool = False  # Unused blocks are freed after every few KB, and so are soon reused.
    runs_many: bool = False  # Plain cycles run in the kernel's own loop.


def _served(**budgets):
    return Rules(budgets=(*budgets.items(), ("text", (10**6,))))


_SLICES = (1, 1, 2, 3, 5, 8, 13, 50, 400)
# Machine code is entered only with a budget above its routine's length, so these are longer.
_LONG_SLICES = (*range(1, 400, 3), *range(400, 4000, 97))
_DIGEST_CYCLES = (12, 32)
_ALLOWANCES = (0, 300, 2000, 20_000, 100_000)
_QUANTUM_1, _QUANTA = Rules(quanta=(1,)), Rules(quanta=tuple(range(23, 400)))
_SERVED = _served(turn=(6000,), share=(15_000,), flows=(60,), objects=(150,))
_TIGHT = _served(
    turn=tuple(range(1000, 9000)),
    share=(3000, 20_000, 10**6),
    flows=(100, 10_000, 10_000),
    objects=(150, 10_000),
    memory=(700_000, 2_000_000, 5_000_000, 10**8),
)._replace(has_host_prelude=True)
WAYS = {
    "plain": Way(),
    "interpreted": Way(policy="NEVER"),
    "sliced": Way(fuel=_SLICES),
    "collected": Way(fuel=_LONG_SLICES, collects=True, runs_many=True),
    "saved": Way(fuel=_SLICES, saves=1),
    "quantum-1": Way(_QUANTUM_1),
    "quantum-1-saved": Way(_QUANTUM_1, fuel=_SLICES, saves=1),
    "quanta": Way(_QUANTA, "NEVER"),
    "served": Way(_SERVED, "NEVER"),
    "served-saved": Way(_SERVED, fuel=_SLICES, saves=1),
    "tight": Way(_TIGHT, "NEVER"),
    "compiled": Way(policy="ALWAYS", runs_many=True),
    "compiled-sliced": Way(policy="ALWAYS", fuel=_LONG_SLICES),
    "compiled-collected": Way(policy="ALWAYS", fuel=_LONG_SLICES, collects=True, runs_many=True),
    "compiled-saved": Way(policy="ALWAYS", fuel=_LONG_SLICES, saves=2),
    "compiled-late": Way(policy="ALWAYS", fuel=_LONG_SLICES, warm_up=300),
    "compiled-quanta": Way(_QUANTA, "ALWAYS"),
    "compiled-served": Way(_SERVED, "ALWAYS"),
    "compiled-served-saved": Way(_SERVED, "ALWAYS", fuel=_LONG_SLICES, saves=1),
    "compiled-tight": Way(_TIGHT, "ALWAYS", fuel=_LONG_SLICES, warm_up=300, collects=True),
}
QUICK_WAYS = [name for name, way in WAYS.items() if way.policy != "ALWAYS"]


def jit_policy(name):
    """Returns a context in which new worlds have the JIT's policy of that name."""
    from oris.server.interp.jit import tiering  # An older installation has no such module.

    return mock.patch.object(tiering, "POLICY", tiering.Policy[name])


@contextmanager
def _tiered(way):
    with ExitStack() as stack:
        if way.policy:
            stack.enter_context(jit_policy(way.policy))
        if way.warm_up:
            target = "oris.server.interp.jit.tiering.Jit._warm_up_steps"
            stack.enter_context(mock.patch(target, return_value=way.warm_up))
        yield


class Batch(NamedTuple):
    seed: int
    prelude: str  # The programs share it.
    text: str
    cycles: int  # The run ends after this many cycles, or when no flow can run again.
    stride: int = 1  # The sender submits edits only once in so many cycles.


class Outcome(NamedTuple):
    """An outcome is all that a run showed. It is plain data, so that processes can exchange it."""

    refused: list[str]  # These are the errors in the batch's own text.
    lines: list[str]
    failures: list[tuple[str, str, list[tuple[str, str, int]]]]  # The message, owner and stack.
    rejections: list[str]  # These are the errors in the edits.
    cycles: int
    instructions: int
    charged_bytes: int
    billed: int  # This is the work that the creator has paid for.
    digests: list[str]  # Some are taken on the way, since a wrong value may not last.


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
        self.sender = ADA if way.rules.budgets else HOST
        self.quantum = self.rng.choice(way.rules.quanta)
        self.lines, self.failures, self.rejections = [], [], []
        self.instructions = self.billed = 0
        self.edits = []
        if budgets := {name: self.rng.choice(amounts) for name, amounts in way.rules.budgets}:
            self.engine.post(HOST, Budgets(**budgets))
            self.engine.post(ADA, Join("ada", "creator", avatar=False))
            self.drive(self.engine.apply_inputs)

    def drive(self, work):
        events = self.engine.systems.events
        events.is_limited = False  # No snapshot has what it holds back, so it must hold nothing.
        while not work(self.rng.choice(self.way.fuel)):
            if self.way.collects and self.rng.random() < 0.1:
                heap = self.engine.env.state.heap
                heap.allowance = min(heap.allowance, self.rng.choice(_ALLOWANCES))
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

    def submit(self, texts, source, sender):
        for text in texts:
            self.engine.post(sender, Submit(0, text, source))
        self.drive(self.engine.apply_inputs)

    def cycle(self, stride):
        """Runs one cycle, or if the way allows it all those until edits are next submitted."""
        clock = self.engine.clock
        last = clock - clock % stride + stride
        if self.edits and clock % stride == 0:
            edits, self.edits = self.edits, []
            self.submit([line.removeprefix(_EDIT) for line in edits], "<edit>", self.sender)
        many = partial(self.engine.advance_many, last=last, needs_flows=True)
        self.drive(many if self.way.runs_many else self.engine.advance)
        self.billed += sum(each.spent for each in self.engine.env.state.accounts.values())

    def executed(self):
        return self.engine.gauges()["instructions"]

    def reload(self):
        self.instructions += self.executed()
        self.engine = _reloaded(self.engine)
        self.instructions -= self.executed()


def run(batch, name, expected_cycles=0):
    """Runs a batch in the named way. Its saves fall in the `expected_cycles`, most often early."""
    way = WAYS[name]
    with _tiered(way), infrequent_gc():
        state = _Run(batch, way)
        saves = {int(expected_cycles * state.rng.random() ** 2) for _ in range(way.saves)}
        quantum = state.quantum
        mode = [f"execute {{ setDeepParallel({quantum}); }}"] if quantum else []
        sender = HOST if way.rules.has_host_prelude else state.sender
        state.submit([batch.prelude], "<prelude>", sender)
        state.submit([batch.text, *mode], "<batch>", state.sender)
        refused, state.rejections = state.rejections, []
        digests = []
        while state.engine.clock < batch.cycles and state.engine.can_run_again():
            if state.engine.clock in saves:
                state.reload()
            state.cycle(batch.stride)
            if state.engine.clock in _DIGEST_CYCLES:
                digests.append(state.engine.digest())
        engine, instructions = state.engine, state.instructions + state.executed()
        shown = state.lines, state.failures, state.rejections
        counts = engine.clock, instructions, engine.gauges()["charged_bytes"], state.billed
        return Outcome(refused, *shown, *counts, [*digests, engine.digest()])
