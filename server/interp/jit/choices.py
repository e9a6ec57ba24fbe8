"""This module finds the `if` statements that machine code runs without a branch.

In a model, a test such as `if (other.group == group) alike++` goes either way at random, and each
wrong guess costs the processor more than both arms would. So short arms of plain arithmetic are
both run, and the test selects their results. LLVM does that too, but not at the end of a loop.
"""

from collections import Counter
from typing import Final, NamedTuple

from oris.server.interp.jit import support
from oris.server.interp.jit.plan import Node, Plan
from oris.server.interp.vm.operations import numbers
from oris.server.interp.vm.operations.table import OPERATIONS

_MAX_ARM_NODES: Final = 3


class Choice(NamedTuple):
    """A choice is the two arms of a conditional jump, either of which may be empty."""

    onward: range  # These run if the jump is not taken. The last may jump over the other arm.
    taken: range
    end: int


def find_choices(plan: Plan) -> dict[int, Choice]:
    """Returns the choices by the places of their conditional jumps."""
    nodes, found = plan.nodes, {}
    arrivals = Counter([*plan.entries, *(node.target for node in nodes)])
    for pc, node in enumerate(nodes):
        if not node.name.startswith("jump_") or (target := node.target or 0) <= pc + 1:
            continue
        has_else = nodes[target - 1].name == "jump"
        end = (nodes[target - 1].target or 0) if has_else else target
        arms = range(pc + 1, target - has_else), range(target, end)
        if end < target or max(map(len, arms)) > _MAX_ARM_NODES:
            continue
        is_closed = all(arrivals[at] == (at == target) for at in range(pc + 1, end))
        if is_closed and all(_is_arithmetic(nodes[at]) for arm in arms for at in arm):
            found[pc] = Choice(range(pc + 1, target), arms[1], end)
    return found


def _is_arithmetic(node: Node) -> bool:
    """Tells whether a node only computes registers from registers, and cannot fail."""
    operation = OPERATIONS.get(node.name)
    if operation is None or node.target is not None:
        return False
    function = operation.function
    return function.__module__ == numbers.__name__ and not support.compiled(function).may_fail
