"""This module manages the life cycle of flows: they start, wait, wake, are suspended and end."""

import math
from typing import Final, cast

from oris.server.interp.vm.code import BudgetExceeded, Fault
from oris.server.interp.vm.flow import (
    CYCLE_TIMER,
    ENDED,
    SUSPENDED,
    TIME_TIMER,
    WAITING,
    Flow,
    Frame,
    WaitQueue,
    new_flow_with_stack,
    new_main_flow,
)
from oris.server.interp.vm.heap import ALIVE, BUILDING, DELETED, DESTROYING, Instance
from oris.server.interp.vm.id_map import IdMap, new_id_map
from oris.server.interp.vm.operations import objects
from oris.server.interp.vm.routine import Routine, StackFrame
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.traces import Trace, trace_of
from oris.server.interp.vm.values import FLOW_BYTES
from oris.server.kernel.directives import Hook, host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton
from oris.server.kernel.units import export
from oris.server.scheduler.clock import Clock

NEVER: Final = math.inf  # The deadline of a wait that has none.
_START_WORK: Final = 30  # Starting a flow takes as long as this many micro-instructions,
_REMOVAL_WORK: Final = 10  # and removing an instance or ending one of its flows this many.


class FlowListener:
    """A flow listener is the callbacks by which the scheduler reaches Python above it."""

    def on_removed(self, instance: Instance) -> None:
        """Handles an instance that has left the world, but still has its native state.

        It is called only if Python may keep something for the instance.
        """

    def on_failed(self, flow: Flow, message: str, trace: Trace, fatal: bool) -> None:
        """Handles a run-time error. It is `fatal` to the flow unless an `attempt` catches it."""

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        """Handles a spent budget, before `on_failed` is called for the same error.

        `endless` says that the flow ran past the turn limit.
        """

    def overtime(self, work: int) -> int:
        """Returns the micro-instructions to add to the last `work`, if it was slow to run."""
        return 0

    def slice_is_over(self, milliseconds: float, first_ask: bool) -> bool:
        """Tells whether a turn has lasted that long in real time. `first_ask` starts the timing."""
        return False


@Hook
def on_removed(table: "FlowTable", instance: Instance) -> None:
    """Has compiled natives let go of an instance that has left the world.

    A listener may wake flows, but must neither end one nor look at the current one's stack.
    """


@Hook
def on_ended(table: "FlowTable", flow: Flow) -> None:
    """Handles the end of a flow that holds a lock. It is not called for any other."""


@Hook
def on_spawn(table: "FlowTable", flow: Flow) -> None:
    """Sees the flow of a `start` block before it is added."""


