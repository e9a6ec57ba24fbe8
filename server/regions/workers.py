"""This module defines where regions run, which never affects what they compute."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from oris.server.library.plugins.registry import Plugins
from oris.server.regions.calls import RegionCall, RegionSpec
from oris.server.regions.region import ReadFile, Region
from oris.server.runtime.background_jobs import Work


class Workers(Protocol):
    """The workers run a world's regions, in this process or on a cluster, one round of calls at a
    time.
    """

    def run(self, calls: Sequence[RegionCall | None], fuel: int) -> Work[list[Any]]:
        """Makes one call on each region, in order, and returns the results. A call of None has the
        result None. It yields after about each `fuel` micro-instructions.
        """

    def close(self) -> None: ...


WorkerFactory: TypeAlias = Callable[[list[RegionSpec], ReadFile, Plugins], Workers]


class LocalWorkers:
    """These workers run all the regions in this process, one after another."""

    def __init__(self, specs: list[RegionSpec], read: ReadFile, plugins: Plugins) -> None:
        self.regions = [Region(spec, read, plugins) for spec in specs]

    def run(self, calls: Sequence[RegionCall | None], fuel: int) -> Work[list[Any]]:
        results = []
        for region, call in zip(self.regions, calls, strict=True):
            results.append(None if call is None else (yield from region.work_on(call, fuel)))
        return results

    def close(self) -> None:
        pass
