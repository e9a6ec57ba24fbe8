"""This module gives each ready flow one turn in each cycle.

It runs on fuel: it can stop after any instruction, and go on as if it had not stopped.
"""

from typing import Final

from oris.server.interp.vm import calls, interpreter
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import BudgetExceeded
from oris.server.interp.vm.flow import STACK_PAGE_BYTES, Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.routine import CALL_BASE, Routine
from oris.server.interp.vm.state import INTERRUPT, VmState
from oris.server.kernel.directives import Hook, host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import prefetch
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.scheduler.clock import Clock
from oris.server.scheduler.flow_table import FlowTable
from oris.server.scheduler.meter import Meter
from oris.server.scheduler.rng import Rng

_CLOCK_READ_INTERVAL: Final = 20_000  # Micro-instructions between reads of a time slice's clock.
_SHARED_STACK_BYTES: Final = 4096
# In a large world each turn would wait for its flow, then for that flow's owner, and so on. So each
# link of that chain is fetched into the processor's cache this many turns before the next link is.
PREFETCH_DISTANCE: Final = 4
PREFETCH_STAGES: Final = 3  # The listeners of `on_prefetch` have this many links.
_MIN_PREFETCHED_FLOWS: Final = 10_000  # Fewer stay in the cache anyway.


@Hook
def on_prefetch(owner: Instance, stage: int) -> None:
    """Prefetches what the layers above keep for an agent whose turn is near.

    It is called for each stage from 0 on, and each may read what the one before has fetched.
    """


