"""This module has the main loop of a single world: inputs in, a cycle's phases, and events out."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Self

from oris.protocol.events import HOST, Embodied, Event, Notice
from oris.protocol.picture import Picture, Shape
from oris.protocol.plots import Curve
from oris.protocol.roles import Role
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import OBJECT
from oris.server.kernel.heap import new
from oris.server.library import users
from oris.server.library.plugins.registry import Plugins
from oris.server.library.spatial import kinematics
from oris.server.library.spatial.appearance import shape_of
from oris.server.library.spatial.contacts import CollisionDetector
from oris.server.runtime.external import ExternalSource, Returned
from oris.server.runtime.native_state import state_of
from oris.server.world.edits.dependencies import reachable
from oris.server.world.input.dispatch import apply_input
from oris.server.world.input.queue import InputQueue
from oris.server.world.journal import Answered, AnyInput, Applied, Record
from oris.server.world.loading import loader
from oris.server.world.loading.scheduling import override_mode
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.plain_cycles import BOUNDARY, COLLISIONS, MOTION_WORK, TURNS, PlainCycles
from oris.server.world.simulation import SideEffect, Simulation
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import library_code, numbered_flow, schedule_call, schedule_flows

if TYPE_CHECKING:
    from oris.protocol.panels import Panel
    from oris.protocol.queries import Query


class SingleWorld(Simulation):
    """A single world runs all its agents in one scheduler. Each region of a split world is one.

    Between two cycles it applies its inputs. A cycle then has five phases: the flows take their
    turns, bodies move, collisions and `onCycleEnd` are handled, garbage is collected, and budgets
    are reviewed.
    """

    can_fork = True

    def __init__(self, systems: Subsystems) -> None:
        self.systems = systems
        self.env = systems.env
        self.inputs, self.recorder, self.content = InputQueue(), systems.recorder, systems.content
        # A profiler replaces this, to time each named phase.
        self.timing: Callable[[str], AbstractContextManager[object]] = nullcontext
        self._journal: Callable[[Record], None] = lambda record: None
        self._next_phase = BOUNDARY  # The first phase of the cycle under way that has not begun.
        self._collisions: Iterator[int] | None = None  # That phase, while it is under way.
        # Whether the program defines `onCollision`, or None if no cycle has seen its present code.
        self._may_collide: bool | None = None
        self._plain_cycles = new(self.env, PlainCycles)
        self._plain_cycles.set_up(self._is_plain, self._detect_collisions)
        self.env.linker.observers.append(self._on_code_changed)
        self._last_sender = HOST  # The flows that an input starts count as its sender's work.

    @classmethod
    def from_spec(
        cls, spec: WorldSpec, source: ExternalSource, plugins: Plugins | None = None
    ) -> Self:
        """Loads a world, or raises `CodeError`. Its top-level blocks run with its first inputs."""
        seed = (spec.seed + 2**63) % 2**64 - 2**63  # This wraps it to a signed 64-bit int.
        systems = Subsystems(seed, source, plugins or Plugins())
        loader.load(systems, spec)
        return cls(systems)

    @property
    def clock(self) -> int:
        return self.env.clock.cycle

    @property
    def step_seconds(self) -> float:
        return self.env.clock.step

    @property
    def exit_status(self) -> int | None:
        return self.env.exit_status

    @property
    def edit_count(self) -> int:
        return self.systems.history.count

    @property
    def failure_count(self) -> int:
        return self.systems.failures.count

    def sources(self) -> dict[str, str]:
        return {path: source.text for path, source in self.systems.history.files.items()}

    def refused_includes(self) -> set[str]:
        return self.systems.history.refused_includes

    def digest(self) -> str:
        from oris.server.world.snapshot.save import world_digest  # Many runs need no snapshot.

        return world_digest(self.systems)

    def save(self) -> bytes:
        from oris.server.world.snapshot.save import save_world

        return save_world(self.systems)

    def close(self) -> None:
        """Does nothing, since a single world is all in this process."""

    def send(self, audience: int, event: Event) -> None:
        self.systems.events.send(audience, event)

    def set_journal(
        self, write: Callable[[Record], None], defer: Callable[[SideEffect], None]
    ) -> None:
        self._journal, self.systems.external.perform = write, defer
        self.systems.external.on_answer = lambda *answer: write(Answered(*answer))

    def go_live(self, source: ExternalSource) -> None:
        """Connects the source, and fails the blocking calls under way, whose threads are gone."""
        self.systems.external.source = source
        self.inputs.is_throttled, self.content.assumes_header = True, False
        self.systems.events.forget_failures()
        for flow, (name, _) in self.systems.external.calls.items():
            error = f"the world was saved during a call of '{name}'"
            self.post(HOST, Returned(flow, error=error, lost=True))

    def post(self, user: int, input: AnyInput) -> None:
        self.inputs.post(user, input)

    def take_events(self) -> list[tuple[int, Event]]:
        more_may_fail = self._next_phase != BOUNDARY or bool(self.env.flow_table.deferred)
        while self.content.warnings:
            self.send(HOST, Notice(self.content.warnings.pop(0)))
        return self.systems.events.take(self.clock, more_may_fail and self.exit_status is None)

    def present_users(self) -> list[int]:
        return [user for user in self.systems.history.participants if user != HOST]

    def embodiment(self, user: int) -> Embodied:
        avatar = self.systems.users.avatars.get(user)
        agent = state_of(avatar, users.AvatarState).agent if avatar else None
        return Embodied(avatar.name if avatar else None, agent.name if agent else None)

    @property
    def last_user(self) -> int:
        return self.systems.history.last_user

    def gauges(self) -> dict[str, float]:
        state = self.env.state
        return {
            "clock": self.clock,
            "instances": sum(len(kind.instances) for kind in state.classes.values()),
            "flows": len(self.env.flow_table.flows),
            "deferred_flows": len(self.env.flow_table.deferred),
            "instructions": int(self.env.scheduler.executed),
            "charged_bytes": int(state.charged),
            "edits": self.edit_count,
            "failures": self.failure_count,
        }

    @property
    def is_at_boundary(self) -> bool:
        is_between = self._next_phase == BOUNDARY and not self.inputs.is_in_batch
        return is_between or self.exit_status is not None

    def run_to_boundary(self, fuel: int) -> None:
        while not self.is_at_boundary:
            (self.apply_inputs if self._next_phase == BOUNDARY else self.advance)(fuel)

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self.content.asset_bytes(sha256)

    def picture(self) -> Picture:
        from oris.server.world.picture_builder import PictureBuilder  # It imports NumPy.

        return self.systems[PictureBuilder].picture()

    def curves(self) -> tuple[Curve, ...]:
        return self.systems.events.plots.curves()

    def panels(self) -> "dict[int, tuple[Panel, ...]]":
        from oris.server.world.inspection.panels import shown_panels

        return shown_panels(self.env)

    def answer_query(self, role: Role, query: "Query") -> object:
        from oris.server.world.inspection.inspector import answer_query

        return answer_query(self.systems, role, query)

    def continue_jobs(self) -> bool:
        for user, answer in self.systems.jobs.advance():
            self.send(user, answer)
        return bool(self.systems.jobs)

    def can_run_again(self) -> bool:
        """Says whether a flow can run, or a body may start one by a collision or a reflex link.

        Before the first cycle, even bodies at rest may turn out to be in contact.
        """
        if self.env.flow_table.can_run_again() or self.inputs:
            return True
        space = self.env.space
        may_collide = (space.moving_count or self.clock == 0) and self._awaits_collisions()
        return may_collide or kinematics.has_watched_mover(space)

    def can_change(self) -> bool:
        space = self.env.space
        return bool(
            self.env.linker.function("onCycleEnd")
            or space.moving_count
            or self.systems.collector.is_due()
            or self._awaits_collisions()
            or any(_may_be_animated(shape_of(body)) for body in space.rows if body)
        )

    def _awaits_collisions(self) -> bool:
        on_collision = self.env.linker.selector("onCollision", OBJECT)
        return bool(self.env.instances_with_callback(on_collision))

    def exits_at_cycle_end(self) -> bool:
        mentions: dict[str, set[str]] = defaultdict(set)  # The names that each function uses.
        for (_, name), compiled in self.env.program.compiled.items():
            mentions[name].update(compiled.mentions)
        return "exit" in reachable(["onCycleEnd"], mentions.__getitem__)

    def apply_inputs(self, fuel: int) -> bool:
        return self._apply_inputs(fuel) > 0

    def advance(self, fuel: int) -> bool:
        if self._next_phase == BOUNDARY:
            fuel = self._apply_inputs(fuel)
            if fuel <= 0 or self.exit_status is not None:
                return fuel > 0
            self._next_phase = TURNS
        return self._run_phases(fuel)

    def advance_many(self, fuel: int, last: int, needs_flows: bool) -> bool:
        is_ready = self._next_phase == BOUNDARY and not self.inputs.is_in_batch
        scheduler, cycles = self.env.scheduler, self._plain_cycles
        if not (is_ready and self._is_plain() and scheduler.may_run_compiled()):
            return self.advance(fuel)
        self.recorder.flush(self.clock)
        try:
            fuel = cycles.run(fuel, last, needs_flows)
        finally:
            self._next_phase = cycles.next_phase
        self.recorder.catch_up()
        return self._run_phases(fuel)

    def _run_phases(self, fuel: int) -> bool:
        """Goes on with the cycle under way, and says whether it is over."""
        phases = (
            self._begin_cycle,
            self._move_bodies,
            self._collide,
            self._observe,
            self._collect_garbage,
            self._end_cycle,
        )
        while self._next_phase != BOUNDARY:
            fuel = self._run(fuel)  # This runs what the phase before has scheduled.
            if self.exit_status is not None:
                self._next_phase = BOUNDARY
            elif fuel <= 0:
                return False
            else:
                self._next_phase += 1
                fuel -= phases[self._next_phase - 1]() or 0
        return True

    def reopen(self) -> None:
        if self.env.scheduler.stopped:
            self.env.scheduler.abandon_cycle()
            self.inputs.end_batch()

    def finish(self) -> None:
        self.reopen()
        self.systems.external.final_flow = self._call_between_turns("onRunEnd")

    def _apply_inputs(self, fuel: int) -> int:
        """Applies a batch of inputs. The fuel that it returns is positive only if that is over."""
        inputs, scheduler = self.inputs, self.env.scheduler
        if not inputs.is_in_batch:
            for returned in self.systems.external.source.finished_calls():
                inputs.post(HOST, returned)
            if not (inputs or scheduler.has_work or self._needs_clean_up()):
                return 1 if scheduler.stopped else fuel
            inputs.begin_batch()
        while True:
            left = self._run(fuel)
            inputs.work[self._last_sender] += fuel - left
            if scheduler.stopped or left <= 0:
                return 1 if scheduler.stopped else left  # After `exit`, the batch is over.
            self._clean_up()
            if not inputs.has_next(self.env.state.limits.share):
                inputs.end_batch()
                return left
            fuel = left - self._apply(*inputs.due.popleft())

    def _apply(self, user: int, input: AnyInput) -> int:
        """Journals and applies one input, and returns its cost in fuel."""
        self._journal(Applied(self.clock, user, input))
        work = apply_input(self.systems, user, input)
        self._last_sender = user
        self.inputs.work[user] += work
        return work

    def _needs_clean_up(self) -> bool:
        return self.systems.failures.has_deferred_work or bool(self.systems.external.calls)

    def _clean_up(self) -> None:
        self.systems.failures.flush()
        self.systems.external.cancel_orphaned_calls(self.env.flow_table.flows)

    def _run(self, fuel: int) -> int:
        """Runs the scheduler, and returns the fuel that is left."""
        scheduler = self.env.scheduler
        if not scheduler.has_work:
            return fuel
        if self.env.state.limits.has_quotas():  # Only then is overtime measured.
            self.systems.external.source.note_running()
        return scheduler.run(fuel)

    def _is_plain(self) -> bool:
        """Says whether a cycle needs nothing but what `PlainCycles` does."""
        systems, scheduler = self.systems, self.env.scheduler
        return (
            self._may_collide is not None
            and not systems.events.is_urgent
            and scheduler.mode == scheduler.next_mode
            and not (self.inputs or systems.users.avatars or self._needs_clean_up())
            and not (systems.collector.has_pending_destructors or self.content.warnings)
        )

    def _on_code_changed(self) -> None:
        self._may_collide = None

    # Each phase returns the work that it has done, if that counts.

    def _begin_cycle(self) -> int:
        """Starts the flows' turns. A region extends this, to deliver other regions' messages."""
        scheduler = self.env.scheduler
        self.recorder.flush(self.clock)
        if scheduling := self.systems.setup.scheduling:
            scheduler.next_mode = override_mode(scheduling, scheduler.next_mode)
        scheduler.meter.begin_phase()
        if self.systems.users.avatars:
            users.apply_steering(self.env, self.systems.users)
        scheduler.begin_cycle()
        return self._end_phase(len(scheduler.turns.batch))

    def _move_bodies(self) -> int:
        """Moves the bodies. One with reflex links moves in a flow, so that those can run."""
        env = self.env
        if not (count := env.space.moving_count):
            return 0
        env.scheduler.meter.begin_phase()
        with self.timing("motion"):
            watched = list(kinematics.integrate(env))
        if watched:
            drift = library_code(env, "_drift")
            schedule_flows(env, (numbered_flow(env, drift, each) for each in watched))
        return self._end_phase(MOTION_WORK * count)

    def _collide(self) -> int:
        """Does one slice of the phase."""
        env, avatars = self.env, self.systems.users.avatars
        if self._may_collide is False and not avatars:
            return 0
        env.scheduler.meter.begin_phase()
        if self._collisions is None and avatars:
            users.apply_gravity(env, self.systems.users)
        with self.timing("collisions"):
            work, is_over = self._detect_collisions(1)
        if not is_over:
            self._next_phase = COLLISIONS
        elif self._may_collide is None:
            self._may_collide = env.linker.is_defined(env.linker.selector("onCollision", OBJECT))
            self._plain_cycles.set_program(self._may_collide, env.linker.function("onCycleEnd"))
        return self._end_phase(work)

    def _detect_collisions(self, fuel: int) -> tuple[int, bool]:
        """Goes on for about that much fuel, and returns the work done and whether that was all."""
        self._collisions, work = self._collisions or self.systems[CollisionDetector].detect(), 0
        for slice_work in self._collisions:
            work += slice_work
            if work >= fuel:
                return work, False
        self._collisions = None
        return work, True

    def _end_phase(self, work: int) -> int:
        """Charges that work, with what has been spent since `begin_phase`, and returns the sum."""
        self.env.state.spend_little(work)
        return self.env.scheduler.meter.end_phase()

    def _observe(self) -> None:
        self._call_between_turns("onCycleEnd")

    def _collect_garbage(self) -> None:
        if self.systems.collector.is_due():
            self.systems.collector.collect(with_destructors=True)

    def _end_cycle(self) -> None:
        self._clean_up()
        self.systems.budgets.end_cycle()

    def _call_between_turns(self, function: str) -> Flow | None:
        """Schedules a global callback, if defined. Regions override this, so that only one does."""
        code = self.env.linker.function(function)
        return schedule_call(self.env, code) if code else None


def _may_be_animated(shape: Shape) -> bool:
    """Says whether time alone may change how a shape looks or sounds. A texture may be a video."""
    return bool(shape.assets() or shape.emitter or shape.sounds or shape.settings)
