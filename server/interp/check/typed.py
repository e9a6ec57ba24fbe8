"""This module defines the typed tree, the compiler's intermediate representation.

Its names are resolved, its conversions are explicit, and its syntactic sugar is gone.
"""

from __future__ import annotations

from msgspec import Struct

from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.types import Type


class Local(Struct, frozen=True, eq=False):
    """A local is a variable, a parameter or a temporary. Locals are compared by identity."""

    name: str
    type: Type
    const: bool = False


class Expression(Struct, frozen=True):
    """An expression is a node that gives a value of a known type."""

    type: Type
    span: Span


class Constant(Expression, frozen=True):
    """A constant is a value that is known at compile time."""

    value: bool | int | float | str | None


class UninitialisedThis(Expression, frozen=True):
    """This node holds the place of `this` among a constructor's arguments, which NEW fills."""


class LocalRef(Expression, frozen=True):
    """A local reference names a local, to read it or to assign it."""

    local: Local


class Global(Expression, frozen=True):
    """This node names a global or a static attribute, by its member number."""

    member: int
    const: str = ""  # The variable's name if it is const, for the error message.


class Attribute(Expression, frozen=True):
    """This node names an attribute of an instance, by its member number."""

    target: Expression
    member: int
    const: str = ""  # The variable's name if it is const, for the error message.
    skips_links: bool = False  # A store to it fires no reflex links.


class Element(Expression, frozen=True):
    """This node names an element of an array."""

    array: Expression
    index: Expression


class MapEntry(Expression, frozen=True):
    """This node names the value that a map has for a key."""

    map: Expression
    key: Expression


class Component(Expression, frozen=True):
    """A component is one of the floats of a vector or a bounded number."""

    vector: Expression
    offset: int  # 0, 1 or 2: x, y and z, or a bounded number's value, low end and high end.


class MakeVector(Expression, frozen=True):
    """This node makes a vector or a bounded number from its floats."""

    parts: tuple[Expression, ...]


class Operation(Expression, frozen=True):
    """An operation is one instruction, with its operands in b and c and its result in a."""

    opcode: int
    operands: tuple[Expression, ...]
    d: int | Type = 0  # The operand d. A type goes in the code's constants.
    c: int = 0  # The operand c, if there is no second expression to take it.


class Compare(Expression, frozen=True):
    """A comparison is the test of one conditional jump."""

    opcode: int  # A conditional jump.
    left: Expression
    right: Expression
    swapped: bool = False  # The jump takes `right` first, but `left` is still evaluated first.


class Not(Expression, frozen=True):
    """This node negates a bool."""

    operand: Expression


class Logical(Expression, frozen=True):
    """A logical node is `&&` or `||`, which short-circuits."""

    is_and: bool
    left: Expression
    right: Expression


class Conditional(Expression, frozen=True):
    """A conditional evaluates one of two expressions."""

    condition: Expression
    then: Expression
    otherwise: Expression


class Call(Expression, frozen=True):
    """A call is a resolved call instruction. `number` is its operand d, and a receiver is first."""

    opcode: int
    number: int
    arguments: tuple[Expression, ...]
    fresh: bool = False  # Its result is a new array, which nobody else holds.
    returns: bool = True  # False for `error` and `exit`.


class Assign(Expression, frozen=True):
    """An assignment stores a whole value in a place, and gives that value."""

    place: Expression
    value: Expression


class Let(Expression, frozen=True):
    """A let evaluates each binding in turn, into its local if it has one, and then `result`."""

    bindings: tuple[tuple[Local | None, Expression], ...]
    result: Expression


class Concat(Expression, frozen=True):
    """This node concatenates strings."""

    parts: tuple[Expression, ...]


class MakeArray(Expression, frozen=True):
    """This node makes an array from its items."""

    items: tuple[Expression, ...]


class Start(Expression, frozen=True):
    """This node starts a flow. The routine's parameters are the locals that it copies."""

    routine: Routine


class Statement(Struct, frozen=True):
    """A statement is a node that is executed, and gives no value."""

    span: Span


class Evaluate(Statement, frozen=True):
    """This statement evaluates an expression and drops its value."""

    expression: Expression


class Declare(Statement, frozen=True):
    """This statement initialises locals, which last to the end of the enclosing block."""

    locals: tuple[tuple[Local, Expression], ...]


class Block(Statement, frozen=True):
    """A block runs statements in order, and is the scope of their locals."""

    statements: tuple[Statement, ...]


class If(Statement, frozen=True):
    """This statement runs the first branch whose condition holds."""

    branches: tuple[tuple[Expression, Statement], ...]
    otherwise: Statement | None


class Loop(Statement, frozen=True):
    """A loop runs its body and then its step, for as long as its condition holds."""

    condition: Expression
    step: Statement
    body: Statement
    tests_first: bool = True  # False for `do`.


class ForEach(Statement, frozen=True):
    """This statement runs its body once for each element of an array."""

    item: Local
    items: Expression  # An array that no other code holds.
    body: Statement


class Switch(Statement, frozen=True):
    """A switch jumps to the first case whose test holds, or else to the one with no test."""

    cases: tuple[tuple[Expression | None, Statement], ...]


class Break(Statement, frozen=True):
    """This statement leaves the nearest loop or switch."""


class Continue(Statement, frozen=True):
    """This statement goes to the nearest loop's next iteration."""


class Return(Statement, frozen=True):
    """This statement leaves the routine, with a value or without."""

    value: Expression | None = None


class Execute(Statement, frozen=True):
    """This statement is a critical section: no other flow runs inside it."""

    body: Statement


class Attempt(Statement, frozen=True):
    """This statement ends at an error in its body, and the flow goes on after it."""

    body: Statement


class Routine(Struct, frozen=True):
    """A routine is one function or block, ready for code generation. `Code` explains its flags."""

    name: str
    parameters: tuple[Local, ...]
    result: Type
    body: Statement
    end: Span  # The place to which the final, implicit return is attributed.
    has_this: bool = False
    removes_this: bool = False
    is_block: bool = False
