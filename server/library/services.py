"""The library's state that is not any one instance's, and its work that needs no compiling."""

from collections.abc import Callable
from typing import Any

from oris.protocol.events import Call, Failure
from oris.server.interp.check.program import Program
from oris.server.interp.edit import Edit
from oris.server.interp.linker import Linker
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import Type
from oris.server.library import locks
from oris.server.library.catalog import TOPICS
from oris.server.library.messages import Subscriptions
from oris.server.library.plugins.registry import Plugins
from oris.server.library.request_tasks import RequestTask
from oris.server.library.spatial.collisions import contour_maker
from oris.server.runtime import failures
from oris.server.runtime.background_jobs import BackgroundJobs
from oris.server.runtime.budget_enforcer import BudgetEnforcer
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.external import ExternalSource, Question
from oris.server.runtime.garbage_collector import CollectionTask
from oris.server.runtime.history import EditHistory
from oris.server.runtime.host_file_names import HostFileNames
from oris.server.scheduler.flow_table import WaitQueue
from oris.server.space import algebra, walking
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.broad_phase import BroadPhase

_BYTES_PER_INSTRUCTION = 600  # With the text and the trees that it came from.
_BYTES_PER_OWN_LAYOUT = 4000


class Services:
    def __init__(self, seed: int, outside: ExternalSource, plugins: Plugins) -> None:
        state = VmState()
        self.program = Program()
        self.linker = Linker(self.program, state)
        self.env = Environment(state, self.linker.main, seed, self)
        self.seed = seed  # It is kept for exports: the generator's state has gone on from it.
        self.outside = outside
        self.plugins = plugins
        topics = [*TOPICS, *plugins.topics.values()]
        self.natives = {name: entry for topic in topics for name, entry in topic.entries.items()}
        self.outlet = EventQueue()
        self.history = EditHistory()
        self.jobs = BackgroundJobs()
        written_names = HostFileNames(self.program, self.history)
        self.content = ContentStore(lambda name: self.ask("file", name), written_names.current)
        self.outlines = BroadPhase(self.env.space, contour_maker(self.content))
        self.questions = 0
        self.on_answer: Callable[[int, Any, str], None] = lambda number, answer, file: None
        # Starts what has an effect outside. A world that is kept writes its journal first.
        self.reach_out: Callable[[Callable[[], None]], None] = lambda start: start()

        # For a region: the speaker, the text and the listeners; and an edit that has passed.
        self.on_speech: Callable[[Instance, str, list[Instance]], None] | None = None
        self.on_checked: Callable[[Edit], None] | None = None
        self.split: tuple[int, int, float] | None = None  # Its world's columns, rows and margin.

        self.default_addons = True
        self.warden = BudgetEnforcer(self.env)
        self.longest_text = MAX_SOURCE_LENGTH
        self.exit_status: int | None = None
        self.failure_count = 0
        self.row: dict[str, object] = {}
        self.agent_rows: dict[str, dict[str, object]] = {}  # By the agent's name.
        self.scheduling: dict[str, str] = {}  # Settings that win over the program's own mode.
        self.results: dict[str, object] = {}
        self.contacts: set[tuple[int, int]] = set()  # Pairs of serials.
        self.subscriptions = 0
        self.destructors_wait = False  # For the end of the cycle.
        self.calls: dict[int, tuple[str, Type]] = {}  # Blocking ones under way, by flow.

        # Indexes, which restoring each instance's own state builds again.
        self.has_solids = False
        self.messages_deleted = 0
        self.subscribers: dict[str, dict[Instance, Subscriptions]] = {}
        self.locks_held: dict[Flow, list[locks.MutexState]] = {}
        self.dead: dict[Instance, failures.FailedMain] = {}
        self.avatars: dict[int, Instance] = {}  # By user.

        # Empty between cycles.
        self.watched_flows: dict[Flow | None, list[Failure]] = {}  # Their failures go to an answer.
        self.errand: RequestTask | None = None
        self.run_end: Flow | None = None  # That of `onRunEnd`.
        self.to_revive: list[Instance] = []
        self._stranded: list[tuple[WaitQueue, str]] = []

    def ask(self, question: Question, *arguments: object) -> Any:
        self.questions += 1
        answer = self.outside.answer(self.questions, question, *arguments)
        if answer is not False:
            self.on_answer(self.questions, answer, str(arguments[0]) if question == "file" else "")
        return answer

    def wall_time(self) -> float:
        return float(self.ask("time"))

    def slice_is_over(self, milliseconds: float, first_ask: bool) -> bool:
        return bool(self.ask("slice", milliseconds, first_ask))

    def failed(self, flow: Flow, message: str, frames: list[Frame], fatal: bool) -> None:
        failures.report(self.env, flow, message, frames, fatal)

    def fail_at(self, span: Span, message: str, gathered: list[Failure] | None = None) -> None:
        """A run-time error outside any flow."""
        failure = Failure(message, (Call("top level", span.source.name, span.line),))
        self.failure_count += 1
        if gathered is None:
            self.outlet.send_failure((span.source.author,), failure)
        else:
            gathered.append(failure)

    def revive(self, instance: Instance) -> None:
        failures.restart_main(self.env, instance)

    def release_locks(self, flow: Flow) -> None:
        locks.release_all(self.env, flow)

    def collect_quietly(self) -> None:
        self.env.scheduler.add_task(CollectionTask(self.env, with_destructors=False))

    def strand(self, waiters: WaitQueue, message: str) -> None:
        """They fail in `tidy`, since failing them here could nest removals without end."""
        self._stranded.append((waiters, message))

    def tidy(self) -> None:
        """Once no flow is running."""
        while self._stranded:
            waiters, message = self._stranded.pop()
            while waiters.flows:
                self.env.roster.fail(next(iter(waiters.flows)), message)
        while self.to_revive:
            self.revive(self.to_revive.pop())
        if self.calls:
            self.outside.cancel_tasks(but_for=self.env.roster.flows)

    def walk(self, body: Body, offset: Vector) -> Vector:
        if self.has_solids:
            self.env.state.spend(walking.work_of(offset))
            return walking.walk(self.outlines, body, offset)
        return algebra.plus(body.position, offset)

    def with_callback(self, selector: int) -> list[Instance]:
        """The instances for which the program defines it, oldest first."""
        env, kinds = self.env, self.linker.classes_defining(selector)
        found = {each for kind in kinds for each in kind.instances.values()}
        found.update(each for each in self.linker.own if env.find_callback(each.layout, selector))
        return sorted(found, key=lambda each: each.serial)

    def program_weight(self) -> int:
        tables = self.program.compiled, self.program.initialisers
        instructions = sum(
            len(each.code.instructions) for table in tables for each in table.values()
        )
        return _BYTES_PER_INSTRUCTION * instructions + _BYTES_PER_OWN_LAYOUT * len(self.linker.own)
