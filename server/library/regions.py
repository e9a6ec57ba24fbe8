"""This module has the native that asks whether an instance is in another region."""

from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.runtime.topic import Topic

topic = Topic("region", "Instances")


@topic.native("bool isFar(Object object)", "Whether it lives in another [region](regions.md).")
def is_far(instance: Instance | None) -> bool:
    return instance is not None and instance.stage == REMOTE
