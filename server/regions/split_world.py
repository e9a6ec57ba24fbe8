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

from oris.common.errors import OrisError
from oris.protocol import intents, queries
from oris.protocol.errors import Denied
from oris.protocol.events import HOST, Answer, Embodied, Event, Plotted
from oris.protocol.panels import Panel
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve, PlotHistory
from oris.protocol.roles import Role
from oris.server.regions import calls, merge, routing
from oris.server.regions.calls import HOME, ApplyInputs, RegionSpec, StepReply
from oris.server.regions.coordinator import Coordinator
from oris.server.regions.files import add_files
from oris.server.regions.workers import WorkerFactory
from oris.server.runtime.background_jobs import Work, run_to_end
from oris.server.runtime.content import ContentStore
from oris.server.runtime.external import MISSING
from oris.server.world.budgets import Budgets
from oris.server.world.hot_reload.data_files import FilesChanged
from oris.server.world.journal import AnyInput, Applied, Record
from oris.server.world.loading.spec import Split
from oris.server.world.simulation import Simulation
from oris.server.world.snapshot import envelope
from oris.server.world.snapshot.save import save_world
from oris.server.world.world import Row, SingleWorld

if TYPE_CHECKING:
    from oris.server.regions.picture_merger import PictureMerger

_SHARE_OF_INPUTS = Budgets().share // 4  # As in a single world, in micro-instructions.
_COMMAND_WORK = 200_000  # It has all regions renew their views.
_TIMED = "a world with regions cannot be preemptive, since its result must not depend on timing"


class _StoredRegions(Struct):
    regions: list[RegionSpec]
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


