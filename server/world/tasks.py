"""This module runs oRis code for the engine itself, in system tasks that run between turns."""

from collections.abc import Iterator

from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.runtime.environment import Environment
from oris.server.scheduler.scheduler import SystemTask


class _FlowSequenceTask(SystemTask):
    """A flow sequence task runs the flows that a generator yields, each to its end.

    No task outlives a phase of the cycle, so no snapshot ever has to hold the generator.
    """

    def __init__(self, flows: Iterator[Flow]) -> None:
        super().__init__()
        self.flows = flows

    def next_flow(self) -> Flow | None:
        return next(self.flows, None)


class CallTask(SystemTask):
    """A call task finishes one flow, which has begun to run already."""

    def __init__(self, flow: Flow) -> None:
        super().__init__()
        self.flow = flow

    def next_flow(self) -> None:
        return None


def numbered_flow(env: Environment, code: Code, *arguments: object) -> Flow:
    """Makes a flow that calls the code, and gives it the next flow number."""
    flow = env.new_flow(code, None, list(arguments))
    env.flow_table.assign_number(flow)
    return flow


def schedule_flows(env: Environment, flows: Iterator[Flow]) -> None:
    """Queues the flows, to run alone and in order before the next turn."""
    env.scheduler.add_task(_FlowSequenceTask(flows))


def schedule_call(env: Environment, code: Code, *arguments: object) -> Flow:
    """Queues one call of the code, to run alone before the next turn, and returns its flow."""
    flow = numbered_flow(env, code, *arguments)
    schedule_flows(env, iter([flow]))
    return flow


def library_code(env: Environment, name: str) -> Code:
    """Returns the code of a global function of the oRis library, whose names start with "@"."""
    return env.program.compiled["", f"@{name}"].code
