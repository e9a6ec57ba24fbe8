"""This module turns the VM's code into portable routines."""

from collections.abc import Callable
from functools import cached_property

from oris.server.interp.check.numbering import Selector
from oris.server.interp.check.program import Key, Program
from oris.server.interp.portable.routine import (
    BaseMethodRef,
    BlockRef,
    ClassRef,
    FunctionRef,
    Instruction,
    LineEntry,
    LocalEntry,
    MemberRef,
    MethodRef,
    Operand,
    PortableRoutine,
    TypeRef,
    fingerprint,
)
from oris.server.interp.portable.type_data import encode_type
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.code import Code, Source
from oris.server.interp.vm.instructions import OPCODE_NAMES, SPECS, OperandKind
from oris.server.interp.vm.types import Type


class Exporter:
    """An exporter builds a table of routines, with one entry for each code that it is given.

    `routines` is that table, and `fingerprints` has the hash of each entry. `source_number` gives
    the index under which the caller stores a source text.
    """

    def __init__(
        self, program: Program, source_number: Callable[[Source], int] = lambda _: 0
    ) -> None:
        self._program = program
        self._source_number = source_number
        self._indexes: dict[Code, int] = {}
        self.routines: list[PortableRoutine] = []
        self.fingerprints: list[bytes] = []

    def export(self, code: Code) -> int:
        """Adds code to the table unless it is there, and returns its index."""
        if code not in self._indexes:
            routine = self._routine(code)
            self._indexes[code] = len(self.routines)
            self.routines.append(routine)
            self.fingerprints.append(fingerprint(routine, self.fingerprints))
        return self._indexes[code]

    def add_library_callees(self) -> None:
        """Adds the library's oRis functions that the routines call.

        A later library may lack them, and the calls then go to these copies.
        """
        for routine in self.routines:  # The list grows meanwhile.
            for callee in (each.d for each in routine.instructions):
                if isinstance(callee, FunctionRef):
                    found = self._program.compiled.get((callee.library_owner, callee.library_name))
                    if found is not None and found.code.native is None:
                        self.export(found.code)

    @cached_property
    def _definitions(self) -> dict[Code, Key]:
        return {compiled.code: key for key, compiled in self._program.compiled.items()}

    def _routine(self, code: Code) -> PortableRoutine:
        count = len(code.instructions)
        return PortableRoutine(
            name=code.name,
            parameters=[*map(encode_type, code.parameters)],
            result=encode_type(code.result),
            has_this=code.has_this,
            is_block=code.is_block,
            removes_this=code.removes_this,
            registers=(code.int_registers, code.float_registers, code.ref_registers),
            instructions=[self._instruction(code, word) for word in code.instructions],
            handlers=code.handlers,
            lines=self._lines(code),
            locals=[
                LocalEntry(e.name, encode_type(e.type), e.register, e.start, min(e.end, count))
                for e in code.locals
            ],
            definition=self._definitions.get(code.current_version or code),
        )

    def _lines(self, code: Code) -> list[LineEntry]:
        return [
            LineEntry(at, self._source_number(site.source), site.line, set_bits(site.live_refs))
            for at, site in enumerate(code.sites)
            if at == 0 or site is not code.sites[at - 1]
        ]

    def _instruction(self, code: Code, word: int) -> Instruction:
        opcode, a, b, c, d = opcodes.decode(word)
        spec = SPECS[name := OPCODE_NAMES[opcode]]
        second = code.float_constants[b] if spec.b_is_float else b
        return Instruction(name, a, second, c, self._operand(code, spec.d, d))

    def _operand(self, code: Code, kind: OperandKind, d: int) -> Operand:
        numbers = self._program.numbers
        match kind:
            case "number" | "target":
                return d
            case "int":
                return code.int_constants[d]
            case "float":
                return code.float_constants[d]
            case "text" | "type" | "block":
                return self._constant(code.constants[d])
            case "member":
                name, type = numbers.member.items[d]
                return MemberRef(name, encode_type(type))
            case "class":
                return ClassRef(numbers.layout.items[d])
            case "method":
                return _method(numbers.selector.items[d])
            case "base method":
                layout, selector = numbers.base_call.items[d]
                method = _method(numbers.selector.items[selector])
                return BaseMethodRef(numbers.layout.items[layout], method)
            case "function":
                slot = numbers.slot.items[d]
                parameters, result = slot.signature
                return FunctionRef(
                    slot.owner,
                    slot.name,
                    [*map(encode_type, parameters)],
                    encode_type(result),
                    slot.library_owner,
                    slot.library_name,
                )

    def _constant(self, value: object) -> Operand:
        if isinstance(value, Code):
            return BlockRef(self.export(value))
        if isinstance(value, Type):
            return TypeRef(encode_type(value))
        assert value is None or isinstance(value, str)
        return value


def _method(selector: Selector) -> MethodRef:
    parameters, result = selector.signature
    return MethodRef(selector.name, [*map(encode_type, parameters)], encode_type(result))


def set_bits(mask: int) -> list[int]:
    """Returns the positions of the bits that are set in a mask, lowest first."""
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