class SplitWorld(Simulation):
    def __init__(self, saved: _StoredRegions, make_workers: WorkerFactory) -> None:
        self._clock = saved.clock
        self.row, self.agent_rows, self.results = saved.row, saved.agent_rows, saved.results
        self.exit_status: int | None = None
        self.failure_count = 0
        self.on_rows: Callable[[int, Row, dict[str, Row]], None] = lambda clock, row, agents: None
        self.content = ContentStore(lambda name: MISSING)  # As the regions have it.
        self.paces_inputs = True  # A journal's were paced when they were recorded.
        self._plots = PlotHistory()
        self._plots.extend(saved.plots)
        self._journal: Callable[[Record], None] = lambda record: None
        self._inputs: deque[tuple[int, AnyInput]] = deque()
        self._events: merge.Addressed = []
        self._work: Work[None] | None = None
        self._is_in_cycle = False
        self._is_finishing = False
        self._may_have_jobs = False
        self._count = len(saved.regions)
        first = saved.regions[HOME]
        self._coordinator = Coordinator(
            make_workers(saved.regions), self._count, first.step, self._on_reply
        )
        # The regions of a new world have yet to see each other.
        run_to_end(
            self._coordinator.step([None if first.border else ApplyInputs((), False)] * self._count)
        )
        add_files(self.content, self._ask_home(calls.GetFiles()))
        self.info: calls.WorldInfo = self._ask_home(calls.GetInfo())

    @classmethod
    def divide(cls, loaded: SingleWorld, split: Split, make_workers: WorkerFactory) -> Self:
        """From a single world that is at rest. Raises `OrisError` if it cannot be split."""
        systems, env = loaded.systems, loaded.env
        if not env.space.plane.width:
            raise OrisError("<regions> needs bounds to split: add <space>, or call setSpace")
        if env.scheduler.next_mode.slice or systems.setup.scheduling.get("mode") == "preemptive":
            raise OrisError(_TIMED)
        whole = save_world(systems)
        specs = [RegionSpec(index, split, whole) for index in range(split.count)]
        observed = systems.recorder.row, systems.recorder.agent_rows, systems.recorder.results
        world = cls(
            _StoredRegions(specs, loaded.clock, *observed, [*loaded.curves()]), make_workers
        )
        world.failure_count += systems.failures.count
        return world

    @classmethod
    def restore(cls, data: bytes, make_workers: WorkerFactory) -> Self:
        """From what `save` gave. Raises `SnapshotError`."""
        return cls(envelope.unseal_as(data, _StoredRegions, envelope.SPLIT), make_workers)

    def save(self) -> bytes:
        specs = self._ask_all(calls.Save())
        observed = self.row, self.agent_rows, self.results
        saved = _StoredRegions(specs, self.clock, *observed, [*self.curves()])
        return envelope.seal(msgspec.structs.asdict(saved), envelope.SPLIT)

    def digest(self) -> str:
        state = [self._ask_all(calls.GetDigest()), self.row, self.agent_rows, self.results]
        return hashlib.sha256(envelope.pack(state)).hexdigest()

    def release(self) -> None:
        self._coordinator.workers.close()

    @property
    def clock(self) -> int:
        return self._clock

    @property
    def step_seconds(self) -> float:
        return self.info.step_seconds

    @property
    def last_user(self) -> int:
        return self.info.last_user

    @property
    def edit_count(self) -> int:
        return self.info.edits

    @property
    def is_at_boundary(self) -> bool:
        return self._work is None

    def present_users(self) -> list[int]:
        return self.info.users

    def embodiment(self, user: int) -> Embodied:
        return self._coordinator.avatars.get(user, Embodied(None))

    def sources(self) -> dict[str, str]:
        return self.info.sources

    def refused_includes(self) -> set[str]:
        return self.info.included_in_vain

    def set_journal(self, write: Callable[[Record], None]) -> None:
        self._journal = write

    def post(self, user: int, input: AnyInput) -> None:
        if isinstance(input, intents.SetScheduling) and input.scheduling == "preemptive":
            self.send(user, Answer(input.request, denial=_TIMED))
        else:
            self._inputs.append((user, input))

    def send(self, audience: int, event: Event) -> None:
        self._events.append((audience, event))

    def take_events(self) -> merge.Addressed:
        """None while an input is half applied, since its answers have yet to be made one."""
        if self._work is not None and not self._is_in_cycle:
            return []
        events, self._events = self._events, []
        return events

    def can_run_again(self) -> bool:
        return any(each.can_run_again for each in self._coordinator.replies)

    def can_change(self) -> bool:
        return any(each.can_change for each in self._coordinator.replies)

    def apply_inputs(self, fuel: int) -> bool:
        """Applies the inputs that are waiting, and starts no cycle. True once that is done."""
        return self._resume(self._apply_inputs, fuel)

    def advance(self, fuel: int) -> bool:
        if not self._is_in_cycle:
            if not self.apply_inputs(fuel):
                return False
            if self.exit_status is not None:
                return True
        return self._resume(self._cycle, fuel)

    def run_to_boundary(self, fuel: int) -> None:
        while self._work is not None:
            self.apply_inputs(fuel)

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
        return self._picture_merger.merge(self._ask_all(calls.GetPicture()))

    @cached_property
    def _picture_merger(self) -> "PictureMerger":
        from oris.server.regions.picture_merger import (
            PictureMerger,  # A run with no pictures needs no NumPy.
        )

        return PictureMerger()

    def curves(self) -> tuple[Curve, ...]:
        return self._plots.curves()

    def panels(self) -> dict[int, tuple[Panel, ...]]:
        return merge.panels(self._ask_all(calls.GetPanels()))

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self.content.asset_bytes(sha256)

    def gauges(self) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for reply in self._coordinator.replies:
            totals.update(reply.gauges)
        own = {"clock": self.clock, "edits": self.edit_count, "failures": self.failure_count}
        return {**totals, **own, "regions": self._count}

    def answer_query(self, role: Role, query: queries.Query) -> object:
        def ask(asked: Sequence[queries.Query | None]) -> list[Any]:
            looks = [calls.RunQuery(role, each) if each else None for each in asked]
            findings: list[Any] = run_to_end(self._coordinator.ask(looks))
            if denial := next((each for each in findings if isinstance(each, str)), None):
                raise Denied(denial)
            return findings

        match query:
            case queries.GetOverview():
                return merge.overview(ask([query] * self._count))
            case queries.GetProfile():
                return merge.profile(ask([query] * self._count))
            case queries.ListClasses():
                return merge.classes(query, ask, self._count)
            case queries.ListInstances() | queries.ListFlows(owner=""):
                return merge.listing(query, ask, self._count)
        lead = run_to_end(self._lead_for(query))
        return ask(self._coordinator.one_region(lead, query))[lead]

    def continue_jobs(self) -> bool:
        """Does a slice of the background jobs, and says whether any is left."""
        if self._may_have_jobs:
            answers, self._may_have_jobs = self._ask_home(calls.ContinueJobs())
            self._events += answers
        return self._may_have_jobs

    def _ask_all(self, question: calls.RegionQuery) -> list[Any]:
        return run_to_end(self._coordinator.ask([question] * self._count))

    def _ask_home(self, question: calls.RegionQuery) -> Any:
        return run_to_end(self._coordinator.ask(self._coordinator.one_region(HOME, question)))[HOME]

    def _resume(self, begin: Callable[[], Work[None]], fuel: int) -> bool:
        self._coordinator.fuel = fuel
        self._work = self._work or begin()
        for _ in self._work:
            return False
        self._work = None
        return True

    def _on_reply(self, reply: StepReply) -> None:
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
        yield from self._coordinator.step([calls.RunCycle()] * self._count)
        self._clock += 1
        self._is_in_cycle = False

    def _apply_inputs(self) -> Work[None]:
        """Those that arrive meanwhile wait for the next time, so that none holds up a cycle."""
        coordinator, due, self._inputs = self._coordinator, self._inputs, deque()
        work: Counter[int] = Counter()  # By user. Past a share, the rest of theirs wait too.
        postponed: list[tuple[int, AnyInput]] = []
        while due:
            user, before = due[0][0], self.gauges()["instructions"]
            if self.paces_inputs and user != HOST and work[user] >= _SHARE_OF_INPUTS:
                postponed.append(due.popleft())
                continue
            embodied = coordinator.avatars.keys() - {sender for sender, _ in postponed}
            gestures = routing.take_gestures(due, embodied)
            for each in gestures or [due[0]]:
                self._journal(Applied(self.clock, *each))
            if gestures:
                jumps = isinstance(gestures[-1][1], intents.Teleport)
                yield from coordinator.step([ApplyInputs(gestures, False, jumps)] * self._count)
            else:
                yield from self._apply(*due.popleft())
                work[user] += _COMMAND_WORK + int(self.gauges()["instructions"] - before)
        self._inputs.extendleft(reversed(postponed))
        if self._is_finishing:
            self._is_finishing = False
            yield from coordinator.step(coordinator.one_region(HOME, calls.FinishRun()))

    def _apply(self, user: int, input: AnyInput) -> Work[None]:
        coordinator, lead = self._coordinator, (yield from self._lead_for(input))
        leading, following = (
            ApplyInputs(((user, input),), True),
            ApplyInputs(((user, input),), False),
        )
        earlier = len(self._events)
        self._may_have_jobs |= isinstance(input, intents.Inquire)
        if routing.is_edit(input):
            replies = yield from coordinator.step([calls.CheckEdit(user, input)] * self._count)
            if all(each.accepts for each in replies):
                # The lead goes first, since the others need the globals that it initialises.
                yield from coordinator.step(coordinator.one_region(lead, leading))
                yield from coordinator.step(coordinator.one_region(lead, None, following))
        elif routing.is_for_lead_alone(input):
            if isinstance(input, intents.TakeOver):
                yield from coordinator.step([calls.MoveAvatar(user, lead)] * self._count)
            yield from coordinator.step(
                coordinator.one_region(lead, leading, ApplyInputs((), False))
            )
        else:
            yield from coordinator.step(coordinator.one_region(lead, leading, following))
        self._events[earlier:] = merge.outcomes(self._events[earlier:])
        records = yield from coordinator.ask(coordinator.one_region(HOME, calls.GetInfo()))
        self.info = records[HOME]
        if isinstance(input, FilesChanged):
            files = yield from coordinator.ask(coordinator.one_region(HOME, calls.GetFiles()))
            self.content = ContentStore(lambda name: MISSING)
            add_files(self.content, files[HOME])

    def _lead_for(self, request: AnyInput | queries.Query) -> Work[int]:
        if not (wanted := routing.subjects(request)):
            return HOME
        found = yield from self._coordinator.ask([calls.Find(wanted)] * self._count)
        return next((each.index(True) for each in zip(*found, strict=True) if any(each)), HOME)
