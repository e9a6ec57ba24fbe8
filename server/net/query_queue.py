"""Answers queries and makes exports between cycles, each in a limited share of the time."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.queries import Query
from oris.server.net.served import ServedWorld
from oris.server.net.slots import UserSlot

TIME_SHARE = 0.2  # Of the server's time.
BURST_SECONDS = 0.05
_MAX_COST_SECONDS = 1.0  # Anything longer was a stall of the whole process.

_log = logging.getLogger(__name__)


class TimeBudget:
    """Time, earned as the clock runs. A cost is known only afterwards, so time can be owed."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._seconds = BURST_SECONDS
        self._refilled_at = time.monotonic()

    def has_time(self) -> bool:
        now = time.monotonic()
        earned, self._refilled_at = (now - self._refilled_at) * self._share, now
        self._seconds = min(BURST_SECONDS, self._seconds + earned)
        return self._seconds > 0

    def run(self, work: Callable[[], None]) -> float:
        """By the clock, since on a busy machine the world waits far longer than the work takes."""
        began = time.monotonic()
        work()
        spent = min(time.monotonic() - began, _MAX_COST_SECONDS)
        self._seconds -= spent
        self._refilled_at = max(self._refilled_at, time.monotonic() - spent)
        return spent


@dataclass
class _UserQueries:
    seconds: float  # Spent on them, as against the others who are waiting.
    queries: deque[Query] = field(default_factory=deque)


class QueryQueue:
    def __init__(self, world: ServedWorld) -> None:
        self._world = world
        self._queues: dict[UserSlot, _UserQueries] = {}
        self._query_budget = TimeBudget(TIME_SHARE)
        self._job_budget = TimeBudget(
            TIME_SHARE
        )  # Neither kind of work can then hold up the other.
        self._has_jobs = False

    def add(self, slot: UserSlot, query: Query) -> None:
        if slot not in self._queues:
            least = min((each.seconds for each in self._queues.values()), default=0.0)
            self._queues[slot] = _UserQueries(least)
        self._queues[slot].queries.append(query)

    def process(self) -> None:
        """Whoever has had the least goes first, so costly questions delay only their asker."""
        while self._queues and self._query_budget.has_time():
            slot = min(self._queues, key=lambda each: self._queues[each].seconds)
            queue = self._queues[slot]
            query = queue.queries.popleft()
            queue.seconds += self._query_budget.run(partial(self._reply, slot, query))
            if not queue.queries:
                del self._queues[slot]
        self._has_jobs = True
        while self._has_jobs and self._job_budget.has_time():
            self._job_budget.run(self._continue_jobs)

    def _continue_jobs(self) -> None:
        self._has_jobs = self._world.continue_jobs()

    def _reply(self, slot: UserSlot, query: Query) -> None:
        if slot.outbox is None or slot.role is None:
            slot.reply(Answer(query.request))  # To nobody.
            return
        try:
            answer = Answer(query.request, self._world.answer_query(slot.role, query))
        except Denied as denial:
            answer = Answer(query.request, denial=str(denial))
        except Exception:  # Looking changes nothing, so the world is whole and can go on.
            _log.exception("%s could not be answered", type(query).__name__)
            answer = Answer(query.request, denial="the server failed to answer: see its log")
        slot.reply(answer)
