"""This module installs code in a world, both at loading and while it runs (hot code reloading)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.class_resolver import ResolvedClass
from oris.server.interp.compiler import CompilerFactory, compile_edit, compiling
from oris.server.interp.edit import Edit, Effect
from oris.server.interp.precompiled import Library, Opening
from oris.server.interp.preprocessor import InstanceStatus
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm.code import Fault, Source
from oris.server.runtime import undo_log
from oris.server.runtime.budget_enforcer import BudgetEnforcer
from oris.server.runtime.content import ContentStore
from oris.server.runtime.edit_record import EditRecord
from oris.server.runtime.edit_task import ApplyEditTask, instance_status
from oris.server.runtime.environment import Environment
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.history import EditHistory
from oris.server.runtime.plugin_libraries import IncludableLibrary, LibraryNeeded
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry
from oris.server.runtime.topic import NativeEntry, Topic

# Compiling runs no micro-instructions, so it is charged as many as would take about as long.
WORK_PER_TEXT = 20_000
WORK_PER_CHARACTER = 90

T = TypeVar("T")


def compile_work(text: str) -> int:
    return WORK_PER_TEXT + WORK_PER_CHARACTER * len(text)


def too_long_message(env: Environment, text: str) -> str:
    limit = env.state.limits.text
    return f"the text has {len(text):,} characters, and a running world takes {limit:,} at once"


class Installer(Subsystem):
    """The installer is the one way in for code: it checks a text, and links all of it or none."""

    def __init__(
        self,
        systems: SubsystemRegistry,
        topics: Iterable[Topic],
        find_library: Callable[[str], IncludableLibrary | None],
    ) -> None:
        self._systems = systems
        self.natives = {name: entry for topic in topics for name, entry in topic.entries.items()}
        self.find_library = find_library
        self._opening = Opening(systems.env.program)
        # A region takes all of an edit's definitions, but runs only the effects that this accepts.
        self.effect_filter: Callable[[Effect], bool] | None = None

    def check(
        self,
        texts: Sequence[Source | list[tree.Item]],
        settings: Sequence[VariableSetting],
        review: Callable[[Edit], None],
        compiler: CompilerFactory | None,
    ) -> None:
        """Raises the `CodeError` that `install` would. It installs only the included libraries."""
        program = self._systems.env.program
        self._compile(
            lambda context: compile_edit(program, context, texts, settings, review, compiler, False)
        )

    def install(
        self,
        texts: Sequence[Source | list[tree.Item]],
        settings: Sequence[VariableSetting] = (),
        review: Callable[[Edit], None] | None = None,
        entry: EditRecord | None = None,
        compiler: CompilerFactory | None = None,
    ) -> ApplyEditTask:
        """Links the texts' functions and classes, and returns the task that runs the rest.

        It raises `CodeError` if they are refused. `review` sees the checked edit before it takes
        effect, and may refuse it too. The change is recorded in `entry`, for an undo to take back.
        """
        program = self._systems.env.program
        edit = self._compile(
            lambda context: compile_edit(program, context, texts, settings, review, compiler)
        )
        return self._link(edit, entry)

    def install_opening(
        self, texts: Sequence[Source | Library], settings: Sequence[VariableSetting] = ()
    ) -> ApplyEditTask:
        """Installs texts that a world opens with, which an earlier world may have compiled."""
        edit, classes = self._compile(
            lambda context: self._opening.compile(context, texts, settings)
        )
        return self._link(edit, None, classes)

    def _link(
        self,
        edit: Edit,
        entry: EditRecord | None,
        classes: Mapping[str, ResolvedClass] | None = None,
    ) -> ApplyEditTask:
        systems, env, failures = self._systems, self._systems.env, self._systems[FailureTracker]
        if self.effect_filter:
            edit.effects = [*filter(self.effect_filter, edit.effects)]
        if entry is not None:
            undo_log.record_edit(env, entry, edit)
            systems[EditHistory].note_growth(entry)
        systems[EditHistory].files.update({each.path: each for each in edit.files})
        systems[BudgetEnforcer].reset_overruns(edit.redefined)
        linked = env.linker.link(edit, classes)
        for instance in linked.gained_main:
            env.flow_table.start_main(instance)
        failures.restart_where(lambda failed: not edit.redefined.isdisjoint(failed.fixes))
        return ApplyEditTask(env, failures, edit.effects, linked.initialisers, linked.removed)

    def _compile(self, attempt: "Callable[[WorldCompileContext], T]") -> T:
        context = WorldCompileContext(self._systems)
        while True:  # It starts again after installing each plug-in's library that is included.
            try:
                return attempt(context)
            except LibraryNeeded as needed:
                self.install_library(needed.library)

    def install_library(self, library: IncludableLibrary) -> None:
        """Installs a library apart from the edit that includes it, so that no undo removes it."""
        self.natives.update(library.topic.entries)
        with compiling():
            items = library.parse()
        effect_filter, self.effect_filter = self.effect_filter, None
        try:
            self.install([items])
        finally:
            self.effect_filter = effect_filter
        self._systems.env.program.included[library.path] = True


class WorldCompileContext:
    """This context gives the compiler a world's files, libraries, instances and natives."""

    def __init__(self, systems: SubsystemRegistry) -> None:
        self._systems = systems
        self.content = systems[ContentStore]
        self.natives = systems[Installer].natives

    def read_include(self, node: tree.Include) -> Source:
        """Returns an included text. A world's own file hides a plug-in's library of that name."""
        includer = node.span.source
        if includer.library and (library := self._find_library(node.file)):
            return self.library_source(library)
        try:
            return self.content.read_include(node.file, includer)
        except Fault as fault:
            if library := self._find_library(node.file):
                return self.library_source(library)
            raise CompileError(node.span, str(fault)) from None

    def _find_library(self, file: str) -> IncludableLibrary | None:
        name = file.removesuffix(".ors")
        return self._systems[Installer].find_library(name) if name != file else None

    def library_source(self, library: IncludableLibrary) -> Source:
        if library.path not in self._systems.env.program.included:
            raise LibraryNeeded(library)
        return library.full_source()

    def instance_status(self, instance: str) -> InstanceStatus:
        return instance_status(self._systems.env.state, instance)

    def find_native(self, name: str) -> NativeEntry:
        return self.natives[name]
