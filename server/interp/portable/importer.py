"""This module assembles portable routines into code for this engine and this world."""

from collections.abc import Sequence
from typing import NamedTuple

from oris.server.interp.check.program import CompiledCode, Key, Program
from oris.server.interp.emit.assembler import Label
from oris.server.interp.emit.expressions import ExpressionEmitter
from oris.server.interp.portable.accesses import argument_types, window_of
from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.inference import TypeInference
from oris.server.interp.portable.resolver import CallResolver
from oris.server.interp.portable.routine import (
    BlockRef,
    CallRef,
    ClassRef,
    FunctionRef,
    Instruction,
    MemberRef,
    PortableRoutine,
    TypeRef,
    fingerprint,
)
from oris.server.interp.portable.type_data import decode_type
from oris.server.interp.portable.verifier import verify
from oris.server.interp.portable.well_formed import require
from oris.server.interp.syntax.diagnostics import Span, whole_span
from oris.server.interp.vm.code import ENGINE_SOURCE, Code, LocalVariable, Source
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.types import Type


class ImportedCode(NamedTuple):
    """Imported code is the code for one portable routine, with its addresses and types."""

    code: Code
    addresses: Sequence[int]  # Where each of the routine's instructions starts in the code.
    types: TypeInference


class Importer:
    """An importer verifies and assembles code on demand, from a table of portable routines.

    That may give numbers to new members and functions, so call `Linker.link_numbers` afterwards.
    """

    def __init__(
        self, program: Program, routines: Sequence[PortableRoutine], sources: Sequence[Source]
    ) -> None:
        self._program = program
        self._routines = routines
        self._sources = sources
        self._resolver = CallResolver(program)
        self._exporter = Exporter(program)  # It fingerprints the program's own code, to compare.
        self._loaded: dict[int, ImportedCode] = {}
        self._by_definition = {each.definition: at for at, each in enumerate(routines)}
        self._fingerprints: list[bytes] = []
        for index, routine in enumerate(routines):
            for each in routine.instructions:
                is_late = isinstance(each.d, BlockRef) and not 0 <= each.d.routine < index
                require(not is_late, f"a block of '{routine.name}' does not come before it")
            self._fingerprints.append(fingerprint(routine, self._fingerprints))

    def load(self, index: int) -> ImportedCode:
        """Returns a routine's code: the program's own if that is the same, or else a new copy.

        It raises `InvalidCode`.
        """
        if index in self._loaded:
            return self._loaded[index]
        require(0 <= index < len(self._routines), f"there is no routine {index}")
        routine = self._routines[index]
        compiled = self._program.compiled.get(routine.definition or ("", ""))
        if compiled is not None and self._is_same(compiled.code, index):
            # A fingerprint leaves out stack maps and variables, so the stored ones are not used.
            table = self._exporter.routines
            types = TypeInference(table[self._exporter.export(compiled.code)], table)
            addresses = [*range(len(routine.instructions))]
            self._loaded[index] = ImportedCode(compiled.code, addresses, types)
            return self._loaded[index]
        types = verify(self._program, self._routines, index, len(self._sources))
        parameters = [*map(decode_type, routine.parameters)]
        code = Code(routine.name, parameters, decode_type(routine.result))
        if compiled is not None and compiled.code.parameters == code.parameters:
            code.current_version = compiled.code
        addresses = []
        self._loaded[index] = ImportedCode(code, addresses, types)  # It is first, for recursion.
        addresses += self._assemble(types.routine, types.containers(), code)
        return self._loaded[index]

    def _is_same(self, code: Code, index: int) -> bool:
        if code.native is not None:
            return False
        at = self._exporter.export(code)
        return self._exporter.fingerprints[at] == self._fingerprints[index]

    def _assemble(
        self, routine: PortableRoutine, containers: dict[int, Type], code: Code
    ) -> list[int]:
        emitter = ExpressionEmitter(whole_span(ENGINE_SOURCE))
        emitter.frame_size = list(routine.registers)
        for each in routine.instructions:
            if SPECS[each.name].b_is_float:  # Interned first, so that their indexes fit in b.
                emitter.float_constant(each.b)
        labels = [Label() for _ in range(len(routine.instructions) + 1)]
        lines, line = {each.start: each for each in routine.lines}, routine.lines[0]
        for at, instruction in enumerate(routine.instructions):
            line = lines.get(at, line)
            emitter.bind(labels[at])
            emitter.live_refs = sum(1 << register for register in line.roots)
            span = Span(self._sources[line.source], 0, 0, line.line)
            spec = SPECS[instruction.name]
            b = emitter.float_constant(instruction.b) if spec.b_is_float else int(instruction.b)
            d = self._operand(emitter, instruction, labels)
            if at in containers:
                emitter.note_container(containers[at])
            emitter.emit(span, spec.opcode, instruction.a, b, instruction.c, d)
        emitter.bind(labels[-1])

        addresses = [label.address for label in labels]
        emitter.handlers = [(addresses[start], addresses[end]) for start, end in routine.handlers]
        for local in routine.locals:
            type, start, end = decode_type(local.type), addresses[local.start], addresses[local.end]
            emitter.locals.append(LocalVariable(local.name, type, local.register, start, end))
        code.has_this, code.is_block = routine.has_this, routine.is_block
        code.removes_this = routine.removes_this
        emitter.finish(code)
        return addresses

    def _operand(
        self, emitter: ExpressionEmitter, instruction: Instruction, labels: list[Label]
    ) -> int | Label:
        numbers = self._program.numbers
        match SPECS[instruction.name].d, instruction.d:
            case "number", int(number):
                return number
            case "target", int(target):
                return labels[target]
            case "int", int(value):
                return emitter.int_constant(value)
            case "float", float(value):
                return emitter.float_constant(value)
            case "text", str() | None as text:
                return emitter.constant(text)
            case "type", TypeRef(type=type):
                return emitter.constant(decode_type(type))
            case "block", BlockRef(routine=index):
                return emitter.constant(self.load(index).code)
            case "member", MemberRef(name=name, type=type):
                return numbers.member((name, decode_type(type)))
            case "class", ClassRef(key=key):
                return numbers.layout(key)
            case "method" | "base method" | "function", callee if isinstance(callee, CallRef):
                return self._callee(emitter, instruction, callee)
        raise ValueError(f"{instruction.name} cannot take {instruction.d}")

    def _callee(self, emitter: ExpressionEmitter, instruction: Instruction, callee: CallRef) -> int:
        """Returns a call's operand d, and emits the arguments that its callee has gained since."""
        substitute = self._substitute(callee) if isinstance(callee, FunctionRef) else None
        number, defaults = self._resolver.resolve(callee, instruction.name == "new", substitute)
        # The defaults go in the registers that follow the stored arguments in the call's window.
        emitter.tops = list(window_of(instruction))
        for type in argument_types(callee):
            emitter.allocate(type)
        emitter.push_values(defaults)
        return number

    def _substitute(self, callee: FunctionRef) -> Key | None:
        """Installs the stored copy of a function if the library lacks it, and returns its key."""
        index = self._by_definition.get((callee.library_owner, callee.library_name))
        if index is None or self._resolver.library_function(callee):
            return None
        key = callee.library_owner, f"@stored-{self._fingerprints[index].hex()[:16]}"
        self._program.compiled[key] = CompiledCode(self.load(index).code, frozenset())
        return key
