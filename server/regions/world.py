"""A world of regions, as one world to its users.

It is a pure function of its seed, its split and its inputs, as a single world is.
"""

import hashlib
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec import Struct

from oris.protocol import intents, queries
from oris.protocol.errors import Denied, OrisError
from oris.protocol.events import HOST, Answer, Embodied, Event, Plotted
from oris.protocol.panels import Panel
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve, Plots
from oris.server.library.background import Work, finished
from oris.server.library.content import Content
from oris.server.library.outside import MISSING
from oris.server.regions import calls, merging, routing
from oris.server.regions.calls import HOME, Apply, Charter, Reply
from oris.server.regions.conductor import Conductor
from oris.server.regions.crew import Hire
from oris.server.regions.files import add_files
from oris.server.world.budgets import Budgets
from oris.server.world.data_files import FilesChanged
from oris.server.world.engine import Engine
from oris.server.world.journal import AnyInput, Applied, Record
from oris.server.world.plan import Split
from oris.server.world.snapshot import envelope
from oris.server.world.snapshot.saving import save_world
from oris.server.world.world import Row, SingleWorld

if TYPE_CHECKING:
    from oris.server.regions.mosaic import Mosaic

_SHARE_OF_INPUTS = Budgets().share // 4  # As in a single world, in micro-instructions.
_WORK_OF_A_COMMAND = 200_000  # It has all regions renew their views.
_TIMED = "a world with regions cannot be preemptive, since its result must not depend on timing"


class _Saved(Struct):
    regions: list[Charter]
    clock: int
    row: dict[str, Any]
    agent_rows: dict[str, dict[str, Any]]
    results: dict[str, Any]
    plots: list[Curve]

    def __post_init__(self) -> None:
        """The decoder reports this error as it does a wrong type."""
        split = self.regions[0].split if self.regions else Split(0, 0, 0.0)
        found = [(each.index, each.split) for each in self.regions]
        is_whole = min(split.columns, split.rows) >= 1 and split.count == len(found)
        if not is_whole or found != [(index, split) for index in range(len(found))]:
            raise ValueError("its regions are not those of its split")


