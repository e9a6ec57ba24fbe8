"""This module reads a routine's stack maps, and mends those of an earlier compiler."""

from collections.abc import Iterator

from msgspec.structs import replace

from oris.server.interp.portable.inference import Held, Register, TypeInference, types_in
from oris.server.interp.portable.routine import LineEntry, PortableRoutine
from oris.server.interp.portable.type_data import erased
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.types import REFS

THIS: Register = REFS, 0


def roots_by_instruction(routine: PortableRoutine) -> list[frozenset[Register]]:
    """Returns the registers that the garbage collector keeps alive before each instruction."""
    found: list[frozenset[Register]] = []
    for line, run in _runs(routine):
        roots = [(REFS, each) for each in line.roots] + [THIS] * routine.has_this
        found += [frozenset(roots)] * len(run)
    return found


def has_one_kind(held: Held) -> bool:
    return len(held) == 1 or len({*map(erased, types_in(held))}) == 1


def without_stale_roots(types: TypeInference) -> list[LineEntry]:
    """Returns a routine's line entries, less the roots after calls that some path does not bring.

    The compiler of format 1 kept a block's variables as roots of the instruction after a call,
    though a jump may lead there too. A flow may stay in such code through any later format.
    """
    routine, roots = types.routine, roots_by_instruction(types.routine)
    after_calls = {at + 1 for at, each in enumerate(routine.instructions) if SPECS[each.name].calls}
    edges = [
        (at, *edge) for at in types.before for edge in types.edges(at) if edge[0] in after_calls
    ]
    stale: dict[int, set[int]] = {}
    is_stable = False
    while not is_stable:
        is_stable = True
        for at, target, written in edges:
            held, brought = types.before[target], roots[at].union(written)
            for key in roots[target]:
                if key not in brought or key not in held or not has_one_kind(held[key]):
                    roots[target] -= {key}
                    stale.setdefault(target, set()).add(key[1])
                    is_stable = False
    return [
        replace(line, start=at, roots=[e for e in line.roots if e not in stale.get(at, ())])
        for line, run in _runs(routine)
        for at in run
        if at == run.start or at in stale or at - 1 in stale
    ]


def _runs(routine: PortableRoutine) -> Iterator[tuple[LineEntry, range]]:
    """Yields each line entry, with the instructions that it covers."""
    ends = [*(each.start for each in routine.lines[1:]), len(routine.instructions)]
    for line, end in zip(routine.lines, ends, strict=True):
        yield line, range(line.start, end)
