"""This module is Python's side of the scheduler: system tasks, run-time errors and the modes."""

from collections.abc import Callable
from typing import Final, NamedTuple

from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import BudgetExceeded, Fault
from oris.server.interp.vm.flow import ENDED, Flow
from oris.server.kernel.heap import HeapExhausted
from oris.server.scheduler.flow_table import FlowTable
from oris.server.scheduler.turns import Turns

MAX_TASK_DEPTH: Final = 100
_TASK_STEP_WORK: Final = 50  # The fuel that it costs to ask a task for its next flow.
_FAILURE_WORK: Final = 3000  # Reporting an error costs this many micro-instructions,
_FRAME_WORK: Final = 1000  # and this many more for each call on its stack.


class SchedulingMode(NamedTuple):
    """A scheduling mode says when a turn ends, and whether the order of turns is shuffled."""

    quantum: int = UNLIMITED  # Micro-instructions in a turn.
    slice: float = 0.0  # Real milliseconds in a turn, or 0 if turns are not timed.
    shuffled: bool = True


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

    def __init__(self, flow_table: FlowTable) -> None:
        self.flow_table = flow_table
        self.state = flow_table.state
        self.turns = Turns(flow_table)
        self.meter = self.turns.meter
        self.mode = SchedulingMode()
        self.next_mode = self.mode  # A change of mode waits here for the next cycle.
        self.stopped = False  # The program has called `exit`.
        self._heap = self.state.heap
        self._tasks: list[SystemTask] = []  # A stack: a task that another causes runs first.
        self._has_turns = False  # The cycle has a turn under way, or some to come.

    @property
    def executed(self) -> int:
        """Returns how many micro-instructions have run."""
        return self.turns.executed

    @property
    def turn_limit(self) -> int:
        return self.state.limits.turn

    @turn_limit.setter
    def turn_limit(self, limit: int) -> None:
        self.state.limits.turn = limit

    def add_task(self, task: SystemTask) -> None:
        if not self._tasks and self.turns.turn is None and self.state.current is None:
            self.meter.begin_task()
        self._tasks.append(task)
        self.turns.must_pause = True
        self.state.interrupt()

    def adopt_task(self, task: SystemTask) -> None:
        """Takes over a task that compiled code has begun, below any that it has caused."""
        self._tasks.insert(0, task)

    @property
    def has_work(self) -> bool:
        return bool(self._tasks) or self._has_turns

    def task_flows(self) -> list[Flow]:
        """Returns the flows of system tasks that are not in the flow table."""
        flows = [task.flow for task in self._tasks]
        return [flow for flow in flows if flow is not None and flow.number == 0]

    def check_task_depth(self) -> None:
        if len(self._tasks) >= MAX_TASK_DEPTH:
            raise Fault(f"'parse' and 'collect' are nested more than {MAX_TASK_DEPTH} deep")

    def stop(self) -> None:
        self.stopped = self.turns.must_pause = True
        for task in self._tasks:
            task.cancel()
        self.state.interrupt()

    def abandon_cycle(self) -> None:
        """Drops the rest of the cycle after `stop`, so that one last task can run."""
        turns = self.turns
        for task in self._tasks:
            if task.flow is not None:
                self.flow_table.end(task.flow)
        if (paused := turns.turn) is not None and paused.stack == turns.shared_stack:
            paused.move_stack(paused.stack_bytes())
        self._tasks, turns.turn, turns.position = [], None, len(turns.batch)
        self.stopped = self._has_turns = turns.must_pause = False

    def begin_cycle(self) -> None:
        if self.mode != self.next_mode:
            self.mode = self.next_mode
            self.turns.quantum, self.turns.slice, _ = self.mode
        self.turns.begin_cycle(self.mode.shuffled)
        self._has_turns = True

    def run(self, fuel: int) -> int:
        """Runs tasks and turns, and returns the fuel left. Some is left only if no more can run."""
        if not (self._tasks or self._has_turns):
            return fuel
        turns = self.turns
        while fuel > 0 and (self._tasks or self._has_turns) and not self.stopped:
            fuel = self._spend(fuel, self._run_task if self._tasks else self._run_turns)
        self.state.current = None
        if not self._tasks and turns.turn is None:
            self.meter.bill(None)
        return fuel

    def may_run_compiled(self) -> bool:
        return not (self.has_work or self.stopped or self.mode.slice) and self.meter.is_idle()

    def run_compiled(self, fuel: int, run_cycles: Callable[[], bool]) -> int:
        """Lets compiled code begin and run cycles, and returns the fuel that is left.

        The world must be between cycles. The function returns whether it has left turns to `run`.
        """
        return self._spend(fuel, lambda: self._run_turns(run_cycles))

    def _spend(self, fuel: int, work: Callable[[], None]) -> int:
        """Gives compiled code the fuel, handles its errors, and returns the fuel left."""
        if self._heap.allowance < 0:
            self.flow_table.flows.in_order()  # This drops ended flows, whose stacks keep old code.
            self.state.free_unused_blocks()
        self.turns.fuel = fuel
        try:
            work()
        except BaseException as error:
            self._fail(error)
        return self.turns.fuel

    def _run_turns(self, run: Callable[[], bool] | None = None) -> None:
        self.turns.must_pause, self._has_turns = False, True
        self._has_turns = (run or self.turns.run)()

    def _run_task(self) -> None:
        task, turns = self._tasks[-1], self.turns
        flow = task.flow
        if flow is None or flow.blocked_by & ENDED:
            depth = len(self._tasks)
            if depth == 1 and turns.turn is None:
                self.meter.begin_task_flow()
            turns.fuel -= _TASK_STEP_WORK
            self.state.current = None
            task.flow = flow = task.next_flow()
            if flow is None:
                del self._tasks[depth - 1]
            else:
                flow.atomic = turns.is_starting = True
            return
        turns.advance(flow, UNLIMITED)
        if flow.frame is None:
            self.flow_table.end(flow)

    def _fail(self, error: BaseException) -> None:
        """Ends the running flow with an error that the machine has raised."""
        state, turns, flow = self.state, self.turns, self.state.current
        if flow is None or not state.is_running:
            raise error
        state.is_running = False
        if isinstance(error, HeapExhausted):
            self._heap.allowance = -1
            error = state.memory_error()
        elif not isinstance(error, Fault):
            # A server must outlive a bug in the engine. Anywhere else, it should be loud.
            if not (state.limits.has_quotas() and isinstance(error, Exception)):
                raise error
            error = Fault(f"oris itself failed here, which is a bug to report: {error!r}")
        work = turns.count_instructions() + _FAILURE_WORK + _FRAME_WORK * flow.depth
        is_endless = turns.budget <= 0  # The turn limit is spent, and no `attempt` may catch that.
        if isinstance(error, BudgetExceeded):
            self.flow_table.listener.on_overrun(flow, flow.frames(), is_endless)
        self.flow_table.fail(flow, str(error), not is_endless)
        turns.fuel -= self.meter.count(flow, work)
