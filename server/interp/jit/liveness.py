"""This module finds the words that machine code must write out when it stops at an instruction."""

from collections.abc import Iterator

from oris.server.interp.jit.plan import Plan, Words
from oris.server.interp.vm.instructions import SPECS


def successors(plan: Plan, pc: int) -> Iterator[int]:
    node = plan.nodes[pc]
    if SPECS[node.name].falls_through and pc + 1 < len(plan.nodes):
        yield pc + 1
    if node.target is not None:
        yield node.target


def live_words(plan: Plan) -> list[Words]:
    """Returns, before each instruction, the words that the code or an observer may yet read."""
    live, is_stable = [0] * len(plan.nodes), False
    while not is_stable:
        is_stable = True
        for pc in reversed(range(len(plan.nodes))):
            node = plan.nodes[pc]
            words = node.reads | node.kept
            for successor in successors(plan, pc):
                words |= live[successor] & ~node.writes
            for start, end in plan.handlers:  # An instruction that fails writes nothing.
                words |= live[end] if start <= pc < end else 0
            if words != live[pc]:
                live[pc], is_stable = words, False
    return live


def members(words: Words) -> list[int]:
    return [word for word in range(words.bit_length()) if words >> word & 1]