class FlowTable(Singleton, slot=11):
    """A flow table is the scheduler's process table: every live flow, and the ready queue."""

    last_number: int  # The number of the newest flow.
    flows: IdMap[Flow]
    ready: List[Flow]  # The next cycle's flows, some perhaps blocked since.
    deferred: List[Flow]  # Put off for a spent share, and first in the next cycle.
    has_blocked: bool  # Some of `ready` may be blocked.
    yielded: bool  # The current flow has given up its turn.
    reports_all_removals: bool  # The listener hears of every instance that is removed.
    state: VmState
    clock: Clock

    def __init__(self, state: VmState) -> None:
        super().__init__(state.memory)
        Clock(state.memory)
        self.listener = FlowListener()
        self.has_blocked = True  # A restored queue may have some.
        self.flows = new_id_map(self, IdMap[Flow])
        self.ready, self.deferred = new(self, List[Flow]), new(self, List[Flow])

    @export
    def assign_number(self, flow: Flow) -> None:
        """Gives a flow its number and registers it, without giving it turns."""
        self.last_number = self.state.next_number(self.last_number)
        flow.number = self.last_number
        self.register(flow)

    @export
    def register(self, flow: Flow) -> None:
        self.flows.add(flow)
        owner = flow.owner
        if owner is None or owner.main is not flow:
            if flow.started_by is not None:
                flow.started_by.flows += 1
            if owner is not None:
                _add_to_owner(owner, flow)

    @export
    def spawn(self, flow: Flow) -> None:
        """Adds a flow that running code has started. Whoever pays for this turn pays for it too."""
        state = self.state
        if state.payer is not state.host:
            if state.payer.flows >= state.limits.flows:
                raise BudgetExceeded(f"a user's code may keep {state.limits.flows:,} flows")
            flow.started_by = state.payer
        state.spend_little(_START_WORK)
        self.add(flow)

    @export
    def add(self, flow: Flow) -> None:
        self.assign_number(flow)
        if flow.owner is not None and flow.owner.suspended:
            flow.blocked_by |= SUSPENDED
        self.enqueue(flow)

    @export
    @inline
    def enqueue(self, flow: Flow) -> None:
        """Queues a flow for the next cycle, unless it is blocked or is queued already."""
        if flow.blocked_by == 0 and flow.due_cycle != self.clock.cycle + 1:
            self.queue(flow)

    @inline
    def queue(self, flow: Flow) -> None:
        flow.due_cycle = self.clock.cycle + 1
        self.ready.append(flow)

    @export
    def start_main(self, instance: Instance) -> None:
        idle = instance.main is None and instance.stage == ALIVE
        if idle and instance.layout.has_main:
            self.state.charged += FLOW_BYTES  # Not `charge`, since this must not fail.
            instance.main = flow = new_main_flow(instance)
            flow.blocked_by, flow.started_by = instance.main_blocked_by, instance.account
            self.add(flow)

    @export
    def activate(self, instance: Instance) -> None:
        if instance.stage == BUILDING:
            instance.stage = ALIVE
            self.start_main(instance)

    def yield_turn(self, flow: Flow) -> None:
        self.require_may_wait(flow)
        self.yielded = True
        self.state.interrupt()

    def require_may_wait(self, flow: Flow) -> None:
        if flow.atomic:
            raise Fault("cannot wait inside 'execute' or an initialiser: no other flow can run")

    def block(self, flow: Flow, reason: int) -> None:
        """Stops a flow's turns. `reason` is a bit of its `blocked_by`, such as WAITING."""
        flow.blocked_by |= reason
        self.has_blocked |= flow.due_cycle > self.clock.cycle
        if flow is self.state.current:
            self.state.interrupt()

    @export
    def unblock(self, flow: Flow, reason: int) -> None:
        if flow.blocked_by & reason:
            flow.blocked_by &= ~reason
            self.enqueue(flow)

    def wait_for_cycle(self, flow: Flow, cycle: int) -> None:
        self.require_may_wait(flow)
        self.clock.set_timer(flow, CYCLE_TIMER, float(cycle))
        self.block(flow, WAITING)

    @export
    def wait(self, flow: Flow, queue: WaitQueue | None, deadline: float) -> None:
        """Blocks a flow until `wake`, or until the first later cycle at or past the deadline.

        The deadline is in milliseconds of the world's time.
        """
        self.require_may_wait(flow)
        if queue is not None:
            queue.add(flow)
        if deadline < NEVER:
            self.clock.set_timer(flow, TIME_TIMER, max(deadline, 0.0))
        self.block(flow, WAITING)

    @export
    def wake(self, flow: Flow) -> None:
        self._stop_waiting(flow)
        self.unblock(flow, WAITING)

    def _stop_waiting(self, flow: Flow) -> None:
        self.clock.cancel_timer(flow)
        if flow.queue is not None:
            flow.queue.remove(flow)

    def suspend(self, flow: Flow) -> None:
        self.require_may_wait(flow)  # An atomic flow is running, or paused in a `parse`.
        self.block(flow, SUSPENDED)

    @export
    def flows_of(self, instance: Instance) -> List[Flow]:
        found = new(self, List[Flow])
        if instance.main is not None:
            found.append(instance.main)
        flow = instance.flows
        while flow is not None and flow.older_sibling is not None:
            flow = flow.older_sibling
        while flow is not None:
            found.append(flow)
            flow = flow.newer_sibling
        return found

    @export
    def end(self, flow: Flow) -> None:
        if flow.is_building_or_destroying():
            flows = new(self, List[Flow])
            flows.append(flow)
            self._tear_down(flows, new(self, List[Instance]))
        else:
            self._end_one(flow)

    @export
    @noinline
    def begin_destruction(self, instance: Instance) -> None:
        """Ends an instance's other flows, so that they never see what its destructors leave."""
        instance.stage = DESTROYING
        others = new(self, List[Flow])
        for flow in self.flows_of(instance):
            if flow is not self.state.current:
                others.append(flow)
        self._tear_down(others, new(self, List[Instance]))

    @export
    @noinline
    def remove(self, instance: Instance) -> None:
        main = instance.main
        if instance.stage == DELETED:
            return
        is_simple = instance.flows is None and not self._must_report(instance)
        if is_simple and (main is None or not self._may_be_building(main)):
            self._remove_one(instance)  # This is the usual case, in which nothing more follows.
            if main is not None:
                self._end_one(main)
        else:
            self.state.require_stack()
            instances = new(self, List[Instance])
            instances.append(instance)
            self._tear_down(new(self, List[Flow]), instances)

    def _may_be_building(self, flow: Flow) -> bool:
        is_hidden = flow is self.state.current and self.state.hidden_builders > 0
        return is_hidden or flow.is_building_or_destroying()

    def _must_report(self, instance: Instance) -> bool:
        has_own_members = instance.layout is not instance.kind
        return instance.has_python_states or has_own_members or self.reports_all_removals

    @export
    @noinline
    def _tear_down(self, flows: List[Flow], instances: List[Instance]) -> None:
        """Ends flows and removes instances, until no more follow.

        A removal ends the instance's flows, and an ended flow removes what it was building or
        destroying.
        """
        while len(flows) + len(instances) > 0:
            if len(flows) > 0:
                flow = flows.pop()
                _add_unfinished_instances(flow, 0, instances)
                self._end_one(flow)
                self.state.spend_little(_REMOVAL_WORK)
            else:
                instance = instances.pop()
                if instance.stage != DELETED:
                    flows = self.flows_of(instance)
                    self._remove_one(instance)

    def _end_one(self, flow: Flow) -> None:
        if flow.blocked_by & ENDED:
            return
        self._stop_waiting(flow)
        self.block(flow, ENDED)
        self.flows.discard(flow)
        owner = flow.owner
        if owner is not None and owner.main is flow:
            owner.main = None
        elif flow.started_by is not None:
            flow.started_by.flows -= 1
        if flow.is_sibling:
            _remove_from_owner(flow)
        flow.frame = None
        if flow.first_lock is not None:
            on_ended(self, flow)

    def _remove_one(self, instance: Instance) -> None:
        self.state.spend_little(_REMOVAL_WORK)
        instance.stage = DELETED
        instance.kind.instances.discard(instance)
        if instance.account is not None:
            instance.account.objects -= 1
        on_removed(self, instance)
        if self._must_report(instance):
            self._report_removal(instance)
        instance.is_watched, instance.states = False, None
        instance.release_row()

    @host
    def _report_removal(self, instance: Instance) -> None:
        self.listener.on_removed(instance)
        instance.native_states = None

    def new_call(
        self, routine: Routine, this: Instance | None = None, owner: Instance | None = None
    ) -> Flow:
        """Returns a flow with no number yet, for a decoded routine and any `this`.

        Its other arguments are zeros.
        """
        flow = new_flow_with_stack(self.state.heap, owner, routine.frame_bytes)
        flow.push_blank_frame(routine)
        if this is not None:
            cast(StackFrame, flow.frame).words[routine.ref_base] = this.address
        return flow

    def fail(self, flow: Flow, message: str, catchable: bool = True) -> None:
        """Ends a flow with an error, or only unwinds it to the library's nearest `attempt`."""
        trace = trace_of(flow)
        for frame in trace.frames if catchable else ():
            for start, end in frame.code.handlers:
                if start <= frame.pc < end:
                    self.listener.on_failed(flow, message, trace, False)
                    unfinished = new(self, List[Instance])
                    _add_unfinished_instances(flow, frame.depth + 1, unfinished)
                    for _ in range(flow.depth - frame.depth):
                        flow.pop()
                    flow.pc, flow.in_native = end, False
                    self._tear_down(new(self, List[Flow]), unfinished)
                    self.wake(flow)
                    return
        self.listener.on_failed(flow, message, trace, True)
        self.end(flow)

    @export
    def can_run_again(self) -> bool:
        return (
            self.clock.has_timers() or _any_unblocked(self.ready) or _any_unblocked(self.deferred)
        )


