"""This module is a liveness analysis, which finds the registers that a routine may yet read.

The other registers hold whatever earlier calls left there, which is neither stored nor hashed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from oris.server.interp.instructions import SPECS
from oris.server.interp.portable.routine import (
    BaseMethodRef,
    BlockRef,
    CallRef,
    FunctionRef,
    Instruction,
    MemberRef,
    PortableRoutine,
    TypeRef,
)
from oris.server.interp.portable.type_data import decode_type
from oris.server.interp.vm.types import BUILT_IN, FLOAT, INT, OBJECT, REFS, Type, array_of, map_of

# A set of registers is an int, in which register n of a file has the bit `FILES * n + file`.
RegisterSet: TypeAlias = int
FILES = 3  # The register files: ints, floats and references.

_UNTYPED = {"i": INT, "f": FLOAT, "r": OBJECT}  # A stand-in type for each register file's letter.
# The instructions that `Code.containers` covers, each with a stand-in type for unreachable code.
_ON_CONTAINERS = {
    "next": array_of(INT),
    "push": array_of(INT),
    "get_entry": map_of(INT, INT),
    "set_entry": map_of(INT, INT),
}


class RegisterAccess(NamedTuple):
    """A register access is an instruction's use of the registers that hold one value."""

    type: Type
    register: int  # The first of them.


def register_set(accesses: Iterable[RegisterAccess]) -> RegisterSet:
    found = 0
    for type, first in accesses:
        for register in range(first, first + type.width):
            found |= 1 << FILES * register + type.file
    return found


def numbers_in(registers: RegisterSet, file: int) -> list[int]:
    """Returns the numbers of those registers of a set that are in one register file."""
    return [
        bit // FILES for bit in range(file, registers.bit_length(), FILES) if registers >> bit & 1
    ]


def live_registers(routine: PortableRoutine, table: Sequence[PortableRoutine]) -> list[RegisterSet]:
    """Returns the registers that are live before each instruction.

    `table` is the list of routines, in which those of `start` blocks are looked up.
    """
    reads, writes, _ = _accesses(routine, table)
    live = [0] * len(routine.instructions)
    is_stable = False
    while not is_stable:
        is_stable = True
        for at in sorted(reads, reverse=True):
            found = reads[at]
            for successor in successors(routine, at):
                found |= live[successor] & ~writes[at]
            for handler in handlers_at(routine, at):  # An instruction that fails writes nothing.
                found |= live[handler]
            if found != live[at]:
                live[at], is_stable = found, False
    return live


def container_types(routine: PortableRoutine, table: Sequence[PortableRoutine]) -> dict[int, Type]:
    """Returns the types that `Code.containers` needs, by the index of the instruction."""
    names = enumerate(each.name for each in routine.instructions)
    unreachable = {at: _ON_CONTAINERS[name] for at, name in names if name in _ON_CONTAINERS}
    return unreachable | _accesses(routine, table)[2]


def successors(routine: PortableRoutine, at: int) -> Iterator[int]:
    instruction = routine.instructions[at]
    spec = SPECS[instruction.name]
    if spec.falls_through:
        yield at + 1
    if spec.d == "target":
        assert isinstance(instruction.d, int)
        yield instruction.d


def handlers_at(routine: PortableRoutine, at: int) -> list[int]:
    """Returns the instructions at which a flow may resume if the one at `at` fails."""
    return [end for start, end in routine.handlers if start <= at < end]


def _accesses(
    routine: PortableRoutine, table: Sequence[PortableRoutine]
) -> tuple[dict[int, RegisterSet], dict[int, RegisterSet], dict[int, Type]]:
    """Returns what each reachable instruction reads and writes, and its container's type.

    That may depend on a container's type, so the types of the references are followed forwards. One
    path to each instruction is enough, since the checker has made all of them agree.
    """
    reads, writes = dict[int, RegisterSet](), dict[int, RegisterSet]()
    containers: dict[int, Type] = {}
    parameters = lay_out(map(decode_type, routine.parameters), (0, 0, 0))
    pending = [(0, _with_types({}, parameters))]
    while pending:
        at, types = pending.pop()
        if at not in reads:
            read, written = accesses_of(routine.instructions[at], types, table)
            reads[at], writes[at] = register_set(read), register_set(written)
            if routine.instructions[at].name in _ON_CONTAINERS:
                containers[at] = types[read[0].register]
            pending += [(handler, types) for handler in handlers_at(routine, at)]
            after = _with_types(types, written)
            pending += [(successor, after) for successor in successors(routine, at)]
    return reads, writes, containers


