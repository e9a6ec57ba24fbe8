"""This module is an escape analysis, which finds the arrays that only their routine ever sees.

Most results of `neighbors` and the like are walked once and dropped. Machine code frees such an
array as soon as it is done with it, so the next one takes the same block, which is still in the
cache.

A site is an instruction that makes an array. A native that returns an `Array` is one, since it must
return a new one, and a native that takes one must not keep it. A copy shares the elements of its
original, so whatever holds the copy holds both. A callee that is inlined is analysed too, and may
turn out to be like such a native.
"""

from functools import lru_cache, reduce
from operator import or_
from typing import Final, NamedTuple, TypeAlias

from oris.server.interp.jit.liveness import members, successors
from oris.server.interp.jit.plan import MAX_NODES, Node, Plan, Words, word_set
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.marshalling import parameters_of
from oris.server.interp.vm.natives import KernelNative
from oris.server.kernel.ir import HOST_EFFECT
from oris.server.kernel.types import Pointer

_ARRAY: Final = Pointer(Array)
# A set of origins has a bit for each site's pc, then one for all that is unknown, and then one for
# each word that is a parameter.
_Origins: TypeAlias = int
_Holders: TypeAlias = dict[int, _Origins]  # By word. Those that it lacks hold what is unknown.
_UNKNOWN: Final = 1 << MAX_NODES


class Temporaries(NamedTuple):
    """Temporaries are the sites whose arrays do not escape, and can be freed at a `return`."""

    sites: list[int]
    reusable: set[int]  # Nothing still needs the last array of these when they run again.


class _Summary(NamedTuple):
    """A summary says what a callee does with arrays."""

    returns_new: bool  # Nothing else holds its result.
    harmless: Words  # It keeps none of these parameters.


def find_temporaries(plan: Plan, live: list[Words]) -> Temporaries:
    held = _held_origins(plan, {pc: {} for pc in plan.entries})
    kept, returned = _escapes(plan, held)
    sites = [
        pc for pc in sorted(held) if _is_site(plan.nodes[pc]) and not (kept | returned) >> pc & 1
    ]
    return Temporaries(sites, {pc for pc in sites if not _union(held[pc], live[pc]) >> pc & 1})


@lru_cache(256)
def _summary(callee: Plan) -> _Summary:
    parameters = {word: _UNKNOWN << 1 + word for word in callee.parameters}
    kept, returned = _escapes(callee, _held_origins(callee, {0: parameters}))
    # It must return only arrays from its own sites: no parameter, and nothing unknown.
    returns_new = 0 < returned < _UNKNOWN and not returned & kept
    return _Summary(returns_new, ~(kept | returned) >> MAX_NODES + 1)


def _escapes(plan: Plan, held: dict[int, _Holders]) -> tuple[_Origins, _Origins]:
    """Returns the origins of what a routine may keep somewhere, and of what it may return."""
    kept = returned = 0
    for pc, holders in held.items():
        node = plan.nodes[pc]
        if node.name == "return_ref":
            returned |= _union(holders, node.reads)
        else:
            kept |= _union(holders, node.reads & ~_harmless_reads(node))
    return kept, returned


def _held_origins(plan: Plan, at_entries: dict[int, _Holders]) -> dict[int, _Holders]:
    """Returns, before each instruction, the origins of the arrays that each word may hold."""
    held, pending = dict(at_entries), list(at_entries)
    while pending:
        node, before = plan.nodes[pc := pending.pop()], held[pc]
        after = {word: origins for word, origins in before.items() if not node.writes >> word & 1}
        if _is_site(node):
            (word,) = members(node.writes)
            after[word] = 1 << pc | _union(before, node.reads) & ~_UNKNOWN
        elif node.name in ("move_ref", "move_two_refs"):
            for word, source in zip(members(node.writes), (node.b, node.c), strict=False):
                after[word] = before.get(source, _UNKNOWN)
        for successor in successors(plan, pc):
            known = held.get(successor, after)
            merged = {
                word: known.get(word, _UNKNOWN) | after.get(word, _UNKNOWN)
                for word in known | after
            }
            if successor not in held or merged != known:
                held[successor] = merged
                pending.append(successor)
    return held


def _union(holders: _Holders, words: Words) -> _Origins:
    return reduce(or_, (holders.get(word, _UNKNOWN) for word in members(words)), 0)


def _inlined(node: Node) -> Plan | None:
    return node.call.callee if node.call and isinstance(node.call.callee, Plan) else None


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
    if callee := _inlined(node):
        return _summary(callee).returns_new
    return node.name in ("copy", "new_container")


def _harmless_reads(node: Node) -> Words:
    """Returns the words that an instruction reads without keeping them."""
    if node.call and (native := _native_of(node)):
        types = parameters_of(native.function).passed().values()
        pairs = zip(types, node.call.arguments, strict=True)
        return word_set(*(run for type, run in pairs if type == _ARRAY))
    if node.call and (callee := _inlined(node)):
        passed = (first + at for first, width in node.call.arguments for at in range(width))
        harmless = _summary(callee).harmless
        words = zip(passed, callee.parameters, strict=True)
        return word_set(*((word, harmless >> parameter & 1) for word, parameter in words))
    if node.name in ("move_ref", "move_two_refs", "copy", "next") or node.name.startswith(
        ("get_element", "jump")
    ):
        return node.reads
    if node.name == "push" or node.name.startswith("set_element"):
        array, value = (node.a, node.b) if node.name == "push" else (node.b, node.a)
        return 0 if array == value else 1 << array  # The value that is stored does escape.
    return 0
