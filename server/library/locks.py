"""This module has the natives of semaphores and mutexes. A release hands the permit to a waiter."""

from typing import Any, Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow, WaitQueue
from oris.server.interp.vm.heap import Instance, InstanceState
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT
from oris.server.kernel.lists import List
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.library.flows import WAIT_WORK, deadline_after
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat, require_stored
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.runtime.topic import Topic
from oris.server.scheduler.flow_table import FlowTable, on_ended, on_removed
from oris.server.scheduler.rng import Rng

topic: Final = Topic("lock", "Semaphores and mutexes")


class SemaphoreState(InstanceState, NativeState, tag=38):
    """This state has a `Semaphore`'s free permits and waiting flows."""

    format = StateFormat("semaphore", 1, "permits random_wake waiters")

    permits: int
    random_wake: bool
    waiters: WaitQueue

    def set_up(self) -> None:
        """Gives a state that has just been made its one permit."""
        if self.waiters is None:
            self.permits, self.waiters = 1, new(self, WaitQueue)

    @inline
    def acquire(self, table: FlowTable, milliseconds: float) -> bool:
        """Takes a permit and returns True, or else returns False, and waits if given time to.

        If a permit comes during the wait, `give_permit` overwrites that False in the flow.
        """
        if self.permits > 0:
            self.permits -= 1
            return True
        if not milliseconds <= 0.0:  # Nan goes this way, to be refused.
            self._wait(table, milliseconds)
        return False

    @noinline
    def _wait(self, table: FlowTable, milliseconds: float) -> None:
        table.state.spend_little(WAIT_WORK)
        table.wait(table.state.running(), self.waiters, deadline_after(table.clock, milliseconds))

    @inline
    def give_permit(self, table: FlowTable) -> Flow | None:
        """Hands a permit to a waiting flow and returns that flow, or else keeps the permit."""
        if self.waiters.first is None:
            self.permits += 1
            return None
        return self._wake_one(table, self.waiters.first)

    @noinline
    def _wake_one(self, table: FlowTable, flow: Flow) -> Flow:
        place = self.singleton(Rng).below(self.waiters.size) if self.random_wake else 0
        table.state.spend_little(place)
        for _ in range(place):
            flow = flow if flow.next_waiter is None else flow.next_waiter
        frame = flow.frame
        if frame is not None:
            frame.words[frame.step_under_way().a] = 1  # Its `acquire` returns true after all.
        table.wake(flow)
        return flow

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.format.stored_names}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        self.set_up()
        self.permits = fields.get("permits", 1)
        self.random_wake = fields.get("random_wake", False)
        self.waiters = require_stored(fields.get("waiters", self.waiters), WaitQueue)


class MutexState(SemaphoreState, tag=39):
    """This state is a semaphore of one permit that knows which flow holds it."""

    format = StateFormat("mutex", 1, "permits random_wake waiters holder serial")

    holder: Flow | None
    serial: int  # The instance's serial orders the releases when a flow ends.
    previous_held: "MutexState | None"  # These link the mutexes that its holder has.
    next_held: "MutexState | None"

    def set_holder(self, flow: Flow | None) -> None:
        holder, before, after = self.holder, self.previous_held, self.next_held
        if after is not None:
            after.previous_held = before
        if before is not None:
            before.next_held = after
        elif holder is not None:
            holder.first_lock = after
        first = None if flow is None else _first_lock(flow)
        self.holder, self.previous_held, self.next_held = flow, None, first
        if first is not None:
            first.previous_held = self
        if flow is not None:
            flow.first_lock = self

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        super().restore(systems, owner, fields)
        self.serial = fields.get("serial", 0)
        self.set_holder(require_stored(fields.get("holder"), Flow | None))
        self.permits = int(self.holder is None)  # It has its one permit unless it is held.


def _first_lock(flow: Flow) -> MutexState | None:
    return flow.at(MutexState, 0 if flow.first_lock is None else flow.first_lock.address)


def locks_held_by(flow: Flow) -> list[MutexState]:
    found, lock = [], _first_lock(flow)
    while lock is not None:
        found.append(lock)
        lock = lock.next_held
    return found


