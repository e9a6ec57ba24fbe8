"""The order in which an export's globals are initialised."""

from functools import cache

from oris.server.interp.check.program import Variable
from oris.server.interp.vm.code import Source
from oris.server.runtime.history import EditHistory
from oris.server.world.edits.dependencies import (
    DefinitionId,
    DependencyGraph,
    definition_id,
    reachable,
)


class InitOrder:
    """Globals come as they were first defined, but each after those that it now needs."""

    def __init__(self, graph: DependencyGraph, history: EditHistory) -> None:
        self._graph = graph
        self._edits = {
            source: entry.number
            for entry in history.entries
            for source in (*entry.sources, *entry.extra_sources)
        }
        self.needs = cache(self._needs)

    def _age(self, name: DefinitionId) -> int:
        """The number of the edit that wrote it, or 0 if that was before any in the history."""
        return self._edits.get(self._graph.definitions[name].node.span.source, 0)

    def _is_global(self, name: DefinitionId) -> bool:
        definition = self._graph.definitions[name]
        return isinstance(definition, Variable) and definition.is_global

    def _read_by(self, name: DefinitionId, last_edit: float) -> set[DefinitionId]:
        """The globals that an initialiser reaches by code which is no later than that edit."""

        def following(each: DefinitionId) -> set[DefinitionId]:
            is_open = not self._is_global(each) and self._age(each) <= last_edit
            return self._graph.used_by(each) if is_open else set()

        return set(filter(self._is_global, reachable(self._graph.used_by(name), following)))

    def _needs(self, name: DefinitionId) -> set[DefinitionId]:
        """An initialiser that has always run before a global's own must go on doing so."""
        definitions, age = self._graph.definitions, self._age(name)
        span = definitions[name].node.span

        def follows(other: DefinitionId) -> bool:
            its = definitions[other].node.span
            # An edit's initialiser may have read the value of the very global that it replaced.
            return its.source is span.source and (its.start > span.start or other == name)

        later = {each for each in self._read_by(name, age) if follows(each)}
        return self._read_by(name, float("inf")) - (later - {name} if age else later)

    def sorted(self, variables: list[Variable]) -> list[Variable]:
        waiting = {definition_id(each): each for each in _as_defined(variables)}
        ranks = {name: rank for rank, name in enumerate(waiting)}
        ordered = []
        for root in ranks:
            path = [waiting.pop(root)] if root in waiting else []
            while path:
                if needed := self.needs(definition_id(path[-1])) & waiting.keys():
                    path.append(waiting.pop(min(needed, key=ranks.__getitem__)))
                else:
                    ordered.append(path.pop())
        return ordered

    def circular(self, ordered: list[Variable]) -> list[Variable]:
        """Those that need their own value, which no order can give them."""
        unready, late = set(map(definition_id, ordered)), set[DefinitionId]()
        for name in map(definition_id, ordered):
            if not unready.isdisjoint(self.needs(name)):
                late.add(name)
            unready.remove(name)
        suspects = reachable(late, self.needs)
        return [
            each
            for each in ordered
            if (name := definition_id(each)) in suspects
            and name in reachable(self.needs(name), self.needs)
        ]


def _as_defined(variables: list[Variable]) -> list[Variable]:
    """Static attributes are filed by class, so their place among the others is found by text."""
    ordered = [each for each in variables if not each.owner]
    statics = [each for each in variables if each.owner]
    for static in sorted(statics, key=lambda each: each.node.span.start):
        span = static.node.span
        places = _places_from(ordered, span.source)
        following = (at for at in places if ordered[at].node.span.start > span.start)
        ordered.insert(next(following, places[-1] + 1 if places else len(ordered)), static)
    return ordered


def _places_from(variables: list[Variable], source: Source) -> list[int]:
    return [at for at, each in enumerate(variables) if each.node.span.source is source]
