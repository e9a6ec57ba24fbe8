"""This module finds the functions that a call may reach, for analyses of the whole program."""

from collections.abc import Iterator, Mapping

from msgspec.structs import astuple

from oris.server.interp.check import definitions, synthetic, typed
from oris.server.interp.check.numbering import Selector
from oris.server.interp.check.program import Function, Key, Program, demangle, is_instance_key
from oris.server.interp.vm import opcodes as op

Node = typed.Expression | typed.Statement


def children(node: Node) -> Iterator[Node]:
    """Yields a node's children in the order of its fields, without the body of a `start`."""
    pending = [*reversed(astuple(node))]
    while pending:
        part = pending.pop()
        if isinstance(part, typed.Expression | typed.Statement):
            yield part
        elif isinstance(part, tuple):
            pending += reversed(part)


def descendants(root: Node) -> Iterator[Node]:
    """Yields a node and all below it, the bodies of `start` blocks included."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += [node.routine.body] if isinstance(node, typed.Start) else children(node)


def native_name(function: Function) -> str:
    """Returns a native's registered name, such as "flow.sleep", or "" for any other function."""
    native = function.node.native
    return str(native.value) if native is not None and function.in_library else ""


class CallGraph:
    """A call graph resolves calls by class hierarchy analysis, and caches the callees' trees."""

    def __init__(self, program: Program) -> None:
        self.program = program
        functions = [each for each in program.definitions() if isinstance(each, Function)]
        self.user_functions = [each for each in functions if not each.node.span.source.library]
        self._routines: dict[Key, typed.Routine] = {}
        self._builders: dict[str, typed.Routine] = {}

    def routine(self, function: Function) -> typed.Routine:
        if function.key not in self._routines:
            self._routines[function.key] = definitions.function_routine(self.program, function)[0]
        return self._routines[function.key]

    def builder(self, class_key: str, presets: Mapping[str, str] | None) -> typed.Routine:
        """Returns the routine that `new` runs. `presets` are texts that replace initialisers."""
        if presets is not None:
            return synthetic.builder(self.program, class_key, presets)
        if class_key not in self._builders:
            self._builders[class_key] = synthetic.builder(self.program, class_key)
        return self._builders[class_key]

    def callees(self, call: typed.Call, exact_class: str = "") -> list[Function]:
        """Returns the functions that a call may reach. The call must be no `new` or `delete`.

        `exact_class` is the receiver's class, where that is known.
        """
        program, numbers = self.program, self.program.numbers
        if call.opcode == op.CALL:
            target = program.function(program.slot_target(numbers.slot.items[call.number]))
            return [target] if target else []
        if call.opcode == op.CALL_BASE:
            layout, number = numbers.base_call.items[call.number]
            return self.methods([numbers.layout.items[layout]], numbers.selector.items[number])
        static_class = call.arguments[0].type.name
        classes = [exact_class] if exact_class else program.descendants({static_class})
        selector = numbers.selector.items[call.number]
        own = [each for each in self.user_functions if is_instance_key(each.owner)]
        return self.methods(classes, selector) + [each for each in own if each.selector == selector]

    def methods(self, classes: list[str], selector: Selector) -> list[Function]:
        """Returns the method that each of these classes has. The program's hide the library's."""
        found = {}
        for key in classes:
            candidates = [
                each
                for owner in self.program.owners(key)
                for each in self.program.functions.get(owner, {}).values()
                if each.selector == selector
            ]
            if candidates:
                nearest = min(candidates, key=lambda each: each.in_library)
                found[nearest.key] = nearest
        return [*found.values()]

    def methods_named(self, *names: str) -> list[Function]:
        """Returns the methods with those names, of any class or instance, that are not natives."""
        return [
            each
            for table in self.program.functions.values()
            for each in table.values()
            if each.receiver and demangle(each.name) in names and not native_name(each)
        ]

    def class_made_by(self, new: typed.Call) -> str:
        numbers = self.program.numbers
        layout, _ = numbers.base_call.items[new.number]
        return numbers.layout.items[layout]
