"""This module answers queries and runs background jobs, such as exports, between cycles."""

import logging
from collections import deque
from dataclasses import dataclass, field

from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.queries import Query
from oris.server.net.slots import UserSlot
from oris.server.net.time_budget import TimeBudget
from oris.server.world.simulation import ServedWorld

TIME_SHARE = 0.2  # The share of the server's time that queries may take, and jobs too.

_log = logging.getLogger(__name__)


@dataclass
class _UserQueries:
    seconds: float  # The time spent on this user, to compare with the others who are waiting.
    queries: deque[Query] = field(default_factory=deque)


class QueryQueue:
    """The query queue answers each user's queries in order, within a budget of time.

    It uses fair queueing: whoever has had the least time goes first, so costly queries delay only
    the user who sent them.
    """

    def __init__(self, world: ServedWorld) -> None:
        self._world = world
        self._queues: dict[UserSlot, _UserQueries] = {}
        self._query_budget = TimeBudget(TIME_SHARE)
        self._job_budget = TimeBudget(TIME_SHARE)  # Jobs and queries cannot starve each other.

    def add(self, slot: UserSlot, query: Query) -> None:
        if slot not in self._queues:
            least = min((each.seconds for each in self._queues.values()), default=0.0)
            self._queues[slot] = _UserQueries(least)
        self._queues[slot].queries.append(query)

    def process(self) -> None:
        """Answers queries, and then continues jobs, for as long as their budgets last."""
        while self._queues and self._query_budget.has_time():
            slot = min(self._queues, key=lambda each: self._queues[each].seconds)
            queue = self._queues[slot]
            self._reply(slot, queue.queries.popleft())
            queue.seconds += self._query_budget.charge()
            if not queue.queries:
                del self._queues[slot]
        has_jobs = True
        while has_jobs and self._job_budget.has_time():
            has_jobs = self._world.continue_jobs()
            self._job_budget.charge()

    def _reply(self, slot: UserSlot, query: Query) -> None:
        if slot.outbox is None or slot.role is None:
            slot.reply(Answer(query.request))  # The user is gone, and this frees the request.
            return
        try:
            answer = Answer(query.request, self._world.answer_query(slot.role, query))
        except Denied as denial:
            answer = Answer(query.request, denial=str(denial))
        except Exception:  # A query changes nothing, so the world is whole and can go on.
            _log.exception("%s could not be answered", type(query).__name__)
            answer = Answer(query.request, denial="the server failed to answer: see its log")
        slot.reply(answer)
