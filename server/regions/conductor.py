"""Has all regions take each step together, and carries their parcels from one to the next."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oris.protocol.events import Embodied
from oris.server.interp import FUEL
from oris.server.library.background import Work
from oris.server.regions.calls import Call, Files, Question, Reply, Step, Task
from oris.server.regions.crew import Crew
from oris.server.world.snapshot.envelope import SnapshotError

T = TypeVar("T")


class Conductor:
    def __init__(self, crew: Crew, regions: int, steps: int, hear: Callable[[Reply], None]) -> None:
        self.crew = crew
        self.regions = regions
        self.fuel = FUEL
        self.replies: list[Reply] = []  # To the last step.
        self._steps = steps
        self._hear = hear
        self._is_torn = False  # A step failed, so some regions may be past it and some not.

    @property
    def avatars(self) -> dict[int, Embodied]:
        return {user: each for reply in self.replies for user, each in reply.avatars.items()}

    def step(self, tasks: Sequence[Task | None]) -> Work[list[Reply]]:
        self._require_whole()
        self._steps, self._is_torn = self._steps + 1, True
        files: tuple[Files, ...] = tuple(each.files for each in self.replies if each.files)
        sent = [each.parcels for each in self.replies if each.parcels]
        self.replies = yield from self._call(
            [
                Step(self._steps, files, tuple(parcels[region] for parcels in sent), task)
                for region, task in enumerate(tasks)
            ]
        )
        self._is_torn = False
        for reply in self.replies:
            self._hear(reply)
        return self.replies

    def ask(self, questions: Sequence[Question | None]) -> Work[list[Any]]:
        """First has the parcels delivered, so that nobody is on their way."""
        self._require_whole()
        if any(each.parcels or each.files for each in self.replies):
            yield from self.step([None] * self.regions)
        return (yield from self._call(questions))

    def singling_out(self, region: int, its: T | None, others: T | None = None) -> list[T | None]:
        return [its if each == region else others for each in range(self.regions)]

    def _require_whole(self) -> None:
        if self._is_torn:
            raise SnapshotError("its regions are out of step, since one of them has failed")

    def _call(self, calls: Sequence[Call | None]) -> Work[list[Any]]:
        self.crew.start(calls)
        while (results := self.crew.gather(self.fuel)) is None:
            yield
        return results
