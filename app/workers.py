"""Where the regions of a world run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from oris import natives
from oris.output.terminal import log
from oris.server.regions import LocalWorkers, WorkerFactory
from oris.system.external import SystemSource


def _local_workers(external: SystemSource) -> WorkerFactory:
    return lambda specs: LocalWorkers(specs, external.read, natives.plugins())


_placement = ContextVar[Callable[[SystemSource], WorkerFactory]]("place", default=_local_workers)


def worker_factory(external: SystemSource) -> WorkerFactory:
    return _placement.get()(external)


@contextmanager
def on_cluster(
    address: str, plugins: Sequence[str] = (), bridges: Sequence[str] = ()
) -> Iterator[None]:
    """The regions of each world that is opened in the block run in Ray actors, until it ends."""
    from oris.cluster.connection import connected
    from oris.cluster.provisioning import PluginBundle
    from oris.cluster.region_workers import RayWorkers

    bundle = PluginBundle.of(plugins, bridges)
    with connected(address) as ray:

        def in_actors(external: SystemSource) -> WorkerFactory:
            return lambda specs: RayWorkers(ray, bundle, specs, external.read, log)

        usual = _placement.set(in_actors)
        try:
            yield
        finally:
            _placement.reset(usual)
