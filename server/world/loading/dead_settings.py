"""This module refuses a dead setting: one that the program is sure to overwrite before reading it.

A setting, from `--set` or `world.xml`, replaces a variable's initialiser. This is a static
dead-store analysis, and runs no code. `overwritten_settings` finds the settings that only a run
shows to be lost.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from oris.server.interp.check import definitions, typed
from oris.server.interp.check.call_graph import CallGraph, descendants
from oris.server.interp.check.dead_stores import MayBeRead, PathState, States, StoreTracer, Subject
from oris.server.interp.check.numbering import Selector, Signature
from oris.server.interp.check.program import Key, Program, Variable, is_instance_key
from oris.server.interp.check.settings import VariableSetting, overwritten_error, resolve_setting
from oris.server.interp.edit import RunCode
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import VOID
from oris.server.library.catalog import TOPICS
from oris.server.world.loading.spec import AgentGroup

_MAIN = Selector("main", Signature((), VOID))
_MAX_NUMBERED = 16  # Instances with higher numbers are not told apart by their names.
_OWN_TOPICS = frozenset(topic.name for topic in TOPICS)  # Any other is a plug-in's.


class _Step(NamedTuple):
    """A step of loading is a global's initialiser or a top-level block."""

    routine: typed.Routine
    at_once: bool  # It is false for a `start` block, which first runs in the first cycle.
    variable: Key | None = None  # This is the global that it initialises.


