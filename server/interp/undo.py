"""This module compiles an undo, the only edit that can remove a class, a base or an enum value."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from oris.server.interp.check import hierarchy
from oris.server.interp.check.declarations import DeclarationChanges, declare
from oris.server.interp.check.program import (
    Enum,
    Function,
    Key,
    Program,
    Variable,
    demangle,
    full_name,
)
from oris.server.interp.compiler import BUILDER, Compiler
from oris.server.interp.preprocessor import CompileContext
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.types import Type


@dataclass
class UndoTarget:
    """An undo target is what an undo restores besides the definitions in its text.

    `bases` has each class's earlier bases, and `enums` each enum's earlier values. None marks a
    type to remove.
    """

    bases: Mapping[str, tuple[str, ...] | None]
    enums: Mapping[str, tuple[str, ...] | None]
    kept: Container[str]  # The full names of variables that keep their values and settings.
    reset: Container[str]  # The full names of those to reset, even if they have no initialiser.


def named_types(type: Type) -> set[str]:
    """Returns the names of the classes and enums that a type is made of."""
    if type.is_container:
        return named_types(type.element) | (named_types(type.key) if type.kind == "map" else set())
    return {type.name} if type.kind in ("class", "enum") else set()


def _declared_types(definition: Function | Variable) -> list[Type]:
    if isinstance(definition, Variable):
        return [definition.type]
    parameters, result = definition.signature
    return [*filter(None, [definition.receiver]), result, *parameters]


class UndoCompiler(Compiler):
    """An undo compiler also restores and removes types, as its target says."""

    def __init__(
        self, target: UndoTarget, program: Program, context: CompileContext, items: list[tree.Item]
    ) -> None:
        super().__init__(program, context, items)
        self.target = target

    def declare(self) -> DeclarationChanges:
        """Restores types before the members that need them, and removes types last."""
        restored = self._restore_types()
        changes = super().declare()
        changes.classes |= restored
        self._remove_types(changes)
        # Any code may depend on a type, so all of it is checked again.
        changes.rebased |= bool(self.target.bases or self.target.enums)
        return changes

    def needs_reset(self, key: Key) -> bool:
        old, new = self.changes.variables[key], self.program.variable(key)
        if old and new and old.member == new.member and full_name(key) in self.target.kept:
            return False
        return full_name(key) in self.target.reset or super().needs_reset(key)

    def _restore_types(self) -> set[str]:
        program = self.program
        bases = {key: each for key, each in self.target.bases.items() if each is not None}
        enums = {name: each for name, each in self.target.enums.items() if each is not None}
        absent = [key for key in bases if key not in program.classes]
        lines = [f"class {key} {{ }}" for key in absent]
        lines += [f"enum {name} {{ {', '.join(values)} }}" for name, values in enums.items()]
        declare(program, parse_items(Source("<restored types>", "\n".join(lines))))
        for name, values in enums.items():
            program.enums[name] = Enum(values, program.enums[name].node)
        classes = program.classes
        for key, its_bases in bases.items():
            missing = [base for base in its_bases if base not in classes]
            if missing and key in absent:
                message = f"{key} cannot come back without its base {missing[0]}"
                raise CompileError(classes[key].node.span, message)
            present = tuple(base for base in its_bases if base in classes)
            classes[key] = replace(classes[key], bases=present or ("Object",))
        hierarchy.linearise(program, set(bases))
        return set(bases)

    def _remove_types(self, changes: DeclarationChanges) -> None:
        program, target = self.program, self.target
        removed = {name for name, each in {**target.bases, **target.enums}.items() if each is None}
        for name in removed:
            if name in target.enums:
                program.enums.pop(name, None)
            else:
                program.classes.pop(name, None)
            program.compiled.pop((name, BUILDER), None)
        for owner in [each for each in program.functions if each.partition(".")[0] in removed]:
            for function in program.functions.pop(owner).values():
                changes.functions.setdefault(function.key, function)
        for owner in [each for each in program.variables if each.partition(".")[0] in removed]:
            for variable in program.variables.pop(owner).values():
                changes.variables.setdefault(variable.key, variable)
        for owner in [each for each in program.unlinked if each.partition(".")[0] in removed]:
            del program.unlinked[owner]
        self._require_unused(removed)

    def _require_unused(self, removed: set[str]) -> None:
        """Refuses the undo if a declaration still needs a removed type.

        Bodies are checked again later, but a declaration is never resolved a second time.
        """
        program = self.program
        users: list[tuple[str, tree.Node, set[str]]] = [
            (f"class {demangle(key)}", each.node, set(each.bases))
            for key, each in program.classes.items()
        ]
        for each in program.definitions():
            named = {name for type in _declared_types(each) for name in named_types(type)}
            users.append((f"'{full_name(each.key)}'", each.node, named))
        for user, node, named in users:
            if needed := sorted(named & removed):
                raise CompileError(node.span, f"this edit would break {user}: it needs {needed[0]}")
