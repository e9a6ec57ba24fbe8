"""The syntax tree: what was written, with nothing resolved."""

from __future__ import annotations

from typing import TypeAlias

from msgspec import Struct

from oris.server.interp.syntax.diagnostics import Span


class Node(Struct, frozen=True):
    span: Span  # What an error about it underlines.


class TypeName(Node, frozen=True):
    name: str
    arguments: tuple[TypeName, ...] = ()
    dimensions: int = 0


class Expression(Node, frozen=True):
    pass


class Literal(Expression, frozen=True):
    value: bool | int | float | str | None


class Name(Expression, frozen=True):
    name: str


class InstanceName(Expression, frozen=True):
    class_name: str
    number: int


class Scoped(Expression, frozen=True):
    """`Sheep::limit`, or what `Sheep::graze()` calls."""

    owner: TypeName
    name: str


class This(Expression, frozen=True):
    pass


class That(Expression, frozen=True):
    pass


class ArrayLiteral(Expression, frozen=True):
    items: tuple[Expression, ...]


class Unary(Expression, frozen=True):
    operator: str
    operand: Expression


class Binary(Expression, frozen=True):
    operator: str
    left: Expression
    right: Expression
    operator_span: Span


class Conditional(Expression, frozen=True):
    condition: Expression
    then: Expression
    otherwise: Expression


class Assignment(Expression, frozen=True):
    operator: str  # Empty for `=`, "+" for `+=` and `++`.
    target: Expression
    value: Expression
    operator_span: Span
    is_postfix: bool = False  # `x++`


class Access(Expression, frozen=True):
    target: Expression
    name: str
    name_span: Span


class Index(Expression, frozen=True):
    target: Expression
    index: Expression


class Call(Expression, frozen=True):
    callee: Name | Scoped | Access
    arguments: tuple[Expression, ...]


class Cast(Expression, frozen=True):
    type: TypeName
    operand: Expression


class New(Expression, frozen=True):
    type: TypeName
    arguments: tuple[Expression, ...]


class NewArray(Expression, frozen=True):
    type: TypeName  # Of the whole array.
    sizes: tuple[Expression, ...]


class Start(Expression, frozen=True):
    body: Block


class Statement(Node, frozen=True):
    pass


class Block(Statement, frozen=True):
    statements: tuple[Statement, ...]
    closing: Span


class Evaluate(Statement, frozen=True):
    expression: Expression


class Declarator(Node, frozen=True):
    name: str
    type: TypeName | None  # None for `def`.
    initialiser: Expression | None
    const: bool = False


class Declare(Statement, frozen=True):
    variables: tuple[Declarator, ...]


class If(Statement, frozen=True):
    branches: tuple[tuple[Expression, Statement], ...]  # A chain of `else if` is flat.
    otherwise: Statement | None


class Loop(Statement, frozen=True):
    """`while`, `do` and the three-part `for`."""

    setup: tuple[Statement, ...]
    condition: Expression | None
    steps: tuple[Statement, ...]
    body: Statement
    tests_first: bool = True


class ForEach(Statement, frozen=True):
    variable: Declarator
    items: Expression
    body: Statement


class Case(Node, frozen=True):
    label: Expression | None  # None for `default`.
    statements: tuple[Statement, ...]


class Switch(Statement, frozen=True):
    subject: Expression
    cases: tuple[Case, ...]


class Break(Statement, frozen=True):
    pass


class Continue(Statement, frozen=True):
    pass


class Return(Statement, frozen=True):
    value: Expression | None


class Delete(Statement, frozen=True):
    target: Expression


class Execute(Statement, frozen=True):
    body: Block


class Attempt(Statement, frozen=True):
    """The library's alone: an error inside ends the block, and not the flow."""

    body: Block


Owner: TypeAlias = TypeName | InstanceName | None


class Parameter(Node, frozen=True):
    name: str
    type: TypeName
    default: Expression | None
    const: bool = False


class FunctionDefinition(Node, frozen=True):
    extent: Span
    owner: Owner
    name: str
    result: TypeName
    parameters: tuple[Parameter, ...]
    body: Block | None = None  # With neither body nor native, it is a prototype.
    native: Literal | None = None


class VariableDefinition(Node, frozen=True):
    owner: Owner
    variable: Declarator
    static: bool
    initialiser_text: str
    spelling: str  # The initialiser's tokens, by which a change to it is known.


class ClassDefinition(Node, frozen=True):
    """Its members follow it as definitions of their own."""

    name: str
    bases: tuple[TypeName, ...]


class EnumDefinition(Node, frozen=True):
    name: str
    values: tuple[Name, ...]


class TopBlock(Node, frozen=True):
    instance: InstanceName | None
    is_execute: bool  # `execute`, and not `start`.
    body: Block


class Removal(Node, frozen=True):
    owner: Owner
    name: str


class Include(Node, frozen=True):
    file: str


Definition: TypeAlias = FunctionDefinition | VariableDefinition | ClassDefinition | EnumDefinition
Item: TypeAlias = Definition | TopBlock | Removal | Include
