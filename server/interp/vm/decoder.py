"""This module decodes bytecode into a routine's steps, the first time that a world needs them.

All but a few addresses in the steps are the same in every world that shares the code. So the steps
are decoded once, and each world copies them and fills in its own addresses.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Final, NamedTuple
from weakref import WeakKeyDictionary

from oris.server.interp.vm import opcodes, routine
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.instructions import OPCODE_NAMES, SPECS, Spec
from oris.server.interp.vm.natives import pack_shapes
from oris.server.interp.vm.operations.catalog import HANDLERS, NUMBERS, READS, WRITES
from oris.server.interp.vm.reachability import MASK_BITS
from oris.server.interp.vm.routine import (
    ENTRY,
    FRAME_HEADER_BYTES,
    MAX_WEIGHT,
    STEP_BYTES,
    TRAP,
    Routine,
    Step,
)
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import FLOATS, INTS, OBJECT, REFS, VOID, Type
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.intrinsics import bits_of
from oris.server.kernel.records import Buffer, fields_of

_STEP: Final = struct.Struct("BBB?HHHHIqq")  # These are the fields of a `Step`.
# These are the offsets of those that a world fills in.
_TARGET, _D, _LIVE_REFS = (fields_of(Step)[name].offset for name in ("target", "d", "live_refs"))
_CACHED_WORDS: Final = 4096
_CALL_STEPS: Final = 4  # Entering a routine or a loop takes as long as this many steps.
_FILES: Final = {"i": INTS, "f": FLOATS, "r": REFS}
_OWN_HANDLERS: Final = {
    "call": routine.CALL,
    "call_method": routine.CALL_METHOD,
    "call_base": routine.CALL_BASE,
    "new": routine.NEW,
    "delete": routine.DELETE,
    "jump": routine.JUMP,
    **dict.fromkeys(("return", "return_int", "return_floats", "return_ref"), routine.RETURN),
}
_HANDLER_NUMBERS: Final = {key: NUMBERS[handler] for key, handler in HANDLERS.items()}
# For each instruction, this has the letter of each operand that is a register's number.
_LETTERS: Final = {
    name: dict(zip("abc", "ifr", strict=True))
    if spec.calls
    else {each.operand: each.letter for each in READS[name] + WRITES[name]}
    for name, spec in SPECS.items()
}


class Callee(NamedTuple):
    """A callee is what a call's operand d stands for."""

    parameters: tuple[Type, ...]  # The receiver comes first, if there is one.
    result: Type
    number: int  # A function's slot, or a method's selector.
    layout: int = 0  # For `Base::method()` and `new`, the number of the class.


class Instruction(NamedTuple):
    """An instruction is one word of bytecode, with its operands resolved."""

    name: str
    operands: tuple[int, int, int]  # These are a, b and c. A register is the index of its word.
    constant: int  # The word that d stands for, unless that is the address of `literal`.
    width: int  # The words of the value that it moves, or of a call's result.
    target: int | None = None
    callee: Callee | None = None
    result: int = 0  # For a call, the index of its result's first word.
    key_width: int = 0  # For a map's entry, the words of the key.
    literal: object = None  # This is a string, a type or a `start` block's code.


class Decoded(NamedTuple):
    """This record is a code's instructions and steps, with nothing of any one world in them."""

    instructions: list[Instruction]
    entries: dict[int, int]  # As `entry_points` gives them.
    steps: bytes
    # These list the instructions that have a target, a literal, and a member that may be watched.
    jumps: list[tuple[int, int]]
    literals: list[tuple[int, object]]
    accesses: list[tuple[int, int]]


_decoded: Final = WeakKeyDictionary[Code, Decoded]()


