"""This module has the native that runs the garbage collector."""

from oris.server.runtime.environment import Environment
from oris.server.runtime.garbage_collector import GarbageCollector
from oris.server.runtime.topic import Topic

topic = Topic("collection", "Instances")


@topic.native("void collect()", "Deletes every collectable instance that nothing reaches, now.")
def collect(env: Environment, collector: GarbageCollector) -> None:
    env.scheduler.check_task_depth()
    env.state.spend(2000 + 10 * sum(len(layout.instances) for layout in env.state.classes.values()))
    collector.collect(with_destructors=True)