def _with_types(types: dict[int, Type], written: list[RegisterAccess]) -> dict[int, Type]:
    """Returns the references' types after a write. The dicts are shared, so none is changed."""
    new = {each.register: each.type for each in written if each.type.file == REFS}
    return types if new.items() <= types.items() else types | new


def accesses_of(
    instruction: Instruction, types: dict[int, Type], table: Sequence[PortableRoutine]
) -> tuple[list[RegisterAccess], list[RegisterAccess]]:
    """Returns what an instruction reads and writes. `types` is keyed by reference register."""
    name, a, b, c = instruction.name, instruction.a, int(instruction.b), instruction.c
    spec = SPECS[name]
    read = _parse_registers(spec.reads, instruction, types)
    written = _parse_registers(spec.writes, instruction, types)
    if name in ("move_two_refs", "move_two_ints") and c == a:
        read[1] = read[0]  # The second move takes what the first has just written.
    if name in ("move_ref", "move_two_refs", "copy"):
        written = [RegisterAccess(types[each.register], a + at) for at, each in enumerate(read)]
    if isinstance(block := instruction.d, BlockRef):
        read += lay_out(map(decode_type, table[block.routine].parameters), (a, b, c))
    elif isinstance(callee := instruction.d, CallRef):
        arguments = lay_out(argument_types(callee), (a, b, c))
        read += arguments[1:] if name == "new" else arguments  # `new` makes its own receiver.
        result = (callee.method if isinstance(callee, BaseMethodRef) else callee).result
        written += lay_out([decode_type(result)], (a, b, c))
    return read, written


def _parse_registers(
    registers: str, instruction: Instruction, types: dict[int, Type]
) -> list[RegisterAccess]:
    """Interprets an instruction's `reads` or `writes`, whose words are like "ia" or "fa*d"."""
    operands = {"a": instruction.a, "b": instruction.b, "c": instruction.c, "d": instruction.d}
    accesses = []
    for word in registers.split():
        file, first, length = word[0], operands[word[1]], word[3:] or "1"
        count = int(length) if length.isdigit() else operands[length]
        assert isinstance(first, int)
        assert isinstance(count, int)
        type = _UNTYPED.get(file) or _type_of(file, instruction, types)
        accesses += [RegisterAccess(type, register) for register in range(first, first + count)]
    return accesses


def _type_of(letter: str, instruction: Instruction, types: dict[int, Type]) -> Type:
    """Returns the type that the letter `v` or `k` stands for in an instruction."""
    if isinstance(instruction.d, MemberRef | TypeRef):
        return decode_type(instruction.d.type)
    is_in_a = SPECS[instruction.name].reads.startswith("ra")
    container = types[instruction.a if is_in_a else int(instruction.b)]
    return container.key if letter == "k" else container.element


def lay_out(types: Iterable[Type], starts: Sequence[int]) -> list[RegisterAccess]:
    """Assigns consecutive registers to values, from `starts` in each of the register files."""
    tops, accesses = list(starts), []
    for type in types:
        accesses.append(RegisterAccess(type, tops[type.file]))
        tops[type.file] += type.width
    return accesses


def argument_types(callee: CallRef) -> list[Type]:
    """Returns the types of a call's arguments.

    A receiver comes first. Its type may be a stand-in that takes the same registers, as OBJECT does
    for any reference.
    """
    if not isinstance(callee, FunctionRef):
        method = callee.method if isinstance(callee, BaseMethodRef) else callee
        return [OBJECT, *map(decode_type, method.parameters)]
    parameters = [*map(decode_type, callee.parameters)]
    owner = callee.owner or callee.library_owner
    if not owner:
        return parameters
    # A plain name that is not built in is an enum's, since a class's methods are `MethodRef`s.
    is_enum = callee.owner.isidentifier()
    return [BUILT_IN.get(owner, INT if is_enum else OBJECT), *parameters]
