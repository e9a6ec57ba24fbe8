"""The typed tree: names are resolved, conversions are explicit, and sugar is gone."""

from __future__ import annotations

from msgspec import Struct

from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.types import Type


class Local(Struct, frozen=True, eq=False):
    name: str
    type: Type
    const: bool = False


class Expression(Struct, frozen=True):
    type: Type
    span: Span


class Constant(Expression, frozen=True):
    value: bool | int | float | str | None


class UninitialisedThis(Expression, frozen=True):
    """The place of `this` among a constructor's arguments, which NEW fills."""


class LocalRef(Expression, frozen=True):
    local: Local


class Global(Expression, frozen=True):
    member: int
    const: str = ""  # Its name, if it is const.


class Attribute(Expression, frozen=True):
    target: Expression
    member: int
    const: str = ""
    skips_links: bool = False


class Element(Expression, frozen=True):
    array: Expression
    index: Expression


class MapEntry(Expression, frozen=True):
    map: Expression
    key: Expression


class Component(Expression, frozen=True):
    """One of the floats of a vector or a bounded number."""

    vector: Expression
    offset: int


class MakeVector(Expression, frozen=True):
    parts: tuple[Expression, ...]


class Operation(Expression, frozen=True):
    """One instruction: its operands go in b and c, and its result in a."""

    opcode: int
    operands: tuple[Expression, ...]
    d: int | Type = 0
    c: int = 0  # If no second operand takes its place.


class Compare(Expression, frozen=True):
    opcode: int  # A conditional jump.
    left: Expression
    right: Expression
    swapped: bool = False  # Evaluated left to right all the same.


class Not(Expression, frozen=True):
    operand: Expression


class Logical(Expression, frozen=True):
    is_and: bool
    left: Expression
    right: Expression


class Conditional(Expression, frozen=True):
    condition: Expression
    then: Expression
    otherwise: Expression


class Call(Expression, frozen=True):
    opcode: int
    number: int
    arguments: tuple[Expression, ...]
    fresh: bool = False  # Its result is a new array, which nobody else holds.
    returns: bool = True


class Assign(Expression, frozen=True):
    place: Expression
    value: Expression


class Let(Expression, frozen=True):
    """Evaluates each value in turn, keeping it in its local if it has one, and then `result`."""

    bindings: tuple[tuple[Local | None, Expression], ...]
    result: Expression


class Concat(Expression, frozen=True):
    parts: tuple[Expression, ...]


class MakeArray(Expression, frozen=True):
    items: tuple[Expression, ...]


class Start(Expression, frozen=True):
    routine: Routine


class Statement(Struct, frozen=True):
    span: Span


class Evaluate(Statement, frozen=True):
    expression: Expression


class Declare(Statement, frozen=True):
    """They last to the end of the enclosing block."""

    locals: tuple[tuple[Local, Expression], ...]


class Block(Statement, frozen=True):
    statements: tuple[Statement, ...]


class If(Statement, frozen=True):
    branches: tuple[tuple[Expression, Statement], ...]
    otherwise: Statement | None


class Loop(Statement, frozen=True):
    condition: Expression
    step: Statement
    body: Statement
    tests_first: bool = True


class ForEach(Statement, frozen=True):
    item: Local
    items: Expression  # An array that no other code holds.
    body: Statement


class Switch(Statement, frozen=True):
    cases: tuple[tuple[Expression | None, Statement], ...]


class Break(Statement, frozen=True):
    pass


class Continue(Statement, frozen=True):
    pass


class Return(Statement, frozen=True):
    value: Expression | None = None


class Execute(Statement, frozen=True):
    body: Statement


class Attempt(Statement, frozen=True):
    body: Statement


class Routine(Struct, frozen=True):
    name: str
    parameters: tuple[Local, ...]
    result: Type
    body: Statement
    end: Span
    has_this: bool = False
    removes_this: bool = False
    is_block: bool = False
