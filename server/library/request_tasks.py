"""This module runs a user's request, such as an assignment, with that user's authority and budgets.

Natives do the work under a frame that has the user as its author, as if they had typed it. So any
code that it sets off, such as a constructor or a reflex link, runs as it would under theirs.
"""

from collections.abc import Callable, Iterator

from oris.common.errors import OrisError
from oris.protocol.events import Failure
from oris.server.interp.check import calls, typed
from oris.server.interp.emit.codegen import generate
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm.calls import tail_call
from oris.server.interp.vm.code import Code, Fault, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import VOID
from oris.server.runtime.environment import Environment
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.subsystems import Subsystem
from oris.server.runtime.topic import Topic
from oris.server.scheduler.scheduler import SystemTask

# A request is an "errand" in oRis code. Those names stay, since the engine's version hashes them.
topic = Topic("errand", "Requests")

PendingCall = tuple[Code, list[object]]  # It is the code to call, and its arguments.


class RequestRunner(Subsystem):
    """This subsystem tells the natives below which user's request they are running."""

    def __init__(self, env: Environment, failures: FailureTracker) -> None:
        self.env = env
        self.failures = failures
        self.current: RequestTask | None = None


class RequestTask(SystemTask):
    """This task makes each call that `steps` yields, one after another, until one fails.

    A step that needs no oRis code yields None. `requester` is a source whose author is the user.
    The task's flow runs alone and cannot wait, so no snapshot ever holds the generator.
    """

    def __init__(
        self,
        runner: RequestRunner,
        requester: Source,
        steps: Iterator[PendingCall | None],
        when_done: Callable[["RequestTask"], None],
    ) -> None:
        super().__init__()
        self.runner = runner
        self.env = runner.env
        self.requester = requester
        self.steps = steps
        self.when_done = when_done
        self.is_done = False
        self.denial = ""  # It says why a step could not be taken.
        self.failures: list[Failure] = []

    def next_flow(self) -> Flow | None:
        captured = self.runner.failures.captured
        if self.flow is not None:  # Its one flow has ended.
            captured.pop(self.flow)
            self.cancel()
            return None
        flow = self.env.new_flow(self._generate_loop(), None, [])
        self.env.flow_table.assign_number(flow)
        self.runner.current, captured[flow] = self, self.failures
        return flow

    def cancel(self) -> None:
        self.runner.current = None
        self.when_done(self)

    def _generate_loop(self) -> Code:
        """Returns the code of `while (_hasErrand()) _runErrand();`."""
        span = whole_span(self.requester)
        condition, step = (
            calls.library_call(self.env.program, name, (), span)
            for name in ("_hasErrand", "_runErrand")
        )
        loop = typed.Loop(span, condition, typed.Block(span, ()), typed.Evaluate(span, step))
        code = generate(typed.Routine(self.requester.name, (), VOID, loop, span, is_block=True))
        self.env.linker.link_numbers()
        return code


@topic.native("bool _hasErrand()")
def has_request(runner: RequestRunner) -> bool:
    return runner.current is not None and not runner.current.is_done


@topic.native("void _runErrand()")
def run_request_step(env: Environment, runner: RequestRunner) -> None:
    task = runner.current
    assert task is not None
    env.state.spend(40)
    try:
        if call := next(task.steps):
            tail_call(env.state, *call)
    except StopIteration:
        task.is_done = True
    except (Fault, OrisError) as error:
        task.is_done, task.denial = True, str(error)
