"""This module makes a set of regions look like one world to its users and to the store."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec import Struct

from oris.common.errors import OrisError
from oris.common.hashes import hash_of
from oris.protocol import intents, queries
from oris.protocol.errors import Denied
from oris.protocol.events import Answer, Embodied, Event, Plotted
from oris.protocol.panels import Panel
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve, PlotHistory
from oris.protocol.roles import Role
from oris.server.library.plugins.registry import Plugins
from oris.server.regions import calls, merge, routing
from oris.server.regions.border import stored_digest
from oris.server.regions.calls import HOME, ApplyInputs, RegionSpec, StepReply
from oris.server.regions.coordinator import Coordinator
from oris.server.regions.files import add_files
from oris.server.regions.region import ReadFile
from oris.server.regions.workers import WorkerFactory
from oris.server.runtime.background_jobs import Work, run_to_end
from oris.server.runtime.content import ContentStore
from oris.server.runtime.external import MISSING, ExternalSource
from oris.server.runtime.recorder import RowRecorder, StoredRecords
from oris.server.world.hot_reload.data_files import FilesChanged
from oris.server.world.input.queue import InputQueue
from oris.server.world.journal import Answered, AnyInput, Applied, Record
from oris.server.world.loading.spec import Split
from oris.server.world.simulation import SideEffect, Simulation
from oris.server.world.snapshot import envelope
from oris.server.world.snapshot.engine import SnapshotSummary, read_summary
from oris.server.world.world import SingleWorld

if TYPE_CHECKING:
    from oris.server.regions.picture_merger import PictureMerger

_COMMAND_WORK = 200_000  # Refreshing all ghosts after a command counts as this much work.
_NO_PREEMPTION = (
    "a world with regions cannot be preemptive, since its result must not depend on timing"
)


class _StoredRegions(Struct):
    """This is the body of a split world's snapshot."""

    regions: list[RegionSpec]
    clock: int
    row: dict[str, Any]
    agent_rows: dict[str, dict[str, Any]]
    results: dict[str, Any]
    plots: list[Curve]

    def __post_init__(self) -> None:
        """Raises an error that the decoder reports as it does a wrong type."""
        split = self.regions[0].split if self.regions else Split(0, 0, 0.0)
        found = [(each.index, each.split) for each in self.regions]
        is_whole = min(split.columns, split.rows) >= 1 and split.count == len(found)
        if not is_whole or found != [(index, split) for index in range(len(found))]:
            raise ValueError("its regions are not those of its split")


