"""This module exports a world's current definitions as source files that load again.

Definitions that a new world could not load, such as those that name an instance, are "set aside":
they are written as comments in a file of their own.
"""

from contextlib import suppress

from oris.protocol.errors import CodeError
from oris.protocol.exports import DESCRIPTION_FILE
from oris.server.interp.check.program import is_instance_key
from oris.server.runtime.background_jobs import Work
from oris.server.world.edits.definitions import is_global_variable
from oris.server.world.edits.dependencies import DefinitionId, DependencyGraph, reachable
from oris.server.world.export.libraries import LibraryDiff
from oris.server.world.export.order import InitOrder
from oris.server.world.export.texts import ExportContents, set_aside_texts, source_texts
from oris.server.world.export.trial import failing_definitions, refused_definitions
from oris.server.world.export.world_xml import settings_of, write_world_xml
from oris.server.world.subsystems import Subsystems


def export_sources(systems: Subsystems) -> Work[dict[str, str]]:
    """Returns each file's text by its name. The world may change wherever this job yields.

    If the export does not compile, it is tried without the stored definitions that this version's
    compiler rejects, and then with the libraries' code written out in place of `include` lines.
    """
    with suppress(CodeError):
        return (yield from _export_with_trials(systems, set(), as_includes=True))
    refused = refused_definitions(systems.env.program)
    with suppress(CodeError):
        return (yield from _export_with_trials(systems, refused, as_includes=True))
    # Users have changed a library so that its file no longer fits the rest.
    return (yield from _export_with_trials(systems, refused, as_includes=False))


def _export_with_trials(
    systems: Subsystems, excluded: set[DefinitionId], as_includes: bool
) -> Work[dict[str, str]]:
    """Exports, loads the result in a scratch world, and sets aside what fails, until nothing does.

    An initialiser may need an instance in ways that only running it shows.
    """
    while True:
        yield
        contents, sources, others = _export_once(systems, excluded, as_includes)
        failing = yield from failing_definitions(systems, sources, contents)
        if not (failing := failing & contents.members.keys()):
            return sources | others
        excluded = excluded | failing


def _export_once(
    systems: Subsystems, excluded: set[DefinitionId], as_includes: bool
) -> tuple[ExportContents, dict[str, str], dict[str, str]]:
    """Returns what a new world is to load, the source files that hold it, and the other files."""
    env, history, setup = systems.env, systems.history, systems.setup
    libraries = LibraryDiff(env.program, history.files, setup.default_addons, as_includes)
    graph = DependencyGraph(env.program)
    order = InitOrder(graph, history)
    own = {name: each for name, each in graph.definitions.items() if libraries.is_own(each)}
    dependents = graph.dependents(graph.needed_by)
    unloadable = [name for name in own if is_instance_key(name.key[0]) or name in excluded]
    # The world's own dependents are set aside too. A library's load unchanged from the library.
    aside = reachable(unloadable, lambda name: dependents[name] & own.keys())
    members = {name: each for name, each in own.items() if name not in aside}
    # A library's global is written again if it needs one of the world's own, which load after it.
    variables = order.sorted(
        each
        for name, each in graph.definitions.items()
        if is_global_variable(each)
        if name in members or (name not in own and members.keys() & order.needs(name))
    )
    settings = settings_of(env, aside, order.circular(variables))
    contents = ExportContents(graph, members, variables, settings)
    sources, others = source_texts(env.program, history.stamp(), libraries, contents), {}
    if xml := write_world_xml(env, setup, list(sources), settings):
        others[DESCRIPTION_FILE] = xml
    if set_aside := [each for name, each in own.items() if name in aside]:
        others |= set_aside_texts(history.stamp(), set_aside, order)
    return contents, sources, others
