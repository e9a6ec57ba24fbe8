"""This module places the regions of worlds on a Ray cluster, for `--ray`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from oris.cluster.connection import connected
from oris.cluster.provisioning import PluginBundle
from oris.cluster.region_workers import RayWorkers
from oris.output.terminal import log
from oris.workers import worker_factory


@contextmanager
def on_cluster(
    address: str, plugins: Sequence[str] = (), bridges: Sequence[str] = ()
) -> Iterator[None]:
    """Runs the regions of each world that is opened in the block in Ray actors, until it ends."""
    bundle = PluginBundle.of(plugins, bridges)
    with connected(address) as ray:
        token = worker_factory.set(lambda specs, read, _: RayWorkers(ray, bundle, specs, read, log))
        try:
            yield
        finally:
            worker_factory.reset(token)
