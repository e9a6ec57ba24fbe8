"""This module manages the life cycle of flows: they start, wait, wake, are suspended and end."""

from collections import OrderedDict
from typing import Final

from mypy_extensions import i64, mypyc_attr, u8

from oris.server.interp.vm.code import IDLE, BudgetExceeded, Fault
from oris.server.interp.vm.flow import ENDED, SUSPENDED, WAITING, Flow, Frame
from oris.server.interp.vm.heap import ALIVE, BUILDING, DELETED, DESTROYING, FLOW_BYTES, Instance
from oris.server.interp.vm.id_map import IdMap
from oris.server.interp.vm.state import VmState
from oris.server.scheduler.bucket_sort import BucketSorter
from oris.server.scheduler.clock import Clock

NEVER: Final = float("inf")  # The deadline of a wait that has none.


class WaitQueue:
    """A wait queue holds flows in order of arrival. Locks and mailboxes all wait through one."""

    def __init__(self) -> None:
        self.flows: OrderedDict[Flow, None] = OrderedDict()  # Used as an ordered set.


@mypyc_attr(allow_interpreted_subclasses=True)
class FlowListener:
    """A flow listener is the callbacks by which the scheduler reaches the layers above it."""

    def on_removed(self, instance: Instance) -> None:
        """Handles an instance that has left the world, but still has its native state."""

    def on_ended(self, flow: Flow) -> None:
        """Handles the end of a flow that `holds_locks`. It is not called for any other."""

    def on_failed(self, flow: Flow, message: str, frames: list[Frame], fatal: bool) -> None:
        """Handles a run-time error. It is `fatal` to the flow unless an `attempt` catches it."""

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        """Handles a spent budget, before `on_failed` is called for the same error.

        `endless` says that the flow ran past the turn limit.
        """

    def overtime(self, work: i64) -> i64:
        """Returns the micro-instructions to add to the last `work`, if it was slow to run."""
        return 0

    def slice_is_over(self, milliseconds: float, first_ask: bool) -> bool:
        """Tells whether a turn has lasted that long in real time. `first_ask` starts the timing."""
        return False


