"""This module matches the patterns in a typed tree for which there is a superinstruction."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import astuple

from oris.server.interp.check import typed
from oris.server.interp.vm import opcodes as op

# Each pair has the jump for a constant second operand, and that for a constant first one.
_JUMPS_ON_CONSTANT = {
    op.JUMP_LESS_INT: (op.JUMP_LESS_SMALL, op.JUMP_MORE_SMALL),
    op.JUMP_EQUAL_INT: (op.JUMP_EQUAL_SMALL, op.JUMP_EQUAL_SMALL),
    op.JUMP_LESS_FLOAT: (op.JUMP_LESS_CONSTANT, op.JUMP_MORE_CONSTANT),
    op.JUMP_SAME: (op.JUMP_NONE, op.JUMP_NONE),
}
IN_REGISTERS = (typed.LocalRef, typed.Component)  # These nodes may name a local's own registers.
_WITH_CONSTANT = {op.ADD_FLOAT: op.ADD_CONSTANT, op.MULTIPLY_FLOAT: op.MULTIPLY_CONSTANT}


class ConstantForm(NamedTuple):
    """A constant form is an instruction that takes one operand from a constant, not a register."""

    opcode: int
    operand: typed.Expression
    constant: object


def match_constant_operation(node: typed.Operation) -> ConstantForm | None:
    match node.opcode, node.operands:
        case op.SUBTRACT_FLOAT, (operand, typed.Constant(value=float(subtracted))):
            return ConstantForm(op.ADD_CONSTANT, operand, -subtracted)
        case opcode, (operand, typed.Constant(value=value)) if opcode in _WITH_CONSTANT:
            return ConstantForm(_WITH_CONSTANT[opcode], operand, value)
        case opcode, (typed.Constant(value=value), operand) if opcode in _WITH_CONSTANT:
            return ConstantForm(_WITH_CONSTANT[opcode], operand, value)
    return None


def match_constant_comparison(node: typed.Compare) -> ConstantForm | None:
    first, second = (node.right, node.left) if node.swapped else (node.left, node.right)
    jumps = _JUMPS_ON_CONSTANT.get(node.opcode, ())
    for opcode, operand, other in zip(jumps, (first, second), (second, first), strict=False):
        if isinstance(other, typed.Constant):
            return ConstantForm(opcode, operand, other.value)
    return None


class CountedLoop(NamedTuple):
    """A counted loop adds one to an int local until that reaches a limit, and so can use COUNT."""

    counter: typed.Local
    limit: typed.Expression  # A constant or a local.
    inclusive: bool


def match_counted_loop(loop: typed.Loop) -> CountedLoop | None:
    """Matches `for (...; i < n; i++)`, and the same with `i <= n`.

    The checker writes `i <= n` as `!(n < i)`, a negated comparison with its operands swapped.
    """
    inclusive = isinstance(loop.condition, typed.Not)
    test = loop.condition.operand if isinstance(loop.condition, typed.Not) else loop.condition
    match test, loop.step:
        case (
            typed.Compare(
                opcode=op.JUMP_LESS_INT,
                left=typed.LocalRef(local=counter),
                right=typed.Constant() | typed.LocalRef() as limit,
                swapped=swapped,
            ),
            typed.Block(statements=(typed.Evaluate(expression=typed.Assign() as step),)),
        ) if swapped == inclusive and _adds_one(step, counter):
            return CountedLoop(counter, limit, inclusive)
    return None


def _adds_one(step: typed.Assign, counter: typed.Local) -> bool:
    match step.place, step.value:
        case (
            typed.LocalRef(local=place),
            typed.Operation(opcode=op.ADD_SMALL, operands=(typed.LocalRef(local=operand),), d=1),
        ):
            return place is counter is operand
    return False


def assigns_a_local(nodes: Iterable[object]) -> bool:
    pending = [*nodes]
    while pending:
        node = pending.pop()
        if isinstance(node, typed.Assign) and isinstance(node.place, IN_REGISTERS):
            return True
        if isinstance(node, typed.Expression):
            pending += astuple(node)[2:]  # Its fields after `type` and `span`.
        elif isinstance(node, tuple):
            pending += node
    return False
