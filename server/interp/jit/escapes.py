"""This module is an escape analysis, which finds the arrays that only their routine ever sees.

Most results of `neighbors` and the like are walked once and dropped. Machine code frees such an
array as soon as it is done with it, so the next one takes the same block, which is still in the
cache.

A site is an instruction that makes an array. A native that returns an `Array` is one, since it must
return a new one, and a native that takes one must not keep it. A copy shares the elements of its
original, so whatever holds the copy holds both.
"""

from typing import Final, NamedTuple, TypeAlias

from oris.server.interp.jit.liveness import members, successors
from oris.server.interp.jit.plan import Node, Plan, Words, word_set
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.marshalling import parameters_of
from oris.server.interp.vm.natives import KernelNative
from oris.server.kernel.ir import HOST_EFFECT
from oris.server.kernel.types import Pointer

_ARRAY: Final = Pointer(Array)
_Sites: TypeAlias = int  # A set of sites, with a bit for each one's pc.


class Temporaries(NamedTuple):
    """Temporaries are the sites whose arrays do not escape, and can be freed at a `return`."""

    sites: list[int]
    reusable: set[int]  # Nothing still needs the last array of these when they run again.


def find_temporaries(plan: Plan, live: list[Words]) -> Temporaries:
    held = _held_sites(plan)
    escaped = 0
    for pc, holders in held.items():
        escaped |= _union(holders, plan.nodes[pc].reads & ~_harmless_reads(plan.nodes[pc]))
    sites = [pc for pc in sorted(held) if _is_site(plan.nodes[pc]) and not escaped >> pc & 1]
    return Temporaries(sites, {pc for pc in sites if not _union(held[pc], live[pc]) >> pc & 1})


def _held_sites(plan: Plan) -> dict[int, dict[int, _Sites]]:
    """Returns, before each instruction, the sites whose arrays each word may hold."""
    held: dict[int, dict[int, _Sites]] = {pc: {} for pc in plan.entries}
    pending = list(plan.entries)
    while pending:
        node, before = plan.nodes[pc := pending.pop()], held[pc]
        after = {word: sites for word, sites in before.items() if not node.writes >> word & 1}
        if _is_site(node):
            (word,) = members(node.writes)
            after[word] = 1 << pc | _union(before, node.reads)
        elif node.name in ("move_ref", "move_two_refs"):
            for word, source in zip(members(node.writes), (node.b, node.c), strict=False):
                after[word] = before.get(source, 0)
        for successor in successors(plan, pc):
            known = held.get(successor, {})
            merged = {word: known.get(word, 0) | after.get(word, 0) for word in known | after}
            if successor not in held or merged != known:
                held[successor] = merged
                pending.append(successor)
    return held


def _union(holders: dict[int, _Sites], words: Words) -> _Sites:
    sites = 0
    for word, some in holders.items():
        sites |= some * (words >> word & 1)
    return sites


def _native_of(node: Node) -> KernelNative | None:
    """Returns the kernel native that is called, unless Python may get a view of its arrays."""
    native = node.call and node.call.callee
    if (
        isinstance(native, KernelNative)
        and f"{HOST_EFFECT} {_ARRAY}" not in native.compiled().effects
    ):
        return native
    return None


def _is_site(node: Node) -> bool:
    if native := _native_of(node):
        return parameters_of(native.function).result == _ARRAY
    return node.name in ("copy", "new_container")


def _harmless_reads(node: Node) -> Words:
    """Returns the words that an instruction reads without keeping them."""
    if node.call and (native := _native_of(node)):
        types = parameters_of(native.function).passed().values()
        pairs = zip(types, node.call.arguments, strict=True)
        return word_set(*(run for type, run in pairs if type == _ARRAY))
    if node.name in ("move_ref", "move_two_refs", "copy", "next") or node.name.startswith(
        ("get_element", "jump")
    ):
        return node.reads
    if node.name == "push" or node.name.startswith("set_element"):
        array, value = (node.a, node.b) if node.name == "push" else (node.b, node.a)
        return 0 if array == value else 1 << array  # The value that is stored does escape.
    return 0
