"""Deletes the collectable instances that nothing reaches."""

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DESTROYING, Instance
from oris.server.interp.vm.reachability import walk_heap
from oris.server.runtime.environment import MIN_COLLECTION_INTERVAL, Environment, new_flow
from oris.server.runtime.topic import Topic
from oris.server.scheduler.scheduler import SystemTask

topic = Topic("collection", "Instances")


@topic.native("void collect()", "Deletes every collectable instance that nothing reaches, now.")
def collect(env: Environment) -> None:
    env.scheduler.check_task_depth()
    env.state.spend(100 * sum(len(layout.instances) for layout in env.state.classes.values()))
    env.scheduler.add_task(CollectionTask(env, with_destructors=True))


class CollectionTask(SystemTask):
    """In the middle of a turn, which may be in `execute`, destructors wait for the cycle's end."""

    def __init__(self, env: Environment, with_destructors: bool) -> None:
        super().__init__()
        self.env = env
        self.with_destructors = with_destructors
        self.garbage: list[Instance] | None = None
        env.until_collection = MIN_COLLECTION_INTERVAL

    def next_flow(self) -> Flow | None:
        if self.garbage is None:
            self.garbage = self._find_garbage()
        roster = self.env.roster
        while self.garbage:
            instance = self.garbage.pop()
            if instance.stage < DESTROYING and instance.collectable:
                if destroyer := instance.layout.destructor:
                    roster.begin_destruction(instance)
                    flow = new_flow(destroyer, None, [instance])
                    roster.assign_number(flow)
                    return flow
                roster.remove(instance)
        return None

    def _find_garbage(self) -> list[Instance]:
        """Last first. Those with destructors go before the others, which they may still use."""
        env = self.env
        walk = walk_heap(env.state, env.all_flows(), False)
        everyone = env.instances(env.state.classes["Object"])
        garbage = [each for each in everyone if not walk.reached(each)]
        with_destructors = [each for each in garbage if each.layout.destructor]
        env.services.destructors_wait = bool(with_destructors) and not self.with_destructors
        if not self.with_destructors:
            for instance in with_destructors:
                walk.visit(instance)
        # The next walk comes after as much new work as this one took, so their cost stays linear.
        env.until_collection = max(MIN_COLLECTION_INTERVAL, walk.visited)
        garbage = [each for each in garbage if not walk.reached(each)]
        return sorted(
            garbage, key=lambda each: (not each.layout.destructor, each.serial), reverse=True
        )
