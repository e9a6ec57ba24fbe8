"""This module runs the effects of an accepted edit: its initialisers, blocks and deletions."""

from collections.abc import Callable, Sequence
from typing import Literal

from oris.protocol.events import Failure
from oris.server.interp.check.program import demangle
from oris.server.interp.edit import (
    Effect,
    InitNewAttributes,
    RunCode,
    SetOwnAttribute,
    SetOwnMethod,
)
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DELETED, DESTROYING, Instance, Layout
from oris.server.interp.vm.state import VmState
from oris.server.runtime.environment import Environment, new_flow
from oris.server.runtime.failures import FailureTracker
from oris.server.scheduler.scheduler import SystemTask

InstanceStatus = Literal["unborn", "alive", "deleted"]


def instance_status(state: VmState, name: str) -> InstanceStatus:
    """Tells whether the instance with a key such as "Sheep.3" exists, did, or is yet to be made."""
    class_key, _, number = name.partition(".")
    layout = state.classes.get(class_key)
    if layout is None or not number or int(number) > layout.last_number:
        return "unborn"
    return "alive" if layout.find_instance(int(number)) else "deleted"


class ApplyEditTask(SystemTask):
    """Each block has a flow of its own, so that an error in one leaves the next to run."""

    def __init__(
        self,
        env: Environment,
        tracker: FailureTracker,
        effects: list[Effect],
        gains: list[tuple[Code, list[Instance]]],
        removed: Sequence[Layout] = (),
    ) -> None:
        super().__init__()
        self.env = env
        self._tracker = tracker
        self.effects = effects[::-1]
        self.gains = [(code, instance) for code, instances in gains for instance in instances]
        self.gains.sort(key=lambda gain: -gain[1].serial)
        self.removed = removed  # The classes that an undo has taken away.
        doomed = (instance for kind in removed for instance in kind.instances.values())
        self._to_delete = sorted(doomed, key=lambda instance: -instance.serial)
        self.failures: list[Failure] | None = None  # To gather them, and not to send them.
        self.when_done: Callable[[], None] = lambda: None

    def next_flow(self) -> Flow | None:
        watched = self._tracker.captured
        watched.pop(self.flow, None)
        while self._to_delete or self.effects:
            if flow := (self._delete_next() if self._to_delete else self._next_step()):
                self.env.flow_table.assign_number(flow)
                if self.failures is not None:
                    watched[flow] = self.failures
                return flow
        self.when_done()
        return None

    def cancel(self) -> None:
        for kind in self.removed:
            for instance in kind.instances.values():
                self.env.flow_table.remove(instance)
        self.when_done()

    def _delete_next(self) -> Flow | None:
        instance, roster = self._to_delete.pop(), self.env.flow_table
        if instance.stage < DESTROYING and (destroyer := instance.layout.destructor):
            roster.begin_destruction(instance)
            return new_flow(destroyer, None, [instance])
        roster.remove(instance)
        return None

    def _next_step(self) -> Flow | None:
        env, effect = self.env, self.effects[-1]
        if isinstance(effect, InitNewAttributes) and self.gains:
            code, gainer = self.gains.pop()
            return None if gainer.stage == DELETED else new_flow(code, gainer, [gainer])
        self.effects.pop()
        if isinstance(effect, InitNewAttributes):
            return None
        instance = env.linker.instance(effect.instance)
        if effect.instance and instance is None:
            self._report_missing(effect)
        elif isinstance(effect, RunCode):
            flow = new_flow(effect.code, instance, [instance] if instance else [])
            if effect.at_once:
                return flow
            env.flow_table.add(flow)
        elif instance is not None:
            had_main = instance.layout.method(env.flow_table.main_selector)
            env.linker.set_own_member(instance, effect)
            if not had_main:
                env.flow_table.start_main(instance)
        return None

    def _report_missing(self, effect: RunCode | SetOwnMethod | SetOwnAttribute) -> None:
        """The code before it did not make the instance, or has deleted it."""
        existence = instance_status(self.env.state, effect.instance)
        if existence == "unborn":
            self.env.program.remove_instance(effect.instance)
        why = "does not exist" if existence == "unborn" else "was deleted"
        self._tracker.report_at(effect.span, f"{demangle(effect.instance)} {why}", self.failures)