def _any_unblocked(flows: List[Flow]) -> bool:
    for flow in flows:  # noqa: SIM110
        if flow.blocked_by == 0:
            return True
    return False


@inline
def _add_to_owner(owner: Instance, flow: Flow) -> None:
    older = owner.flows
    flow.is_sibling, flow.older_sibling, owner.flows = True, older, flow
    if older is not None:
        older.newer_sibling = flow


@inline
def _remove_from_owner(flow: Flow) -> None:
    owner, older, newer = flow.owner, flow.older_sibling, flow.newer_sibling
    if older is not None:
        older.newer_sibling = newer
    if newer is not None:
        newer.older_sibling = older
    elif owner is not None and owner.flows is flow:
        owner.flows = older
    flow.older_sibling = flow.newer_sibling = None


@export
def _add_unfinished_instances(flow: Flow, lowest: int, instances: List[Instance]) -> None:
    """Adds the instances that a flow's calls, from that depth up, are building or destroying."""
    frame = flow.frame
    while frame is not None and frame.depth >= lowest:
        if frame.routine.removes_this and frame.words[frame.routine.ref_base] != 0:
            instances.append(flow.at(Instance, frame.words[frame.routine.ref_base]))
        frame = frame.caller()


@objects.on_activate.listen
def _activate(state: VmState, instance: Instance) -> None:
    state.singleton(FlowTable).activate(instance)


@objects.on_destroy.listen
def _destroy(state: VmState, instance: Instance) -> None:
    state.singleton(FlowTable).begin_destruction(instance)


@objects.on_remove.listen
def _remove(state: VmState, instance: Instance) -> None:
    state.singleton(FlowTable).remove(instance)


@objects.on_start.listen
def _start(state: VmState, flow: Flow) -> None:
    table = state.singleton(FlowTable)
    on_spawn(table, flow)
    table.spawn(flow)
