"""This module gives each ready flow one turn in each cycle.

It runs on fuel: it can stop after any instruction, and go on as if it had not stopped.
"""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import IDLE, BudgetExceeded, Fault
from oris.server.interp.vm.flow import ENDED, Flow
from oris.server.interp.vm.heap import WORD_BYTES
from oris.server.interp.vm.machine import Machine
from oris.server.scheduler import prefetch
from oris.server.scheduler.clock import sort_by_age
from oris.server.scheduler.flow_table import FlowTable
from oris.server.scheduler.meter import Meter
from oris.server.scheduler.rng import Rng

MAX_TASK_DEPTH: Final = 100
_CLOCK_READ_INTERVAL: Final = 2000  # Micro-instructions between reads of a time slice's clock.
_MAX_SHARED_STACK_WORDS: Final = 256  # A flow that grows the shared stack past this keeps it.
_TASK_STEP_WORK: Final = 50  # The fuel that it costs to ask a task for its next flow.
_FAILURE_WORK: Final = 3000  # Reporting an error costs this many micro-instructions,
_FRAME_WORK: Final = 250  # and this many more for each call on its stack.


class SchedulingMode:
    """A scheduling mode says when a turn ends, and whether the order of turns is shuffled."""

    def __init__(self, quantum: i64 = UNLIMITED, slice: float = 0.0, shuffled: bool = True) -> None:
        self.quantum = quantum  # Micro-instructions in a turn.
        self.slice = slice  # Real milliseconds in a turn, or 0 if turns are not timed.
        self.shuffled = shuffled


@mypyc_attr(allow_interpreted_subclasses=True)
class SystemTask:
    """A system task is engine work, such as an edit, that preempts every turn.

    It is a series of flows, and no other flow runs until it is over.
    """

    def __init__(self) -> None:
        self.flow: Flow | None = None

    def next_flow(self) -> Flow | None:
        """Returns the task's next flow, or None when the task is over."""
        raise NotImplementedError

    def cancel(self) -> None:
        """Handles the program's call of `exit` while the task is under way."""


