"""This module is the garbage collector, which deletes unreachable collectable instances."""

from functools import partial
from typing import Final

from oris.server.interp.vm.calls import decode
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DESTROYING, Instance
from oris.server.interp.vm.reachability import HeapWalk
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.sorting import Keyed, sort_by_key
from oris.server.kernel.units import export
from oris.server.runtime.environment import MIN_COLLECTION_INTERVAL, Environment
from oris.server.runtime.subsystems import Subsystem
from oris.server.scheduler.scheduler import SystemTask
from oris.server.scheduler.turns import Turns

_FIRST: Final = 1 << 62  # Added to an instance's key, this has it deleted before those without.
_VISIT_WORK: Final = 8  # A pass takes this many micro-instructions for each instance or array.


class GarbageCollector(Subsystem):
    """The collector schedules a mark-and-sweep pass once enough collectable instances are made."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.has_pending_destructors = False  # Garbage with destructors waits for the cycle's end.
        env.on_collection_due = partial(self.collect, with_destructors=False)

    def is_due(self) -> bool:
        return self.env.until_collection <= 0 or self.has_pending_destructors

    def collect(self, with_destructors: bool) -> None:
        """Schedules a pass. One that interrupts a turn spares the instances with destructors."""
        self.env.until_collection = MIN_COLLECTION_INTERVAL
        self.env.scheduler.add_task(_CollectionTask(self, with_destructors))

    def save(self) -> tuple[int, bool]:
        return self.env.until_collection, self.has_pending_destructors

    def restore(self, until_collection: int, has_pending_destructors: bool) -> None:
        self.env.until_collection = until_collection
        self.has_pending_destructors = has_pending_destructors


class _Destruction(Record):
    flow: Flow | None  # That of the latest destructor, or None once all the garbage is gone.


class _CollectionTask(SystemTask):
    """This task is one pass of the collector. It yields each destructor that has to pause."""

    def __init__(self, collector: GarbageCollector, with_destructors: bool) -> None:
        super().__init__()
        self.collector = collector
        self.env = collector.env
        self.with_destructors = with_destructors
        self.garbage: List[Keyed] | None = None  # It is None until the mark phase has run.
        self._destruction = new(self.env, _Destruction)

    def next_flow(self) -> Flow | None:
        env = self.env
        if self.garbage is None:
            self.garbage, is_sparing = _find_garbage(env, env.task_flows(), self.with_destructors)
            self.collector.has_pending_destructors = is_sparing
        try:
            _delete_garbage(env, self.garbage, self._destruction)
        finally:  # A destructor that fails goes on with those of the other classes.
            self.flow = self._destruction.flow
        return self.flow


@export
def _find_garbage(
    env: Environment, task_flows: List[Flow], with_destructors: bool
) -> tuple[List[Keyed], bool]:
    """Returns the garbage in reverse order of deletion, and whether some is spared for later.

    Instances with destructors are deleted before the others, which they may still use.
    """
    walk, garbage = env.singleton(HeapWalk), new(env, List[Keyed])
    walk.begin(is_measuring=False)
    walk.add_instances(collectables_too=False)
    walk.add_flows(env.flow_table.flows.in_order())
    walk.add_flows(task_flows)
    is_sparing = False
    for number in range(len(env.state.layouts) - 1, -1, -1):
        instances = env.state.layouts[number].instances.items
        for at in range(len(instances) - 1, -1, -1):
            instance = instances[at]
            if instance.is_listed and not walk.reached(instance):
                has_destructor = instance.layout.destructor_routine is not None
                is_sparing |= has_destructor and not with_destructors
                garbage.append((_FIRST * has_destructor - instance.serial, instance.address))
    if is_sparing:
        _spare_destructible(walk, garbage)
    # The next walk comes after as much new work as this one took, so their cost stays linear.
    env.until_collection = max(MIN_COLLECTION_INTERVAL, walk.visited)
    turns = env.singleton(Turns)
    turns.meter.begin_phase()
    env.state.spend_little(_VISIT_WORK * (walk.visited + len(garbage)))
    turns.fuel -= turns.meter.end_phase()
    sort_by_key(garbage)
    return garbage, is_sparing


def _spare_destructible(walk: HeapWalk, garbage: List[Keyed]) -> None:
    """Takes out the instances that have destructors, and all that those may use."""
    for key, address in garbage:
        if key > 0:
            walk.visit(address)
    walk.drain()
    kept = 0
    for entry in garbage:
        garbage[kept] = entry
        kept += not walk.reached(walk.at(Instance, entry[1]))
    garbage.length = kept


@export
def _delete_garbage(env: Environment, garbage: List[Keyed], destruction: _Destruction) -> None:
    """Deletes garbage until the scheduler is needed, as it is for each flow that is billed."""
    turns = env.singleton(Turns)
    turns.must_pause, destruction.flow, env.state.current = False, None, None
    while len(garbage) > 0:
        instance = env.at(Instance, garbage.pop()[1])
        # An earlier destructor may have deleted it, or made it uncollectable.
        is_garbage = instance.stage < DESTROYING and instance.collectable
        if is_garbage and (flow := delete_instance(env, instance)) is not None:
            destruction.flow = flow
            env.flow_table.assign_number(flow)
            if not (turns.meter.is_idle() and turns.run_alone(flow) and turns.may_go_on()):
                return
            destruction.flow, env.state.current = None, None


@export
def delete_instance(env: Environment, instance: Instance) -> Flow | None:
    """Removes an instance at once, or returns the flow of the destructor that will remove it."""
    destructor = instance.layout.destructor_routine
    if destructor is None or instance.stage >= DESTROYING:
        env.flow_table.remove(instance)
        return None
    if destructor.steps == 0:
        decode(env.state, destructor)
    env.flow_table.begin_destruction(instance)
    return env.flow_table.new_call(destructor, instance)
