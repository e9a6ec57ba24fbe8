"""This module compiles the definitions of a stored world as it is loaded."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from oris.server.interp.check import hierarchy
from oris.server.interp.check.declarations import declare
from oris.server.interp.check.program import Function, Key, Program, Variable, full_name
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.compiler import Compiler, compiling
from oris.server.interp.edit import Edit
from oris.server.interp.preprocessor import CompileContext
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import Type


def restore_types(
    program: Program, items: list[tree.Item], bases: Mapping[str, Sequence[str]]
) -> None:
    """Declares the stored classes and enums.

    Bases are given by key, because another class may since have taken a base's name.
    """
    with compiling():
        declare(program, items)
        classes = program.classes
        for key, its_bases in bases.items():
            classes[key] = replace(classes[key], bases=tuple(its_bases))
        hierarchy.linearise(program, set(bases))


def restore_members(
    program: Program, context: CompileContext, items: list[tree.Item], types: Mapping[Key, Type]
) -> Edit:
    """Compiles stored functions and variables. `types` has each `def`'s type as first inferred."""
    with compiling():
        return _RestoreCompiler(program, context, items, types).compile()


class _RestoreCompiler(Compiler):
    """This compiler withdraws a definition that no longer checks, so that its world still opens."""

    def __init__(
        self,
        program: Program,
        context: CompileContext,
        items: list[tree.Item],
        types: Mapping[Key, Type],
    ) -> None:
        super().__init__(program, context, items)
        self.types = types
        self.stale_builders.update(program.classes)
        self.edit.earlier_enums = dict.fromkeys(program.enums)

    def infer_type(self, variable: Variable) -> Type:
        return self.types[variable.key]

    def apply_settings(self, settings: Sequence[VariableSetting]) -> None:
        """Does nothing, so that no stored setting is dropped as its variable is declared again."""

    def recompile(self, definition: Function | Variable) -> Code:
        try:
            return super().recompile(definition)
        except CompileError as error:
            if self.context.instance_status(definition.owner) != "deleted":
                name = full_name(definition.key)
                self.edit.notes.append(f"{error.span}: '{name}' is withdrawn: {error}")
        if isinstance(definition, Function):
            prototype = replace(definition.node, body=None, native=None)
            return super().recompile(replace(definition, node=prototype))
        declarator = replace(definition.node.variable, initialiser=None)
        emptied = replace(definition, node=replace(definition.node, variable=declarator))
        self.program.variables[definition.owner][definition.name] = emptied
        return super().recompile(emptied)
