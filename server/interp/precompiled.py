"""This module compiles the standard library once for all the worlds of a process."""

from copy import copy

from oris.server.interp.check.program import Function, Program
from oris.server.interp.compiler import compile_edit, install_native, native_parameters
from oris.server.interp.edit import Edit
from oris.server.interp.preprocessor import CompileContext
from oris.server.interp.syntax import tree
from oris.server.interp.vm.code import Native


class PrecompiledLibrary:
    """A precompiled library is a text that many programs begin with.

    They share its definitions and its bytecode, which hold nothing of any world. Only its natives
    are bound again for each.
    """

    def __init__(self, items: list[tree.Item]) -> None:
        self.items = items
        # The engine numbers a few symbols before any code is compiled, and bytecode depends on
        # those numbers, so they are the key.
        self._compiled: dict[object, tuple[Program, Edit]] = {}

    def load(self, program: Program, context: CompileContext) -> Edit:
        """Enters the library in an empty program, and returns the edit that the linker needs."""
        numbered = tuple(tuple(table.items) for table in program.numbers.tables().values())
        if numbered in self._compiled:
            template, edit = self._compiled[numbered]
            program.copy_from(template)
            for function, name in _natives(program):
                parameters, result = native_parameters(function), function.signature.result
                _rebind(program, function, context.find_native(name, parameters, result)[0])
        else:
            template, edit = Program(), compile_edit(program, context, [self.items])
            template.copy_from(program)
            for function, _ in _natives(template):
                _rebind(template, function, Native())  # A bound one would keep its world alive.
            self._compiled[numbered] = template, edit
        return copy(edit)


def _natives(program: Program) -> list[tuple[Function, str]]:
    """Returns each function that is a native, with the name that it is registered under."""
    functions = (each for table in program.functions.values() for each in table.values())
    return [(each, str(each.node.native.value)) for each in functions if each.node.native]


def _rebind(program: Program, function: Function, native: Native) -> None:
    old = program.compiled[function.key].code
    install_native(program, function, native, old.watched_argument).watched = old.watched
