"""This module has the natives of semaphores and mutexes. A release hands the permit to a waiter."""

from itertools import islice
from typing import Any

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow, WaitQueue
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import INT, INTS
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT
from oris.server.library.flows import deadline_after
from oris.server.runtime.environment import Environment
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.native_state import NativeState, StateFormat, state_of
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry
from oris.server.runtime.topic import Topic

topic = Topic("lock", "Semaphores and mutexes")


class SemaphoreState(NativeState):
    """This state has a `Semaphore`'s free permits and waiting flows."""

    format = StateFormat("semaphore", 1, "permits random_wake waiters")

    def __init__(self) -> None:
        self.permits = 1
        self.random_wake = False
        self.waiters: Any = None

    def acquire(self, env: Environment, milliseconds: float) -> bool:
        """Takes a permit and returns True, or else returns False, and waits if given time to.

        If a permit comes during the wait, `give_permit` overwrites that False in the flow.
        """
        if self.permits > 0:
            self.permits -= 1
            return True
        if not milliseconds <= 0.0:  # Nan goes this way, to be refused.
            env.flow_table.wait(env.flow, self.waiters, deadline_after(env, milliseconds))
        return False

    def give_permit(self, env: Environment) -> Flow | None:
        """Hands a permit to a waiting flow and returns that flow, or else keeps the permit."""
        waiting = self.waiters.flows
        if not waiting:
            self.permits += 1
            return None
        place = env.rng.below(len(waiting)) if self.random_wake else 0
        flow = next(islice(waiting, place, None))
        flow.write(INT, flow.result_index(INTS), 1)  # Its `acquire` returns true after all.
        env.flow_table.wake(flow)
        return flow

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        message = f"{owner.name} was deleted while this flow waited for it"
        systems[FailureTracker].fail_later(self.waiters, message)


class MutexState(SemaphoreState):
    """This state is a semaphore of one permit that knows which flow holds it."""

    format = StateFormat("mutex", 1, "permits random_wake waiters holder serial")

    def __init__(self) -> None:
        super().__init__()
        self.holder: Flow | None = None
        self.serial = 0  # The instance's serial orders the releases when a flow ends.

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        systems[HeldLocks].set_holder(self, None)
        super().release(systems, owner)

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        super().restore(systems, owner, fields | {"holder": None})
        systems[HeldLocks].set_holder(self, fields["holder"])
        self.permits = int(self.holder is None)  # It has its one permit unless it is held.


class HeldLocks(Subsystem):
    """This subsystem indexes the mutexes by their holders, and releases them when a holder ends."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self.by_flow: dict[Flow, list[MutexState]] = {}
        env.release_locks = self._release_all

    def set_holder(self, lock: MutexState, flow: Flow | None) -> None:
        if lock.holder is not None:
            self.by_flow[lock.holder].remove(lock)
            if not self.by_flow[lock.holder]:
                del self.by_flow[lock.holder]
                lock.holder.holds_locks = False
        lock.holder = flow
        if flow is not None:
            self.by_flow.setdefault(flow, []).append(lock)
            flow.holds_locks = True

    def _release_all(self, flow: Flow) -> None:
        for lock in sorted(self.by_flow[flow], key=lambda lock: lock.serial):
            self.set_holder(lock, lock.give_permit(self._env))


@topic.native(
    "void Semaphore::new(int count = 1, bool randomWake = false)",
    "It starts with that many permits. Waiters get them in order of arrival, or at random.",
)
def new_semaphore(this: Instance, count: int, random_wake: bool) -> None:
    if count < 0:
        raise Fault(f"a semaphore cannot start with {count} permits")
    semaphore = _state(this, SemaphoreState)
    semaphore.permits, semaphore.random_wake = count, random_wake


@topic.native(
    "bool Semaphore::acquire(float ms = INFINITY)",
    "Takes a permit, waiting for it at most that long. Says whether it got one.",
)
def acquire_semaphore(env: Environment, this: Instance, milliseconds: float) -> bool:
    return _state(this, SemaphoreState).acquire(env, milliseconds)


@topic.native("void Semaphore::release()", "Gives a permit. Any flow may.")
def release_semaphore(env: Environment, this: Instance) -> None:
    semaphore = _state(this, SemaphoreState)
    if semaphore.permits == MAX_INT:
        raise Fault(f"{this.name} cannot count more permits")
    semaphore.give_permit(env)


@topic.native("int Semaphore::waiting()", "How many flows wait for it.")
def waiting_for_semaphore(this: Instance) -> int:
    return len(_state(this, SemaphoreState).waiters.flows)


@topic.native(
    "void Mutex::new(bool randomWake = false)", "A lock that belongs to the flow that took it."
)
def new_mutex(this: Instance, random_wake: bool) -> None:
    _state(this, MutexState).random_wake = random_wake


@topic.native(
    "bool Mutex::acquire(float ms = INFINITY)",
    "Takes it, waiting at most that long. It is released however this flow ends.",
)
def acquire_mutex(env: Environment, held: HeldLocks, this: Instance, milliseconds: float) -> bool:
    lock = _state(this, MutexState)
    lock.serial = this.serial
    if lock.holder is env.flow:
        raise Fault(f"this flow holds {this.name} already")
    taken = lock.acquire(env, milliseconds)
    if taken:
        held.set_holder(lock, env.flow)
    return taken


@topic.native("void Mutex::release()", "Releases it. Only the flow that holds it may.")
def release_mutex(env: Environment, held: HeldLocks, this: Instance) -> None:
    lock = _state(this, MutexState)
    if lock.holder is not env.flow:
        raise Fault(f"this flow does not hold {this.name}")
    held.set_holder(lock, lock.give_permit(env))


@topic.native("int Mutex::waiting()", "How many flows wait for it.")
def waiting_for_mutex(this: Instance) -> int:
    return len(_state(this, MutexState).waiters.flows)


def _state(this: Instance, kind: Any) -> Any:
    state = state_of(this, kind)
    state.waiters = state.waiters or new(this, WaitQueue)
    return state
