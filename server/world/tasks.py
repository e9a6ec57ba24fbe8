"""The engine's own flows, which run alone between turns."""

from collections.abc import Iterator

from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.runtime.environment import Environment, new_flow
from oris.server.scheduler.scheduler import SystemTask


class FlowSequenceTask(SystemTask):
    """Each flow that it yields has ended before it goes on. No chore outlives a cycle's phase,
    so no snapshot ever holds the generator."""

    def __init__(self, flows: Iterator[Flow]) -> None:
        super().__init__()
        self.flows = flows

    def next_flow(self) -> Flow | None:
        return next(self.flows, None)


def numbered_flow(env: Environment, code: Code, *arguments: object) -> Flow:
    flow = new_flow(code, None, list(arguments))
    env.flow_table.assign_number(flow)
    return flow


def schedule_call(env: Environment, code: Code, *arguments: object) -> None:
    env.scheduler.add_task(FlowSequenceTask(iter([numbered_flow(env, code, *arguments)])))


def library_code(env: Environment, name: str) -> Code:
    return env.program.compiled["", f"@{name}"].code
