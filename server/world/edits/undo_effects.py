"""This module applies an undo to the running world, and reports what the undo cannot restore."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from oris.server.interp.check.program import Variable, demangle, full_name, is_instance_key
from oris.server.interp.undo import named_types
from oris.server.interp.vm.code import IDLE, Code
from oris.server.interp.vm.flow import ENDED, Frame
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.value_printer import format_clipped
from oris.server.library.locks import SemaphoreState
from oris.server.runtime.budget_enforcer import function_of
from oris.server.runtime.edit_record import EditRecord, UndoRecord
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.failures import FailedMain
from oris.server.runtime.history import block_location
from oris.server.runtime.native_state import find_state
from oris.server.runtime.undo_log import is_code_of
from oris.server.world.edits.definitions import by_full_name
from oris.server.world.edits.dependencies import DependencyGraph, reachable
from oris.server.world.edits.retyping import Retyper, delete_stubs, drop_lost_bases, is_of_type
from oris.server.world.subsystems import Subsystems

_MAX_VALUE_LENGTH = 60  # Characters of a value that the report quotes.
_MAX_LINES = 20  # Lines of losses in the report.
_QUALIFIED = re.compile(r"\b(\w+)\s*(?:\.|::)\s*(?=(\w+))")  # As in Color.red or Color::red.


class UndoEffects:
    """Undo effects are what an undo does to values, instances and flows, beyond changing code.

    Construct them before the undo is committed, since they compare with the old program, and call
    `apply` after it.

    `_enums`, `_ancestors` and `_members` describe the old program: its enums, each class's
    ancestors, and the name and type under which each variable to be reset was stored.
    """

    def __init__(self, systems: Subsystems, undone: EditRecord, changed: list[str]) -> None:
        self._env = env = systems.env
        self._history, self._failures = systems.history, systems.failures
        self._budgets = systems.budgets
        self._undone = undone
        self._undo_record = undone.undo_record or UndoRecord()
        self._changed = changed
        program = env.program
        self._enums = {name: each.values for name, each in program.enums.items()}
        self._ancestors = {key: each.ancestors for key, each in program.classes.items()}
        self._members = {name: each.member for name, each in self._variables_reset().items()}
        self._related = self._related_names()
        self._losses: list[str] = []

    def _variables_reset(self) -> dict[str, Variable]:
        """Returns the variables that the undone edit reset, as the program now defines them."""
        definitions = by_full_name(self._env.program)
        current = (each for name in self._undo_record.values for each in definitions.get(name, []))
        return {full_name(each.key): each for each in current if isinstance(each, Variable)}

    def _related_names(self) -> set[str]:
        """Returns the code that the edit may have affected, by calls or through variables."""
        if not (self._failures.failed_mains or self._budgets.overruns):
            return set()
        graph, changed = DependencyGraph(self._env.program), set(self._changed)
        dependents = graph.dependents(graph.used_by)
        own = {n for n, each in graph.definitions.items() if not each.node.span.source.library}
        # Code that used a definition which the edit removed now uses another of the same name.
        missing = changed - {full_name(name.key) for name in own}
        uncovered = {name.rpartition("::")[2] for name in missing}
        starts = [
            name
            for name in graph.definitions
            if full_name(name.key) in changed or demangle(name.key[1]) in uncovered
        ]
        related = reachable(starts, lambda name: dependents[name] | (graph.used_by(name) & own))
        return {full_name(name.key) for name in related}

    def apply(self, task: ApplyEditTask, redo: UndoRecord) -> None:
        """Updates the world. `redo` is the undo's own undo record, which this adds to."""
        env, history = self._env, self._history
        in_calls = [flow for flow in env.flow_table.flows.values() if flow.code is not IDLE]
        self._restore_values()
        self._remove_instances(task, redo)
        # The undone edit may itself be an undo or a redo, so find the edit that began the chain.
        original: EditRecord | None = self._undone
        while original is not None and original.undoes:
            original = history.entry(original.undoes)
        if original is not None and original.undone:
            is_edits_code = partial(is_code_of, original)
            ended = [each for each in end_flows(env, is_edits_code) if not is_edits_code(each)]
            self._report_ended(ended, "in the edit's code")
        self._retype()
        if any(flow.blocked_by & ENDED for flow in in_calls):
            self._report_spent_semaphores()
        self._restart_failed()
        if original is not None and original.undo_record and original.undo_record.has_blocks:
            blocks = f"the blocks of edit {original.number}"
            stays = f"what {blocks} did to the world stays"
            self._losses.append(stays if original.undone else f"{blocks} do not run again")
        if self._undone.undo_record is None:
            what = "any class, base, enum or include"
            self._losses.append(f"an earlier oris stored this edit, so {what} of it stays")
        names = {each.name for each in self._undone.sources if not each.path}
        for location, cycle in history.failed_starts.items():
            if cycle > self._undone.clock and location.rpartition(":")[0] not in names:
                failure = f"the flow from {location} has failed since the edit"
                self._losses.append(f"{failure}, and is not started again")

    def _restore_values(self) -> None:
        """Gives each global that has no initialiser the value that it held before the edit."""
        state, linker = self._env.state, self._env.linker
        for name, variable in self._variables_reset().items():
            value = self._saved_value(name, variable)
            if value is not None and not variable.node.spelling:  # It has no initialiser.
                state.globals.set(linker.member(variable.member), value)

    def _saved_value(self, name: str, variable: Variable) -> object:
        """Returns a global's earlier value, or None if it is unknown or its enum has lost it."""
        value, type = self._undo_record.values[name], variable.type
        if type.kind == "enum" and value not in range(len(self._env.state.enums[type.name])):
            return None
        return value if variable.is_global else None

    def _remove_instances(self, task: ApplyEditTask, redo: UndoRecord) -> None:
        for kind in task.removed:
            if kind.remote_instances or kind.instances.values():
                redo.emptied.append(kind.key)
                self._losses.append(f"the instances of {kind.name} are deleted with their class")
            delete_stubs(self._env, kind)
            for instance in kind.instances.values():
                for flow in self._env.flow_table.flows_of(instance):
                    self._env.flow_table.end(flow)
        self._losses += [f"{key} comes back with no instances" for key in self._undo_record.emptied]

    def _report_ended(self, outermost_frames: list[Frame], why: str) -> None:
        for frame in outermost_frames:
            location = block_location(frame.code)
            self._losses.append(f"the flow from {location} is ended, since it was {why}")

    def _report_spent_semaphores(self) -> None:
        """Warns of semaphores with no permit left.

        A permit has no owner, so nothing shows whether an ended flow should have returned it.
        """
        for instance in self._env.instances(self._env.state.classes["@Semaphore"]):
            if (semaphore := find_state(instance, SemaphoreState)) and not semaphore.permits:
                loss = f"{instance.name} has no permit left, and those of ended flows stay taken"
                self._losses.append(loss)

    def _retype(self) -> None:
        """Ends the flows and repairs the values that depend on a lost base or enum value.

        An enum's values are stored as positions, so only those before the first difference survive.
        """
        env, program = self._env, self._env.program
        lost_bases: set[str] = set()
        for key, old in self._ancestors.items():
            if key in program.classes and (lost := {*old} - {*program.owners(key)}):
                drop_lost_bases(env, env.state.classes[key], "Message" in old)
                lost_bases |= lost
        surviving, lost_values = dict[str, int](), set[tuple[str, str]]()
        for name, old in self._enums.items():
            new = env.state.enums.get(name, ())
            count = next((n for n, each in enumerate(old) if new[n : n + 1] != (each,)), None)
            if count is not None:
                surviving[name] = count
                lost_values.update((name, value) for value in old[count:])
        if not (lost_bases or surviving):
            return
        gone = self._enums.keys() - program.enums.keys()
        uses_lost = cache(lambda code: _uses(code, gone, lost_values))

        def is_invalid(frame: Frame) -> bool:
            code, this = frame.code, frame.this
            return uses_lost(code) or bool(this and not is_of_type(env, this, code.parameters[0]))

        self._report_ended(end_flows(env, is_invalid), "in code that needs what the edit defined")
        retyper = Retyper(env, surviving, lost_bases)
        retyper.retype_world()
        for name in sorted(retyper.changed):
            if name in program.enums:
                first = f"{name}.{program.enums[name].values[0]}"
                self._losses.append(f"whatever held a lost value of {name} now holds {first}")
            elif name in lost_bases:
                base = demangle(name)
                self._losses.append(f"references to what is no longer a {base} are now NONE")

    def _restart_failed(self) -> None:
        """Revives the related code that has failed or been withdrawn since the edit."""
        related = self._related - set(self._undo_record.withdrawn)
        self._budgets.reset_overruns(related)

        def is_fixed(failed: FailedMain) -> bool:
            is_since = failed.cycle is None or failed.cycle > self._undone.clock
            return is_since and not related.isdisjoint(map(function_of, failed.fixes))

        self._failures.restart_where(is_fixed)

    def losses(self) -> list[str]:
        """Returns a line for each thing that was not restored. Call it after the initialisers.

        A single line over the limit is shown, since saying that it is hidden would take a line too.
        """
        lines = [*dict.fromkeys([*self._lost_values(), *self._losses])]
        hidden = len(lines) - _MAX_LINES
        return lines if hidden <= 1 else [*lines[-_MAX_LINES:], f"and {hidden} more such losses"]

    def _lost_values(self) -> Iterator[str]:
        env = self._env
        for name, variable in self._variables_reset().items():
            saved = self._saved_value(name, variable)
            if variable.node.variable.const:
                continue
            if saved is not None:
                if saved != env.state.globals.get(env.linker.member(variable.member)):
                    text, _ = format_clipped(env.state, saved, variable.type, _MAX_VALUE_LENGTH)
                    yield f"'{name}' starts again from its initialiser, though it held {text}"
            elif variable.is_global or is_instance_key(variable.owner):
                yield f"'{name}' does not get back the value that it held"
            elif self._members.get(name) != variable.member and variable.owner in self._ancestors:
                yield f"instances do not get back the values that they held in '{name}'"
        for name, places in self._undone.replaced.items():
            if places and name in self._changed and not owner_exists(env, name):
                yield f"'{name}' does not come back, since its instance is deleted"


