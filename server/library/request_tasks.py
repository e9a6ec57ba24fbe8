"""Work that the engine does at a user's request, with that user's authority and budgets.

It is done by natives under a frame that the user is the author of, just as if they had typed it.
So whatever code it sets off, a constructor or a reflex link, runs as it would under theirs.
"""

from collections.abc import Callable, Iterator

from oris.common.errors import OrisError
from oris.protocol.events import Failure
from oris.server.interp.check import calls, typed
from oris.server.interp.emit.codegen import generate
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm.code import Code, Fault, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import VOID
from oris.server.runtime.environment import Environment, new_flow
from oris.server.runtime.topic import Topic
from oris.server.scheduler.scheduler import SystemTask

topic = Topic("errand", "Errands")

PendingCall = tuple[Code, list[object]]


class RequestTask(SystemTask):
    """Each call that `steps` yields has returned before it goes on, and an error ends them all.

    Its flow runs alone and cannot wait, so no snapshot ever holds the generator.
    """

    def __init__(
        self,
        env: Environment,
        requester: Source,
        steps: Iterator[PendingCall | None],
        when_done: Callable[["RequestTask"], None],
    ) -> None:
        super().__init__()
        self.env = env
        self.requester = requester
        self.steps = steps
        self.when_done = when_done
        self.is_done = False
        self.denial = ""  # Why a step could not be taken.
        self.failures: list[Failure] = []

    def next_flow(self) -> Flow | None:
        services = self.env.services
        if self.flow is not None:
            services.watched_flows.pop(self.flow)
            self.cancel()
            return None
        flow = new_flow(self._loop(), None, [])
        self.env.roster.assign_number(flow)
        services.errand, services.watched_flows[flow] = self, self.failures
        return flow

    def cancel(self) -> None:
        self.env.services.errand = None
        self.when_done(self)

    def _loop(self) -> Code:
        """while (_hasErrand()) _runErrand();"""
        span, services = whole_span(self.requester), self.env.services
        condition, step = (
            calls.library_call(services.program, name, (), span)
            for name in ("_hasErrand", "_runErrand")
        )
        loop = typed.Loop(span, condition, typed.Block(span, ()), typed.Evaluate(span, step))
        code = generate(typed.Routine(self.requester.name, (), VOID, loop, span, is_block=True))
        services.linker.link_numbers()
        return code


@topic.native("bool _hasErrand()")
def has_request(env: Environment) -> bool:
    return env.services.errand is not None and not env.services.errand.is_done


@topic.native("void _runErrand()")
def run_request_step(env: Environment) -> None:
    task = env.services.errand
    assert task is not None
    env.state.spend(40)
    try:
        if call := next(task.steps):
            env.state.tail_call(*call)
    except StopIteration:
        task.is_done = True
    except (Fault, OrisError) as refusal:
        task.is_done, task.denial = True, str(refusal)
