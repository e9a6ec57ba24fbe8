"""One region: a world that is a pure function of its charter and the steps that it is given."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from oris.protocol.errors import Denied, OrisError
from oris.protocol.events import Event
from oris.server.interp import FUEL
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import FAR, Instance
from oris.server.library.background import Work, finished
from oris.server.library.outside import Question
from oris.server.library.plugins import Plugins
from oris.server.library.services import Services
from oris.server.regions import calls, shares
from oris.server.regions.border import Border
from oris.server.regions.calls import HOME, Charter, Reply, Step
from oris.server.regions.files import NewFiles, add_files, all_files
from oris.server.world.chores import Script
from oris.server.world.journal import Recording
from oris.server.world.snapshot.restoring import restore_world
from oris.server.world.snapshot.saving import save_world, world_digest
from oris.server.world.world import SingleWorld

if TYPE_CHECKING:
    from oris.protocol.picture import Picture

Read: TypeAlias = Callable[[str], bytes | str]  # A file's bytes, or why they cannot be had.


class _OnlyFiles(Recording):
    """A region's outside, which has no clock."""

    def __init__(self, read: Read) -> None:
        super().__init__(())
        self._read = read

    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        return self._read(*arguments) if question == "file" else False


class _RegionWorld(SingleWorld):
    def __init__(self, services: Services, charter: Charter) -> None:
        super().__init__(services)
        state = services.env.state
        state.region, state.regions = charter.index, charter.split.count
        services.split = charter.split.columns, charter.split.rows, charter.split.margin
        self.border = Border(services.env, charter.split)

    def _begin(self) -> None:
        super()._begin()
        self.env.scheduler.add_chore(Script(self.border.post.deliveries()))

    def _call_alone(self, function: str) -> Flow | None:
        return super()._call_alone(function) if self.env.state.region == HOME else None


class Region:
    def __init__(self, charter: Charter, read: Read, plugins: Plugins) -> None:
        """Raises `SnapshotError`."""
        services, self._notes, _ = restore_world(charter.snapshot, _OnlyFiles(read), plugins)
        self._index, self._split = charter.index, charter.split
        self._world = _RegionWorld(services, charter)
        self._border = self._world.border
        self._steps = charter.step
        self._reply: Reply | None = None
        services.row, services.agent_rows, services.results = {}, {}, {}
        if charter.border:
            self._border.restore(charter.border)
        else:
            self._border.keep_own_share()

    def call(self, call: calls.Call) -> Any:
        return finished(self.work_on(call, FUEL))

    def work_on(self, call: calls.Call, fuel: int) -> Work[Any]:
        if not isinstance(call, Step):
            return self._answer(call)
        if call.number == self._steps + 1:
            self._reply = yield from self._step(call, fuel)
            self._steps = call.number
        elif call.number != self._steps or self._reply is None:
            raise OrisError(f"a region that has taken step {self._steps} was given {call.number}")
        return self._reply

    def _step(self, step: Step, fuel: int) -> Work[Reply]:
        world, border, task = self._world, self._border, step.task
        services, env = world.services, world.env
        for files in step.files:
            add_files(services.content, files)
        new_files = NewFiles(services.content)
        # What the lead sent as it made an edit needs that edit, whose effects need what was sent.
        follows = isinstance(task, calls.Apply) and not task.leads and _has_edit(task)
        if not follows:
            border.receive(step.parcels)
        refusal: list[tuple[int, Event]] | None = None
        summoned: list[tuple[Instance, int]] = []
        match task:
            case calls.Cycle():
                while not world.advance(fuel):
                    yield
            case calls.Vet():
                refusal = shares.vet(env, task.user, task.input)
            case calls.Apply():
                for user, input in task.inputs:
                    world.reopen()
                    far_avatar = border.glimpses.avatars.get(user)
                    shares.apply_share(env, user, input, task.leads, far_avatar)
                    if isinstance(input, shares.Edits):
                        border.after_edit()
                    if follows:
                        border.receive(step.parcels)
                        shares.forget_unborn(env)
                    yield from self._settle(fuel)
            case calls.Summon() if task.user in services.avatars:
                summoned.append((services.avatars[task.user], task.region))
            case calls.Finish():
                world.finish()
                yield from self._settle(fuel)
        return self._conclude(task, summoned, refusal, new_files)

    def _settle(self, fuel: int) -> Work[None]:
        while not self._world.settle(fuel):
            yield

    def _conclude(
        self,
        task: calls.Task | None,
        summoned: list[tuple[Instance, int]],
        refusal: list[tuple[int, Event]] | None,
        new_files: NewFiles,
    ) -> Reply:
        world, services, post = self._world, self._world.services, self._border.post
        # These four come before the parcels, in which some of what they count may leave.
        avatars = {user: world.embodiment(user) for user in sorted(services.avatars)}
        can_run_again = bool(post.inbox or post.outbox) or world.can_run_again()
        can_change = can_run_again or world.can_change()
        gauges = world.gauges()
        parcels: tuple[bytes, ...] = ()
        if task is not None and not isinstance(task, calls.Vet):
            looks = not isinstance(task, calls.Apply) or task.renews_views
            migrates = isinstance(task, calls.Cycle | calls.Apply) and world.exit_status is None
            parcels = self._border.send(looks, migrates, summoned)
        reply = Reply(
            parcels,
            new_files.files(),
            world.take_events() + (refusal or []),
            services.row,
            services.agent_rows,
            services.results,
            services.failure_count,
            avatars,
            gauges,
            world.exit_status,
            can_run_again,
            accepts=refusal is None,
            can_change=can_change,
        )
        services.row, services.agent_rows, services.results = {}, {}, {}
        services.failure_count = 0
        return reply

    def _answer(self, question: calls.Question) -> object:
        world, services = self._world, self._world.services
        match question:
            case calls.Save():
                saved = save_world(services), self._border.saved()
                return Charter(self._index, self._split, *saved, self._steps)
            case calls.Digest():
                return world_digest(services) + self._border.digest()
            case calls.Paint():
                return self._picture()
            case calls.GetPanels():
                return world.panels()
            case calls.GetFiles():
                return all_files(services.content)
            case calls.Look():
                try:
                    return world.look(question.role, question.query)
                except Denied as denial:
                    return str(denial)
            case calls.ContinueJobs():
                return services.jobs.advance(), bool(services.jobs)
            case calls.Find():
                return [*map(self._has, question.wanted)]
            case calls.GetRecords():
                return calls.Records(
                    world.step_seconds,
                    services.history.count,
                    world.present_users(),
                    world.last_user,
                    world.sources(),
                    set(world.included_in_vain()),
                    self._notes,
                )

    def _has(self, wanted: str | int) -> bool:
        if isinstance(wanted, int):
            return wanted in self._world.env.roster.flows
        instance = self._world.env.state.find(wanted)
        return instance is not None and instance.stage != FAR

    def _picture(self) -> "Picture":
        picture = self._world.picture()
        serials = picture.serials.copy()
        seen = self._border.glimpses.seen.items()
        serials[[body.row for each, body in seen if each.body is body]] = 0
        return replace(picture, serials=serials)


def _has_edit(task: calls.Apply) -> bool:
    return any(isinstance(input, shares.Edits) for _, input in task.inputs)