class Decoder:
    """A decoder resolves one world's bytecode.

    `find_callee` explains the operand d of a call, and `link` brings the state's tables up to date
    with the numbers that the compiler has handed out.
    """

    def __init__(
        self, state: VmState, find_callee: Callable[[str, int], Callee], link: Callable[[], None]
    ) -> None:
        self._state = state
        self._find_callee = find_callee
        self._link = link
        state.routines.decode = self.decode

    def decode(self, made: Routine) -> None:
        code, state = made.code, self._state
        self._link()
        made.float_base, made.ref_registers = code.int_registers, code.ref_registers
        made.ref_base = ref_base = code.int_registers + code.float_registers
        made.frame_bytes = FRAME_HEADER_BYTES + WORD_BYTES * (ref_base + code.ref_registers)
        widths = [0, 0, 0]
        for type in code.parameters:
            widths[type.file] += type.width
        made.int_parameters, made.float_parameters, made.ref_parameters = widths
        made.has_this, made.removes_this = code.has_this, code.removes_this
        made.result_width, made.length = code.result.width, len(code.instructions)
        decoded, memory = self.decoded(code), state.memory
        steps = state.heap.allocate(len(decoded.steps), True)
        memory.bytes[steps : steps + len(decoded.steps)] = decoded.steps
        addresses, words = memory.arrays["I"], memory.arrays["q"]
        for pc, target in decoded.jumps:
            addresses[steps + STEP_BYTES * pc + _TARGET >> 2] = steps + STEP_BYTES * target
        for pc, literal in decoded.literals:
            words[steps + STEP_BYTES * pc + _D >> 3] = self._address_of(literal)
        for pc, site in enumerate(code.sites if code.ref_registers > MASK_BITS else ()):
            words[steps + STEP_BYTES * pc + _LIVE_REFS >> 3] = self._long_map(code, site.live_refs)
        made.steps = steps
        self._set_traps(made)

    def _address_of(self, literal: object) -> int:
        if isinstance(literal, Type):
            return self._state.descriptors.of(literal).address
        if isinstance(literal, Code):
            return self._state.routines.of(literal).address
        return self._state.texts.encode(str(literal))

    def _long_map(self, code: Code, live_refs: int) -> int:
        """Returns the address of a stack map that takes several words."""
        starts = range(0, code.ref_registers, MASK_BITS)
        masks = new_buffer(self._state, Buffer[int], len(starts))
        for at, start in enumerate(starts):
            masks[at] = live_refs >> start & (1 << MASK_BITS) - 1
        return masks.address

    def traps(self, code: Code) -> list[int]:
        """Returns the instructions that use a member which a watchpoint is still watching."""
        members = self._state.members
        return [
            pc
            for pc, member in self.decoded(code).accesses
            for watchpoint in members[member].watchpoints
            if watchpoint.is_enabled
        ]

    def _set_traps(self, decoded: Routine) -> None:
        for pc in self.traps(decoded.code):
            decoded.step(pc).flags |= TRAP

    def set_traps(self) -> None:
        """Brings the decoded routines into step with the watchpoints that have been added."""
        for each in self._state.routines.all():
            if each.steps:
                self._set_traps(each)
        self._state.shared.on_assumption_broken()

    def decoded(self, code: Code) -> Decoded:
        found = _decoded.get(code)
        if found is None:
            found = _decoded[code] = self._decode(code)
        return found

    def _decode(self, code: Code) -> Decoded:
        bases = 0, code.int_registers, code.int_registers + code.float_registers
        instructions = [self._instruction(code, pc, bases) for pc in range(len(code.instructions))]
        entries, steps = entry_points(instructions), bytearray()
        jumps, literals, accesses = [], [], []
        for pc, (instruction, site) in enumerate(zip(instructions, code.sites, strict=True)):
            name, operands, constant, width, target, callee, result, _, literal = instruction
            flags = extra = 0
            if pc in entries:
                flags = ENTRY | min(entries[pc] + _CALL_STEPS, MAX_WEIGHT) & MAX_WEIGHT
            if callee is not None:
                extra = pack_shapes(*callee[:2]) if name == "call" else callee.layout
            elif target is not None:
                jumps.append((pc, target))
            elif literal is not None:
                literals.append((pc, literal))
            elif SPECS[name].d == "member" and name != "store":
                accesses.append((pc, constant))
            steps += _STEP.pack(
                _OWN_HANDLERS[name]
                if name in _OWN_HANDLERS
                else _HANDLER_NUMBERS[name, width or 1],
                flags,
                width if name in _OWN_HANDLERS else 0,
                site.hidden,
                *operands,
                result,
                extra,
                constant,
                site.live_refs if code.ref_registers <= MASK_BITS else 0,
            )
        return Decoded(instructions, entries, bytes(steps), jumps, literals, accesses)

    def _instruction(self, code: Code, pc: int, bases: tuple[int, int, int]) -> Instruction:
        word = code.instructions[pc]
        name, spec, b, d = _split(word)
        file, width = self._shape(code, pc, name, d)
        key = code.containers[pc].key if name.endswith("_entry") else VOID
        operands = _operand_words(word, bases, file, key.file)
        if spec.d == "target":
            constant = bits_of(code.float_constants[b]) if spec.b_is_float else b
            return Instruction(name, operands, constant, width, target=d)
        if spec.d in ("function", "method", "base method"):
            callee = self._find_callee(spec.d, d)
            result = OBJECT if name == "new" else callee.result
            first = operands[result.file]
            return Instruction(name, operands, callee.number, result.width, None, callee, first)
        if spec.d in ("text", "type", "block"):
            return Instruction(name, operands, 0, width, literal=code.constants[d])
        if spec.d in ("int", "float"):
            d = code.int_constants[d] if spec.d == "int" else bits_of(code.float_constants[d])
        return Instruction(name, operands, d, width, key_width=key.width)

    def _shape(self, code: Code, pc: int, name: str, d: int) -> tuple[int, int]:
        """Returns the file and the width of the value that an instruction moves."""
        spec, type = SPECS[name], code.containers.get(pc)
        if type is not None:
            return type.element.file, type.element.width
        if spec.d in ("member", "type"):
            type = self._state.members[d].type if spec.d == "member" else code.constants[d]  # type: ignore[assignment]
            assert isinstance(type, Type)
            return type.file, type.width
        if name.endswith(("_vector", "_floats")):
            return FLOATS, d
        return REFS if name.endswith("_ref") else INTS, 0 if name in ("return", "delete") else 1


