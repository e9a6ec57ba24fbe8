"""This module defines the record of a world's state, and stores its counters and queues."""

from typing import Any

from msgspec import Struct

from oris.server.interp.portable.type_data import TypeData
from oris.server.interp.vm.flow import ENDED, Flow
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.library.subscriptions import MessageBus
from oris.server.runtime.budget_enforcer import StoredOverruns
from oris.server.runtime.environment import Environment
from oris.server.runtime.external_io import StoredCalls
from oris.server.runtime.recorder import StoredRecords
from oris.server.scheduler.clock import Clock
from oris.server.scheduler.scheduler import SchedulingMode
from oris.server.space.body import MAX_MAGNITUDE, body_of
from oris.server.space.space import Space
from oris.server.world.snapshot.accounts import limit_from, stored_limit
from oris.server.world.snapshot.envelope import PackedInPieces, inconsistent, pack
from oris.server.world.snapshot.instances import PackedInstances, StoredShared
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import StoredHeap
from oris.server.world.subsystems import Subsystems


class StoredClock(Struct):
    """A stored clock is the cycle count, and what is needed to turn it into world time."""

    cycle: int
    step: float  # In seconds.
    epoch_cycle: int  # The step was last set in this cycle,
    epoch_time: float  # at this many milliseconds of world time.


class StoredScheduler(Struct):
    """A stored scheduler is the scheduling mode and the run queues."""

    quantum: int | None  # Micro-instructions in a turn, or None for no limit.
    slice: float  # Real milliseconds in a turn, or 0 for no limit.
    shuffled: bool
    imposed: dict[str, str]  # These settings win over the program's own mode.
    last_flow: int  # The flow number that was last given out.
    ready: list[int]  # These flows have a turn in the next cycle,
    deferred: list[int]  # and these come first in it.
    calls: StoredCalls
    overruns: StoredOverruns


class StoredSpace(Struct):
    """A stored space is the world's bounds, its moving bodies and the pairs in contact."""

    width: float
    height: float
    wrap: bool
    moving: list[int]  # These and `contacts` are serials.
    contacts: list[tuple[int, int]]


class StoredCounters(Struct):
    """Stored counters are the state that belongs to no one instance or flow."""

    clock: StoredClock
    scheduler: StoredScheduler
    space: StoredSpace
    records: StoredRecords
    generator: int  # The state of the random number generator.
    exit_status: int | None
    last_serial: int
    last_numbers: dict[str, int]  # By class, the N in the name of its latest instance, `Class.N`.
    until_collection: int  # This counts down to the next garbage collection.
    destructors_wait: bool  # Garbage that has destructors waits for the end of a cycle.
    subscriptions: int  # How many have been made, which ranks the next subscriber to messages.


class StoredState(PackedInPieces):
    """The stored state, the flows and the program's text decide a world's whole future."""

    counters: StoredCounters
    settings: list[tuple[str, str, str]]  # Each has an owner, a name and the value as text.
    globals: list[tuple[str, TypeData, Any]]  # Each has a name, a type and a stored value.
    instances: PackedInstances
    shared: StoredShared
    heap: StoredHeap


def save_counters(systems: Subsystems) -> StoredCounters:
    env = systems.env
    table, clock, plane, mode = env.flow_table, env.clock, env.space.plane, env.scheduler.next_mode
    classes = sorted(env.state.classes.items())
    until_collection, destructors_wait = systems.collector.save()
    return StoredCounters(
        clock=StoredClock(clock.cycle, clock.step, clock.epoch_cycle, clock.epoch_time),
        scheduler=StoredScheduler(
            quantum=stored_limit(mode.quantum),
            slice=mode.slice,
            shuffled=mode.shuffled,
            imposed=systems.setup.scheduling,
            last_flow=table.last_number,
            ready=list(flow_numbers(table.ready)),
            deferred=list(flow_numbers(table.deferred)),
            calls=systems.external.save(),
            overruns=systems.budgets.save(),
        ),
        space=StoredSpace(
            width=plane.width,
            height=plane.height,
            wrap=plane.wrap,
            moving=list(_moving_serials(env.space)),
            contacts=list(env.space.contacts),
        ),
        records=systems.recorder.save(),
        generator=env.rng.state,
        exit_status=env.exit_status,
        last_serial=env.state.last_serial,
        last_numbers={key: each.last_number for key, each in classes if each.last_number},
        until_collection=until_collection,
        destructors_wait=destructors_wait,
        subscriptions=systems[MessageBus].save(),
    )


@export
def flow_numbers(queue: List[Flow]) -> List[int]:
    """Returns the numbers of those flows that have not ended.

    It tests each flow and not its number, since one that has left a region and come back is queued
    twice.
    """
    numbers = new(queue, List[int])
    for flow in queue:
        if not flow.blocked_by & ENDED:
            numbers.append(flow.number)
    return numbers


@export
def _moving_serials(space: Space) -> List[int]:
    serials = new(space, List[int])
    for body in space.moving:
        if body is not None:
            serials.append(body.instance.serial)
    return serials


def restore_counters(systems: Subsystems, stored: StoredCounters, reader: ValueReader) -> None:
    """Restores the counters. Call it once the instances and the flows are restored."""
    env, clock, space = systems.env, stored.clock, stored.space
    env.clock.cycle, env.clock.step = clock.cycle, clock.step
    env.clock.epoch_cycle, env.clock.epoch_time = clock.epoch_cycle, clock.epoch_time
    _restore_scheduler(env, stored.scheduler, reader)
    systems.setup.scheduling = stored.scheduler.imposed
    systems.budgets.restore(stored.scheduler.overruns)
    is_unbounded = (space.width, space.height, space.wrap) == (0.0, 0.0, False)
    if not is_unbounded and not all(0 < e <= MAX_MAGNITUDE for e in (space.width, space.height)):
        raise inconsistent(f"no space can be {space.width} by {space.height}")
    env.space.set_plane(space.width, space.height, space.wrap)
    reader.load(pack(space.moving))
    _read_moving(reader)
    env.space.contacts.update(space.contacts)
    systems.recorder.restore(stored.records)
    env.rng.state, env.exit_status = stored.generator, stored.exit_status
    env.state.last_serial = stored.last_serial
    for key, count in stored.last_numbers.items():
        env.state.classes[key].last_number = count
    systems.collector.restore(stored.until_collection, stored.destructors_wait)
    systems[MessageBus].restore(stored.subscriptions)


def _restore_scheduler(env: Environment, stored: StoredScheduler, reader: ValueReader) -> None:
    table, quantum = env.flow_table, limit_from(stored.quantum)
    env.scheduler.next_mode = SchedulingMode(quantum, stored.slice, stored.shuffled)
    table.last_number = stored.last_flow
    for numbers, queue in ((stored.ready, table.ready), (stored.deferred, table.deferred)):
        reader.load(pack(numbers))
        _read_queue(reader, queue)


@export
def _read_queue(data: ValueReader, queue: List[Flow]) -> None:
    queue.clear()
    for _ in range(data.read_array()):
        number = data.read_int()
        flow = data.flow(number)
        if flow is None:
            raise inconsistent(f"there is no flow {number}")
        flow.due_cycle = data.singleton(Clock).cycle + 1
        queue.append(flow)


@export
def _read_moving(data: ValueReader) -> None:
    for _ in range(data.read_array()):
        data.singleton(Space).motion_of(body_of(data.instance(data.read_int())))
