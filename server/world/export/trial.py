"""This module loads an export in an isolated scratch world, to find the definitions that fail."""

from collections.abc import Iterator

from oris.protocol.events import Failure
from oris.server.interp import FUEL
from oris.server.interp.check import definitions
from oris.server.interp.check.program import Program, Variable, full_name
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.compiler import compiling
from oris.server.interp.edit import RunCode
from oris.server.interp.syntax.diagnostics import CompileError, whole_span
from oris.server.interp.vm.code import ENGINE_SOURCE, Fault, Native, Source
from oris.server.interp.vm.flow import Flow
from oris.server.runtime.background_jobs import Work
from oris.server.runtime.binding import PythonNative
from oris.server.runtime.content import ContentStore
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.external import BUNDLED, MISSING
from oris.server.runtime.history import EditHistory
from oris.server.runtime.plugin_libraries import library_names
from oris.server.world.edits.dependencies import DefinitionId, DependencyGraph, reachable
from oris.server.world.export.files import data_files
from oris.server.world.export.texts import ExportContents
from oris.server.world.journal import FileOnlySource
from oris.server.world.loading.loader import PLUGIN_SOURCE_NAME, load_library
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import schedule_flows

_MAX_TURN = 100_000_000  # Micro-instructions, unless a server's budget allows more.
_CALLBACKS = ("onRunEnd", "onCycleEnd")  # These run even in a world with no instances.
_NOT_TRIED = "a trial calls no plug-in"
# A failure carries only its message, so these phrases identify the ones that a budget caused.
_SPENT_BUDGETS = ("giving up its turn", "work for one turn", "out of memory", "one value may take")


def _trial_source(live: ContentStore) -> FileOnlySource:
    """Returns a source of only the files that the export will have, and the bundled ones."""
    files = {name: data for name, data in data_files(live).items() if data is not None}
    for name, digest in live.hashes.items():
        if name.startswith(f"{BUNDLED}/"):
            files[name] = live.blobs[digest]
    return FileOnlySource(lambda name: files.get(name, MISSING))


def refused_definitions(program: Program) -> set[DefinitionId]:
    """Returns the definitions that a stored world holds, but the language no longer accepts."""
    refused = set()
    with compiling():
        for each in program.definitions():
            try:
                if isinstance(each, Variable):
                    definitions.initialiser_routine(program, each)
                elif not each.in_library:
                    definitions.function_routine(program, each)
            except CompileError:
                refused.add(DefinitionId.of(each))
    return refused


def failing_definitions(
    systems: Subsystems, texts: dict[str, str], contents: ExportContents
) -> Work[set[DefinitionId]]:
    """Returns the globals whose initialisers fail, and the callbacks that lack an instance.

    A failure that only the trial causes, by its budgets or its lack of plug-ins, is not counted.
    Such a definition is "untried", and the failures of those that use it are not counted either.
    Raises `CodeError` if the texts are refused.
    """
    graph, _, variables, settings = contents
    callbacks = [
        name
        for name in (DefinitionId(("", each), is_function=True) for each in _CALLBACKS)
        if any(map(graph.names_instance, reachable([name], graph.used_by)))
    ]
    by_name = {full_name(name.key): name for name in (*map(DefinitionId.of, variables), *callbacks)}
    failures = yield from _failures(systems, texts, settings, [name.key[1] for name in callbacks])
    graph = DependencyGraph(systems.env.program)  # An edit may have come meanwhile.
    budgeted = _budgeted(systems.env, systems.history, graph)
    failing, untried = set[DefinitionId](), set[DefinitionId]()
    for failure in failures:
        if failure.stack and (name := by_name.get(failure.stack[-1].function)):
            is_over_budget = any(each in failure.message for each in _SPENT_BUDGETS)
            was_unlimited = is_over_budget and budgeted.isdisjoint(reachable([name], graph.used_by))
            is_untried = was_unlimited or failure.message == _NOT_TRIED
            (untried if is_untried else failing).add(name)
    return {name for name in failing if untried.isdisjoint(reachable([name], graph.used_by))}


def _budgeted(env: Environment, history: EditHistory, graph: DependencyGraph) -> set[DefinitionId]:
    """Returns the definitions that came after loading, and so have only run under budgets."""
    if not env.state.limits.has_quotas():
        return set()
    edits = history.entries
    changed = {name for edit in edits if not (edit.undone or edit.undoes) for name in edit.changed}
    return {
        name
        for name, each in graph.definitions.items()
        if full_name(name.key) in changed or not each.node.span.source.trusted
    }


def _failures(
    systems: Subsystems, texts: dict[str, str], settings: dict[str, str], callbacks: list[str]
) -> Work[list[Failure]]:
    """Loads the texts in a scratch world, calls the callbacks, and returns the run-time errors."""
    scratch = _scratch_like(systems)
    yield
    sources = [Source(name, text, name) for name, text in texts.items()]
    span = whole_span(Source("--set", ""))
    given = [VariableSetting(name, text, span) for name, text in settings.items()]
    task = scratch.installer.install(sources, given)
    codes = filter(None, map(scratch.env.linker.function, callbacks))
    # The task takes its effects from the end, so the callbacks run last.
    task.effects[:0] = [RunCode(code, whole_span(ENGINE_SOURCE)) for code in codes]
    failures = task.failures = []
    program, refusals = scratch.env.program, dict[Native, Native]()
    for function in program.definitions():
        compiled = program.compiled.get(function.key)
        if compiled and compiled.code.native and _is_plugin(function.node.span.source):
            refusals[compiled.code.native] = PythonNative(_refuse_call)
    scratch.env.linker.replace_natives(refusals)
    schedule_flows(scratch.env, _each_with_a_whole_turn(task))
    while scratch.env.scheduler.run(FUEL) <= 0:  # The fuel has run out before the work.
        yield
    return failures


def _each_with_a_whole_turn(task: ApplyEditTask) -> Iterator[Flow]:
    """Yields an edit's flows with a fresh turn for each.

    The flows of one edit share a turn's limit, but these may have come in many edits.
    """
    while flow := task.next_flow():
        task.flow = flow
        task.env.scheduler.meter.begin_task()
        yield flow


def _scratch_like(live: Subsystems) -> Subsystems:
    """Returns an empty world with the live one's library, space, step and limits."""
    env, plane = live.env, live.env.space.plane
    scratch = Subsystems(live.setup.seed, _trial_source(live.content), live.plugins)
    load_library(scratch, live.setup.default_addons)
    scratch.env.clock.set_step(env.clock.step)
    scratch.env.space.set_plane(plane.width, plane.height, plane.wrap)
    limits, own = scratch.env.state.limits, env.state.limits
    limits.turn = max(_MAX_TURN, own.turn if own.has_quotas() else 0)
    limits.heap_bytes, limits.allocation = own.heap_bytes, own.allocation
    limits.share = own.share  # As on a server, a bug in a native then fails only its flow.
    # The models have been decoded once already.
    scratch.content.assets = dict(live.content.assets)
    scratch.content.blobs = dict(live.content.blobs)
    return scratch


def _is_plugin(source: Source) -> bool:
    return bool(library_names([source.path])) or source.name == PLUGIN_SOURCE_NAME


def _refuse_call(*arguments: object) -> None:
    raise Fault(_NOT_TRIED)