class Turns(Singleton, slot=13):
    """This singleton runs flows on the machine: a cycle's turns, and the flows of system tasks."""

    fuel: int
    executed: int  # Micro-instructions so far.
    quantum: int  # Micro-instructions in a turn.
    slice: float  # Real milliseconds in a turn, or 0 if turns are not timed.
    budget: int  # That of the machine's latest run.
    used: int  # The turn's instructions so far, which the quantum counts.
    next_clock_read: int  # A timed turn reads the clock when `used` reaches this.
    position: int  # The index in `batch` of the next turn.
    batch: List[Flow]  # This cycle's flows, in the order of their turns.
    turn: Flow | None  # A turn that is under way. A task, an error or the fuel may have paused it.
    # Most runs of a `main` begin and end in one turn. They all borrow this stack, which spares
    # their memory and stays in the cache.
    shared_stack: u32
    is_starting: bool  # The flow about to advance has yet to enter its code.
    must_pause: bool  # A task is waiting, or the program has called `exit`.
    state: VmState
    table: FlowTable
    clock: Clock
    meter: Meter
    rng: Rng

    def __init__(self, table: FlowTable) -> None:
        super().__init__(table.memory)
        Meter(table)
        self.quantum, self.batch = UNLIMITED, new(self, List[Flow])
        self.shared_stack = self.state.heap.allocate(_SHARED_STACK_BYTES, True)

    @export
    def begin_cycle(self, is_shuffled: bool) -> None:
        table = self.table
        while (due := self.clock.due_next_cycle()) is not None:
            table.wake(due)
        self.clock.cycle += 1
        batch, kept = table.ready, 0
        for at in range(len(batch)):
            batch[kept] = batch[at]
            kept += batch[at].blocked_by == 0
        batch.length = kept
        if is_shuffled:
            self.rng.shuffle(batch)
        else:
            _sort_by_age(batch)
        if len(table.deferred) > 0:
            for flow in batch:
                table.deferred.append(flow)
            batch, table.deferred = table.deferred, new(self, List[Flow])
        table.ready, self.batch, self.position = self.batch, batch, 0
        table.ready.shrink()
        table.ready.clear()
        self.meter.begin_cycle()

    @export
    def run(self) -> bool:
        """Runs turns while there is fuel and no task, and tells whether the cycle has any left."""
        flow = self.turn
        while self.fuel > 0 and not self.must_pause:
            if flow is None:
                if self.position == len(self.batch):
                    return False
                if len(self.batch) > _MIN_PREFETCHED_FLOWS:
                    self._prefetch()
                flow = self.batch[self.position]
                self.position += 1
                self.turn = flow = flow if self._begin_turn(flow) else None
            if flow is not None and self._take_turn(flow):
                self._end_turn(flow)
                self.turn = flow = None
        return flow is not None or self.position < len(self.batch)

    @noinline
    def _prefetch(self) -> None:
        batch, at = self.batch, self.position + (PREFETCH_STAGES + 2) * PREFETCH_DISTANCE
        if at < len(batch):
            prefetch(batch[at].address)
            owner = batch[at - PREFETCH_DISTANCE].owner
            if owner is not None:
                prefetch(owner.address)
                prefetch(owner.address + 64)
            for stage in range(PREFETCH_STAGES):
                owner = batch[at - (stage + 2) * PREFETCH_DISTANCE].owner
                if owner is not None:
                    on_prefetch(owner, stage)

    @inline
    def _begin_turn(self, flow: Flow) -> bool:
        """Prepares a flow's turn, and tells whether it has one after all."""
        # A flow that was suspended and resumed before its turn is due in the next cycle.
        if flow.blocked_by != 0 or flow.due_cycle != self.clock.cycle:
            return False
        frame = flow.frame
        routine = self._main_of(flow) if frame is None else frame.routine
        if routine is None:
            self.table.end(flow)
            return False
        if self.state.has_users and self.meter.try_defer(flow, routine):
            return False
        self.is_starting = frame is None or (frame.next == routine.steps and frame.depth == 0)
        if frame is None:
            self._begin_main(flow, routine)
        self.used = self.next_clock_read = 0
        self.meter.begin_turn(flow, routine, self.is_starting)
        return True

    @inline
    def _main_of(self, flow: Flow) -> Routine | None:
        owner = flow.owner
        return (
            None if owner is None else calls.method_or_none(owner.layout, self.table.main_selector)
        )

    @inline
    def _begin_main(self, flow: Flow, main: Routine) -> None:
        if flow.stack == 0:
            flow.stack, flow.stack_end = self.shared_stack, self.shared_stack + _SHARED_STACK_BYTES
        if main.steps == 0:
            calls.decode(self.state, main)
        flow.push_frame(main).words[main.ref_base] = flow.owner.address  # type: ignore[union-attr]
        if main.frame_bytes > STACK_PAGE_BYTES:
            flow.settle_stack()

    @inline
    def _end_turn(self, flow: Flow) -> None:
        if flow.stack == self.shared_stack:
            if flow.frame is None:
                flow.stack = flow.stack_end = 0
            else:
                flow.move_stack(flow.stack_bytes())
        if flow.paid_stack_bytes != 0:
            flow.settle_stack()
        if self.state.has_users:
            self.meter.end_turn(flow)
        self.table.enqueue(flow)

    @inline
    def _take_turn(self, flow: Flow) -> bool:
        """Advances a turn, and tells whether it is over."""
        if flow.blocked_by != 0:
            return True
        allowance = UNLIMITED
        if not flow.atomic:
            allowance = self.quantum - self.used
            if self.slice > 0.0 and allowance > 0:
                allowance = self._slice_allowance()
            if allowance <= 0:
                return True
        self.advance(flow, allowance)
        if flow.frame is None:
            if flow.owner is None or flow.owner.main is not flow:
                self.table.end(flow)
            return True
        # A turn whose quantum is spent still lasts until a task that it has caused is over.
        is_spent = self.used >= self.quantum and not flow.atomic and not self.must_pause
        return is_spent or self.table.yielded

    def _slice_allowance(self) -> int:
        """Returns the instructions until the next read of the clock, or 0 if the slice is over."""
        if self.used >= self.next_clock_read:
            if self._slice_is_over():
                return 0
            self.next_clock_read = self.used + _CLOCK_READ_INTERVAL
        return self.next_clock_read - self.used

    @host
    def _slice_is_over(self) -> bool:
        return self.table.listener.slice_is_over(self.slice, self.next_clock_read == 0)

    @export
    @noinline
    def advance(self, flow: Flow, allowance: int) -> None:
        """Runs a flow for up to `allowance` instructions, within the fuel and the meter's limit.

        If that raises, `state.is_running` stays set, and the caller must count the work.
        """
        state = self.state
        state.current, state.is_running, state.is_measurement_due = flow, True, False
        self.table.yielded = flow.in_native = False
        self.budget = state.steps_left = min(allowance, self.fuel, self.meter.allowance())
        state.work = 0
        is_starting, self.is_starting = self.is_starting, False
        if self.budget <= 0:
            limit = state.limits.turn
            raise BudgetExceeded(
                f"this ran for {limit:,} micro-instructions without giving up its turn"
            )
        if is_starting and flow.frame is not None:
            calls.admit(state, flow.frame.routine)
        interpreter.run(state, flow)
        if state.interrupted:
            self._note_interrupt(flow)
        state.is_running = False
        self.fuel -= self.meter.count(flow, self.count_instructions())

    def _note_interrupt(self, flow: Flow) -> None:
        frame = flow.frame
        if frame is not None and frame.next != frame.routine.steps:
            flow.in_native = frame.step_under_way().handler <= CALL_BASE
        if self.state.is_measurement_due:
            self.state.measure_heap(0)

    def count_instructions(self) -> int:
        """Counts the instructions of the machine's last run, and returns its work, natives' too."""
        instructions = self.budget - self.state.steps_left
        self.used += instructions
        self.executed += instructions
        return instructions + (self.state.work & ~INTERRUPT)


@noinline
def _sort_by_age(flows: List[Flow]) -> None:
    at = 1
    while at < len(flows) and flows[at - 1].number <= flows[at].number:
        at += 1
    if at < len(flows):
        pairs = new(flows, List[Keyed])
        for flow in flows:
            pairs.append((flow.number, flow.address))
        sort_by_key(pairs)
        for at in range(len(flows)):
            flows[at] = flows.at(Flow, pairs[at][1])
