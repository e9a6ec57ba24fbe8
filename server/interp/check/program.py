"""This module is the symbol table: a world's current definitions, and how a name finds one.

Every definition has an owner: "" at top level, a class, an instance ("Sheep.3") or a built-in type
("float[]"). The library's names are mangled with `LIBRARY_PREFIX`, so that a program hides them and
never replaces them. The `OPEN_CLASSES` are not mangled, so a program can add members to them.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TypeAlias, TypeVar

from msgspec import Struct

from oris.server.interp.check.numbering import FunctionSlot, Numbering, Selector, Signature
from oris.server.interp.check.tables import Journal, Table
from oris.server.interp.syntax import tree
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import LIBRARY_PREFIX, NONE_TYPE, Type

OPEN_CLASSES = ("Object", "Object2d", "Object3d", "Message", "Avatar")
ANY_OWNER = "*"  # A lookup with this owner depends on every function of its name.
OVERLOAD_SUFFIX = "'"  # The library's overloads are named f, f', f'' and so on. A program has none.

Key: TypeAlias = tuple[str, str]  # An owner and a name.
V = TypeVar("V")


def demangle(name: str) -> str:
    """Returns a name without the marks of the library and of overloads."""
    return name.replace(LIBRARY_PREFIX, "").rstrip(OVERLOAD_SUFFIX)


def full_name(key: Key) -> str:
    """Returns a definition's name as a program would write it, such as "Sheep::main"."""
    owner, name = key
    return demangle(f"{owner}::{name}" if owner else name)


def is_private(name: str) -> bool:
    """Tells whether a mangled name is one that only the library's own code can use."""
    return name.startswith(LIBRARY_PREFIX + "_")


def is_instance_key(owner: str) -> bool:
    return "." in owner


class Class(Struct, frozen=True):
    """A class is the symbol table's entry for one class. Its members have entries of their own."""

    key: str
    bases: tuple[str, ...]
    node: tree.ClassDefinition
    ancestors: tuple[str, ...] = ()  # The class itself, then its bases in C3 order.


class Enum(Struct, frozen=True):
    """An enum is the symbol table's entry for one enum, with the names of its values in order."""

    values: tuple[str, ...]
    node: tree.EnumDefinition


class Function(Struct, frozen=True, dict=True):
    """A function is the symbol table's entry for one function or method."""

    owner: str
    name: str
    receiver: Type | None  # The type of `this`, if it is a method.
    signature: Signature
    node: tree.FunctionDefinition
    defaults: tuple[tree.Expression | None, ...]  # For each parameter. A required one has None.
    prototype: tree.FunctionDefinition | None = None  # The prototype, if it gave the defaults.

    @property
    def key(self) -> Key:
        return self.owner, self.name

    @property
    def in_library(self) -> bool:
        return self.name.startswith(LIBRARY_PREFIX)

    @cached_property
    def selector(self) -> Selector:
        name = demangle(self.name)
        if name in ("new", "delete"):  # Each class's own is called, never an override.
            name = f"{'instance' if is_instance_key(self.owner) else self.owner}::{name}"
        elif is_private(self.name):
            name = self.name
        return Selector(name, self.signature)

    def __str__(self) -> str:
        parameters = ", ".join(
            f"{type} {parameter.name}".rstrip() + (f" = {default.span.text}" if default else "")
            for type, parameter, default in zip(
                self.signature.parameters, self.node.parameters, self.defaults, strict=True
            )
        )
        return f"{self.signature.result} {full_name(self.key).removesuffix('()')}({parameters})"


class Variable(Struct, frozen=True):
    """A variable is the symbol table's entry for one global or attribute."""

    owner: str
    name: str
    type: Type  # This is VOID while a `def`'s type is being inferred.
    node: tree.VariableDefinition

    @property
    def key(self) -> Key:
        return self.owner, self.name

    @property
    def is_global(self) -> bool:
        return self.node.static or not self.owner

    @property
    def member(self) -> tuple[str, Type]:
        """Returns the name and type by which the VM stores the variable.

        Attributes of one name are one attribute, whichever classes declare it.
        """
        if not self.is_global:
            return demangle(self.name), self.type
        return (f"{self.owner}::{self.name}" if self.owner else self.name), self.type