@inline
def _semaphore(this: Instance) -> SemaphoreState:
    semaphore = this.state(SemaphoreState)
    semaphore.set_up()
    return semaphore


@inline
def _mutex(this: Instance) -> MutexState:
    lock = this.state(MutexState)
    lock.set_up()
    return lock


@topic.kernel(
    "void Semaphore::new(int count = 1, bool randomWake = false)",
    "It starts with that many permits. Waiters get them in order of arrival, or at random.",
)
def new_semaphore(this: Instance, count: int, random_wake: bool) -> None:
    if count < 0:
        raise Fault(f"a semaphore cannot start with {count} permits")
    semaphore = _semaphore(this)
    semaphore.permits, semaphore.random_wake = count, random_wake


@topic.kernel(
    "bool Semaphore::acquire(float ms = INFINITY)",
    "Takes a permit, waiting for it at most that long. Says whether it got one.",
)
def acquire_semaphore(table: FlowTable, this: Instance, milliseconds: float) -> bool:
    return _semaphore(this).acquire(table, milliseconds)


@topic.kernel("void Semaphore::release()", "Gives a permit. Any flow may.")
def release_semaphore(table: FlowTable, this: Instance) -> None:
    semaphore = _semaphore(this)
    if semaphore.permits == MAX_INT:
        raise Fault(f"{this.name} cannot count more permits")
    semaphore.give_permit(table)


@topic.kernel("int Semaphore::waiting()", "How many flows wait for it.")
def waiting_for_semaphore(this: Instance) -> int:
    return _semaphore(this).waiters.size


@topic.kernel(
    "void Mutex::new(bool randomWake = false)", "A lock that belongs to the flow that took it."
)
def new_mutex(this: Instance, random_wake: bool) -> None:
    _mutex(this).random_wake = random_wake


@topic.kernel(
    "bool Mutex::acquire(float ms = INFINITY)",
    "Takes it, waiting at most that long. It is released however this flow ends.",
)
def acquire_mutex(table: FlowTable, this: Instance, milliseconds: float) -> bool:
    lock, flow = _mutex(this), table.state.running()
    lock.serial = this.serial
    if lock.holder is flow:
        raise Fault(f"this flow holds {this.name} already")
    taken = lock.acquire(table, milliseconds)
    if taken:
        lock.set_holder(flow)
    return taken


@topic.kernel("void Mutex::release()", "Releases it. Only the flow that holds it may.")
def release_mutex(table: FlowTable, this: Instance) -> None:
    lock = _mutex(this)
    if lock.holder is not table.state.running():
        raise Fault(f"this flow does not hold {this.name}")
    lock.set_holder(lock.give_permit(table))


@topic.kernel("int Mutex::waiting()", "How many flows wait for it.")
def waiting_for_mutex(this: Instance) -> int:
    return _mutex(this).waiters.size


@on_ended.listen
@noinline
def _release_held_locks(table: FlowTable, flow: Flow) -> None:
    held, lock = new(table, List[Keyed]), _first_lock(flow)
    while lock is not None:
        held.append((lock.serial, lock.address))
        lock = lock.next_held
    sort_by_key(held)
    for _, address in held:
        released = table.at(MutexState, address)
        released.set_holder(released.give_permit(table))


@on_removed.listen
def _close_locks(table: FlowTable, instance: Instance) -> None:
    semaphore, lock = instance.find_state(SemaphoreState), instance.find_state(MutexState)
    if semaphore is not None and semaphore.waiters.size > 0:
        _fail_waiters(table.singleton(Environment), instance, semaphore.waiters)
    if lock is not None:
        lock.set_holder(None)
        if lock.waiters.size > 0:
            _fail_waiters(table.singleton(Environment), instance, lock.waiters)


@host
def _fail_waiters(env: Environment, lock: Instance, waiters: WaitQueue) -> None:
    env.fail_later(waiters, f"{lock.name} was deleted while this flow waited for it")


@on_state_visited.listen
def _measure_lock(walk: HeapWalk, state: InstanceState) -> None:
    if state.tag in (SemaphoreState.TAG, MutexState.TAG):
        walk.byte_size += CONTAINER_BYTES
