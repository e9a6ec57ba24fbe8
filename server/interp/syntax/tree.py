"""This module defines the abstract syntax tree, in which no name or type is resolved yet."""

from __future__ import annotations

from typing import TypeAlias

from msgspec import Struct

from oris.server.interp.syntax.diagnostics import Span


class Node(Struct, frozen=True):
    """A node is any part of the syntax tree."""

    span: Span  # What an error about the node underlines.


class TypeName(Node, frozen=True):
    """A type name is a type as written, such as `map<string, int>[]`."""

    name: str
    arguments: tuple[TypeName, ...] = ()  # The types in `<>`.
    dimensions: int = 0  # How many `[]` follow.


class Expression(Node, frozen=True):
    """An expression is a node that is evaluated."""


class Literal(Expression, frozen=True):
    """A literal is a number, a string, `true`, `false` or `NONE`."""

    value: bool | int | float | str | None


class Name(Expression, frozen=True):
    """A name is a bare identifier."""

    name: str


class InstanceName(Expression, frozen=True):
    """An instance name is written `Sheep.3`."""

    class_name: str
    number: int


class Scoped(Expression, frozen=True):
    """A scoped name is written `Sheep::limit`, or is the callee in `Sheep::graze()`."""

    owner: TypeName
    name: str


class This(Expression, frozen=True):
    """This node is the keyword `this`."""


class That(Expression, frozen=True):
    """This node is the keyword `that`, which means the calling object."""


class ArrayLiteral(Expression, frozen=True):
    """An array literal is written `[a, b]`."""

    items: tuple[Expression, ...]


class Unary(Expression, frozen=True):
    """A unary expression applies `-`, `+`, `!` or `~` to one operand."""

    operator: str
    operand: Expression


class Binary(Expression, frozen=True):
    """A binary expression is written `left operator right`."""

    operator: str
    left: Expression
    right: Expression
    operator_span: Span


class Conditional(Expression, frozen=True):
    """A conditional is written `condition ? then : otherwise`."""

    condition: Expression
    then: Expression
    otherwise: Expression


class Assignment(Expression, frozen=True):
    """An assignment is `=`, a compound form such as `+=`, or `++` or `--`."""

    operator: str  # Empty for `=`, "+" for `+=` and `++`.
    target: Expression
    value: Expression
    operator_span: Span
    is_postfix: bool = False  # It is written `x++`, and gives the old value.


class Access(Expression, frozen=True):
    """An access is written `target.name`."""

    target: Expression
    name: str
    name_span: Span


class Index(Expression, frozen=True):
    """An index expression is written `target[index]`."""

    target: Expression
    index: Expression


class Call(Expression, frozen=True):
    """A call is written `callee(arguments)`."""

    callee: Name | Scoped | Access
    arguments: tuple[Expression, ...]


class Cast(Expression, frozen=True):
    """A cast is written `(type) operand`."""

    type: TypeName
    operand: Expression


class New(Expression, frozen=True):
    """This node makes an instance or an empty container, as in `new Sheep(3)`."""

    type: TypeName
    arguments: tuple[Expression, ...]


class NewArray(Expression, frozen=True):
    """This node makes an array of given sizes, as in `new int[3][4]`."""

    type: TypeName  # The type of the whole array.
    sizes: tuple[Expression, ...]


class Start(Expression, frozen=True):
    """A `start` block begins a new flow, and gives its number."""

    body: Block


class Statement(Node, frozen=True):
    """A statement is a node that is executed."""


class Block(Statement, frozen=True):
    """A block is a list of statements in braces."""

    statements: tuple[Statement, ...]
    closing: Span  # The '}'.


class Evaluate(Statement, frozen=True):
    """This statement evaluates an expression and drops its value."""

    expression: Expression


class Declarator(Node, frozen=True):
    """A declarator introduces one variable, with its type and its initialiser."""

    name: str
    type: TypeName | None  # None for `def`.
    initialiser: Expression | None
    const: bool = False


class Declare(Statement, frozen=True):
    """This statement declares local variables."""

    variables: tuple[Declarator, ...]


class If(Statement, frozen=True):
    """This statement is an `if`, with all its `else` branches."""

    branches: tuple[tuple[Expression, Statement], ...]  # A chain of `else if` is flat.
    otherwise: Statement | None


class Loop(Statement, frozen=True):
    """A loop is a `while`, a `do` or a three-part `for`."""

    setup: tuple[Statement, ...]
    condition: Expression | None
    steps: tuple[Statement, ...]
    body: Statement
    tests_first: bool = True  # False for `do`.


class ForEach(Statement, frozen=True):
    """This statement is written `for (variable : items) body`."""

    variable: Declarator
    items: Expression
    body: Statement


class Case(Node, frozen=True):
    """A case is one label of a `switch`, with the statements that follow it."""

    label: Expression | None  # None for `default`.
    statements: tuple[Statement, ...]


class Switch(Statement, frozen=True):
    """This statement is a `switch`, whose cases fall through as in C."""

    subject: Expression
    cases: tuple[Case, ...]


class Break(Statement, frozen=True):
    """This statement leaves the nearest loop or `switch`."""


class Continue(Statement, frozen=True):
    """This statement goes to the nearest loop's next iteration."""


class Return(Statement, frozen=True):
    """This statement leaves the function, with a value or without."""

    value: Expression | None


class Delete(Statement, frozen=True):
    """This statement destroys an instance."""

    target: Expression


class Execute(Statement, frozen=True):
    """An `execute` block is a critical section: no other flow runs inside it."""

    body: Block


class Attempt(Statement, frozen=True):
    """An `attempt` block ends at an error, and the flow goes on. Only the library may write one."""

    body: Block


Owner: TypeAlias = TypeName | InstanceName | None


class Parameter(Node, frozen=True):
    """A parameter is one entry in a function's list, with its default value."""

    name: str
    type: TypeName
    default: Expression | None
    const: bool = False


class FunctionDefinition(Node, frozen=True):
    """A function definition is a function, a method or a prototype. Its `span` is its name."""

    extent: Span  # The whole definition.
    owner: Owner
    name: str
    result: TypeName
    parameters: tuple[Parameter, ...]
    body: Block | None = None  # With neither body nor native, it is a prototype.
    native: Literal | None = None  # The name in `= native "name"`.


class VariableDefinition(Node, frozen=True):
    """A variable definition is a global or an attribute."""

    owner: Owner
    variable: Declarator
    static: bool
    initialiser_text: str
    spelling: str  # The initialiser without comments or layout, to tell whether it changed.


class ClassDefinition(Node, frozen=True):
    """A class definition has a name and bases. Its members follow it as items of their own."""

    name: str
    bases: tuple[TypeName, ...]


class EnumDefinition(Node, frozen=True):
    """An enum definition has a name and a list of values."""

    name: str
    values: tuple[Name, ...]


class TopBlock(Node, frozen=True):
    """A top-level block is an `execute` or a `start` outside any function."""

    instance: InstanceName | None
    is_execute: bool  # False for `start`.
    body: Block


class Removal(Node, frozen=True):
    """A removal is a top-level `delete`, which takes a definition out of the program."""

    owner: Owner
    name: str


class Include(Node, frozen=True):
    """An include is written `include "file";`."""

    file: str


Definition: TypeAlias = FunctionDefinition | VariableDefinition | ClassDefinition | EnumDefinition
Item: TypeAlias = Definition | TopBlock | Removal | Include
