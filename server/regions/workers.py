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

    def start(self, calls: Sequence[RegionCall | None]) -> None:
        """Starts one call on each region, in order. A call of None has the result None."""

    def gather(self, fuel: int) -> list[Any] | None:
        """Returns the results, or None if they take longer than about `fuel` micro-instructions."""

    def close(self) -> None: ...


WorkerFactory: TypeAlias = Callable[[list[RegionSpec], ReadFile, Plugins], Workers]


class LocalWorkers:
    """These workers run all the regions in this process, one after another."""

    def __init__(self, specs: list[RegionSpec], read: ReadFile, plugins: Plugins) -> None:
        self.regions = [Region(spec, read, plugins) for spec in specs]
        self._calls: Sequence[RegionCall | None] = ()
        self._results: list[Any] = []
        self._work: Work[Any] | None = None

    def start(self, calls: Sequence[RegionCall | None]) -> None:
        self._calls, self._results = calls, []

    def gather(self, fuel: int) -> list[Any] | None:
        for at in range(len(self._results), len(self.regions)):
            if (call := self._calls[at]) is None:
                self._results.append(None)
                continue
            self._work = self._work or self.regions[at].work_on(call, fuel)
            try:
                next(self._work)
            except StopIteration as end:
                self._results.append(end.value)
            except BaseException:
                self._work = None
                raise
            else:
                return None
            self._work = None
        return self._results

    def close(self) -> None:
        pass
