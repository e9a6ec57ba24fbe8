"""This module gives each ready flow one turn in each cycle.

It runs on fuel: it can stop after any instruction, and go on as if it had not stopped.
"""

from typing import Final, cast

from oris.server.interp.vm import calls, interpreter
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import BudgetExceeded
from oris.server.interp.vm.flow import STACK_PAGE_BYTES, Flow
from oris.server.interp.vm.heap import MAIN_SELECTOR, Instance
from oris.server.interp.vm.machine_code import FRESH, CallArea, adopt_frames, call_machine_code
from oris.server.interp.vm.routine import CALL_BASE, Routine, StackFrame, Step
from oris.server.interp.vm.state import WORK_MASK, VmState
from oris.server.kernel.directives import Hook, host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import prefetch, unlikely
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.types import u32
from oris.server.kernel.units import export, set_base
from oris.server.scheduler.clock import Clock
from oris.server.scheduler.flow_table import FlowTable
from oris.server.scheduler.meter import Meter
from oris.server.scheduler.rng import Rng

_CLOCK_READ_INTERVAL: Final = 20_000  # Micro-instructions between reads of a time slice's clock.
_SHARED_STACK_BYTES: Final = 4096
_MAX_RUN: Final = 100_000  # After this much work, the machine sees whether a collection is due.
# In a large world each turn would wait for its flow, then for that flow's owner, and so on. So each
# link of that chain is fetched into the processor's cache this many turns before the next link is.
PREFETCH_DISTANCE: Final = 4
PREFETCH_STAGES: Final = 4  # The listeners of `on_prefetch` have this many links.
_MIN_PREFETCHED_FLOWS: Final = 1000  # Fewer stay in the cache anyway.
_MIN_FLOWS_IN_MAIN_MEMORY: Final = 20_000  # For fewer, only the first links are worth the work.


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
        batch = table.ready
        if table.has_blocked:
            table.has_blocked = False
            _drop_blocked(batch)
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
        table.ready.reserve(len(batch))  # Growing by steps would leave twice that as garbage.
        self.meter.begin_cycle()

    @export
    def run(self) -> bool:
        """Runs turns until Python is needed, and tells whether the cycle has any left."""
        while self.may_go_on():
            flow = self.turn
            if flow is not None:
                is_over = self._take_turn(flow)
            elif self.position == len(self.batch):
                return False
            else:
                is_over = self._run_next_turns()
            if is_over and self.turn is not None:
                self._end_turn(self.turn)
                self.turn = None
        return self.turn is not None or self.position < len(self.batch)

    @inline
    def may_go_on(self) -> bool:
        """Tells whether there is fuel, and neither a task nor a collection is waiting."""
        return self.fuel > 0 and not self.must_pause and self.state.heap.allowance >= 0

    @inline
    def _run_next_turns(self) -> bool:
        """Starts the next turn or several, and tells whether `turn`, if that is set, is over."""
        flow = self.batch[self.position]
        if self.meter.is_idle() and self.slice == 0.0:
            is_compiled = self._compiled_main_of(flow) is not None or self._is_compiled_block(flow)
            if self.quantum == UNLIMITED and is_compiled:
                return self._run_compiled_turns()
            if self.quantum < min(self.fuel, _MAX_RUN) and self._is_in_mid_call(flow):
                return self._run_quanta()
        self._prefetch(self.position)
        self.position += 1
        if self._begin_turn(flow):
            self.turn = flow
        return False

    # These two loops take the usual turns of a run with no limits, which need no more than a few
    # stores each. They leave the first turn in which anything else happens to the code below.

    @noinline
    def _run_compiled_turns(self) -> bool:
        """Calls one `main` or new flow after another, in one run of the machine."""
        state, batch, stack = self.state, self.batch.items, self.shared_stack
        self._begin_run(min(self.fuel, _MAX_RUN))
        state.stack_limit, state.in_machine_code = stack + STACK_PAGE_BYTES, True
        left, position, count = self.budget, self.position, len(self.batch)
        next_slot = _main_of_owner(batch[position]).routine_slot
        while position < count:
            self._prefetch(position)
            flow, slot = batch[position], next_slot
            # Agents of several classes come at random, so the processor often guesses the wrong
            # `main`. It finds that out sooner if the right one was looked up a turn ago.
            next_slot = _main_of_owner(batch[min(position + 1, count - 1)]).routine_slot
            # Started flows come at random among the others, so their test must be known soon.
            main = self._compiled_main_of(flow) if flow.stack == 0 else None
            if unlikely(main is None):
                if self._is_compiled_block(flow):
                    left = self._call_block(flow, left)
                    if left < 0:
                        self.position = position + 1
                        return self._go_on_in_interpreter(flow, left)
                elif self._is_due(flow):
                    break
            elif unlikely(cast(Routine, main).routine_slot != slot):
                break
            else:
                state.current = flow
                state.singleton(CallArea).words[0] = cast(Instance, flow.owner).address
                left = call_machine_code(cast(Routine, main), stack, FRESH, left)
                if unlikely(left < 0):
                    self.position = position + 1
                    return self._go_on_in_interpreter(flow, left)
                self.table.queue(flow)
            position += 1
        self.position, state.steps_left, state.in_machine_code = position, left, False
        state.is_running = False
        self.fuel -= self.count_instructions()
        return False

    @inline
    def _compiled_main_of(self, flow: Flow) -> Routine | None:
        """Returns the `main` that a due flow starts with, if that has machine code and no stack."""
        assert flow.owner is not None or flow.stack != 0 or flow.blocked_by != 0
        main = _main_of_owner(flow)
        return main if self._is_due(flow) & (flow.stack == 0) & (main.routine_slot != 0) else None

    @inline
    def _is_compiled_block(self, flow: Flow) -> bool:
        """Tells whether a due flow other than a `main` has yet to begin, and has machine code."""
        frame = cast(StackFrame, flow.frame)
        is_new = (frame.next == frame.routine.steps) & (frame.depth == 0)
        is_block = (frame.routine.routine_slot != 0) & (cast(Instance, flow.owner).main is not flow)
        return self._is_due(flow) & is_new & is_block

    @noinline
    def _call_block(self, flow: Flow, left: int) -> int:
        """Runs such a flow on the shared stack, and ends it if its code returns."""
        state, frame = self.state, cast(StackFrame, flow.frame)
        routine, words = frame.routine, self.at(StackFrame, self.shared_stack).words
        for at in range(routine.ref_base + routine.ref_parameters):
            words[at] = frame.words[at]
        state.current, flow.frame = flow, None
        left = call_machine_code(routine, self.shared_stack, 0, left)
        if left >= 0:
            state.current, flow.returned = None, True
            self.table.end(flow)
        return left

    @noinline
    def _go_on_in_interpreter(self, flow: Flow, outcome: int) -> bool:
        state, frame = self.state, self.at(StackFrame, self.shared_stack)
        self.turn, state.in_machine_code = flow, False
        flow.stack, flow.stack_end = frame.address, frame.address + _SHARED_STACK_BYTES
        frame.caller_distance = frame.depth = 0
        adopt_frames(state, flow, frame, outcome)
        if flow.frame is not None:
            interpreter.run(state, flow, self.at(Step, flow.frame.next))
        self._end_run(flow)
        return self._is_turn_over(flow)

    @noinline
    def _run_quanta(self) -> bool:
        """Gives one flow after another its quantum of instructions."""
        state, batch, quantum = self.state, self.batch.items, self.quantum
        self._begin_run(quantum)
        self.used, position = 0, self.position
        end = min(len(self.batch), position + min(self.fuel, _MAX_RUN) // quantum)
        while position < end and self._is_in_mid_call(batch[position]):
            self._prefetch(position)
            self.turn = state.current = flow = batch[position]
            self.position = position = position + 1
            state.steps_left, flow.in_native = quantum, False
            interpreter.run(state, flow, None)
            if unlikely(
                (state.work != 0)
                | (flow.frame is None)
                | flow.atomic
                | (flow.paid_stack_bytes != 0)
            ):
                self._end_run(flow)
                return self._is_turn_over(flow)
            self.fuel -= quantum
            self.executed += quantum
            self.table.queue(flow)
        self.turn, state.is_running = None, False
        return False

    @inline
    def _is_in_mid_call(self, flow: Flow) -> bool:
        frame = cast(StackFrame, flow.frame)
        return self._is_due(flow) & (frame.next != frame.routine.steps) & (not flow.atomic)

    @inline
    def _is_due(self, flow: Flow) -> bool:
        """Tells whether a flow has its turn. One that was suspended and resumed is due later."""
        return (flow.blocked_by == 0) & (flow.due_cycle == self.clock.cycle)

    @inline
    def _prefetch(self, position: int) -> None:
        batch, at = self.batch, position + (PREFETCH_STAGES + 1) * PREFETCH_DISTANCE
        if len(batch) > _MIN_PREFETCHED_FLOWS and at < len(batch):
            prefetch(batch[at].address - 48)  # An agent's attributes lie just before its `main`.
            prefetch(batch[at].address + 16)
            self._prefetch_stage(at - PREFETCH_DISTANCE, 0)
            if len(batch) > _MIN_FLOWS_IN_MAIN_MEMORY:
                self._prefetch_later_stages(at)

    @noinline
    def _prefetch_later_stages(self, at: int) -> None:
        if self.meter.is_billing():
            prefetch(self.batch[at].address + 64)  # Who pays for a flow lies further in.
        for stage in range(1, PREFETCH_STAGES):
            self._prefetch_stage(at - (stage + 1) * PREFETCH_DISTANCE, stage)

    @inline
    def _prefetch_stage(self, at: int, stage: int) -> None:
        owner = self.batch[at].owner
        if owner is not None:
            if stage == 1 and self.state.shared.has_watched:
                prefetch(owner.address)  # Each store reads a flag at its start.
            on_prefetch(owner, stage)

    @inline
    def _begin_turn(self, flow: Flow) -> bool:
        """Prepares a flow's turn, and tells whether it has one after all."""
        if not self._is_due(flow):
            return False
        frame = flow.frame
        routine = self._main_of(flow) if frame is None else frame.routine
        if routine is None:
            self.table.end(flow)
            return False
        if self.meter.is_billing() and self.meter.try_defer(flow, routine):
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
        return None if owner is None else calls.method_or_none(owner.layout, MAIN_SELECTOR)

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
        if self.meter.is_billing():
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
        return self._is_turn_over(flow)

    @inline
    def _is_turn_over(self, flow: Flow) -> bool:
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

    def run_alone(self, flow: Flow) -> bool:
        """Runs a new flow as a system task would, and tells whether it could do so to the end."""
        flow.atomic = self.is_starting = True
        while flow.frame is not None:
            if not self.may_go_on():
                return False
            self.advance(flow, UNLIMITED)
        self.table.end(flow)
        return True

    @export
    @inline
    def advance(self, flow: Flow, allowance: int) -> None:
        """Runs a flow for up to `allowance` instructions, within the fuel and the meter's limit.

        If that raises, `state.is_running` stays set, and the caller must count the work.
        """
        state, is_starting = self.state, self.is_starting
        state.current, flow.in_native, self.is_starting = flow, False, False
        self._begin_run(min(allowance, self.fuel, _MAX_RUN, self.meter.allowance()))
        if self.budget <= 0:
            limit = state.limits.turn
            raise BudgetExceeded(
                f"this ran for {limit:,} micro-instructions without giving up its turn"
            )
        if is_starting and flow.frame is not None:
            calls.admit(state, flow.frame.routine)
        interpreter.run(state, flow, None)
        self._end_run(flow)

    @inline
    def _begin_run(self, budget: int) -> None:
        self.budget = self.state.steps_left = budget
        self.state.work, self.state.is_running, self.table.yielded = 0, True, False

    @inline
    def _end_run(self, flow: Flow) -> None:
        if self.state.interrupted:
            self._note_interrupt(flow)
        self.state.is_running = False
        self.fuel -= self.meter.count(flow, self.count_instructions())

    @noinline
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
        return instructions + (self.state.work & WORK_MASK)


@inline
def _main_of_owner(flow: Flow) -> Routine:
    """Returns the `main` in the table of a flow's owner. If there is none, it reads as zeros."""
    return cast(Routine, calls.cached_method(cast(Instance, flow.owner), MAIN_SELECTOR))


def _drop_blocked(flows: List[Flow]) -> None:
    items, kept = flows.items, 0
    for at in range(len(flows)):
        flows.prefetch_ahead(at)
        items[kept] = flow = items[at]
        kept += flow.blocked_by == 0
    flows.length = kept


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


set_base(__name__)  # Its unit has the interpreter, and so most of what any other calls.
