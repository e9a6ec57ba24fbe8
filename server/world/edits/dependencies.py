"""This module builds the dependency graph of a program's definitions, for undo and export."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, Self, TypeVar

from oris.server.interp.check.program import (
    CompiledCode,
    Function,
    Key,
    Program,
    Variable,
    demangle,
    is_instance_key,
)

T = TypeVar("T")


class DefinitionId(NamedTuple):
    """A definition's id is its key and its kind, as a function and a variable may share a key."""

    key: Key  # The owner and the name.
    is_function: bool

    @classmethod
    def of(cls, definition: Function | Variable) -> Self:
        return cls(definition.key, isinstance(definition, Function))


def reachable(starts: Iterable[T], following: Callable[[T], Iterable[T]]) -> set[T]:
    """Returns every node of a graph that can be reached from the starts, which are included."""
    found = set(starts)
    pending = list(found)
    while pending:
        for each in following(pending.pop()):
            if each not in found:
                found.add(each)
                pending.append(each)
    return found


class DependencyGraph:
    """The dependency graph says which definitions each definition uses, at one moment."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.definitions = {DefinitionId.of(each): each for each in program.definitions()}
        self.used_by = cache(self._used_by)
        self._methods: dict[str, list[Function]] = {}  # The program's own, by name.
        for each in self.definitions.values():
            if isinstance(each, Function) and each.receiver and not each.in_library:
                self._methods.setdefault(each.name, []).append(each)

    def _compiled(self, name: DefinitionId) -> CompiledCode | None:
        """Returns a definition's compiled form. The definitions of a deleted instance have none."""
        program = self._program
        return (program.compiled if name.is_function else program.initialisers).get(name.key)

    def _instantiated_by(self, compiled: CompiledCode) -> list[str]:
        """Returns the classes that the code makes instances of, with their bases."""
        return [each.removesuffix("::new") for each in compiled.mentions if each.endswith("::new")]

    def names_instance(self, name: DefinitionId) -> bool:
        """Returns whether a definition names a particular instance, such as `Sheep.1`."""
        compiled = self._compiled(name)
        return compiled is not None and any(map(is_instance_key, compiled.mentions))

    def needed_by(self, name: DefinitionId) -> set[DefinitionId]:
        """Returns the definitions that a definition names, and the constructors that it runs."""
        if (compiled := self._compiled(name)) is None:
            return set()
        constructors = {(key, "new") for key in self._instantiated_by(compiled)}
        names = {DefinitionId(key, True) for key in {*compiled.functions_used, *constructors}}
        names |= {DefinitionId(key, is_function=False) for key in compiled.variables_used}
        return {each for each in names if each in self.definitions}

    def _used_by(self, name: DefinitionId) -> set[DefinitionId]:
        """Returns all that a definition may use as it runs.

        That is `needed_by`, the overrides that its calls may reach, and the attributes of the
        instances that it makes, whose initialisers then run.
        """
        program, used = self._program, self.needed_by(name)
        for (owner, called), is_function in list(used):
            if is_function and owner in program.classes and demangle(called) != "new":
                overrides = self._methods.get(demangle(called), ())
                used.update(DefinitionId.of(m) for m in overrides if self._may_override(m, owner))
        if compiled := self._compiled(name):
            for key in self._instantiated_by(compiled):
                variables = program.variables.get(key, {}).values()
                used.update(DefinitionId.of(each) for each in variables if not each.is_global)
        return used

    def _may_override(self, method: Function, class_key: str) -> bool:
        """Returns whether an instance could have both that class and the method's owner."""
        program = self._program
        subclasses = (method.owner, *program.descendants({method.owner}))
        return any(class_key in program.owners(each) for each in subclasses)

    def dependents(
        self, uses: Callable[[DefinitionId], set[DefinitionId]]
    ) -> dict[DefinitionId, set[DefinitionId]]:
        """Returns, for each definition, those outside the library that use it.

        `uses` gives the edges to reverse: `needed_by` or `used_by`.
        """
        found: dict[DefinitionId, set[DefinitionId]] = {name: set() for name in self.definitions}
        for name, definition in self.definitions.items():
            if not definition.node.span.source.library:
                for used in uses(name):
                    found[used].add(name)
        return found
