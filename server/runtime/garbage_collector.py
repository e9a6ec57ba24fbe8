"""This module is the garbage collector, which deletes unreachable collectable instances."""

from functools import partial

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DESTROYING, Instance
from oris.server.runtime.environment import MIN_COLLECTION_INTERVAL, Environment
from oris.server.runtime.subsystems import Subsystem
from oris.server.scheduler.scheduler import SystemTask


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


class _CollectionTask(SystemTask):
    """This task is one pass of the collector. It yields a flow for each destructor."""

    def __init__(self, collector: GarbageCollector, with_destructors: bool) -> None:
        super().__init__()
        self.collector = collector
        self.env = collector.env
        self.with_destructors = with_destructors
        self.garbage: list[Instance] | None = None  # It is None until the mark phase has run.

    def next_flow(self) -> Flow | None:
        if self.garbage is None:
            self.garbage = self._find_garbage()
        while self.garbage:
            instance = self.garbage.pop()
            # An earlier destructor may have deleted it, or made it uncollectable.
            is_garbage = instance.stage < DESTROYING and instance.collectable
            if is_garbage and (flow := delete_instance(self.env, instance)):
                self.env.flow_table.assign_number(flow)
                return flow
        return None

    def _find_garbage(self) -> list[Instance]:
        """Returns the garbage in reverse order of deletion.

        Instances with destructors are deleted before the others, which they may still use.
        """
        env = self.env
        walk = env.walk_heap(collectables_too=False)
        instances = env.instances(env.state.classes["Object"])
        garbage = [each for each in instances if not walk.reached(each)]
        destructible = [each for each in garbage if each.layout.destructor]
        self.collector.has_pending_destructors = bool(destructible) and not self.with_destructors
        if not self.with_destructors:
            for instance in destructible:
                walk.visit(instance.address)  # This spares it, and all that its destructor may use.
            walk.drain()
        # The next walk comes after as much new work as this one took, so their cost stays linear.
        env.until_collection = max(MIN_COLLECTION_INTERVAL, walk.visited)
        garbage = [each for each in garbage if not walk.reached(each)]
        return sorted(garbage, key=lambda each: (bool(each.layout.destructor), -each.serial))


def delete_instance(env: Environment, instance: Instance) -> Flow | None:
    """Removes an instance at once, or returns the flow of the destructor that will remove it."""
    if instance.stage < DESTROYING and (destructor := instance.layout.destructor):
        env.flow_table.begin_destruction(instance)
        return env.new_flow(destructor, None, [instance])
    env.flow_table.remove(instance)
    return None
