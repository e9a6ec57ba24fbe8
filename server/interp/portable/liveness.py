"""This module is a liveness analysis, which finds the registers that a routine may yet read.

The other registers hold whatever earlier calls left there, which is neither stored nor hashed.
"""

from collections.abc import Iterable
from typing import TypeAlias

from oris.server.interp.portable.inference import Register, TypeInference, holding

# A set of registers is an int, in which register n of a file has the bit `FILES * n + file`.
RegisterSet: TypeAlias = int
FILES = 3  # The register files: ints, floats and references.


def register_set(registers: Iterable[Register]) -> RegisterSet:
    found = 0
    for file, number in registers:
        found |= 1 << FILES * number + file
    return found


def numbers_in(registers: RegisterSet, file: int) -> list[int]:
    """Returns the numbers of those registers of a set that are in one register file."""
    return [
        bit // FILES for bit in range(file, registers.bit_length(), FILES) if registers >> bit & 1
    ]


def live_registers(types: TypeInference, is_inspected: bool = False) -> list[RegisterSet]:
    """Returns the registers that are live before each instruction.

    The inspector reads each variable in scope. So it needs the first part of a vector while the
    second is computed, even if the code never reads that variable.
    """
    live = [0] * len(types.routine.instructions)
    edges: list[tuple[int, int, RegisterSet]] = []  # From, to, and what is written on the way.
    for at in sorted(types.accesses, reverse=True):
        live[at] = register_set(holding(types.accesses[at][0]))
        live[at] |= register_set(types.variables[at]) if is_inspected else 0
        edges += [(at, target, register_set(written)) for target, written in types.edges(at)]
    is_stable = False
    while not is_stable:
        is_stable = True
        for at, target, written in edges:
            if gained := live[target] & ~written & ~live[at]:
                live[at] |= gained
                is_stable = False
    return live
