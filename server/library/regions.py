"""What a program can ask about regions. `oris.server.regions` gives them their meaning."""

from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic

topic = Topic("region", "Instances")


@topic.native("bool isFar(Object object)", "Whether it lives in another [region](regions.md).")
def is_far(env: Environment, instance: Instance | None) -> bool:
    return instance is not None and instance.stage == REMOTE