def owner_exists(env: Environment, name: str) -> bool:
    """Returns False only if the full name belongs to an instance that has been deleted."""
    owner = name.rpartition("::")[0]
    return not is_instance_key(owner) or env.state.find(owner) is not None


def end_flows(env: Environment, is_affected: Callable[[Frame], bool]) -> list[Frame]:
    """Ends every flow that has an affected frame, and restarts each `main` among them.

    Returns the outermost frame of each flow that was not restarted.
    """
    lost = []
    for flow in list(env.flow_table.flows.values()):
        frames = flow.frames()
        if not flow.blocked_by & ENDED and any(map(is_affected, frames)):
            owner = flow.owner if flow.owner is not None and flow.owner.main is flow else None
            env.flow_table.end(flow)
            if owner is not None:
                env.flow_table.start_main(owner)
            else:
                lost.append(frames[-1])
    return lost


def _uses(code: Code, enums: set[str], values: set[tuple[str, str]]) -> bool:
    """Returns whether the code, or a block that it starts, uses one of these enums or enum values.

    A value is compiled to its number, so only the code's text shows which ones it names.
    """
    types = [*code.parameters, code.result, *(each.type for each in code.locals)]
    types += [each for each in code.constants if isinstance(each, Type)]
    if any(not enums.isdisjoint(named_types(each)) for each in types):
        return True
    if any(isinstance(block, Code) and _uses(block, enums, values) for block in code.constants):
        return True
    source = code.sites[0].source
    lines = [site.line for site in code.sites if site.source is source]
    text = "\n".join(source.text.split("\n")[max(min(lines) - 1, 0) : max(lines)])
    return not source.library and not values.isdisjoint(_QUALIFIED.findall(text))