class FlowTable:
    """A flow table is the scheduler's process table: every live flow, and the ready queue."""

    def __init__(self, state: VmState, main_selector: i64) -> None:
        self.state: Final = state
        self.main_selector = main_selector
        self.listener = FlowListener()
        self.sorter: Final = BucketSorter()
        self.clock: Final = Clock(self.sorter)
        self.flows: Final[IdMap[Flow]] = IdMap()
        self.last_number: i64 = 0  # The number of the newest flow.
        self.ready: list[Flow] = []  # The next cycle's flows, some perhaps blocked since.
        self.deferred: list[Flow] = []  # Put off for a spent share, and first in the next cycle.
        self.current: Flow | None = None
        self.yielded = False  # The current flow has given up its turn.

    def assign_number(self, flow: Flow) -> None:
        """Gives a flow its number and registers it, without giving it turns."""
        self.last_number = self.state.next_number(self.last_number)
        flow.number = self.last_number
        self.register(flow)

    def register(self, flow: Flow) -> None:
        self.flows.add(flow.number, flow)
        owner = flow.owner
        if flow.started_by is not None and (owner is None or owner.main is not flow):
            flow.started_by.flows += 1
        if owner is not None and owner.main is not flow:
            if owner.flows is None:
                owner.flows = {}
            owner.flows[flow.number] = flow

    def spawn(self, flow: Flow) -> None:
        """Adds a flow that running code has started. Whoever pays for this turn pays for it too."""
        state = self.state
        if state.payer is not state.host:
            if state.payer.flows >= state.limits.flows:
                raise BudgetExceeded(f"a user's code may keep {state.limits.flows:,} flows")
            flow.started_by = state.payer
        state.spend(100)  # Starting a flow takes as long as this many micro-instructions.
        self.add(flow)

    def add(self, flow: Flow) -> None:
        self.assign_number(flow)
        if flow.owner is not None and flow.owner.suspended:
            flow.blocked_by |= SUSPENDED
        self.enqueue(flow)

    def enqueue(self, flow: Flow) -> None:
        """Queues a flow for the next cycle, unless it is blocked or is queued already."""
        if flow.blocked_by == 0 and flow.due_cycle != self.clock.cycle + 1:
            flow.due_cycle = self.clock.cycle + 1
            self.ready.append(flow)

    def start_main(self, instance: Instance) -> None:
        idle = instance.main is None and instance.stage == ALIVE
        if idle and instance.layout.method(self.main_selector) is not None:
            self.state.charged += FLOW_BYTES  # Not `charge`, since this must not fail.
            instance.main = flow = Flow(instance)
            flow.blocked_by, flow.started_by = instance.main_blocked_by, instance.account
            self.add(flow)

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

    def block(self, flow: Flow, reason: u8) -> None:
        """Stops a flow's turns. `reason` is a bit of its `blocked_by`, such as WAITING."""
        flow.blocked_by |= reason
        if flow is self.current:
            self.state.interrupt()

    def unblock(self, flow: Flow, reason: u8) -> None:
        if flow.blocked_by & reason:
            flow.blocked_by &= ~reason
            self.enqueue(flow)

    def wait_for_cycle(self, flow: Flow, cycle: i64) -> None:
        self.require_may_wait(flow)
        flow.wake_cycle = cycle
        self.clock.set_timer(flow)
        self.block(flow, WAITING)

    def wait(self, flow: Flow, queue: WaitQueue | None, deadline: float) -> None:
        """Blocks a flow until `wake`, or until the first later cycle at or past the deadline.

        The deadline is in milliseconds of the world's time.
        """
        self.require_may_wait(flow)
        if queue is not None:
            queue.flows[flow] = None
            flow.queue = queue
        if deadline < NEVER:
            flow.wake_time = max(deadline, 0.0)
            self.clock.set_timer(flow)
        self.block(flow, WAITING)

    def wake(self, flow: Flow) -> None:
        self._stop_waiting(flow)
        self.unblock(flow, WAITING)

    def _stop_waiting(self, flow: Flow) -> None:
        self.clock.cancel_timer(flow)
        queue = flow.queue
        if isinstance(queue, WaitQueue):
            del queue.flows[flow]
            flow.queue = None

    def suspend(self, flow: Flow) -> None:
        self.require_may_wait(flow)  # An atomic flow is running, or paused in a `parse`.
        self.block(flow, SUSPENDED)

    def flows_of(self, instance: Instance) -> list[Flow]:
        flows = [] if instance.main is None else [instance.main]
        return flows if instance.flows is None else flows + list(instance.flows.values())

    def end(self, flow: Flow) -> None:
        self._tear_down([flow], [])

    def begin_destruction(self, instance: Instance) -> None:
        """Ends an instance's other flows, so that they never see what its destructors leave."""
        instance.stage = DESTROYING
        self._tear_down([each for each in self.flows_of(instance) if each is not self.current], [])

    def remove(self, instance: Instance) -> None:
        main = instance.main
        if instance.flows is not None or (main is not None and main.is_building_or_destroying()):
            self._tear_down([], [instance])
        elif instance.stage != DELETED:  # The usual case, in which nothing more follows.
            self._remove_one(instance)
            if main is not None:
                self._end_one(main)

    def _tear_down(self, flows: list[Flow], instances: list[Instance]) -> None:
        """Ends flows and removes instances, until no more follow.

        A removal ends the instance's flows, and an ended flow removes what it was building or
        destroying.
        """
        while flows or instances:
            if flows:
                flow = flows.pop()
                if flow.is_building_or_destroying():
                    instances += _unfinished_instances(flow.frames())
                self._end_one(flow)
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
        self.flows.discard(flow.number)
        owner = flow.owner
        if owner is not None and owner.main is flow:
            owner.main = None
        else:
            if owner is not None and owner.flows is not None:
                owner.flows.pop(flow.number, None)
            if flow.started_by is not None:
                flow.started_by.flows -= 1
        flow.code, flow.depth = IDLE, 0
        if flow.holds_locks:
            self.listener.on_ended(flow)

    def _remove_one(self, instance: Instance) -> None:
        instance.stage = DELETED
        instance.kind.instances.discard(instance.number)
        if instance.account is not None:
            instance.account.objects -= 1
        self.listener.on_removed(instance)
        instance.watched = False
        instance.native_states = None
        instance.release_row()

    def fail(self, flow: Flow, message: str, catchable: bool = True) -> None:
        """Ends a flow with an error, or only unwinds it to the library's nearest `attempt`."""
        frames = flow.frames()
        for depth in range(len(frames) if catchable else 0):
            frame = frames[depth]
            for start, end in frame.code.handlers:
                if start <= frame.pc < end:
                    self.listener.on_failed(flow, message, frames, False)
                    for _ in range(depth):
                        flow.pop()
                    flow.pc, flow.in_native = end, False
                    self._tear_down([], _unfinished_instances(frames[:depth]))
                    self.wake(flow)
                    return
        self.listener.on_failed(flow, message, frames, True)
        self.end(flow)

    def can_run_again(self) -> bool:
        return self.clock.has_timers() or any(
            flow.blocked_by == 0 for queue in (self.ready, self.deferred) for flow in queue
        )


def _unfinished_instances(frames: list[Frame]) -> list[Instance]:
    """Returns the instances that these frames were building or destroying."""
    return [frame.this for frame in frames if frame.code.removes_this and frame.this is not None]
