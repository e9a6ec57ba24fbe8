"""This module verifies stored bytecode, since the engine tests no types as it runs.

In a routine that passes, every register is set before it is read, and holds the kind of value that
its reader expects: an instance or NONE, a string, a container with exactly that layout, or one of
an enum's values. Its stack maps keep every such reference alive, and name no others.

Classes are not told apart, since members are looked up in the instance's own class. Code that no
path reaches gets only the checks of `well_formed.py`.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from oris.server.interp.check.program import Program
from oris.server.interp.portable.accesses import (
    CONTAINER_OPERANDS,
    INDEX,
    RegisterAccess,
    lay_out,
    named_type,
    window_of,
)
from oris.server.interp.portable.inference import (
    Contents,
    Register,
    TypeInference,
    holding,
    is_move,
    types_in,
)
from oris.server.interp.portable.resolver import CallResolver
from oris.server.interp.portable.routine import FunctionRef, Instruction, PortableRoutine
from oris.server.interp.portable.stack_maps import (
    THIS,
    has_one_kind,
    roots_by_instruction,
    without_stale_roots,
)
from oris.server.interp.portable.type_data import decode_type, erased
from oris.server.interp.portable.well_formed import InvalidCode, check_form, require
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.types import FLOATS, INTS, OBJECT, REFS, VOID, Type

_FILE_BY_SUFFIX = {"int": INTS, "floats": FLOATS, "ref": REFS}


def verify(
    program: Program, table: Sequence[PortableRoutine], index: int, sources: int
) -> TypeInference:
    """Checks a routine in a table with that many source texts, and returns its inferred types.

    It raises `InvalidCode`. The result's `routine` is the one to assemble, since its stack maps may
    have been mended. The routine's `start` blocks and callees need their own checks.
    """
    routine = table[index]
    try:
        check_form(routine, sources)
        types = TypeInference(routine, table)
        types.routine = replace(routine, lines=without_stale_roots(types))
        _Verifier(program, table, types).check()
    except ValueError as error:
        raise InvalidCode(f"the code of '{routine.name}' is invalid: {error}") from None
    return types


class _Verifier:
    """A verifier holds each reachable instruction of one routine to the inferred types."""

    def __init__(
        self, program: Program, table: Sequence[PortableRoutine], types: TypeInference
    ) -> None:
        self._program = program
        self._resolver = CallResolver(program)
        self._table = table
        self._types = types
        self._routine = types.routine
        self._result = decode_type(types.routine.result)
        self._roots = roots_by_instruction(types.routine)

    def check(self) -> None:
        parameters = [*map(decode_type, self._routine.parameters)]
        self._check_in_frame([*lay_out(parameters), *lay_out([self._result])])
        has_receiver = [*map(erased, parameters[:1])] == [OBJECT]
        require(has_receiver or not self._routine.has_this, "its `this` is no instance")
        require(self._routine.has_this or not self._routine.removes_this, "it has no `this`")
        for at in sorted(self._types.before):
            instruction = self._routine.instructions[at]
            try:
                self._check_operands(at, instruction)
                self._check_accesses(at, instruction)
                self._check_variables(at, instruction)
                self._check_roots(at)
            except InvalidCode as error:
                raise InvalidCode(f"instruction {at}, {instruction.name}: {error}") from None

    def _check_operands(self, at: int, instruction: Instruction) -> None:
        """Checks that the type which an instruction works on suits its name and its width."""
        name, spec = instruction.name, SPECS[instruction.name]
        if name in CONTAINER_OPERANDS:
            (kind, _), container = CONTAINER_OPERANDS[name], self._types.container(at)
            require(container.kind == kind, f"it is given no {kind}")
            _check_layout(name, container.element, instruction.d)
        elif spec.d == "member":
            _check_layout(name, named_type(instruction), instruction.c)
        elif spec.d == "type" and name != "new_container":
            for enum in _enums_in(named_type(instruction)):
                require(enum in self._program.enums, f"there is no enum {enum}")
        elif name.startswith("return"):
            is_void = self._result is VOID
            require(is_void == (name == "return"), f"the routine's result is {self._result}")
            _check_layout(name, self._result, instruction.d)
        elif spec.calls:
            sizes = zip(window_of(instruction), self._routine.registers, strict=True)
            require(all(start <= size for start, size in sizes), "its window is outside the frame")
            require(instruction.c or not self._routine.has_this, "its window overlaps `this`")

    def _check_accesses(self, at: int, instruction: Instruction) -> None:
        before, (read, written) = self._types.before[at], self._types.accesses[at]
        self._check_in_frame([*read, *written])
        require(not self._routine.has_this or THIS not in holding(written), "it assigns `this`")
        for key in holding(read):
            require(key in before, f"{_name(key)} may be unset")
            require(key[0] != REFS or key in self._roots[at], f"the stack map lacks {_name(key)}")
        if not is_move(instruction):
            self._check_types(before, holding(self._expected(instruction, before, read)))

    def _expected(
        self, instruction: Instruction, before: Contents, read: list[RegisterAccess]
    ) -> list[RegisterAccess]:
        """Returns what an instruction reads, with the types that its operands do not show."""
        if instruction.name.startswith("return_"):
            return [RegisterAccess(self._result, instruction.a)]
        if instruction.name == "jump_same":  # It compares containers too.
            type = types_in(before[REFS, instruction.a])[0]
            return [each._replace(type=type) for each in read]
        if isinstance(instruction.d, FunctionRef):
            # Old code may pass on an array of an enum that an undo has removed.
            given = types_in(before.get((REFS, instruction.c), frozenset()))
            enums = {*self._program.enums, *(name for each in given for name in _enums_in(each))}
            arguments = self._resolver.checked_arguments(instruction.d, self._table, enums)
            return lay_out(arguments, window_of(instruction))
        return read

    def _check_variables(self, at: int, instruction: Instruction) -> None:
        """Checks the variables in scope, which a debugger may read and the inference relies on."""
        variables = self._types.variables[at]
        self._check_types(self._types.arriving[at], variables)
        window = window_of(instruction) if SPECS[instruction.name].calls else None
        for file, number in variables:
            if window is not None and number >= window[file]:
                raise InvalidCode("its window overlaps a variable")
            if file == REFS and (file, number) not in self._roots[at]:
                raise InvalidCode(f"the stack map lacks r{number}")

    def _check_roots(self, at: int) -> None:
        """Checks that each root holds one kind of reference, which was kept alive on every path."""
        before, roots = self._types.before[at], self._roots[at]
        for key in roots:
            require(key in before, f"the stack map names {_name(key)}, which may be unset")
            if not has_one_kind(before[key]):
                raise InvalidCode(f"the stack map names {_name(key)}, whose kind depends on a path")
        for target, written in self._types.edges(at):
            for key in self._roots[target] - roots - written.keys():
                problem = "the stack map lacks" if key in before else "no value is left in"
                raise InvalidCode(f"{problem} {_name(key)}, a root of instruction {target}")

    def _check_in_frame(self, accesses: Iterable[RegisterAccess]) -> None:
        for type, first in accesses:
            if first + type.width > self._routine.registers[type.file]:
                raise InvalidCode(f"{_name((type.file, first))} lies outside the frame")

    def _check_types(self, contents: Contents, expected: Contents) -> None:
        for key, held in expected.items():
            if contents.get(key) != held:
                require(key in contents, f"{_name(key)} may be unset")
                (type,) = types_in(held)
                for each in contents[key]:
                    require(self._fits(each, type), f"{_name(key)} may hold {each}, and no {type}")

    def _fits(self, held: Type | int, type: Type) -> bool:
        if type.file == REFS:
            return isinstance(held, Type) and erased(held) is erased(type)
        if type is not INDEX and type.kind != "enum":
            return True
        if isinstance(held, Type):
            return held is type
        enum = self._program.enums.get(type.name) if type.kind == "enum" else None
        return held >= 0 and (enum is None or held < len(enum.values))


def _check_layout(name: str, type: Type, width: object) -> None:
    """Checks that an instruction whose name ends in a register file suits the type of its value."""
    file = _FILE_BY_SUFFIX.get(name.rpartition("_")[2], type.file)
    require(file == type.file, f"it cannot take a {type}")
    require(not name.endswith("_floats") or width == type.width, f"a {type} is not {width} wide")


def _enums_in(type: Type) -> list[str]:
    if type.kind == "map":
        return _enums_in(type.key) + _enums_in(type.element)
    return _enums_in(type.element) if type.is_container else [type.name] * (type.kind == "enum")


def _name(register: Register) -> str:
    file, number = register
    return f"{'ifr'[file]}{number}"
