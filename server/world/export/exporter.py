"""This module exports a world's current definitions as source files that load again.

Definitions that a new world could not load, such as those that name an instance, are "set aside":
they are written as comments in a file of their own.
"""

from contextlib import suppress

from oris.protocol.errors import CodeError
from oris.protocol.exports import DESCRIPTION_FILE
from oris.server.interp.check.program import Variable, is_instance_key
from oris.server.runtime.background_jobs import Work
from oris.server.world.edits.definitions import is_global_variable
from oris.server.world.edits.dependencies import DefinitionId, DependencyGraph, reachable
from oris.server.world.export.libraries import LibraryDiff
from oris.server.world.export.order import InitOrder
from oris.server.world.export.texts import set_aside_texts, source_texts
from oris.server.world.export.trial import failing_definitions, refused_definitions
from oris.server.world.export.world_xml import settings_of, write_world_xml
from oris.server.world.subsystems import Subsystems


def export_sources(systems: Subsystems) -> Work[dict[str, str]]:
    """Returns each file's text by its name. The world may change wherever this job yields."""
    with suppress(CodeError):
        return (yield from _export_with_trials(systems, set(), as_includes=True))
    refused = refused_definitions(systems.env.program)
    with suppress(CodeError):
        return (yield from _export_with_trials(systems, refused, as_includes=True))
    # Users have changed a library so that its file no longer fits the rest.
    return (yield from _export_with_trials(systems, refused, as_includes=False))


def _export_with_trials(
    systems: Subsystems, aside: set[DefinitionId], as_includes: bool
) -> Work[dict[str, str]]:
    """Exports, loads the result in a scratch world, and sets aside what fails, until nothing does.

    An initialiser may need an instance in ways that only running it shows.
    """
    while True:
        yield
        export = _Export(systems, aside, as_includes)
        failing = yield from failing_definitions(
            systems, export.sources, export.settings, export.variables, export.graph
        )
        if not (failing := failing & export.members.keys()):
            return export.texts
        aside = aside | failing


class _Export:
    """An export holds the texts of the world's definitions at one moment."""

    def __init__(self, systems: Subsystems, failing: set[DefinitionId], as_includes: bool) -> None:
        env, libraries = systems.env, LibraryDiff(systems, as_includes)
        self.graph = graph = DependencyGraph(env.program)
        self._order = InitOrder(graph, systems.history)
        self._own = own = {n: e for n, e in graph.definitions.items() if libraries.is_own(e)}
        # Their dependents are set aside too, except the library's, which reverts to its own code.
        dependents = graph.dependents(graph.needed_by)
        unloadable = [name for name in own if is_instance_key(name.key[0]) or name in failing]
        aside = reachable(unloadable, lambda name: dependents[name] & own.keys())
        self.members = {name: each for name, each in own.items() if name not in aside}
        self.variables = self._globals()
        self.settings = settings_of(env, aside, self._order.circular(self.variables))
        members = [*self.members.values()]
        self.sources = source_texts(
            systems, graph, libraries, members, self.variables, self.settings
        )
        self.texts = dict(self.sources)
        if xml := write_world_xml(env, systems.setup, list(self.sources), self.settings):
            self.texts[DESCRIPTION_FILE] = xml
        if aside:
            others = [each for name, each in own.items() if name in aside]
            self.texts |= set_aside_texts(systems.history.stamp(), others, self._order)

    def _globals(self) -> list[Variable]:
        """Returns the globals to write, in order of initialisation.

        A library's global is repeated if it needs one of the world's own, which are defined after
        it.
        """
        exported = self.members.keys()
        variables = [
            each
            for name, each in self.graph.definitions.items()
            if is_global_variable(each)
            if name in exported
            or (name not in self._own and not exported.isdisjoint(self._order.needs(name)))
        ]
        return self._order.sorted(variables)
