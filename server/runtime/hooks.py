"""This module answers the callbacks that the VM and the scheduler make to the layers above them."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import Instance, Member
from oris.server.interp.vm.reachability import walk_heap
from oris.server.interp.vm.state import VmHooks
from oris.server.runtime.budget_enforcer import BudgetEnforcer
from oris.server.runtime.environment import Environment
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.native_state import NativeState
from oris.server.runtime.occupancy import Occupant, remove_from_grids
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.scheduler.flow_table import FlowListener
from oris.server.scheduler.prefetch import Prefetcher
from oris.server.space.body import Body

_BYTES_PER_INSTRUCTION: Final = 600  # This includes its source text and syntax trees.
_BYTES_PER_OWN_LAYOUT: Final = 4000  # An instance with members of its own has such a layout.


def install_hooks(systems: SubsystemRegistry) -> None:
    """Connects a world's VM and scheduler to its subsystems."""
    env = systems.env
    env.state.hooks = _VmHooks(env, systems[BudgetEnforcer])
    env.flow_table.listener = _FlowListener(systems)
    env.scheduler.prefetcher = _BodyPrefetcher()


class _VmHooks(VmHooks):
    def __init__(self, env: Environment, budgets: BudgetEnforcer) -> None:
        self.env: Final = env
        self.budgets = budgets

    def spawn(self, flow: Flow) -> None:
        author = self.env.author()
        if not author.trusted:  # A `start` lends no authority that the starting flow lacks.
            flow.authority = author.author
        self.env.flow_table.spawn(flow)

    def on_created(self, instance: Instance) -> None:
        if instance.kind.situated and instance.body is None:
            self.env.space.add_body(instance)
        if instance.kind.collectable:
            self.env.make_collectable(instance)

    def activate(self, instance: Instance) -> None:
        self.env.flow_table.activate(instance)

    def begin_destruction(self, instance: Instance) -> None:
        self.env.flow_table.begin_destruction(instance)

    def remove(self, instance: Instance) -> None:
        self.env.flow_table.remove(instance)

    def setter(self, member: Member) -> Code:
        return self.env.linker.setter(member)

    def check_code(self, code: Code) -> str:
        """Also sets the code's author: the first user who wrote any of it, or else the host."""
        for site in code.sites:
            if site.source.author != 0:
                code.author = site.source.author
                break
        return self.budgets.withdrawal_reason(code)

    def bytes_in_use(self) -> i64:
        env = self.env
        size = walk_heap(env.state, env.all_flows(), True).byte_size  # Collectables count too.
        for each in [*env.program.compiled.values(), *env.program.initialisers.values()]:
            size += _BYTES_PER_INSTRUCTION * len(each.code.instructions)
        return size + _BYTES_PER_OWN_LAYOUT * len(env.linker.own)


class _FlowListener(FlowListener):
    def __init__(self, systems: SubsystemRegistry) -> None:
        self.env: Final = systems.env
        self.systems = systems
        self.external = systems[ExternalIO]

    def on_removed(self, instance: Instance) -> None:
        if instance.body is not None:
            self.env.space.remove_body(instance)
        remove_from_grids(instance)
        if instance.native_states is not None:
            for state in list(instance.native_states.values()):
                assert isinstance(state, NativeState)
                state.release(self.systems, instance)
        if instance.layout is not instance.kind:  # It had members of its own.
            self.env.linker.own.pop(instance, None)

    def on_ended(self, flow: Flow) -> None:
        self.env.release_locks(flow)

    def on_failed(self, flow: Flow, message: str, frames: list[Frame], fatal: bool) -> None:
        self.systems[FailureTracker].report(flow, message, frames, fatal)

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        self.systems[BudgetEnforcer].record_overrun(flow, frames, endless)

    def overtime(self, work: i64) -> i64:
        return int(self.external.ask("overtime", int(work)))

    def slice_is_over(self, milliseconds: float, first_ask: bool) -> bool:
        return bool(self.external.ask("slice", milliseconds, first_ask))


class _BodyPrefetcher(Prefetcher):
    """This prefetcher also reads an agent's body and grid cell into the CPU's cache.

    The sum in `sink` means nothing: it only keeps the C compiler from dropping the reads.
    """

    def prefetch_instance(self, owner: Instance) -> None:
        body, occupant = owner.body, owner.occupant
        if isinstance(body, Body):
            self.sink += body.position[0] + body.range
            if body.entry is not None:
                self.sink += body.entry.prefetch()
        if isinstance(occupant, Occupant):
            self.sink += float(occupant.cell)
