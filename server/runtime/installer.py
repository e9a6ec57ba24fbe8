"""Live change: `parse`, and the chore that carries out an accepted edit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from oris.protocol.errors import CodeError
from oris.protocol.events import Failure, Rejection
from oris.server.interp.check.program import demangle
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.compiler import CompilerFactory, compile_edit, compiling
from oris.server.interp.edit import (
    Edit,
    Effect,
    InitNewAttributes,
    RunCode,
    SetOwnAttribute,
    SetOwnMethod,
)
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm.code import Code, Fault, Native, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DELETED, DESTROYING, Instance, Layout
from oris.server.interp.vm.types import Type
from oris.server.runtime import failures, plugin_libraries, undo_log
from oris.server.runtime.environment import Environment, new_flow
from oris.server.runtime.history import EditRecord
from oris.server.runtime.host_file_names import PARSE_SOURCE_NAME
from oris.server.runtime.topic import Topic
from oris.server.scheduler.scheduler import SystemTask

if TYPE_CHECKING:
    from oris.server.library.plugins.registry import PluginLibrary

topic = Topic("edit", "Live change")

# Compiling is not counted in micro-instructions, so it is charged as about what it costs.
WORK_PER_TEXT = 20_000
WORK_PER_CHARACTER = 90
BYTES_PER_CHARACTER = 200


@topic.native(
    "bool parse(string text)",
    "Checks a text, and takes all of it or none. If it is refused, its author is told why.",
)
def parse(env: Environment, text: str) -> bool:
    author = env.author()
    env.scheduler.check_task_depth()
    if len(text) > env.services.longest_text:
        raise Fault(too_long_message(env, text))
    env.state.charge(BYTES_PER_CHARACTER * len(text))
    env.state.spend(WORK_PER_TEXT + WORK_PER_CHARACTER * len(text))
    source = Source(PARSE_SOURCE_NAME, text, "", author.author, author.trusted)
    entry = undo_log.running_edit(env)
    review = partial(undo_log.record_parse, env, entry, source) if entry else None
    try:
        env.scheduler.add_task(install(env, [source], review=review, entry=entry))
    except CodeError as error:
        env.services.outlet.send(author.author, Rejection(error.diagnostics))
        return False
    return True


def too_long_message(env: Environment, text: str) -> str:
    limit = env.services.longest_text
    return f"the text has {len(text):,} characters, and a running world takes {limit:,} at once"


def install(
    env: Environment,
    texts: Sequence[Source | list[tree.Item]],
    settings: Sequence[VariableSetting] = (),
    review: Callable[[Edit], None] | None = None,
    entry: EditRecord | None = None,
    compiler: CompilerFactory | None = None,
) -> "ApplyEditTask":
    """Installs the functions and classes, and gives the rest to do. Raises `CodeError`.

    An undo of `entry` will take this back.
    """
    services = env.services

    def last_word(edit: Edit) -> None:
        for reviewer in filter(None, (review, services.on_checked)):
            reviewer(edit)

    while True:
        before = undo_log.ProgramOutline(services.program)
        try:
            edit = compile_edit(
                services.program, WorldCompileContext(env), texts, settings, last_word, compiler
            )
            break
        except plugin_libraries.LibraryNeeded as needed:
            install_library(env, needed.library)
    if entry is not None:
        undo_log.record_edit(env, entry, edit, before)
    services.history.files.update({each.path: each for each in edit.files})
    services.warden.reset_overruns(edit.redefined)
    linked = services.linker.link(edit)
    for instance in linked.gained_main:
        env.roster.start_main(instance)
    cured = [
        each for each, dead in services.dead.items() if not edit.redefined.isdisjoint(dead.cures)
    ]
    for instance in sorted(cured, key=lambda each: each.serial):
        failures.restart_main(env, instance)
    return ApplyEditTask(env, edit.effects, linked.initialisers, linked.removed)


def install_library(env: Environment, library: "PluginLibrary") -> None:
    """It is no part of the edit that includes it, so no undo takes it away."""
    env.services.natives.update(library.topic.entries)
    with compiling():
        items = plugin_libraries.items_of(library)
    on_checked, env.services.on_checked = env.services.on_checked, None
    try:
        install(env, [items])
    finally:
        env.services.on_checked = on_checked
    env.services.program.included[plugin_libraries.path_of(library)] = True


class WorldCompileContext:
    def __init__(self, env: Environment) -> None:
        self.env = env
        self.content = env.services.content
        self.natives = env.services.natives

    def read_include(self, node: tree.Include) -> Source:
        """A world's own file hides a plug-in's library of that name."""
        plugins, includer = self.env.services.plugins, node.span.source
        if includer.library and (library := plugin_libraries.find_library(plugins, node.file)):
            return self.library_source(library)
        try:
            return self.content.read_include(node.file, includer)
        except Fault as fault:
            if library := plugin_libraries.find_library(plugins, node.file):
                return self.library_source(library)
            raise CompileError(node.span, str(fault)) from None

    def library_source(self, library: "PluginLibrary") -> Source:
        if plugin_libraries.path_of(library) not in self.env.services.program.included:
            raise plugin_libraries.LibraryNeeded(library)
        return plugin_libraries.source_of(library)

    def instance_status(self, instance: str) -> Literal["unborn", "alive", "deleted"]:
        class_key, _, number = instance.partition(".")
        layout = self.env.state.classes.get(class_key)
        if layout is None or not number or int(number) > layout.last_number:
            return "unborn"
        return "alive" if layout.find_instance(int(number)) else "deleted"

    def find_native(
        self, name: str, parameters: list[Type], result: Type
    ) -> tuple[Native, int, str]:
        entry = self.natives[name]
        return (
            entry.bind(self.env, parameters, result),
            entry.subject if entry.assigns else -1,
            entry.assigns,
        )


class ApplyEditTask(SystemTask):
    """Each block has a flow of its own, so that an error in one leaves the next to run."""

    def __init__(
        self,
        env: Environment,
        effects: list[Effect],
        gains: list[tuple[Code, list[Instance]]],
        removed: Sequence[Layout] = (),
    ) -> None:
        super().__init__()
        self.env = env
        self.effects = effects[::-1]
        self.gains = [(code, instance) for code, instances in gains for instance in instances]
        self.gains.sort(key=lambda gain: -gain[1].serial)
        self.removed = removed  # The classes that an undo has taken away.
        doomed = (instance for kind in removed for instance in kind.instances.values())
        self._to_delete = sorted(doomed, key=lambda instance: -instance.serial)
        self.failures: list[Failure] | None = None  # To gather them, and not to send them.
        self.when_done: Callable[[], None] = lambda: None

    def next_flow(self) -> Flow | None:
        watched = self.env.services.watched_flows
        watched.pop(self.flow, None)
        while self._to_delete or self.effects:
            if flow := (self._delete_next() if self._to_delete else self._next_step()):
                self.env.roster.assign_number(flow)
                if self.failures is not None:
                    watched[flow] = self.failures
                return flow
        self.when_done()
        return None

    def cancel(self) -> None:
        for kind in self.removed:
            for instance in kind.instances.values():
                self.env.roster.remove(instance)
        self.when_done()

    def _delete_next(self) -> Flow | None:
        instance, roster = self._to_delete.pop(), self.env.roster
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
        instance = env.services.linker.instance(effect.instance)
        if effect.instance and instance is None:
            self._report_missing(effect)
        elif isinstance(effect, RunCode):
            flow = new_flow(effect.code, instance, [instance] if instance else [])
            if effect.at_once:
                return flow
            env.roster.add(flow)
        elif instance is not None:
            had_main = instance.layout.method(env.roster.main_selector)
            env.services.linker.set_own_member(instance, effect)
            if not had_main:
                env.roster.start_main(instance)
        return None

    def _report_missing(self, effect: RunCode | SetOwnMethod | SetOwnAttribute) -> None:
        """The code before it did not make the instance, or has deleted it."""
        services = self.env.services
        existence = WorldCompileContext(self.env).instance_status(effect.instance)
        if existence == "unborn":
            services.program.remove_instance(effect.instance)
        why = "does not exist" if existence == "unborn" else "was deleted"
        services.fail_at(effect.span, f"{demangle(effect.instance)} {why}", self.failures)
