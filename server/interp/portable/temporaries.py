"""This module infers the types of the temporaries that a half-evaluated expression holds.

An undo that removes a type needs them, to update the values on flows' stacks. Unlike liveness
analysis, it must join the types of all paths.
"""

from functools import cache
from typing import NamedTuple, TypeAlias

from oris.server.interp.check.program import Program
from oris.server.interp.portable import liveness
from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.liveness import RegisterAccess
from oris.server.interp.portable.routine import ClassRef, PortableRoutine, TypeRef
from oris.server.interp.portable.type_data import decode_type
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import NONE_TYPE, REFS, Type, class_type

_Register: TypeAlias = tuple[int, int]  # A register file, and a number in it.
# The types that each register may hold, by any path. A loaded int is kept as its value, since the
# code does not show whether it is an int, a bool or an enum's value. A loaded NONE adds no type.
_Contents: TypeAlias = dict[_Register, frozenset[Type | int]]


class Temporary(NamedTuple):
    """A temporary is a live register that holds no variable.

    It may have several types, since paths join and a cast may hide one type in another.
    """

    file: int
    register: int
    types: list[Type]
    constants: list[int]  # The loaded ints that it may hold, any of which may be an enum's value.


class TemporaryAnalysis:
    """A temporary analysis finds the temporaries at any instruction, and caches its results."""

    def __init__(self, program: Program) -> None:
        self._exporter = Exporter(program)
        self._analysed = cache(self._analyse)
        self.before = cache(self._before)

    def _analyse(self, code: Code) -> tuple[PortableRoutine, list[int], dict[int, _Contents]]:
        table = self._exporter.routines
        routine = table[self._exporter.export(code)]
        return routine, liveness.live_registers(routine, table), _contents(routine, table)

    def _before(self, code: Code, place: int) -> list[Temporary]:
        """Returns the temporaries that hold a value just before the instruction at `place`."""
        routine, live, contents = self._analysed(code)
        variables = _variables(routine, place)
        return [
            Temporary(file, register, _types_in(held), [e for e in held if isinstance(e, int)])
            for (file, register), held in contents.get(place, {}).items()
            if (file, register) not in variables
            and register in liveness.numbers_in(live[place], file)
        ]


def _variables(routine: PortableRoutine, at: int) -> _Contents:
    """Returns the registers and types of the variables that are in scope at an instruction."""
    in_scope = (each for each in routine.locals if each.start <= at < each.end)
    return _holding([RegisterAccess(decode_type(each.type), each.register) for each in in_scope])


def _holding(accesses: list[RegisterAccess]) -> _Contents:
    return {(type.file, register): frozenset([type]) for type, register in accesses}


def _contents(routine: PortableRoutine, table: list[PortableRoutine]) -> dict[int, _Contents]:
    """Returns what the registers hold before each reachable instruction, by forward data flow."""
    found = {0: _holding(liveness.lay_out(map(decode_type, routine.parameters), (0, 0, 0)))}
    pending = {0}
    while pending:
        pending.remove(at := min(pending))
        before = found[at] | _variables(routine, at)
        after = before | _written(routine, at, before, table)
        edges = [(each, after) for each in liveness.successors(routine, at)]
        edges += [(each, before) for each in liveness.handlers_at(routine, at)]
        for target, arriving in edges:
            known = found.get(target, {})
            joined = known | {key: held | known.get(key, held) for key, held in arriving.items()}
            if joined != found.get(target):
                found[target] = joined
                pending.add(target)
    return found


def _types_in(held: frozenset[Type | int]) -> list[Type]:
    """Returns the types, any container first, since an instruction may need its element type."""
    types = [each for each in held if isinstance(each, Type)]
    return sorted(types, key=lambda type: (not type.is_container, type.name))


def _written(
    routine: PortableRoutine, at: int, before: _Contents, table: list[PortableRoutine]
) -> _Contents:
    """Returns what the instruction at `at` leaves in the registers that it writes."""
    instruction = routine.instructions[at]
    name, operand = instruction.name, instruction.d
    references = {
        register: next(iter(_types_in(held)), NONE_TYPE)
        for (file, register), held in before.items()
        if file == REFS
    }
    read, written = liveness.accesses_of(instruction, references, table)
    contents = _holding(written)
    if name.startswith("move_") or name == "copy":
        sources = [before.get((type.file, register), frozenset()) for type, register in read]
        if name.startswith("move_two") and instruction.c == instruction.a:
            # The first move may initialise a variable, which the second then reads.
            sources[1] = _variables(routine, at + 1).get(next(iter(contents)), sources[1])
        return dict(zip(contents, sources, strict=True))
    if name == "load_small" and isinstance(operand, int):
        return dict.fromkeys(contents, frozenset([operand]))
    if name == "load_ref" and operand is None:
        return dict.fromkeys(contents, frozenset())
    if name == "to_enum" and isinstance(operand, TypeRef):
        return dict.fromkeys(contents, frozenset([decode_type(operand.type)]))
    if name == "cast" and isinstance(operand, ClassRef):
        return dict.fromkeys(contents, frozenset([class_type(operand.key)]))
    return contents
