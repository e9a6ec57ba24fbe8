"""This module finds the loops whose first round machine code runs apart, which is called peeling.

Most of a small loop's loads and tests are the same in every round, such as those that find an
attribute of `this`. LLVM may not move them out, since any round might leave before it comes to
them. Once a first round has done them, though, it sees that the others need not.
"""

from typing import Final, NamedTuple

from oris.server.interp.jit.plan import Node, Plan
from oris.server.interp.vm.natives import KernelNative

_MAX_LOOP_NODES: Final = 40  # LLVM takes twice as long over a peeled loop.


class Loop(NamedTuple):
    """A loop is entered at its top, or by a jump to its test, which is at its bottom."""

    nodes: range
    entry: int


def find_loops_to_peel(plan: Plan) -> list[Loop]:
    """Returns the small loops that hold no other, and no call that could change anything."""
    ends = {
        node.target: pc + 1
        for pc, node in enumerate(plan.nodes)
        if node.target is not None and node.target <= pc
    }
    found = []
    for top, end in sorted(ends.items()):
        nodes = range(top, end)
        entries = [pc for pc in plan.entries if pc in nodes]
        is_innermost = all(other == top or other not in nodes for other in ends)
        is_small = len(nodes) <= _MAX_LOOP_NODES and not any(_calls(plan.nodes[at]) for at in nodes)
        if is_innermost and is_small and len(entries) == 1:
            found.append(Loop(nodes, entries[0]))
    return found


def _calls(node: Node) -> bool:
    return node.call is not None and not isinstance(node.call.callee, KernelNative)
