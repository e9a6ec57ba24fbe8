"""This module works out all that a class has, from its own definitions and those of its ancestors.

The result has nothing of any world in it. The linker gives it to a world's layout.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from oris.server.interp.check.calls import builder_selector
from oris.server.interp.check.numbering import Selector, Signature
from oris.server.interp.check.program import Key, Program
from oris.server.interp.compiler import BUILDER
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import VOID


class ResolvedClass(NamedTuple):
    """A resolved class has its inherited members as well as its own. Nothing may change it."""

    methods: Mapping[int, Code]  # By selector. Its builder is one.
    table: list[Code | None]  # The same, as `method_table` gives it.
    destructors: list[int]  # As `destructors_among` gives them.
    members: list[int]  # The numbers of its attributes.


class _Methods(NamedTuple):
    """These are the methods that one class defines, by selector."""

    library: dict[int, Code]
    program: dict[int, Code]


class ClassResolver:
    """A class resolver resolves one program's classes, and numbers the symbols that those need."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._defined: dict[str, _Methods] = {}  # This is a cache, by class.

    def forget(self, recompiled: Iterable[Key]) -> None:
        for owner, _ in recompiled:
            self._defined.pop(owner, None)

    def resolve(self, classes: Iterable[str]) -> dict[str, ResolvedClass]:
        """Resolves those that the program has, in its order."""
        return {key: self._resolve(key) for key in self._program.classes.in_order(classes)}

    def _resolve(self, key: str) -> ResolvedClass:
        program, numbers, owners = self._program, self._program.numbers, self._program.owners(key)
        numbers.layout(key)  # This gives a new class its number.
        methods = self.methods_from(owners)
        builder = numbers.selector(builder_selector(program, key))
        methods[builder] = program.compiled[key, BUILDER].code
        members = dict.fromkeys(numbers.member(each.member) for each in program.attributes(key))
        destructors = self.destructors_among(methods, owners)
        return ResolvedClass(methods, method_table(methods), destructors, [*members])

    def methods_from(self, ancestors: tuple[str, ...]) -> dict[int, Code]:
        """Returns methods by selector. Any of the program's hides the library's."""
        defined = [*map(self._defined_by, reversed(ancestors))]
        methods: dict[int, Code] = {}
        for each in defined:
            methods |= each.library
        for each in defined:
            methods |= each.program
        return methods

    def _defined_by(self, class_key: str) -> _Methods:
        if class_key not in self._defined:
            program = self._program
            defined = self._defined[class_key] = _Methods({}, {})
            for method in program.functions.get(class_key, {}).values():
                table = defined.library if method.in_library else defined.program
                table[program.numbers.selector(method.selector)] = program.compiled[method.key].code
        return self._defined[class_key]

    def destructors_among(self, methods: Collection[int], owners: tuple[str, ...]) -> list[int]:
        """Returns the selectors of the owners' destructors, in the order in which they run.

        Among `owners`, "instance" stands for the destructor that a single instance has as its own.
        """
        program = self._program
        selectors = [
            program.numbers.selector(Selector(f"{owner}::delete", Signature((), VOID)))
            for owner in owners
            if owner == "instance" or program.find_functions((owner,), "delete", False)
        ]
        return [selector for selector in selectors if selector in methods]


def method_table(methods: Mapping[int, Code]) -> list[Code | None]:
    """Returns a list that has each method at its selector."""
    table: list[Code | None] = [None] * (max(methods) + 1)
    for selector, code in methods.items():
        table[selector] = code
    return table