class SplitWorld(Simulation):
    """A split world has its regions step in lockstep, and merges what they give into one world.

    It routes each input and query to the regions that it concerns, and reads files for them all.
    """

    can_fork = False  # The regions may be in other processes.
    clock = failure_count = 0
    exit_status: int | None = None

    def __init__(
        self,
        stored: _StoredRegions,
        source: ExternalSource,
        plugins: Plugins,
        make_workers: WorkerFactory,
    ) -> None:
        self.clock = stored.clock
        self.inputs, self.recorder = InputQueue(), RowRecorder()
        self.recorder.restore(StoredRecords(stored.row, stored.agent_rows, stored.results))
        self.content = ContentStore(lambda name: MISSING)  # It only mirrors the regions' stores.
        self.go_live(source)
        self._files_read: dict[str, bytes | str] = {}  # These were read for this input or cycle.
        self._plots = PlotHistory()
        self._plots.extend(stored.plots)
        self._journal: Callable[[Record], None] = lambda record: None
        self._events: merge.Addressed = []
        self._work: Work[None] | None = None  # The cycle, or the batch of inputs, under way.
        self._is_in_cycle = self._is_finishing = False
        self._may_have_jobs = self._exits_at_cycle_end = False
        self._count, first = len(stored.regions), stored.regions[HOME]
        workers = make_workers(stored.regions, self._read_once, plugins)
        self._coordinator = Coordinator(workers, self._count, first.step, self._on_reply)
        # The regions of a new world have yet to see each other.
        task = None if first.border else ApplyInputs((), leads=False)
        run_to_end(self._coordinator.step([task] * self._count))
        add_files(self.content, run_to_end(self._ask_home(calls.GetFiles())))
        self.info: calls.WorldInfo = run_to_end(self._ask_home(calls.GetInfo()))

    @classmethod
    def divide(cls, loaded: SingleWorld, split: Split, make_workers: WorkerFactory) -> Self:
        """Splits a world that has just loaded. Raises `OrisError` if it cannot be split."""
        systems, env = loaded.systems, loaded.env
        if not env.space.plane.width:
            raise OrisError("<regions> needs bounds to split: add <space>, or call setSpace")
        if env.scheduler.next_mode.slice or systems.setup.scheduling.get("mode") == "preemptive":
            raise OrisError(_NO_PREEMPTION)
        whole = loaded.save()
        stored = _stored(loaded, [RegionSpec(index, split, whole) for index in range(split.count)])
        world = cls(stored, systems.external.source, systems.plugins, make_workers)
        world.failure_count += loaded.failure_count
        world._exits_at_cycle_end = loaded.exits_at_cycle_end()
        return world

    @classmethod
    def restore(
        cls, data: bytes, source: ExternalSource, plugins: Plugins, make_workers: WorkerFactory
    ) -> Self:
        """Opens what `save` returned. Raises `SnapshotError`."""
        return cls(_unseal(data), source, plugins, make_workers)

    def save(self) -> bytes:
        stored = _stored(self, self._ask_all(calls.Save()))
        return envelope.seal(msgspec.structs.asdict(stored), envelope.SPLIT)

    def digest(self) -> str:
        return _digest(self._ask_all(calls.GetDigest()), self.recorder)

    def close(self) -> None:
        self._coordinator.workers.close()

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
        return self.info.refused_includes

    def set_journal(
        self, write: Callable[[Record], None], defer: Callable[[SideEffect], None]
    ) -> None:
        """Has no use for `defer`, since a region makes no blocking calls."""
        self._journal = write

    def go_live(self, source: ExternalSource) -> None:
        self.read_file: ReadFile = partial(source.answer, 0, "file")  # Reads are not numbered.
        self.inputs.is_throttled, self.content.assumes_header = True, False

    def post(self, user: int, input: AnyInput) -> None:
        if isinstance(input, intents.SetScheduling) and input.scheduling == "preemptive":
            self.send(user, Answer(input.request, denial=_NO_PREEMPTION))
        else:
            self.inputs.post(user, input)

    def send(self, audience: int, event: Event) -> None:
        self._events.append((audience, event))

    def take_events(self) -> merge.Addressed:
        """Returns none while an input is half applied, since its answers have yet to be merged."""
        if self._work is not None and not self._is_in_cycle:
            return []
        events, self._events = self._events, []
        return events

    def can_run_again(self) -> bool:
        return any(each.can_run_again for each in self._coordinator.replies)

    def can_change(self) -> bool:
        return any(each.can_change for each in self._coordinator.replies)

    def exits_at_cycle_end(self) -> bool:
        return self._exits_at_cycle_end

    def apply_inputs(self, fuel: int) -> bool:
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
        """Does nothing, since each region reopens itself before it runs code."""

    def finish(self) -> None:
        self._is_finishing = True

    def picture(self) -> Picture:
        return self._picture_merger.merge(self._ask_all(calls.GetPicture()))

    @cached_property
    def _picture_merger(self) -> "PictureMerger":
        from oris.server.regions.picture_merger import PictureMerger  # It imports NumPy.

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
            messages = [calls.RunQuery(role, each) if each else None for each in asked]
            results: list[Any] = run_to_end(self._coordinator.ask(messages))
            if denial := next((each for each in results if isinstance(each, Denied)), None):
                raise denial
            return results

        match query:
            case queries.GetOverview():
                return merge.overview(ask([query] * self._count))
            case queries.GetProfile():
                return merge.profile(ask([query] * self._count))
            case queries.ListClasses():
                return merge.classes(query, ask, self._count)
            case queries.ListInstances() | queries.ListFlows(owner=""):
                return merge.listing(query, ask, self._count)
        if query.policy.routing == "all" and not isinstance(query, queries.ListFlows):
            raise NotImplementedError(f"the regions' results of {query} have no merge")
        lead = run_to_end(self._lead_for(query))
        return ask(self._coordinator.one_region(lead, query))[lead]

    def continue_jobs(self) -> bool:
        if self._may_have_jobs:
            answers, self._may_have_jobs = run_to_end(self._ask_home(calls.ContinueJobs()))
            self._events += answers
        return self._may_have_jobs

    def _ask_all(self, question: calls.RegionQuery) -> list[Any]:
        return run_to_end(self._coordinator.ask([question] * self._count))

    def _ask_home(self, question: calls.RegionQuery) -> Work[Any]:
        answers = yield from self._coordinator.ask(self._coordinator.one_region(HOME, question))
        return answers[HOME]

    def _read_once(self, name: str) -> bytes | str:
        """Reads and journals a file once for an input or a cycle, however many regions ask."""
        if name not in self._files_read:
            self._files_read[name] = self.read_file(name)
            self._journal(Answered(0, self._files_read[name], name))
        return self._files_read[name]

    def _resume(self, begin: Callable[[], Work[None]], fuel: int) -> bool:
        """Runs a slice of the work under way, or else of new work, and says whether it is done."""
        self._coordinator.fuel = fuel
        self._work = self._work or begin()
        for _ in self._work:  # If the work yields at all, it is unfinished.
            return False
        self._work = None
        return True

    def _on_reply(self, reply: StepReply) -> None:
        self._events += reply.events
        for _, event in reply.events:
            if isinstance(event, Plotted):
                self._plots.add(event.chart, event.series, [(event.clock, event.value)])
        recorder = self.recorder
        recorder.row.update(reply.row)
        recorder.results |= reply.results
        for agent, row in reply.agent_rows.items():
            recorder.agent_rows[agent] = recorder.agent_rows.get(agent, {}) | row
        self.failure_count += reply.failures
        if reply.files:
            add_files(self.content, reply.files)
        if self.exit_status is None:
            self.exit_status = reply.exit_status

    def _cycle(self) -> Work[None]:
        self._is_in_cycle = True
        self._files_read.clear()
        self.recorder.flush(self.clock)
        yield from self._coordinator.step([calls.RunCycle()] * self._count)
        self.clock += 1
        self._is_in_cycle = False

    def _apply_inputs(self) -> Work[None]:
        coordinator, inputs = self._coordinator, self.inputs
        inputs.begin_batch()
        while inputs.has_next(self.info.share):
            self._files_read.clear()
            user, before = inputs.due[0][0], self.gauges()["instructions"]
            # No gesture may overtake an input of the same user's that was postponed.
            embodied = coordinator.avatars.keys() - {sender for sender, _ in inputs.postponed}
            gestures = routing.take_gestures(inputs.due, embodied)
            for each in gestures or [inputs.due[0]]:
                self._journal(Applied(self.clock, *each))
            if gestures:
                jumps = isinstance(gestures[-1][1], intents.Teleport)
                task = ApplyInputs(gestures, leads=False, refreshes_ghosts=jumps)
                yield from coordinator.step([task] * self._count)
            else:
                yield from self._apply(*inputs.due.popleft())
                inputs.work[user] += _COMMAND_WORK + int(self.gauges()["instructions"] - before)
        inputs.end_batch()
        if self._is_finishing:
            self._is_finishing = False
            yield from coordinator.step(coordinator.one_region(HOME, calls.FinishRun()))

    def _apply(self, user: int, input: AnyInput) -> Work[None]:
        """Routes one input. An edit is a two-phase commit, so all regions check it first."""
        coordinator, lead = self._coordinator, (yield from self._lead_for(input))
        leading = ApplyInputs(((user, input),), leads=True)
        following = ApplyInputs(((user, input),), leads=False)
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
            idle = ApplyInputs((), leads=False)
            yield from coordinator.step(coordinator.one_region(lead, leading, idle))
        else:
            yield from coordinator.step(coordinator.one_region(lead, leading, following))
        self._events[earlier:] = merge.outcomes(self._events[earlier:])
        self.info = yield from self._ask_home(calls.GetInfo())
        if isinstance(input, FilesChanged):
            files = yield from self._ask_home(calls.GetFiles())
            self.content = ContentStore(lambda name: MISSING)
            add_files(self.content, files)

    def _lead_for(self, request: AnyInput | queries.Query) -> Work[int]:
        """Returns the region that has what a request is about, or else the home region."""
        if not (wanted := routing.subjects(request)):
            return HOME
        found = yield from self._coordinator.ask([calls.Find(wanted)] * self._count)
        by_subject = zip(*found, strict=True)  # Each says, region by region, whether it is there.
        return next((each.index(True) for each in by_subject if any(each)), HOME)


@envelope.reporting_corruption()
def read_split_summary(data: bytes) -> SnapshotSummary:
    """Returns what `digest` gave when the snapshot was saved, and which engine saved it."""
    stored = _unseal(data)
    parts = [(read_summary(each.snapshot), stored_digest(each.border)) for each in stored.regions]
    digests = [summary.digest + border for summary, border in parts]
    return SnapshotSummary(_digest(digests, stored), parts[HOME][0].engine)


def _unseal(data: bytes) -> _StoredRegions:
    return envelope.unseal_as(data, _StoredRegions, envelope.SPLIT)


def _stored(world: Simulation, regions: list[RegionSpec]) -> _StoredRegions:
    rows = world.recorder.row, world.recorder.agent_rows, world.recorder.results
    return _StoredRegions(regions, world.clock, *rows, [*world.curves()])


def _digest(of_regions: list[str], rows: RowRecorder | _StoredRegions) -> str:
    return hash_of(envelope.pack([of_regions, rows.row, rows.agent_rows, rows.results]))