# A program has few distinct words, and its edits and prompts repeat them.


@lru_cache(_CACHED_WORDS)
def _split(word: int) -> tuple[str, Spec, int, int]:
    """Returns an instruction's name and spec, and its operands b and d."""
    opcode, _, b, _, d = opcodes.decode(word)
    return OPCODE_NAMES[opcode], SPECS[OPCODE_NAMES[opcode]], b, d


@lru_cache(_CACHED_WORDS)
def _operand_words(
    word: int, bases: tuple[int, int, int], value_file: int, key_file: int
) -> tuple[int, int, int]:
    """Returns the operands a, b and c, with the index of its word in place of each register."""
    opcode, a, b, c, _ = opcodes.decode(word)
    name, operands = OPCODE_NAMES[opcode], {"a": a, "b": b, "c": c}
    if name in ("move_two_ints", "move_two_refs") and c == a:
        operands["c"] = b  # The second move takes what the first has just written.
    for operand, letter in _LETTERS[name].items():
        operands[operand] += bases[value_file if letter == "v" else _FILES.get(letter, key_file)]
    if name == "return":  # A builder's caller takes its `this` as the result.
        operands["a"] = bases[REFS]
    return operands["a"], operands["b"], operands["c"]


def entry_points(instructions: list[Instruction]) -> dict[int, int]:
    """Returns the instructions at which the routine and each loop are entered, with their lengths.

    A loop's test is at its bottom, so one that tests first is entered by a jump to there.
    """
    entries = {0: len(instructions)}
    for pc, instruction in enumerate(instructions):
        if (top := instruction.target) is not None and top <= pc:
            before = instructions[top - 1]
            tests_first = top > 0 and before.name == "jump" and top <= (before.target or 0) <= pc
            entries[before.target or 0 if tests_first else top] = pc - top
    return entries
