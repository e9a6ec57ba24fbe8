"""This module is the checker's base: lexical scopes, name lookup and implicit conversions."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from oris.server.interp.check import typed
from oris.server.interp.check.program import (
    Function,
    Key,
    Program,
    Variable,
    full_name,
    is_instance_key,
)
from oris.server.interp.check.type_names import resolve_type
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import (
    BOOL,
    BOUNDED,
    FLOAT,
    INT,
    LIBRARY_PREFIX,
    NONE_TYPE,
    STRING,
    VOID,
    Type,
    class_type,
)


class NotInferredYet(Exception):
    """This exception says that code reads a `def` whose type must be inferred first."""

    def __init__(self, variable: Variable, span: Span) -> None:
        self.variable = variable
        self.span = span


class Scope:
    """A scope knows the names that one routine can see, and records those that it looks up.

    `owner` is the class, instance or built-in type that the code belongs to, and `owners` is where
    its members are sought, nearest first. `mentions` and the four sets after it are the code's
    dependencies, which `CompiledCode` keeps.
    """

    def __init__(self, program: Program, owner: str = "", this: typed.Local | None = None) -> None:
        self.program = program
        self.owner = owner
        self.owners = program.owners(owner) if owner else ()
        self.this = this
        self.mentions: set[str] = {owner} if is_instance_key(owner) else set()
        self.lookups: set[Key] = set()
        self.constructors_called: set[str] = set()
        self.functions_used: set[Key] = set()
        self.variables_used: set[Key] = set()
        self.in_constructor = False
        self.in_default = False  # The code is a parameter's default value.
        self.blocks: list[dict[str, typed.Local]] = [{}]  # The locals of each open block, by name.
        self.lifted: dict[Span, typed.Local] = {}  # These parameters stand for the literals there.
        # For each open `start`: how many blocks lie outside it, and the locals that it captures.
        self.captures: list[tuple[int, dict[typed.Local, None]]] = []

    def expression(self, node: tree.Expression, expected: Type | None = None) -> typed.Expression:
        """Checks an expression. `expected` is only a hint, for array literals."""
        raise NotImplementedError

    def for_defaults_of(self, owner: str) -> "Scope":
        """Returns the scope for default arguments, which sees no locals and no `this`."""
        scope = type(self)(self.program, owner)
        scope.mentions, scope.lookups = self.mentions, self.lookups
        scope.functions_used, scope.variables_used = self.functions_used, self.variables_used
        scope.in_default = True
        return scope

    @contextmanager
    def block(self) -> Iterator[None]:
        self.blocks.append({})
        yield
        self.blocks.pop()

    def define(self, name: str, type: Type, span: Span, const: bool = False) -> typed.Local:
        if name and name in self.blocks[-1]:
            raise CompileError(span, f"'{name}' is already declared here")
        local = self.blocks[-1][name] = typed.Local(name, type, const)
        return local

    def find_local(self, name: str) -> typed.Local | None:
        for depth in reversed(range(len(self.blocks))):
            if local := self.blocks[depth].get(name):
                for outside, captured in self.captures:
                    if depth < outside:
                        captured[local] = None
                return local
        return None

    def find_functions(self, owners: tuple[str, ...], name: str, span: Span) -> list[Function]:
        self._note_lookup(owners, name)
        return self.program.find_functions(owners, name, span.source.library)

    def find_variable(self, owners: tuple[str, ...], name: str, span: Span) -> Variable | None:
        self._note_lookup(owners, name)
        return self.program.find_variable(owners, name, span.source.library)

    def _note_lookup(self, owners: tuple[str, ...], name: str) -> None:
        for owner in owners:
            self.lookups.add((owner, name))

    def read_this(self, span: Span, what: str = "this") -> typed.Expression:
        """Returns `this`. If there is none, the error says that `what` needed it."""
        if self.this is None:
            raise CompileError(span, f"'{what}' needs an instance, and there is none here")
        return typed.LocalRef(self.this.type, span, self.this)

    def owners_of(self, value: typed.Expression) -> tuple[str, ...]:
        """Returns the owners in which a value's members are sought.

        An instance's own members show through its name, as in `Sheep.3`, and through `this` in its
        own methods.
        """
        if isinstance(value, typed.LocalRef) and value.local is self.this:
            return self.owners
        if isinstance(value, typed.Operation) and value.opcode == op.FIND:
            number = value.operands[0]
            if isinstance(number, typed.Constant):  # One that is lifted has no members of its own.
                return self.program.owners(f"{value.type.name}.{number.value}")
        return self.program.owners(value.type.name)

    def type(self, node: tree.TypeName) -> Type:
        type = resolve_type(self.program, node)
        self.mention_type(type)
        return type

    def mention_type(self, type: Type) -> None:
        """Records the library's classes in a type, so that no later class may hide their names."""
        if type.is_container:
            self.mention_type(type.key if type.kind == "map" else VOID)
            self.mention_type(type.element)
        elif type.name.startswith(LIBRARY_PREFIX):
            self.mentions.add(type.name)

    def variable(
        self, variable: Variable, span: Span, target: typed.Expression | None = None
    ) -> typed.Expression:
        self.variables_used.add(variable.key)
        return self.storage(variable, span, target)

    def storage(
        self, variable: Variable, span: Span, target: typed.Expression | None = None
    ) -> typed.Expression:
        """Returns a variable's place without recording a use, as its own initialiser needs."""
        if variable.type is VOID:
            raise NotInferredYet(variable, span)
        member = self.program.numbers.member(variable.member)
        const = full_name(variable.key) if variable.node.variable.const else ""
        if variable.is_global:
            return typed.Global(variable.type, span, member, const)
        target = target or self.read_this(span, full_name(variable.key))
        return typed.Attribute(variable.type, span, target, member, const)

    def value(self, node: tree.Expression, expected: Type | None = None) -> typed.Expression:
        """Checks an expression that must not be void."""
        value = self.expression(node, expected)
        if value.type is VOID:
            raise CompileError(node.span, "this gives no value: it is void")
        return value

    def value_as(self, node: tree.Expression, type: Type, role: str = "") -> typed.Expression:
        """Checks an expression and converts it. `role` names it in an error, as in "an index"."""
        return self.convert(self.value(node, type), type, role)

    def condition(self, node: tree.Expression) -> typed.Expression:
        value = self.value(node)
        if value.type is BOOL:
            return value
        against = "NONE" if value.type.kind == "class" else "0" if is_number(value.type) else ""
        hint = f"compare it, as in: ... != {against}" if against else ""
        if isinstance(node, tree.Assignment) and not node.operator:
            hint = "did you mean '=='?"
        raise CompileError(node.span, f"a condition must be bool, found {value.type}", hint)

    def try_convert(self, value: typed.Expression, type: Type) -> typed.Expression | None:
        if self.program.is_subtype(value.type, type):
            return value
        if type is FLOAT and is_number(value.type):
            return as_float(value)
        # Arrays are invariant, or a wolf could be pushed on a Sheep[]. A new one has no aliases.
        if (
            isinstance(value, typed.Call)
            and value.fresh
            and type.kind == "array"
            and self.program.is_subtype(value.type.element, type.element)
        ):
            return replace(value, type=type)
        return None

    def convert(self, value: typed.Expression, type: Type, role: str = "") -> typed.Expression:
        converted = self.try_convert(value, type)
        if converted is None:
            expected = f"{type} for {role}" if role else type
            message = f"expected {expected}, found {value.type}"
            raise CompileError(value.span, message, self._conversion_hint(value.type, type))
        return converted

    def _conversion_hint(self, found: Type, expected: Type) -> str:
        if expected is INT and is_number(found):
            return "convert it with (int), round, floor or ceil"
        if expected is BOUNDED and is_number(found):
            return "a bounded number starts with its range: bounded(value, low, high)"
        if expected is STRING:
            return "format(...) gives any value as text"
        if expected.kind == "class" and self.program.is_subtype(expected, found):
            return f"({expected}) casts it, and gives NONE if it is no {expected}"
        if found.kind == "array" == expected.kind:
            return "arrays are shared, so their element types must be the same"
        return ""

    def common_type(self, first: Type, second: Type) -> Type | None:
        if is_number(first) and is_number(second):
            return INT if first is INT is second else FLOAT
        if self.program.is_subtype(first, second):
            return second
        if first.kind == "class" == second.kind:
            classes = self.program.classes
            shared = (
                key
                for key in classes[first.name].ancestors
                if second is NONE_TYPE or key in classes[second.name].ancestors
            )
            return class_type(next(shared))
        return None