class CompiledCode(Struct, frozen=True):
    """Compiled code is a definition's bytecode, with the dependencies that it was checked on."""

    code: Code
    mentions: frozenset[str]  # Every name that the checker looked up, found or not.
    constructors_called: frozenset[str] = frozenset()  # The classes of its `Base::new` calls.
    # The definitions that `mentions` resolved to.
    functions_used: frozenset[Key] = frozenset()
    variables_used: frozenset[Key] = frozenset()
    lookups: frozenset[Key] = frozenset()  # Each owner in which a name was sought, with the name.


class Program:
    """A program is the symbol table of one world, with the compiled code of its definitions.

    Where a method takes `in_library`, that says whether the name was written in the library's code,
    which never sees a program's definitions.
    """

    def __init__(self) -> None:
        self.numbers = Numbering()
        self.journal = journal = Journal()
        self.classes: Table[str, Class] = Table(journal, _ancestors)
        self.enums: Table[str, Enum] = Table(journal)
        # These two are by owner, and then by name.
        self.functions: Table[str, Table[str, Function]] = Table(journal, _class_of_instance)
        self.variables: Table[str, Table[str, Variable]] = Table(journal, _class_of_instance)
        # This set, indexed by name, has the key of each function, and may have removed ones too.
        self._function_keys: Table[Key, bool] = Table(journal, _name)
        # These have the code of functions and builders, and the code that initialises variables.
        self.compiled: Table[Key, CompiledCode] = Table(journal, _dependencies)
        self.initialisers: Table[Key, CompiledCode] = Table(journal, _dependencies)
        self.settings: Table[Key, str] = Table(journal)  # These texts stand in for initialisers.
        self.natives: Table[str, Key] = Table(journal)  # The function for each registered name.
        self.included: Table[str, bool] = Table(journal)  # The files that are read, as a set.
        # This set has the instances with definitions that no live instance holds. The linker hears
        # when the others go, so only these may have been deleted.
        self.unlinked: Table[str, bool] = Table(journal)

    @contextmanager
    def transaction(self, commit: bool = True) -> Iterator[None]:
        """Rolls the program back if the block raises. Without `commit` it always does."""
        counts = [(each, len(each.items)) for each in self.numbers.tables().values()]
        self.journal.begin()
        committed = False
        try:
            yield
            committed = commit
        finally:
            self.journal.end(committed)
            if not committed:
                for numbers, count in counts:
                    numbers.truncate(count)

    def copy_from(self, other: "Program") -> None:
        """Replaces this program's contents with another's. A write to one leaves the other."""
        self.numbers.copy_from(other.numbers)
        for name, table in vars(self).items():
            if isinstance(table, Table):
                table.copy_from(getattr(other, name))
        self._copy_members(self.functions)
        self._copy_members(self.variables)

    def _copy_members(self, tables: Table[str, Table[str, V]]) -> None:
        for owner, shared in list(tables.items()):
            own: Table[str, V] = Table(self.journal)
            own.copy_from(shared)
            dict.__setitem__(tables, owner, own)  # Its rank and its terms are as they were.

    def members(self, tables: Table[str, Table[str, V]], owner: str) -> Table[str, V]:
        """Returns an owner's table of functions or variables, which it adds if there is none."""
        if owner not in tables:
            tables[owner] = Table(self.journal)
            if is_instance_key(owner):
                self.unlinked[owner] = True
        return tables[owner]

    def add_function(self, function: Function) -> None:
        self.members(self.functions, function.owner)[function.name] = function
        if not function.in_library:
            self._function_keys[function.key] = True

    def has_function_named(self, name: str) -> bool:
        """Tells whether the program, and not the library, defines that name for any owner."""
        return any(map(self.function, self._function_keys.find([name])))

    def remove_instance(self, instance: str) -> None:
        """Drops an instance's definitions."""
        self.remove_instance_code(instance)
        for name in self.functions.get(instance) or ():
            self._function_keys.pop((instance, name), None)
        for table in (self.functions, self.variables, self.unlinked):
            table.pop(instance, None)

    def remove_instance_code(self, instance: str) -> None:
        for table in (self.compiled, self.initialisers):
            for key in table.find([instance]):  # An instance's own code always mentions it.
                if key[0] == instance:
                    del table[key]

    def mentioning(self, name: str) -> list[Key]:
        """Returns the functions, and then the variables, whose code looked that name up."""
        return self.compiled.find([name]) + self.initialisers.find([name])

    def function(self, key: Key) -> Function | None:
        table = self.functions.get(key[0])
        return table.get(key[1]) if table else None

    def slot_target(self, slot: FunctionSlot) -> Key:
        """Returns the key of the function that a slot calls: the program's, or the library's."""
        own = self.function((slot.owner, slot.name))
        if own is not None and own.signature == slot.signature:
            return own.key
        return slot.library_owner, slot.library_name

    def variable(self, key: Key) -> Variable | None:
        table = self.variables.get(key[0])
        return table.get(key[1]) if table else None

    def definitions(self) -> Iterator[Function | Variable]:
        """Yields every variable and function, the library's included."""
        for variables in self.variables.values():
            yield from variables.values()
        for functions in self.functions.values():
            yield from functions.values()

    def class_key(self, name: str, in_library: bool) -> str | None:
        """Returns the key of the class that a name means, in the library's code or a program's."""
        if name in self.classes and (name in OPEN_CLASSES or not in_library):
            return name
        visible = in_library or not name.startswith("_")
        return LIBRARY_PREFIX + name if visible and LIBRARY_PREFIX + name in self.classes else None

    def owners(self, owner: str) -> tuple[str, ...]:
        """Returns the owners to search for a member of a class or an instance, nearest first."""
        if is_instance_key(owner):
            # The destructors of an instance run after an undo has removed its class.
            return owner, *self.owners(owner.partition(".")[0])
        return self.classes[owner].ancestors if owner in self.classes else (owner,)

    def descendants(self, keys: Iterable[str]) -> list[str]:
        """Returns these classes and all their subclasses."""
        return self.classes.find(keys)

    def is_subtype(self, type: Type, base: Type) -> bool:
        if type.kind != "class" or base.kind != "class" or base is NONE_TYPE:
            return type is base
        return type is NONE_TYPE or base.name in self.classes[type.name].ancestors

    def find_functions(
        self, owners: tuple[str, ...], name: str, in_library: bool
    ) -> list[Function]:
        """Returns the program's nearest definition, or else the library's with its overloads."""
        for mangled in _mangled_names(name, in_library):
            for owner in owners:
                table: Mapping[str, Function] = self.functions.get(owner, {})
                overloads = []
                while mangled in table:
                    overloads.append(table[mangled])
                    mangled += OVERLOAD_SUFFIX
                if overloads:
                    return overloads
        return []

    def find_variable(
        self, owners: tuple[str, ...], name: str, in_library: bool
    ) -> Variable | None:
        for mangled in _mangled_names(name, in_library):
            for owner in owners:
                if variable := self.variable((owner, mangled)):
                    return variable
        return None

    def public_natives(self) -> dict[str, list[Function]]:
        """Returns the overloads of each native that a program may bind, by its registered name."""
        public: dict[str, list[Function]] = {}
        for registered, (owner, mangled) in self.natives.items():
            if not is_private(mangled):
                stem, _, last = registered.rpartition(".")  # An overload ends in a number.
                overloads = public.setdefault(stem if last.isdigit() else registered, [])
                overloads.append(self.functions[owner][mangled])
        return public

    def own_constructor(self, class_key: str) -> Function | None:
        return next(iter(self.find_functions((class_key,), "new", False)), None)

    def constructor(self, class_key: str) -> Function | None:
        """Returns a class's constructor. A class that has none takes its first base's."""
        while not (found := self.own_constructor(class_key)) and self.classes[class_key].bases:
            class_key = self.classes[class_key].bases[0]
        return found

    def attributes(self, owner: str) -> list[Variable]:
        """Returns every declaration of an attribute of a class or an instance, bases first."""
        return [
            variable
            for each in reversed(self.owners(owner))
            for variable in self.variables.get(each, {}).values()
            if not variable.is_global
        ]


def _ancestors(key: str, entry: Class) -> Iterable[str]:
    return entry.ancestors


def _class_of_instance(owner: str, members: object) -> Iterable[str]:
    return owner.split(".")[:-1]


def _name(key: Key, value: object) -> Iterable[str]:
    return key[1:]


def _dependencies(key: Key, compiled: CompiledCode) -> Iterable[str | Key]:
    return *compiled.mentions, *compiled.lookups


def _mangled_names(name: str, in_library: bool) -> tuple[str, ...]:
    if in_library:
        return (LIBRARY_PREFIX + name,)
    return (name,) if name.startswith("_") else (name, LIBRARY_PREFIX + name)


def visible_names(tables: Mapping[str, Mapping[str, V]], owners: tuple[str, ...]) -> list[str]:
    """Returns the names of these owners' members that a program can use, for suggestions."""
    names = (name for owner in owners for name in tables.get(owner, ()))
    return [demangle(name) for name in names if not is_private(name)]