class Scheduler:
    """A scheduler runs a cycle's turns on the machine, with system tasks before any turn."""

    def __init__(self, flow_table: FlowTable, rng: Rng) -> None:
        self.flow_table: Final = flow_table
        self.state: Final = flow_table.state
        self.rng: Final = rng
        self.machine: Final = Machine(flow_table.state)
        self.meter: Final = Meter(flow_table)
        self.prefetcher = prefetch.Prefetcher()
        self.mode = SchedulingMode()
        self.next_mode = self.mode  # A change of mode waits here for the next cycle.
        self.stopped = False  # The program has called `exit`.
        self.executed: i64 = 0  # Micro-instructions so far.
        self._tasks: list[SystemTask] = []  # A stack: a task that another causes runs first.
        self._batch: list[Flow] = []  # This cycle's flows, in the order of their turns.
        self._position: i64 = 0  # The index in `_batch` of the next turn.
        self._paused_turn: Flow | None = None  # A turn that a task or the fuel has interrupted.
        self._used: i64 = 0  # The turn's instructions so far, which a mode's quantum counts.
        self._is_starting = False  # The flow about to advance has yet to enter its code.
        self._next_clock_read: i64 = 0  # A timed turn reads the clock when `_used` reaches this.
        self._fuel: i64 = 0
        # Most runs of a `main` begin and end in one turn. They all borrow this flow's stack, which
        # spares their memory and stays in the cache.
        self._shared_stack = Flow(None)
        self._uses_shared_stack = False

    @property
    def turn_limit(self) -> i64:
        return self.state.limits.turn

    @turn_limit.setter
    def turn_limit(self, limit: i64) -> None:
        self.state.limits.turn = limit

    def add_task(self, task: SystemTask) -> None:
        if not self._tasks and self._paused_turn is None and self.flow_table.current is None:
            self.meter.begin_task()
        self._tasks.append(task)
        self.state.interrupt()

    def task_flows(self) -> list[Flow]:
        """Returns the flows of system tasks that are not in the flow table."""
        flows = [task.flow for task in self._tasks]
        return [flow for flow in flows if flow is not None and flow.number == 0]

    def check_task_depth(self) -> None:
        if len(self._tasks) >= MAX_TASK_DEPTH:
            raise Fault(f"'parse' and 'collect' are nested more than {MAX_TASK_DEPTH} deep")

    def stop(self) -> None:
        self.stopped = True
        for task in self._tasks:
            task.cancel()
        self.state.interrupt()

    def abandon_cycle(self) -> None:
        """Drops the rest of the cycle after `stop`, so that one last task can run."""
        self.stopped = False
        for task in self._tasks:
            if task.flow is not None:
                self.flow_table.end(task.flow)
        self._tasks, self._batch, self._paused_turn = [], [], None

    def begin_cycle(self) -> None:
        flow_table = self.flow_table
        for flow in flow_table.clock.due_next_cycle():
            flow_table.wake(flow)
        flow_table.clock.cycle += 1
        self.mode = self.next_mode
        self._batch = _unblocked(flow_table.ready)
        self._position = 0
        flow_table.ready = []
        if self.mode.shuffled:
            self.rng.shuffle(self._batch)
        else:
            self._batch = sort_by_age(self._batch, flow_table.sorter)
        if flow_table.deferred:
            self._batch, flow_table.deferred = flow_table.deferred + self._batch, []
        self.meter.begin_cycle()
        self._shared_stack = Flow(None)  # No snapshot holds its stack, so none may outlast a cycle.

    def run(self, fuel: i64) -> i64:
        """Runs tasks and turns, and returns the fuel left. Some is left only if no more can run."""
        self._fuel = fuel
        while self._fuel > 0 and not self.stopped:
            if self._tasks:
                self._run_task()
            elif (turn := self._paused_turn) is not None:
                if self._take_turn(turn):
                    self._end_turn(turn)
                    self._paused_turn = None
            elif self._position < len(self._batch):
                self._run_turns()
            else:
                break
        self.flow_table.current = None
        if self._paused_turn is None and not self._tasks:
            self.meter.bill(None)
        return self._fuel

    def _run_turns(self) -> None:
        batch = self._batch
        count: i64 = len(batch)
        while self._position < count:
            # The mask finds the first turn of each group.
            if count > prefetch.MIN_FLOWS and self._position & (prefetch.GROUP_SIZE - 1) == 0:
                self.prefetcher.prefetch(batch, self._position)
            flow = batch[self._position]
            self._position += 1
            if self._begin_turn(flow):
                if not self._take_turn(flow):
                    self._paused_turn = flow
                    return
                self._end_turn(flow)
                # A task or `exit` always interrupts the machine.
                if self.state.interrupted or self._fuel <= 0:
                    return

    def _begin_turn(self, flow: Flow) -> bool:
        """Prepares a flow's turn, and tells whether it has one after all."""
        # A flow that was suspended and resumed before its turn is due in the next cycle.
        if flow.blocked_by != 0 or flow.due_cycle != self.flow_table.clock.cycle:
            return False
        self._uses_shared_stack = False
        if flow.code is IDLE:
            if not self._begin_main(flow):
                return False
        elif self.state.has_users and self.meter.try_defer(flow, flow.code):
            return False
        self._used = self._next_clock_read = 0
        self._is_starting = flow.pc == 0 and flow.depth == 0
        self.meter.begin_turn(flow, self._is_starting)
        return True

    def _begin_main(self, flow: Flow) -> bool:
        """Starts this cycle's call of an agent's `main`, and tells whether it has a turn."""
        owner = flow.owner
        main = None if owner is None else owner.layout.method(self.flow_table.main_selector)
        if main is None:
            self.flow_table.end(flow)
            return False
        if self.state.has_users and self.meter.try_defer(flow, main):
            return False
        if not flow.refs:  # It has no stack of its own.
            flow.swap_stacks(self._shared_stack)
            self._uses_shared_stack = True
        self.state.charged += WORD_BYTES * flow.begin(main)  # Not `charge`, which may fail.
        flow.refs[0] = owner
        return True

    def _end_turn(self, flow: Flow) -> None:
        if self._uses_shared_stack:
            # A flow that waits keeps the stack, cleared of what other flows left there.
            if flow.code is IDLE and flow.stack_words() <= _MAX_SHARED_STACK_WORDS:
                flow.swap_stacks(self._shared_stack)
            else:
                flow.clear_dead_refs()
        if self.state.has_users:
            self.meter.end_turn(flow)
        self.flow_table.enqueue(flow)

    def _take_turn(self, flow: Flow) -> bool:
        """Advances a turn, and tells whether it is over."""
        if flow.blocked_by != 0:
            return True
        allowance: i64 = UNLIMITED
        if not flow.atomic:
            allowance = self.mode.quantum - self._used
            if self.mode.slice > 0.0 and allowance > 0:
                allowance = self._slice_allowance()
            if allowance <= 0:
                return True
        self._advance(flow, allowance)
        if flow.code is IDLE:
            if flow.owner is None or flow.owner.main is not flow:
                self.flow_table.end(flow)
            return True
        if self._used < self.mode.quantum or flow.atomic:
            return self.flow_table.yielded
        # The quantum is spent, but a turn that has just caused a task lasts until that is over.
        return not self.state.interrupted or self.flow_table.yielded or len(self._tasks) == 0

    def _slice_allowance(self) -> i64:
        """Returns the instructions until the next read of the clock, or 0 if the slice is over."""
        if self._used >= self._next_clock_read:
            if self.flow_table.listener.slice_is_over(self.mode.slice, self._next_clock_read == 0):
                return 0
            self._next_clock_read = self._used + _CLOCK_READ_INTERVAL
        return self._next_clock_read - self._used

    def _run_task(self) -> None:
        task = self._tasks[-1]
        flow = task.flow
        if flow is None or flow.blocked_by & ENDED:
            depth = len(self._tasks)
            if depth == 1 and self._paused_turn is None:
                self.meter.begin_task_flow()
            self._fuel -= _TASK_STEP_WORK
            self.flow_table.current = None
            task.flow = flow = task.next_flow()
            if flow is None:
                del self._tasks[depth - 1]
            else:
                flow.atomic = self._is_starting = True
            return
        self._advance(flow, UNLIMITED)
        if flow.code is IDLE:
            self.flow_table.end(flow)

    def _advance(self, flow: Flow, allowance: i64) -> None:
        """Runs a flow for up to `allowance` instructions, within the fuel and the meter's limit."""
        self.flow_table.current = flow
        self.flow_table.yielded = False
        budget = min(min(allowance, self._fuel), self.meter.allowance())
        self.machine.remaining = budget
        self.machine.native_work = self.state.native_cost = 0
        if budget <= 0:
            self._overrun(flow, budget)
            return
        try:
            if self._is_starting:
                self._is_starting = False
                self.state.admit(flow.code)
            self.state.is_running = True
            self.machine.run(flow, budget)
        except BaseException as error:
            self._fail(flow, budget, error)
        else:
            self.state.is_running = False
            self._fuel -= self.meter.count(flow, self._count_instructions(budget))

    def _count_instructions(self, budget: i64) -> i64:
        """Counts the instructions of the machine's last run, and returns its work, natives' too."""
        work = budget - self.machine.remaining
        self._used += work - self.machine.native_work
        self.executed += work - self.machine.native_work
        return work

    def _overrun(self, flow: Flow, budget: i64) -> None:
        self._is_starting = False
        limit = f"{self.state.limits.turn:,} micro-instructions"
        self._fail(flow, budget, BudgetExceeded(f"this ran for {limit} without giving up its turn"))

    def _fail(self, flow: Flow, budget: i64, error: BaseException) -> None:
        self.state.is_running = False
        if not isinstance(error, Fault):
            # A server must outlive a bug in the engine. Anywhere else, it should be loud.
            if not (self.state.limits.has_quotas() and isinstance(error, Exception)):
                raise error
            error = Fault(f"oris itself failed here, which is a bug to report: {error!r}")
        self.machine.deduct_native_cost()
        work = self._count_instructions(budget) + _FAILURE_WORK + _FRAME_WORK * flow.depth
        is_endless = budget <= 0  # The turn limit is spent, and no `attempt` may catch that.
        if isinstance(error, BudgetExceeded):
            self.flow_table.listener.on_overrun(flow, flow.frames(), is_endless)
        self.flow_table.fail(flow, str(error), not is_endless)
        self._fuel -= self.meter.count(flow, work)


def _unblocked(flows: list[Flow]) -> list[Flow]:
    """Returns the flows that are not blocked. It copies the list only if one is."""
    for flow in flows:
        if flow.blocked_by != 0:
            return [flow for flow in flows if flow.blocked_by == 0]
    return flows