def is_number(type: Type) -> bool:
    return type is INT or type is FLOAT or type is BOUNDED


def as_float(value: typed.Expression) -> typed.Expression:
    if value.type is BOUNDED:
        return typed.Component(FLOAT, value.span, value, 0)
    if value.type is not INT:
        return value
    if isinstance(value, typed.Constant) and isinstance(value.value, int):
        return typed.Constant(FLOAT, value.span, float(value.value))
    return typed.Operation(FLOAT, value.span, op.TO_FLOAT, (value,))


def as_text(value: typed.Expression) -> typed.Expression:
    if value.type is STRING:
        return value
    return typed.Operation(STRING, value.span, op.TO_TEXT, (value,), value.type)


def zero_expression(type: Type, span: Span) -> typed.Expression:
    if type.is_container:
        return typed.Operation(type, span, op.NEW_CONTAINER, (), type)
    if type.width > 1:
        return typed.MakeVector(type, span, (typed.Constant(FLOAT, span, 0.0),) * type.width)
    zeros: dict[str, float | str | None] = {"float": 0.0, "string": "", "class": None}
    return typed.Constant(type, span, zeros.get(type.kind, 0))


def must_exist(value: typed.Expression) -> typed.Expression:
    """Makes `Sheep.9` fail if it names no instance, so that a receiver's error can say why."""
    if isinstance(value, typed.Operation) and value.opcode == op.FIND:
        return replace(value, c=1)  # For FIND, c says that the instance must exist.
    return value


class LetBuilder:
    """A let builder collects values that are evaluated once, in order, and used many times."""

    def __init__(self) -> None:
        self.bindings: list[tuple[typed.Local | None, typed.Expression]] = []

    def bind(self, value: typed.Expression) -> typed.Expression:
        if isinstance(value, typed.Constant):
            return value
        local = typed.Local("", value.type, const=True)
        self.bindings.append((local, value))
        return typed.LocalRef(value.type, value.span, local)

    def evaluate(self, effect: typed.Expression) -> None:
        self.bindings.append((None, effect))

    def finish(self, result: typed.Expression) -> typed.Expression:
        bindings = tuple(self.bindings)
        return typed.Let(result.type, result.span, bindings, result) if bindings else result
