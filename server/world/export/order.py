"""This module sorts an export's globals topologically, so that each initialiser can run."""

from collections.abc import Iterable
from functools import cache

from oris.server.interp.check.program import Variable
from oris.server.runtime.history import EditHistory
from oris.server.world.edits.definitions import is_global_variable
from oris.server.world.edits.dependencies import DefinitionId, DependencyGraph, reachable


class InitOrder:
    """The initialisation order is that of definition, but each global follows those it needs."""

    def __init__(self, graph: DependencyGraph, history: EditHistory) -> None:
        self._graph = graph
        self._edits = {  # Each source has the number of the edit that brought it.
            source: entry.number
            for entry in history.entries
            for source in (*entry.sources, *entry.extra_sources)
        }
        self.needs = cache(self._needs)

    def _edit_number(self, name: DefinitionId) -> int:
        """Returns the number of the edit that wrote a definition, or 0 if the history has none."""
        return self._edits.get(self._graph.definitions[name].node.span.source, 0)

    def _is_global(self, name: DefinitionId) -> bool:
        return is_global_variable(self._graph.definitions[name])

    def _read_by(self, name: DefinitionId, last_edit: float) -> set[DefinitionId]:
        """Returns the globals that an initialiser reads, through code no newer than that edit."""

        def following(each: DefinitionId) -> set[DefinitionId]:
            is_open = not self._is_global(each) and self._edit_number(each) <= last_edit
            return self._graph.used_by(each) if is_open else set()

        return set(filter(self._is_global, reachable(self._graph.used_by(name), following)))

    def _needs(self, name: DefinitionId) -> set[DefinitionId]:
        """Returns the globals that must be initialised first.

        A global that is defined later in the same text is not among them, since this initialiser
        has always run before it.
        """
        definitions, edit_number = self._graph.definitions, self._edit_number(name)
        span = definitions[name].node.span

        def follows(other: DefinitionId) -> bool:
            theirs = definitions[other].node.span
            # An edit's initialiser may have read the value of the very global that it replaced.
            return theirs.source is span.source and (theirs.start > span.start or other == name)

        later = {each for each in self._read_by(name, edit_number) if follows(each)}
        return self._read_by(name, float("inf")) - (later - {name} if edit_number else later)

    def sorted(self, variables: Iterable[Variable]) -> list[Variable]:
        """Sorts the variables by a depth-first search, which keeps a stack of its own in `path`."""
        waiting = {DefinitionId.of(each): each for each in _in_source_order([*variables])}
        ranks = {name: rank for rank, name in enumerate(waiting)}
        ordered = []
        for root in ranks:
            path = [waiting.pop(root)] if root in waiting else []
            while path:
                if needed := self.needs(DefinitionId.of(path[-1])) & waiting.keys():
                    path.append(waiting.pop(min(needed, key=ranks.__getitem__)))
                else:
                    ordered.append(path.pop())
        return ordered

    def circular(self, ordered: list[Variable]) -> list[Variable]:
        """Returns the globals that need their own value, which no order can give them."""
        pending, late = set(map(DefinitionId.of, ordered)), set[DefinitionId]()
        for name in map(DefinitionId.of, ordered):
            if not pending.isdisjoint(self.needs(name)):
                late.add(name)
            pending.remove(name)
        suspects = reachable(late, self.needs)
        cyclic = {name for name in suspects if name in reachable(self.needs(name), self.needs)}
        return [each for each in ordered if DefinitionId.of(each) in cyclic]


def _in_source_order(variables: list[Variable]) -> list[Variable]:
    """Sorts variables as they were defined.

    The program keeps static attributes by class, so their positions among the globals are found
    from the source.
    """
    ordered = [each for each in variables if not each.owner]
    statics = [each for each in variables if each.owner]
    for static in sorted(statics, key=lambda each: each.node.span.start):
        span = static.node.span
        indices = [at for at, each in enumerate(ordered) if each.node.span.source is span.source]
        following = (at for at in indices if ordered[at].node.span.start > span.start)
        ordered.insert(next(following, indices[-1] + 1 if indices else len(ordered)), static)
    return ordered