class DeadSettingChecker:
    """This checker traces a setting through loading, in order, and then through the first cycle.

    The subject is the variable that was set. A tracer returns the states of the paths on which the
    subject may still hold the setting, so an empty result means that every path overwrites it.
    """

    def __init__(
        self, program: Program, runs: list[RunCode], groups: list[AgentGroup], is_closed: bool
    ) -> None:
        """Takes `is_closed` as a promise that no user will make instances, but only the code."""
        self._program, self._runs, self._is_closed = program, runs, is_closed
        self._groups = [group for group in groups if group.spec.count]
        self._call_graph = CallGraph(program)

    def check(self, settings: list[VariableSetting]) -> None:
        """Raises `CompileError` for a setting, or a group's, that is in force but is dead."""
        for setting in reversed(settings):  # The last wins, so an error names that one.
            self._require_effect(setting, None)
        for group in self._groups:
            for setting in group.spec.qualified_settings():
                self._require_effect(setting, group)

    def _require_effect(self, setting: VariableSetting, group: AgentGroup | None) -> None:
        owner, variable = resolve_setting(self._program, setting)
        name = variable.name
        if setting.text != (group.presets[name] if group else self._program.settings[owner, name]):
            return  # Another setting overrides it.
        with suppress(MayBeRead, RecursionError):
            if span := self._overwrite_of(variable, owner, setting.text, group):
                raise overwritten_error(setting, str(span))

    def _overwrite_of(
        self, variable: Variable, owner: str, text: str, group: AgentGroup | None
    ) -> Span | None:
        """Returns where a setting is overwritten. Raises `MayBeRead` if it may have an effect."""
        if variable.is_global:
            return self._in_program(Subject(variable, text))
        classes = [group.class_key] if group else self._program.descendants({owner})
        subjects = [Subject(variable, text, key, self._highest_number(key)) for key in classes]
        with suppress(MayBeRead):
            return _first([self._in_construction(each, group) for each in subjects])
        if group or self._is_closed:
            return _first([self._in_program(each) for each in subjects])
        return None

    def _tracer(self, subject: Subject, waits_count: bool = False) -> StoreTracer:
        """Makes a tracer, and raises `MayBeRead` if a reflex link may read the subject.

        With `waits_count`, a plug-in's native is taken to wait, which lets other flows run.
        """
        tracer = StoreTracer(
            self._call_graph,
            subject,
            lambda name: waits_count and name.partition(".")[0] not in _OWN_TOPICS,
        )
        # Any assignment may call a reflex link.
        for link in self._call_graph.methods_named("before", "after"):
            if "@Reflex" in self._program.owners(link.owner):
                tracer.function(link, PathState(is_set=True, instance_count=subject.max_number + 1))
        return tracer

    def _in_construction(self, subject: Subject, group: AgentGroup | None) -> Span | None:
        tracer = self._tracer(subject)
        _require_unset(
            tracer.construct(subject.class_key, {PathState()}, group.presets if group else None)
        )
        return tracer.overwritten_at

    def _in_program(self, subject: Subject) -> Span | None:
        tracer, states = self._tracer(subject), {PathState()}
        for step in self._steps:
            if step.at_once:
                ended = tracer.routine(step.routine, states)
                # A block that is sure to fail leaves the next to run.
                states = ended if ended or tracer.overwritten_at else states
            if step.variable == subject.variable.key and not subject.class_key:
                states = {PathState(is_set=True)}
        for group in self._groups:
            states = tracer.construct(group.class_key, states, group.presets)
        overwrites = [tracer.overwritten_at]
        overwrites += [self._in_first_cycle(subject, s, tracer) for s in states if s.is_set]
        if subject.class_key:
            overwrites.append(self._in_later_instances(subject, tracer))
        return _first(overwrites)

    def _in_first_cycle(
        self, subject: Subject, state: PathState, loading: StoreTracer
    ) -> Span | None:
        """Traces the first cycle.

        Flows run in any order, so one must overwrite and none may read.

        `held=[True]` traces a `main` whose `this` is the instance that has the setting.
        """
        call_graph, tracer = self._call_graph, self._tracer(subject, waits_count=True)
        own_mains = [m for m in call_graph.methods_named("main") if is_instance_key(m.owner)]
        is_overwritten = False
        for step in self._steps:
            is_overwritten |= not step.at_once and not tracer.routine(step.routine, {state})
        for routine in loading.started.values():
            tracer.routine(routine, {state})
        for function in (*own_mains, *call_graph.methods_named("onHear")):
            tracer.function(function, state)
        for key in loading.classes_made:
            for main in call_graph.methods([key], _MAIN):
                tracer.function(main, state)
                if key == subject.class_key and not own_mains:
                    is_overwritten |= not tracer.function(main, state, held=[True])
        if not is_overwritten or loading.has_lost_count:
            raise MayBeRead
        return tracer.overwritten_at

    def _in_later_instances(self, subject: Subject, loading: StoreTracer) -> Span | None:
        """Traces the instances that any flow, method or callback may make after loading."""
        tracer, later = self._tracer(subject), PathState(instance_count=subject.max_number + 1)
        roots = [step.routine for step in self._steps if not step.at_once]
        roots += loading.started.values()
        roots += [
            self._call_graph.routine(each)
            for each in self._call_graph.user_functions
            if each.receiver or each.name in ("onCycleEnd", "onRunEnd")
        ]
        traced: set[Span] = set()
        while roots:
            for routine in roots:
                _require_unset(tracer.routine(routine, {later}))
            roots = [each for span, each in tracer.started.items() if span not in traced]
            traced.update(tracer.started)
        if tracer.has_lost_count or loading.has_lost_count:
            raise MayBeRead
        return tracer.overwritten_at

    def _highest_number(self, class_key: str) -> int:
        """Returns the highest number by which a top-level block names an instance of the class."""
        numbers = [
            number.value
            for step in self._steps
            for node in descendants(step.routine.body)
            if isinstance(node, typed.Operation) and node.opcode == op.FIND
            if node.type.name == class_key
            and isinstance(number := node.operands[0], typed.Constant)
            if isinstance(number.value, int) and number.value <= _MAX_NUMBERED
        ]
        return max(numbers, default=0)

    @cached_property
    def _steps(self) -> list[_Step]:
        program = self._program
        initialised = {compiled.code: key for key, compiled in program.initialisers.items()}
        sources = {run.span.source for run in self._runs if run.code not in initialised}
        blocks = {
            item.span: item
            for source in sources
            for item in parse_items(source)
            if isinstance(item, tree.TopBlock)
        }
        steps = []
        for run in self._runs:
            if run.span in blocks:
                routine = definitions.block_routine(program, blocks[run.span], run.instance)
                steps.append(_Step(routine, run.at_once))
            elif variable := program.variable(initialised.get(run.code, ("", ""))):
                routine = definitions.initialiser_routine(program, variable)[0]
                steps.append(_Step(routine, True, variable.key))
        return steps


def _require_unset(states: States) -> None:
    if any(each.is_set for each in states):
        raise MayBeRead


def _first(spans: Iterable[Span | None]) -> Span | None:
    return next(filter(None, spans), None)