class SplitWorld(Engine):
    def __init__(self, saved: _Saved, hire: Hire) -> None:
        self._clock = saved.clock
        self.row, self.agent_rows, self.results = saved.row, saved.agent_rows, saved.results
        self.exit_status: int | None = None
        self.failure_count = 0
        self.on_rows: Callable[[int, Row, dict[str, Row]], None] = lambda clock, row, agents: None
        self.content = Content(lambda name: MISSING)  # As the regions have it.
        self.paces_inputs = True  # A journal's were paced when they were recorded.
        self._plots = Plots()
        self._plots.extend(saved.plots)
        self._journal: Callable[[Record], None] = lambda record: None
        self._inputs: deque[tuple[int, AnyInput]] = deque()
        self._events: merging.Addressed = []
        self._work: Work[None] | None = None
        self._is_in_cycle = False
        self._is_finishing = False
        self._may_have_jobs = False
        self._count = len(saved.regions)
        first = saved.regions[HOME]
        self._conductor = Conductor(hire(saved.regions), self._count, first.step, self._hear)
        # The regions of a new world have yet to see each other.
        finished(self._conductor.step([None if first.border else Apply((), False)] * self._count))
        add_files(self.content, self._ask_home(calls.GetFiles()))
        self.records: calls.Records = self._ask_home(calls.GetRecords())

    @classmethod
    def divide(cls, loaded: SingleWorld, split: Split, hire: Hire) -> Self:
        """From a single world that is at rest. Raises `OrisError` if it cannot be split."""
        services, env = loaded.services, loaded.env
        if not env.space.plane.width:
            raise OrisError("<regions> needs bounds to split: add <space>, or call setSpace")
        if env.scheduler.next_mode.slice or services.scheduling.get("mode") == "preemptive":
            raise OrisError(_TIMED)
        whole = save_world(services)
        charters = [Charter(index, split, whole) for index in range(split.count)]
        observed = services.row, services.agent_rows, services.results
        world = cls(_Saved(charters, loaded.clock, *observed, [*loaded.curves()]), hire)
        world.failure_count += services.failure_count
        return world

    @classmethod
    def restore(cls, data: bytes, hire: Hire) -> Self:
        """From what `save` gave. Raises `SnapshotError`."""
        return cls(envelope.opened(data, _Saved, envelope.SPLIT), hire)

    def save(self) -> bytes:
        charters = self._ask_all(calls.Save())
        observed = self.row, self.agent_rows, self.results
        saved = _Saved(charters, self.clock, *observed, [*self.curves()])
        return envelope.seal(msgspec.structs.asdict(saved), envelope.SPLIT)

    def digest(self) -> str:
        state = [self._ask_all(calls.Digest()), self.row, self.agent_rows, self.results]
        return hashlib.sha256(envelope.packed(state)).hexdigest()

    def release(self) -> None:
        self._conductor.crew.close()

    @property
    def clock(self) -> int:
        return self._clock

    @property
    def step_seconds(self) -> float:
        return self.records.step_seconds

    @property
    def last_user(self) -> int:
        return self.records.last_user

    @property
    def edit_count(self) -> int:
        return self.records.edits

    @property
    def is_at_rest(self) -> bool:
        return self._work is None

    def present_users(self) -> list[int]:
        return self.records.users

    def embodiment(self, user: int) -> Embodied:
        return self._conductor.avatars.get(user, Embodied(None))

    def sources(self) -> dict[str, str]:
        return self.records.sources

    def included_in_vain(self) -> set[str]:
        return self.records.included_in_vain

    def keep_journal(self, write: Callable[[Record], None]) -> None:
        self._journal = write

    def post(self, user: int, input: AnyInput) -> None:
        if isinstance(input, intents.SetScheduling) and input.scheduling == "preemptive":
            self.tell(user, Answer(input.request, denial=_TIMED))
        else:
            self._inputs.append((user, input))

    def tell(self, audience: int, event: Event) -> None:
        self._events.append((audience, event))

    def take_events(self) -> merging.Addressed:
        """None while an input is half applied, since its answers have yet to be made one."""
        if self._work is not None and not self._is_in_cycle:
            return []
        events, self._events = self._events, []
        return events

    def can_run_again(self) -> bool:
        return any(each.can_run_again for each in self._conductor.replies)

    def can_change(self) -> bool:
        return any(each.can_change for each in self._conductor.replies)

    def settle(self, fuel: int) -> bool:
        """Applies the inputs that are waiting, and starts no cycle. True once that is done."""
        return self._go_on(self._apply_inputs, fuel)

    def advance(self, fuel: int) -> bool:
        if not self._is_in_cycle:
            if not self.settle(fuel):
                return False
            if self.exit_status is not None:
                return True
        return self._go_on(self._cycle, fuel)

    def come_to_rest(self, fuel: int) -> None:
        while self._work is not None:
            self.settle(fuel)

    def reopen(self) -> None:
        """Each region does that itself, before it runs code."""

    def finish(self) -> None:
        """Has `onRunEnd` run, once `settle` is called."""
        self._is_finishing = True

    def flush_rows(self) -> None:
        if self.row or self.agent_rows:
            row, agent_rows, self.row, self.agent_rows = self.row, self.agent_rows, {}, {}
            self.on_rows(self.clock, row, agent_rows)

    def picture(self) -> Picture:
        return self._mosaic.of(self._ask_all(calls.Paint()))

    @cached_property
    def _mosaic(self) -> "Mosaic":
        from oris.server.regions.mosaic import Mosaic  # A run with no pictures needs no NumPy.

        return Mosaic()

    def curves(self) -> tuple[Curve, ...]:
        return self._plots.curves()

    def panels(self) -> dict[int, tuple[Panel, ...]]:
        return merging.all_panels(self._ask_all(calls.GetPanels()))

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self.content.asset_bytes(sha256)

    def gauges(self) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for reply in self._conductor.replies:
            totals.update(reply.gauges)
        own = {"clock": self.clock, "edits": self.edit_count, "failures": self.failure_count}
        return {**totals, **own, "regions": self._count}

    def look(self, role: intents.Role, query: queries.Query) -> object:
        def ask(asked: Sequence[queries.Query | None]) -> list[Any]:
            looks = [calls.Look(role, each) if each else None for each in asked]
            findings: list[Any] = finished(self._conductor.ask(looks))
            if denial := next((each for each in findings if isinstance(each, str)), None):
                raise Denied(denial)
            return findings

        match query:
            case queries.GetOverview():
                return merging.overview(ask([query] * self._count))
            case queries.GetProfile():
                return merging.profile(ask([query] * self._count))
            case queries.ListClasses():
                return merging.classes(query, ask, self._count)
            case queries.ListInstances() | queries.ListFlows(owner=""):
                return merging.listing(query, ask, self._count)
        lead = finished(self._lead_for(query))
        return ask(self._conductor.singling_out(lead, query))[lead]

    def continue_jobs(self) -> bool:
        """Does a slice of the background jobs, and says whether any is left."""
        if self._may_have_jobs:
            answers, self._may_have_jobs = self._ask_home(calls.ContinueJobs())
            self._events += answers
        return self._may_have_jobs

    def _ask_all(self, question: calls.Question) -> list[Any]:
        return finished(self._conductor.ask([question] * self._count))

    def _ask_home(self, question: calls.Question) -> Any:
        return finished(self._conductor.ask(self._conductor.singling_out(HOME, question)))[HOME]

    def _go_on(self, begin: Callable[[], Work[None]], fuel: int) -> bool:
        self._conductor.fuel = fuel
        self._work = self._work or begin()
        for _ in self._work:
            return False
        self._work = None
        return True

    def _hear(self, reply: Reply) -> None:
        self._events += reply.events
        for _, event in reply.events:
            if isinstance(event, Plotted):
                self._plots.add(event.chart, event.series, [(event.clock, event.value)])
        self.row |= reply.row
        self.results |= reply.results
        for agent, row in reply.agent_rows.items():
            self.agent_rows[agent] = self.agent_rows.get(agent, {}) | row
        self.failure_count += reply.failures
        if reply.files:
            add_files(self.content, reply.files)
        if self.exit_status is None:
            self.exit_status = reply.exit_status

    def _cycle(self) -> Work[None]:
        self._is_in_cycle = True
        self.flush_rows()
        yield from self._conductor.step([calls.Cycle()] * self._count)
        self._clock += 1
        self._is_in_cycle = False

    def _apply_inputs(self) -> Work[None]:
        """Those that arrive meanwhile wait for the next time, so that none holds up a cycle."""
        conductor, due, self._inputs = self._conductor, self._inputs, deque()
        work: Counter[int] = Counter()  # By user. Past a share, the rest of theirs wait too.
        postponed: list[tuple[int, AnyInput]] = []
        while due:
            user, before = due[0][0], self.gauges()["instructions"]
            if self.paces_inputs and user != HOST and work[user] >= _SHARE_OF_INPUTS:
                postponed.append(due.popleft())
                continue
            embodied = conductor.avatars.keys() - {sender for sender, _ in postponed}
            gestures = routing.take_gestures(due, embodied)
            for each in gestures or [due[0]]:
                self._journal(Applied(self.clock, *each))
            if gestures:
                jumps = isinstance(gestures[-1][1], intents.Teleport)
                yield from conductor.step([Apply(gestures, False, jumps)] * self._count)
            else:
                yield from self._apply(*due.popleft())
                work[user] += _WORK_OF_A_COMMAND + int(self.gauges()["instructions"] - before)
        self._inputs.extendleft(reversed(postponed))
        if self._is_finishing:
            self._is_finishing = False
            yield from conductor.step(conductor.singling_out(HOME, calls.Finish()))

    def _apply(self, user: int, input: AnyInput) -> Work[None]:
        conductor, lead = self._conductor, (yield from self._lead_for(input))
        leading, following = Apply(((user, input),), True), Apply(((user, input),), False)
        earlier = len(self._events)
        self._may_have_jobs |= isinstance(input, intents.Inquire)
        if routing.is_edit(input):
            replies = yield from conductor.step([calls.Vet(user, input)] * self._count)
            if all(each.accepts for each in replies):
                # The lead goes first, since the others need the globals that it initialises.
                yield from conductor.step(conductor.singling_out(lead, leading))
                yield from conductor.step(conductor.singling_out(lead, None, following))
        elif routing.is_for_lead_alone(input):
            if isinstance(input, intents.TakeOver):
                yield from conductor.step([calls.Summon(user, lead)] * self._count)
            yield from conductor.step(conductor.singling_out(lead, leading, Apply((), False)))
        else:
            yield from conductor.step(conductor.singling_out(lead, leading, following))
        self._events[earlier:] = merging.one_outcome(self._events[earlier:])
        records = yield from conductor.ask(conductor.singling_out(HOME, calls.GetRecords()))
        self.records = records[HOME]
        if isinstance(input, FilesChanged):
            files = yield from conductor.ask(conductor.singling_out(HOME, calls.GetFiles()))
            self.content = Content(lambda name: MISSING)
            add_files(self.content, files[HOME])

    def _lead_for(self, request: AnyInput | queries.Query) -> Work[int]:
        if not (wanted := routing.subjects(request)):
            return HOME
        found = yield from self._conductor.ask([calls.Find(wanted)] * self._count)
        return next((each.index(True) for each in zip(*found, strict=True) if any(each)), HOME)
