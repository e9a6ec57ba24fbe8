"""This module answers the callbacks that the VM and the scheduler make to Python above them."""

from typing import Final

from oris.server.interp.vm.code import Code, PythonCall
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import Instance, Member
from oris.server.interp.vm.state import VmHooks
from oris.server.interp.vm.traces import Trace
from oris.server.runtime.binding import Boxed, PythonNative
from oris.server.runtime.budget_enforcer import BudgetEnforcer
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.scheduler.flow_table import FlowListener

_BYTES_PER_INSTRUCTION: Final = 600  # This includes its source text and syntax trees.
_BYTES_PER_OWN_LAYOUT: Final = 4000  # An instance with members of its own has such a layout.


def install_hooks(systems: SubsystemRegistry) -> None:
    """Connects a world's VM and scheduler to its subsystems."""
    env = systems.env
    env.state.hooks = _VmHooks(systems)
    env.flow_table.listener = _FlowListener(systems)


class _VmHooks(VmHooks):
    def __init__(self, systems: SubsystemRegistry) -> None:
        self.env = systems.env
        self.systems = systems
        self.budgets = systems[BudgetEnforcer]

    def bind(self, code: Code) -> PythonCall:
        assert isinstance(code.native, PythonNative)
        return Boxed(self.systems, code.native, code.parameters, code.result).call

    def setter(self, member: Member) -> Code:
        return self.env.linker.setter(member)

    def check_code(self, code: Code) -> str:
        """Also sets the code's author: the first user who wrote any of it, or else the host."""
        for site in code.sites:
            if site.source.author != 0:
                code.author = site.source.author
                break
        return self.budgets.withdrawal_reason(code)

    def bytes_in_use(self) -> int:
        env = self.env
        size = env.walk_heap(collectables_too=True).byte_size
        for each in [*env.program.compiled.values(), *env.program.initialisers.values()]:
            size += _BYTES_PER_INSTRUCTION * len(each.code.instructions)
        return size + _BYTES_PER_OWN_LAYOUT * len(env.linker.own)


class _FlowListener(FlowListener):
    def __init__(self, systems: SubsystemRegistry) -> None:
        self.env = systems.env
        self.systems = systems
        self.external = systems[ExternalIO]

    def on_removed(self, instance: Instance) -> None:
        for state in list((instance.native_states or {}).values()):
            state.release(self.systems, instance)
        if instance.layout is not instance.kind:  # It had members of its own.
            self.env.linker.own.pop(instance, None)

    def on_failed(self, flow: Flow, message: str, trace: Trace, fatal: bool) -> None:
        self.systems[FailureTracker].report(flow, message, trace, fatal)

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        self.systems[BudgetEnforcer].record_overrun(flow, frames, endless)

    def overtime(self, work: int) -> int:
        return int(self.external.ask("overtime", work))

    def slice_is_over(self, milliseconds: float, first_ask: bool) -> bool:
        return bool(self.external.ask("slice", milliseconds, first_ask))
