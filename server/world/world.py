"""A world: inputs in, cycles through, events and pictures out."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Self

from oris.protocol.events import HOST, Embodied, Event, Notice
from oris.protocol.picture import Picture, Shape
from oris.protocol.plots import Curve
from oris.protocol.roles import Role
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import OBJECT
from oris.server.library import users
from oris.server.library.plugins.registry import Plugins
from oris.server.library.spatial import collisions, kinematics
from oris.server.library.spatial.shapes import shape_of
from oris.server.runtime.content import ContentStore
from oris.server.runtime.external import ExternalSource, Returned
from oris.server.runtime.native_state import state_of
from oris.server.world.input.dispatch import apply_input
from oris.server.world.journal import Answered, AnyInput, Applied, Record
from oris.server.world.loading import loader
from oris.server.world.loading.scheduling import override_mode
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.simulation import Simulation
from oris.server.world.snapshot.save import save_world, world_digest
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import FlowSequenceTask, library_code, numbered_flow

if TYPE_CHECKING:
    from oris.protocol.panels import Panel
    from oris.protocol.queries import Query
    from oris.server.world.inspection.inspector import Inspector
    from oris.server.world.picture_builder import PictureBuilder

Row = dict[str, object]


class SingleWorld(Simulation):
    """However `advance` is cut up by its fuel, the same seed and inputs give the same world."""

    def __init__(self, systems: Subsystems) -> None:
        self.systems = systems
        self.env = systems.env
        self.timing: Callable[[str], AbstractContextManager[object]] = nullcontext  # Of a phase.
        self._journal: Callable[[Record], None] = lambda record: None
        self._inputs: deque[tuple[int, AnyInput]] = deque()
        self._phases_left: list[Callable[[], None]] = []  # What is left of the cycle under way.
        self._due_inputs = -1  # Those that the coming cycle waits for; -1 until it is asked for.
        self._input_work: Counter[int] = Counter()  # By user, among those.
        self._last_sender = HOST
        self._postponed: list[tuple[int, AnyInput]] = []
        self.paces_inputs = True  # A replay's were paced when they were recorded.

    @classmethod
    def from_spec(
        cls, spec: WorldSpec, outside: ExternalSource, natives: Plugins | None = None
    ) -> Self:
        """Raises `CodeError`. Its blocks have yet to run: `settle` or `advance` runs them."""
        systems = Subsystems((spec.seed + 2**63) % 2**64 - 2**63, outside, natives or Plugins())
        loader.load(systems, spec)
        return cls(systems)

    @property
    def on_rows(self) -> Callable[[int, Row, dict[str, Row]], None]:
        return self.systems.recorder.on_rows

    @on_rows.setter
    def on_rows(self, callback: Callable[[int, Row, dict[str, Row]], None]) -> None:
        self.systems.recorder.on_rows = callback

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

    @property
    def row(self) -> Row:
        """What `record` has written in this cycle."""
        return self.systems.recorder.row

    @property
    def agent_rows(self) -> dict[str, Row]:
        return self.systems.recorder.agent_rows

    @property
    def results(self) -> Row:
        return self.systems.recorder.results

    @property
    def content(self) -> ContentStore:
        return self.systems.content

    def sources(self) -> dict[str, str]:
        """The texts of its own files, as last applied, by path."""
        return {path: source.text for path, source in self.systems.history.files.items()}

    def refused_includes(self) -> set[str]:
        return self.systems.history.refused_includes

    def digest(self) -> str:
        return world_digest(self.systems)

    def save(self) -> bytes:
        return save_world(self.systems)

    def release(self) -> None:
        """It holds nothing outside this process, as a world of regions may."""

    def send(self, audience: int, event: Event) -> None:
        self.systems.events.send(audience, event)

    def set_journal(self, write: Callable[[Record], None]) -> None:
        self._journal = write
        self.systems.external.on_answer = lambda number, answer, file: write(
            Answered(number, answer, file)
        )

    def post(self, user: int, input: AnyInput) -> None:
        self._inputs.append((user, input))

    def take_events(self) -> list[tuple[int, Event]]:
        more_may_fail = bool(self._phases_left or self.env.flow_table.deferred)
        while self.systems.content.warnings:
            self.systems.events.send(HOST, Notice(self.systems.content.warnings.pop(0)))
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
            "edits": self.systems.history.count,
            "failures": self.systems.failures.count,
        }

    @property
    def is_at_boundary(self) -> bool:
        """Between two cycles, with no input half applied: the only time for a snapshot."""
        return self.exit_status is not None or (not self._phases_left and self._due_inputs < 0)

    def abandon_calls(self) -> None:
        """For a restored world: the threads of its blocking calls are gone."""
        for flow, (name, _) in self.systems.external.calls.items():
            self.post(
                HOST,
                Returned(flow, error=f"the world was saved during a call of '{name}'", lost=True),
            )

    def run_to_boundary(self, fuel: int) -> None:
        while not self.is_at_boundary:
            (self.advance if self._phases_left else self.apply_inputs)(fuel)

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self.systems.content.asset_bytes(sha256)

    def picture(self) -> Picture:
        return self._picture_builder.picture()

    @cached_property
    def _picture_builder(self) -> "PictureBuilder":
        from oris.server.world.picture_builder import (
            PictureBuilder,  # A run with no pictures needs no NumPy.
        )

        return PictureBuilder(self.env)

    def curves(self) -> tuple[Curve, ...]:
        return self.systems.events.plots.curves()

    def panels(self) -> "dict[int, tuple[Panel, ...]]":
        from oris.server.world.inspection.panels import shown_panels

        return shown_panels(self.env)

    def answer_query(self, role: Role, query: "Query") -> object:
        return self._inspector.answer_query(role, query)

    @cached_property
    def _inspector(self) -> "Inspector":
        from oris.server.world.inspection.inspector import Inspector

        return Inspector(self.systems)

    def continue_jobs(self) -> bool:
        """Does a slice of the background jobs, and says whether any is left."""
        for user, answer in self.systems.jobs.advance():
            self.send(user, answer)
        return bool(self.systems.jobs)

    def can_run_again(self) -> bool:
        """Whether any flow can, with no more input.

        A body that is new or moving may yet start one by colliding.
        """
        if self.env.flow_table.can_run_again() or self._inputs:
            return True
        moving = self.env.space.moving
        may_collide = (moving or self.clock == 0) and self._awaits_collisions()
        return may_collide or any(body.instance.watched for body in moving)

    def can_change(self) -> bool:
        space = self.env.space
        return bool(
            self.env.linker.function("onCycleEnd")
            or space.moving
            or self.systems.collector.is_due()
            or self._awaits_collisions()
            or any(_may_be_animated(shape_of(body)) for body in space.rows if body)
        )

    def _awaits_collisions(self) -> bool:
        on_collision = self.env.linker.selector("onCollision", OBJECT)
        return bool(self.env.instances_with_callback(on_collision))

    def exits_at_cycle_end(self) -> bool:
        """Whether `onCycleEnd`, or a function that it may call, names `exit`."""
        compiled = self.env.program.compiled
        names: set[str] = set()
        found = {"onCycleEnd"}
        while found - names:
            names |= found
            found = {
                each for (_, name), it in compiled.items() if name in names for each in it.mentions
            }
        return "exit" in names

    def apply_inputs(self, fuel: int) -> bool:
        """Applies the inputs that are waiting, and starts no cycle. True once that is done."""
        return self._apply_inputs(fuel) > 0

    def advance(self, fuel: int) -> bool:
        if not self._phases_left:
            fuel = self._apply_inputs(fuel)
            if fuel <= 0 or self.exit_status is not None:
                return fuel > 0
            self._phases_left = [
                self._end_cycle,
                self._collect_garbage,
                self._collide_and_observe,
                self._move_bodies,
                self._begin_cycle,
            ]
        while self._phases_left:
            fuel = self._run(fuel)
            if self.exit_status is not None:
                self._phases_left = []
            elif fuel <= 0:
                return False
            else:
                self._phases_left.pop()()
        return True

    def reopen(self) -> None:
        """After `exit`: drops what it cut short, so that `settle` runs code again.

        No cycle follows.
        """
        if self.env.scheduler.stopped:
            self.env.scheduler.abandon_cycle()
            self._due_inputs = -1

    def finish(self) -> None:
        """Has `onRunEnd` run, once `settle` is called."""
        self.reopen()
        self.systems.external.final_flow = self._call_between_turns("onRunEnd")

    def flush_rows(self) -> None:
        self.systems.recorder.flush(self.clock)

    def _apply_inputs(self, fuel: int) -> int:
        """Inputs that arrive meanwhile wait for the next time, so that none can hold up a cycle."""
        scheduler = self.env.scheduler
        if self._due_inputs < 0:
            self._inputs += [(HOST, each) for each in self.systems.external.source.finished_calls()]
            self._due_inputs = len(self._inputs)
        while True:
            left = self._run(fuel)
            self._input_work[self._last_sender] += fuel - left
            if scheduler.stopped or left <= 0:
                return 1 if scheduler.stopped else left
            self._clean_up()
            if not self._due_inputs:
                break
            self._due_inputs -= 1
            fuel = left - self._take_input(*self._inputs.popleft())
        self._due_inputs = -1
        self._inputs.extendleft(reversed(self._postponed))
        self._postponed.clear()
        self._input_work.clear()
        return left

    def _clean_up(self) -> None:
        self.systems.failures.flush()
        self.systems.external.cancel_orphaned_calls(self.env.flow_table.flows)

    def _run(self, fuel: int) -> int:
        self.systems.external.source.note_running()
        return int(self.env.scheduler.run(fuel))

    def _take_input(self, user: int, input: AnyInput) -> int:
        """A user's inputs have a share too, past which the rest wait for the next cycle."""
        share = self.env.state.limits.share
        if self.paces_inputs and user != HOST and self._input_work[user] >= share // 4:
            self._postponed.append((user, input))
            return 0
        self._journal(Applied(self.clock, user, input))
        work = apply_input(self.systems, user, input)
        self._last_sender = user
        self._input_work[user] += work
        return work

    def _begin_cycle(self) -> None:
        self.flush_rows()
        if scheduling := self.systems.setup.scheduling:
            self.env.scheduler.next_mode = override_mode(scheduling, self.env.scheduler.next_mode)
        users.apply_steering(self.env, self.systems.users)
        self.env.scheduler.begin_cycle()

    def _move_bodies(self) -> None:
        with self.timing("motion"):
            watched = kinematics.integrate(self.env)
        if watched:
            drift = library_code(self.env, "_drift")
            self._run_between_turns(
                numbered_flow(self.env, drift, instance) for instance in watched
            )

    def _collide_and_observe(self) -> None:
        users.apply_gravity(self.env, self.systems.users)
        with self.timing("collisions"):
            collisions.detect_collisions(self.env)
        self._call_between_turns("onCycleEnd")

    def _collect_garbage(self) -> None:
        if self.systems.collector.is_due():
            self.systems.collector.collect(with_destructors=True)

    def _end_cycle(self) -> None:
        self._clean_up()
        self.systems.budgets.end_cycle()

    def _call_between_turns(self, function: str) -> Flow | None:
        if not (code := self.env.linker.function(function)):
            return None
        flow = numbered_flow(self.env, code)
        self._run_between_turns(iter([flow]))
        return flow

    def _run_between_turns(self, flows: Iterator[Flow]) -> None:
        self.env.scheduler.add_task(FlowSequenceTask(flows))


def _may_be_animated(shape: Shape) -> bool:
    """Whether time alone may change how it looks or sounds. A texture may be a film."""
    has_media = any(part.model or part.texture for part in shape.parts)
    return has_media or bool(shape.texture or shape.emitter or shape.sounds)
