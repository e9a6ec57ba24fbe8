"""This module runs all regions in lockstep, with a barrier after each step."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oris.protocol.events import Embodied
from oris.server.interp import FUEL
from oris.server.regions.calls import RegionQuery, RegionStep, StepReply, StepTask
from oris.server.regions.workers import Workers
from oris.server.runtime.background_jobs import Work
from oris.server.world.snapshot.envelope import SnapshotError

T = TypeVar("T")


class Coordinator:
    """The coordinator gives each region its step, with its packets from the previous one."""

    def __init__(
        self, workers: Workers, regions: int, steps: int, on_reply: Callable[[StepReply], None]
    ) -> None:
        self.workers = workers
        self.regions = regions
        self.fuel = FUEL  # The micro-instructions after which a step yields.
        self.replies: list[StepReply] = []  # These are the replies to the latest step.
        self._steps = steps  # The number of the latest step.
        self._on_reply = on_reply
        self._is_out_of_step = False  # A step failed, so some regions may be past it and some not.

    @property
    def avatars(self) -> dict[int, Embodied]:
        return {user: each for reply in self.replies for user, each in reply.avatars.items()}

    def step(self, tasks: Sequence[StepTask | None]) -> Work[list[StepReply]]:
        """Has every region take one step, each with its own task or with none."""
        self._require_in_step()
        self._steps, self._is_out_of_step = self._steps + 1, True
        files = tuple(each.files for each in self.replies if each.files)
        sent = [each.packets for each in self.replies if each.packets]
        steps = [
            RegionStep(self._steps, files, tuple(packets[region] for packets in sent), task)
            for region, task in enumerate(tasks)
        ]
        self.replies = yield from self.workers.run(steps, self.fuel)
        self._is_out_of_step = False
        for reply in self.replies:
            self._on_reply(reply)
        return self.replies

    def ask(self, queries: Sequence[RegionQuery | None]) -> Work[list[Any]]:
        """Puts a query to each region. It first delivers any packets, so none is in transit."""
        self._require_in_step()
        if any(each.packets or each.files for each in self.replies):
            yield from self.step([None] * self.regions)
        return (yield from self.workers.run(queries, self.fuel))

    def one_region(self, region: int, own: T | None, others: T | None = None) -> list[T | None]:
        """Returns a list with `own` for that region and `others` for each of the rest."""
        return [own if each == region else others for each in range(self.regions)]

    def _require_in_step(self) -> None:
        if self._is_out_of_step:
            raise SnapshotError("its regions are out of step, since one of them has failed")
