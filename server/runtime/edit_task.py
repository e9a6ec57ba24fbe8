"""This module runs the effects of an accepted edit: its initialisers, blocks and deletions."""

from collections.abc import Callable, Sequence

from oris.protocol.events import Failure
from oris.server.interp.check.program import demangle
from oris.server.interp.edit import Effect, InitNewAttributes, RunCode
from oris.server.interp.preprocessor import InstanceStatus
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DELETED, Instance, Layout
from oris.server.interp.vm.state import VmState
from oris.server.runtime.environment import Environment
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.garbage_collector import delete_instance
from oris.server.scheduler.scheduler import SystemTask


def instance_status(state: VmState, name: str) -> InstanceStatus:
    """Tells whether the instance with a key such as "Sheep.3" exists, did, or is yet to be made."""
    class_key, _, number = name.partition(".")
    layout = state.classes.get(class_key)
    if layout is None or not number or int(number) > layout.last_number:
        return "unborn"
    return "alive" if layout.find_instance(int(number)) else "deleted"


class ApplyEditTask(SystemTask):
    """This task runs an edit's effects in order, each in its own flow, to isolate errors.

    Each of `initialisers` is the code that gives a new attribute its first value, with the existing
    instances to run it on. `removed` has the classes that an undo has taken out of the program,
    whose instances are deleted first.
    """

    def __init__(
        self,
        env: Environment,
        tracker: FailureTracker,
        effects: list[Effect],
        initialisers: list[tuple[Code, list[Instance]]],
        removed: Sequence[Layout] = (),
    ) -> None:
        super().__init__()
        self.env = env
        self._tracker = tracker
        self.effects = effects[::-1]  # The three lists of work are reversed, to be popped.
        calls = ((code, instance) for code, instances in initialisers for instance in instances)
        self.initialisers = sorted(calls, key=lambda each: -each[1].serial)
        self.removed = removed
        orphans = (instance for kind in removed for instance in kind.instances.values())
        self._to_delete = sorted(orphans, key=lambda instance: -instance.serial)
        # If this is set, failures go here and are not sent.
        self.failures: list[Failure] | None = None
        self.when_done: Callable[[], None] = lambda: None

    def next_flow(self) -> Flow | None:
        captured = self._tracker.captured
        captured.pop(self.flow, None)  # That is the previous step's flow, which has ended.
        while self._to_delete or self.effects:
            if flow := self._next_step():
                self.env.flow_table.assign_number(flow)
                if self.failures is not None:
                    captured[flow] = self.failures
                return flow
        self.when_done()
        return None

    def cancel(self) -> None:
        """Abandons the effects, and removes the removed classes' instances with no destructors."""
        for kind in self.removed:
            for instance in kind.instances.values():
                self.env.flow_table.remove(instance)
        self.when_done()

    def _next_step(self) -> Flow | None:
        """Takes one step, deletions first, and returns the flow to run for it, if any."""
        if self._to_delete:
            return delete_instance(self.env, self._to_delete.pop())
        env, effect = self.env, self.effects[-1]
        if isinstance(effect, InitNewAttributes) and self.initialisers:
            code, target = self.initialisers.pop()
            return None if target.stage == DELETED else env.new_flow(code, target, [target])
        self.effects.pop()
        if isinstance(effect, InitNewAttributes):
            return None
        instance = env.linker.instance(effect.instance)
        if effect.instance and instance is None:
            self._report_missing(effect.instance, effect.span)
        elif isinstance(effect, RunCode):
            flow = env.new_flow(effect.code, instance, [instance] if instance else [])
            if effect.at_once:
                return flow
            env.flow_table.add(flow)
        elif instance is not None:  # The effect gives one instance a member of its own.
            had_main = instance.layout.method(env.linker.main)
            env.linker.set_own_member(instance, effect)
            if not had_main:
                env.flow_table.start_main(instance)
        return None

    def _report_missing(self, name: str, span: Span) -> None:
        """Reports that the code before an effect did not make its instance, or deleted it."""
        status = instance_status(self.env.state, name)
        if status == "unborn":
            self.env.program.remove_instance(name)
        why = "does not exist" if status == "unborn" else "was deleted"
        self._tracker.report_at(span, f"{demangle(name)} {why}", self.failures)
