"""Semaphores and mutexes. A release hands the permit straight to a waiter."""

from itertools import islice
from typing import Any

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.integers import MAX_INT
from oris.server.interp.vm.types import INTS
from oris.server.library.flows import deadline_after
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, state_of
from oris.server.runtime.topic import Topic
from oris.server.scheduler.flow_table import WaitQueue

topic = Topic("lock", "Semaphores and mutexes")


class SemaphoreState(NativeState):
    def __init__(self) -> None:
        self.count = 1
        self.random_wake = False
        self.waiters = WaitQueue()

    def acquire(self, env: Environment, milliseconds: float) -> bool:
        """False also when the flow must wait: a hand-off then writes true over it."""
        if self.count > 0:
            self.count -= 1
            return True
        if not milliseconds <= 0.0:
            env.roster.wait(env.flow, self.waiters, deadline_after(env, milliseconds))
        return False

    def give_permit(self, env: Environment) -> Flow | None:
        """Also says who got it."""
        waiting = self.waiters.flows
        if not waiting:
            self.count += 1
            return None
        place = env.chance.below(len(waiting)) if self.random_wake else 0
        flow = next(islice(waiting, place, None))
        flow.ints[flow.result_index(INTS)] = 1
        env.roster.wake(flow)
        return flow

    def release(self, env: Environment, owner: Instance) -> None:
        env.services.strand(self.waiters, f"{owner.name} was deleted while this flow waited for it")


class MutexState(SemaphoreState):
    def __init__(self) -> None:
        super().__init__()
        self.holder: Flow | None = None
        self.serial = 0  # Its instance's, which orders the releases when a flow ends.

    def set_holder(self, env: Environment, flow: Flow | None) -> None:
        held = env.services.locks_held
        if self.holder is not None:
            held[self.holder].remove(self)
            if not held[self.holder]:
                del held[self.holder]
                self.holder.holds_locks = False
        self.holder = flow
        if flow is not None:
            held.setdefault(flow, []).append(self)
            flow.holds_locks = True

    def release(self, env: Environment, owner: Instance) -> None:
        self.set_holder(env, None)
        super().release(env, owner)

    def restore(self, env: Environment, owner: Instance, fields: dict[str, Any]) -> None:
        super().restore(env, owner, fields | {"holder": None})
        self.set_holder(env, fields["holder"])
        self.count = int(self.holder is None)


def release_all(env: Environment, flow: Flow) -> None:
    for lock in sorted(env.services.locks_held[flow], key=lambda lock: lock.serial):
        lock.set_holder(env, lock.give_permit(env))


@topic.native(
    "void Semaphore::new(int count = 1, bool randomWake = false)",
    "It starts with that many permits. Waiters get them in order of arrival, or at random.",
)
def new_semaphore(env: Environment, this: Instance, count: int, random_wake: bool) -> None:
    if count < 0:
        raise Fault(f"a semaphore cannot start with {count} permits")
    permits = state_of(this, SemaphoreState)
    permits.count, permits.random_wake = count, random_wake


@topic.native(
    "bool Semaphore::acquire(float ms = INFINITY)",
    "Takes a permit, waiting for it at most that long. Says whether it got one.",
)
def acquire_semaphore(env: Environment, this: Instance, milliseconds: float) -> bool:
    return state_of(this, SemaphoreState).acquire(env, milliseconds)


@topic.native("void Semaphore::release()", "Gives a permit. Any flow may.")
def release_semaphore(env: Environment, this: Instance) -> None:
    permits = state_of(this, SemaphoreState)
    if permits.count == MAX_INT:
        raise Fault(f"{this.name} cannot count more permits")
    permits.give_permit(env)


@topic.native("int Semaphore::waiting()", "How many flows wait for it.")
def waiting_for_semaphore(env: Environment, this: Instance) -> int:
    return len(state_of(this, SemaphoreState).waiters.flows)


@topic.native(
    "void Mutex::new(bool randomWake = false)", "A lock that belongs to the flow that took it."
)
def new_mutex(env: Environment, this: Instance, random_wake: bool) -> None:
    state_of(this, MutexState).random_wake = random_wake


@topic.native(
    "bool Mutex::acquire(float ms = INFINITY)",
    "Takes it, waiting at most that long. It is released however this flow ends.",
)
def acquire_mutex(env: Environment, this: Instance, milliseconds: float) -> bool:
    lock = state_of(this, MutexState)
    lock.serial = this.serial
    if lock.holder is env.flow:
        raise Fault(f"this flow holds {this.name} already")
    taken = lock.acquire(env, milliseconds)
    if taken:
        lock.set_holder(env, env.flow)
    return taken


@topic.native("void Mutex::release()", "Releases it. Only the flow that holds it may.")
def release_mutex(env: Environment, this: Instance) -> None:
    lock = state_of(this, MutexState)
    if lock.holder is not env.flow:
        raise Fault(f"this flow does not hold {this.name}")
    lock.set_holder(env, lock.give_permit(env))


@topic.native("int Mutex::waiting()", "How many flows wait for it.")
def waiting_for_mutex(env: Environment, this: Instance) -> int:
    return len(state_of(this, MutexState).waiters.flows)
