"""This module runs one region, whose state is a pure function of its spec and its steps."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.server.interp import FUEL
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import REMOTE
from oris.server.library.plugins.registry import Plugins
from oris.server.regions import calls, local_inputs
from oris.server.regions.border import BorderExchange
from oris.server.regions.calls import HOME, RegionSpec, RegionStep, StepReply
from oris.server.regions.files import NewFiles, add_files, all_files
from oris.server.regions.routing import routing_of
from oris.server.runtime.background_jobs import Work, run_to_end
from oris.server.world.input.dispatch import check_input
from oris.server.world.journal import FileOnlySource
from oris.server.world.snapshot.restore import restore_world
from oris.server.world.snapshot.save import save_world, world_digest
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import schedule_flows
from oris.server.world.world import SingleWorld

if TYPE_CHECKING:
    from oris.protocol.picture import Picture

ReadFile: TypeAlias = Callable[[str], bytes | str]  # It returns a file's bytes, or why it cannot.


class _RegionWorld(SingleWorld):
    """This world delivers other regions' messages first in each cycle, and leaves `onCycleEnd` and
    `onRunEnd` to the home region.
    """

    def __init__(self, systems: Subsystems, spec: RegionSpec) -> None:
        super().__init__(systems)
        state = systems.env.state
        state.region, state.regions = spec.index, spec.split.count
        systems.setup.split = spec.split.columns, spec.split.rows, spec.split.margin
        self.border = BorderExchange(systems, spec.split)

    def _begin_cycle(self) -> int:
        work = super()._begin_cycle()
        schedule_flows(self.env, self.border.messages.deliveries())
        return work

    def _call_between_turns(self, function: str) -> Flow | None:
        return super()._call_between_turns(function) if self.env.state.region == HOME else None


class Region:
    """A region is a single world and its border exchange, driven by a coordinator's calls."""

    def __init__(self, spec: RegionSpec, read: ReadFile, plugins: Plugins) -> None:
        """Restores the region from its spec, or raises `SnapshotError`."""
        systems, self._notes, _ = restore_world(spec.snapshot, FileOnlySource(read), plugins)
        self._index, self._split = spec.index, spec.split
        self._world = _RegionWorld(systems, spec)
        self._border = self._world.border
        self._steps = spec.step
        self._reply: StepReply | None = None
        systems.recorder.clear()
        if spec.border:
            self._border.restore(spec.border)
        else:
            self._border.drop_foreign()

    def call(self, call: calls.RegionCall) -> Any:
        """Runs a call to its end, and returns its result."""
        return run_to_end(self.work_on(call, FUEL))

    def work_on(self, call: calls.RegionCall, fuel: int) -> Work[Any]:
        """Runs a call, and yields after about each `fuel` micro-instructions."""
        if not isinstance(call, RegionStep):
            return self._answer(call)
        if call.number == self._steps + 1:
            self._reply = yield from self._step(call, fuel)
            self._steps = call.number
        elif call.number != self._steps or self._reply is None:
            raise OrisError(f"a region that has taken step {self._steps} was given {call.number}")
        return self._reply

    def _step(self, step: RegionStep, fuel: int) -> Work[StepReply]:
        world, border, task = self._world, self._border, step.task
        systems, env = world.systems, world.env
        for files in step.files:
            add_files(systems.content, files)
        new_files = NewFiles(systems.content)
        # A region that follows the lead installs an edit, then applies the lead's packets, which
        # may use the edit's classes, and only then runs its effects, which may use new globals.
        follows = isinstance(task, calls.ApplyInputs) and not task.leads and _has_edit(task)
        if not follows:
            border.receive(step.packets)
        accepts = True
        match task:
            case calls.RunCycle():
                while not world.advance(fuel):
                    yield
            case calls.CheckEdit():
                accepts = check_input(systems, task.user, task.input)
            case calls.ApplyInputs():
                for user, input in task.inputs:
                    world.reopen()
                    remote_avatar = border.ghosts.avatars.get(user)
                    local_inputs.apply_locally(systems, user, input, task.leads, remote_avatar)
                    if routing_of(input) == "edit":
                        border.after_edit()
                    if follows:
                        border.receive(step.packets)
                        local_inputs.forget_unborn(env)
                    yield from self._finish_inputs(fuel)
            case calls.FinishRun():
                world.finish()
                yield from self._finish_inputs(fuel)
        return self._make_reply(task, accepts, new_files)

    def _finish_inputs(self, fuel: int) -> Work[None]:
        while not self._world.apply_inputs(fuel):
            yield

    def _make_reply(self, task: calls.StepTask | None, accepts: bool, files: NewFiles) -> StepReply:
        world, systems, messages = self._world, self._world.systems, self._border.messages
        # These are read before the packets are built, since what they count may then migrate.
        avatars = {user: world.embodiment(user) for user in sorted(systems.users.avatars)}
        can_run_again = bool(messages.inbox or messages.outbox) or world.can_run_again()
        can_change = can_run_again or world.can_change()
        gauges = world.gauges()
        reply = StepReply(
            packets=self._packets_after(task),
            files=files.entries(),
            events=world.take_events(),
            row=systems.recorder.row,
            agent_rows=systems.recorder.agent_rows,
            results=systems.recorder.results,
            failures=systems.failures.count,
            avatars=avatars,
            gauges=gauges,
            exit_status=world.exit_status,
            can_run_again=can_run_again,
            accepts=accepts,
            can_change=can_change,
        )
        systems.recorder.clear()
        systems.failures.count = 0
        return reply

    def _packets_after(self, task: calls.StepTask | None) -> tuple[bytes, ...]:
        world, avatars = self._world, self._world.systems.users.avatars
        match task:
            case None | calls.CheckEdit():
                return ()
            case calls.MoveAvatar() if task.user in avatars:
                return self._border.send(forced=[(avatars[task.user], task.region)])
            case calls.ApplyInputs(refreshes_ghosts=False):
                return self._border.send(sends_views=False)
            case calls.RunCycle() | calls.ApplyInputs():
                return self._border.send(migrates=world.exit_status is None)
        return self._border.send()

    def _answer(self, query: calls.RegionQuery) -> object:
        world, systems = self._world, self._world.systems
        match query:
            case calls.Save():
                saved = save_world(systems), self._border.save()
                return RegionSpec(self._index, self._split, *saved, self._steps)
            case calls.GetDigest():
                return world_digest(systems) + self._border.digest()
            case calls.GetPicture():
                return self._picture()
            case calls.GetPanels():
                return world.panels()
            case calls.GetFiles():
                return all_files(systems.content)
            case calls.RunQuery():
                try:
                    return world.answer_query(query.role, query.query)
                except Denied as denial:
                    return denial
            case calls.ContinueJobs():
                return systems.jobs.advance(), bool(systems.jobs)
            case calls.Find():
                return [*map(self._has, query.wanted)]
            case calls.GetInfo():
                return calls.WorldInfo(
                    world.step_seconds,
                    systems.history.count,
                    world.present_users(),
                    world.last_user,
                    world.sources(),
                    set(world.refused_includes()),
                    self._notes,
                    world.env.state.limits.share,
                )

    def _has(self, wanted: str | int) -> bool:
        if isinstance(wanted, int):
            return wanted in self._world.env.flow_table.flows
        instance = self._world.env.state.find(wanted)
        return instance is not None and instance.stage != REMOTE

    def _picture(self) -> "Picture":
        """Returns the region's picture, with its ghosts' rows marked as free by a serial of 0."""
        picture = self._world.picture()
        serials = picture.serials.copy()
        serials[self._border.ghosts.rows()] = 0
        return replace(picture, serials=serials)


def _has_edit(task: calls.ApplyInputs) -> bool:
    return any(routing_of(input) == "edit" for _, input in task.inputs)
