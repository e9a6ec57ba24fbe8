"""This module infers what the registers hold before each instruction, by forward data flow.

Liveness analysis, the verifier and the retyping after an undo all start from its results. It needs
a routine whose operands are in range, but not a well-typed one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from oris.server.interp.portable.accesses import (
    CONTAINER_OPERANDS,
    RegisterAccess,
    accesses_of,
    lay_out,
    window_of,
)
from oris.server.interp.portable.routine import Instruction, PortableRoutine
from oris.server.interp.portable.type_data import decode_type
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.types import FLOAT, FLOATS, INT, REFS, VOID, Type, array_of, map_of

Register: TypeAlias = tuple[int, int]  # A register file, and a number in it.
# The types that a register may hold, by any path. A loaded int is kept as its value, since the code
# does not show whether it is an int, a bool or an enum's value. Each part of a vector is a FLOAT.
Held: TypeAlias = frozenset[Type | int]
# This has only the registers that every path has set. These dicts are shared, so none is changed.
Contents: TypeAlias = dict[Register, Held]

# The instructions that `Code.containers` covers, each with a stand-in type for unreachable code.
_UNTYPED_OPERATIONS = {
    "next": array_of(INT),
    "push": array_of(INT),
    "get_entry": map_of(INT, INT),
    "set_entry": map_of(INT, INT),
}


class TypeInference:
    """A type inference has the contents of one routine's registers at each reachable instruction.

    `arriving` is what the paths to an instruction bring. `before` is the same, except that each of
    the `variables` in scope has its declared type. `accesses` has what it reads and writes.
    """

    def __init__(self, routine: PortableRoutine, table: Sequence[PortableRoutine]) -> None:
        """Analyses a routine. Its `start` blocks are looked up in `table`."""
        self.routine = routine
        self.variables = _variables_in_scope(routine)
        self.arriving = {0: holding(lay_out(map(decode_type, routine.parameters)))}
        self.before: dict[int, Contents] = {}
        self.accesses: dict[int, tuple[list[RegisterAccess], list[RegisterAccess]]] = {}
        pending = {0}
        while pending:
            pending.remove(at := min(pending))
            before = _updated(self.arriving[at], self.variables[at])
            if before != self.before.get(at):
                self.before[at] = before
                self.accesses[at] = accesses_of(routine.instructions[at], self.container(at), table)
                for target, written in self.edges(at):
                    self._join(target, self.after(at, written))
                    pending.add(target)

    def edges(self, at: int) -> Iterator[tuple[int, Contents]]:
        """Yields each instruction that may run next, and what has been written on the way there."""
        instruction = self.routine.instructions[at]
        spec, written = SPECS[instruction.name], self._written(at)
        if spec.falls_through:
            yield at + 1, {} if instruction.name == "next" else written
        if spec.d == "target":
            assert isinstance(instruction.d, int)
            yield instruction.d, written
        for start, end in self.routine.handlers:
            if start <= at < end:
                yield end, {}  # An instruction that fails writes nothing.

    def after(self, at: int, written: Contents) -> Contents:
        """Returns the contents after an instruction. A callee spoils its window and all above."""
        instruction, contents = self.routine.instructions[at], self.before[at]
        if SPECS[instruction.name].calls:
            window = window_of(instruction)
            contents = {key: held for key, held in contents.items() if key[1] < window[key[0]]}
        return _updated(contents, written)

    def container(self, at: int) -> Type:
        """Returns the type of the array or map that an instruction works on, or else VOID."""
        instruction = self.routine.instructions[at]
        if instruction.name not in CONTAINER_OPERANDS:
            return VOID
        _, operand = CONTAINER_OPERANDS[instruction.name]
        types = types_in(self.before[at].get((REFS, getattr(instruction, operand)), frozenset()))
        return types[0] if types else VOID

    def containers(self) -> dict[int, Type]:
        """Returns the types that `Code.containers` needs, by the index of the instruction."""
        return {
            at: self.container(at) if at in self.before else _UNTYPED_OPERATIONS[each.name]
            for at, each in enumerate(self.routine.instructions)
            if each.name in _UNTYPED_OPERATIONS
        }

    def _join(self, target: int, contents: Contents) -> None:
        known = self.arriving.setdefault(target, contents)
        if known is not contents:
            self.arriving[target] = {
                key: held if contents[key] <= held else held | contents[key]
                for key, held in known.items()
                if key in contents
            }

    def _written(self, at: int) -> Contents:
        """Returns what an instruction leaves in the registers that it writes."""
        instruction, (read, written) = self.routine.instructions[at], self.accesses[at]
        name, contents = instruction.name, holding(written)
        if name == "load_small" and isinstance(instruction.d, int):
            return dict.fromkeys(contents, frozenset([instruction.d]))
        if not is_move(instruction):
            return contents
        sources = [self.before[at].get((type.file, each), frozenset()) for type, each in read]
        if name.startswith("move_two") and instruction.c == instruction.a:
            # The first move may initialise a variable, which the second then reads.
            sources[1] = self.variables[at + 1].get(next(iter(contents)), sources[1])
        return dict(zip(contents, sources, strict=True))


def is_move(instruction: Instruction) -> bool:
    return instruction.name.startswith("move_")


def holding(accesses: Iterable[RegisterAccess]) -> Contents:
    return {
        (type.file, register): frozenset([FLOAT if type.file == FLOATS else type])
        for type, first in accesses
        for register in range(first, first + type.width)
    }


def types_in(held: Held) -> list[Type]:
    """Returns the types that a register may hold, in a fixed order and with any container first."""
    types = [each for each in held if isinstance(each, Type)]
    return sorted(types, key=lambda type: (not type.is_container, type.name))


def _updated(contents: Contents, changes: Contents) -> Contents:
    return contents if changes.items() <= contents.items() else contents | changes


def _variables_in_scope(routine: PortableRoutine) -> list[Contents]:
    """Returns the registers and types of the variables in scope at each instruction."""
    begun, ended = defaultdict[int, Contents](dict), defaultdict[int, Contents](dict)
    for each in routine.locals:
        if each.start < each.end:
            registers = holding([RegisterAccess(decode_type(each.type), each.register)])
            begun[each.start] |= registers
            ended[each.end] |= registers
    found: list[Contents] = []
    in_scope: Contents = {}
    for at in range(len(routine.instructions) + 1):
        if at in ended:
            in_scope = {key: held for key, held in in_scope.items() if key not in ended[at]}
        found.append(in_scope := in_scope | begun[at] if at in begun else in_scope)
    return found
