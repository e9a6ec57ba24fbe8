"""This module assembles one function's code: its instructions, labels, constants and registers."""

from oris.server.interp.syntax.diagnostics import CompileError, Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import Code, LocalVariable, Site
from oris.server.interp.vm.opcodes import MAX_REGISTERS, MAX_WIDE_OPERAND
from oris.server.interp.vm.types import REFS, Type

_FUSED_MOVES = {op.MOVE_INT: op.MOVE_TWO_INTS, op.MOVE_REF: op.MOVE_TWO_REFS}


class Label:
    """A label is a jump target, whose address is known once it is bound."""

    def __init__(self) -> None:
        self.address = -1


class Assembler:
    """An assembler collects instructions, and allocates each register file as a stack.

    An instruction is its opcode, a, b, c and d. `ints`, `floats` and `constants` are the constant
    pools, which map each value to its index. `span` is that of the last instruction.
    """

    def __init__(self, span: Span) -> None:
        self.span = span
        self.instructions: list[tuple[int, int, int, int, int | Label]] = []
        self.sites: list[Site] = []
        self.ints: dict[int, int] = {}
        self.floats: dict[str, int] = {}  # Keyed by their hex form, since 0.0 == -0.0.
        self.constants: dict[object, int] = {}
        self.containers: dict[int, Type] = {}  # As in `Code`.
        self.locals: list[LocalVariable] = []
        self._in_scope: list[LocalVariable] = []
        self.handlers: list[tuple[int, int]] = []  # The start and end of each `attempt` block.
        self.tops = [0, 0, 0]  # The first free register of each file.
        self.frame_size = [0, 0, 0]  # The most registers of each file that were ever in use.
        self.live_refs = 0  # The stack map: a bit for each reference register in use.
        self._last_label = 0  # The last address that a jump may reach. No move is fused across it.

    @property
    def address(self) -> int:
        return len(self.instructions)

    def emit(
        self, span: Span, opcode: int, a: int = 0, b: int = 0, c: int = 0, d: int | Label = 0
    ) -> None:
        """Appends an instruction. Two moves to adjacent registers are fused into one."""
        if self.address >= MAX_WIDE_OPERAND or (isinstance(d, int) and d > MAX_WIDE_OPERAND):
            raise CompileError(span, "this code is too large", "split it into several functions")
        site = self.sites[-1] if self.sites else None  # Shared with the last one, if it fits.
        if site is not None and site.line != span.line:
            site = None
        if opcode in _FUSED_MOVES and site and self._last_label < self.address:
            last_opcode, target, source, _, _ = self.instructions[-1]
            if (last_opcode, target + 1) == (opcode, a):
                self.instructions[-1] = _FUSED_MOVES[opcode], target, source, b, 0
                return
        if site is None or site.source is not span.source or site.live_refs != self.live_refs:
            site = Site(span.source, span.line, span.source.library, self.live_refs)
        self.sites.append(site)
        self.instructions.append((opcode, a, b, c, d))
        self.span = span

    def note_container(self, type: Type) -> None:
        """Records the type of the array or map that the next instruction works on."""
        self.containers[self.address] = type

    def bind(self, label: Label) -> None:
        label.address = self._last_label = self.address

    def int_constant(self, value: int) -> int:
        return self.ints.setdefault(value, len(self.ints))

    def float_constant(self, value: float) -> int:
        return self.floats.setdefault(value.hex(), len(self.floats))

    def constant(self, value: object) -> int:
        return self.constants.setdefault(value, len(self.constants))

    def allocate(self, type: Type) -> int:
        register = self.tops[type.file]
        top = self.tops[type.file] = register + type.width
        if top > MAX_REGISTERS:
            message = f"this code holds more than {MAX_REGISTERS} values at once"
            raise CompileError(self.span, message, "split it into several functions")
        self.frame_size[type.file] = max(self.frame_size[type.file], top)
        return register

    def mark_live(self, type: Type, register: int) -> int:
        """Makes the register a root for the garbage collector from here on, and returns it."""
        if type.file == REFS:
            self.live_refs |= 1 << register
        return register

    def name_local(self, name: str, type: Type, register: int) -> None:
        """Records a variable's name for debuggers, until its register is freed."""
        if name:
            end = MAX_WIDE_OPERAND  # Past any address, until `temporaries` sets the real end.
            self.locals.append(LocalVariable(name, type, register, self.address, end))
            self._in_scope.append(self.locals[-1])

    def temporaries(self) -> "_Temporaries":
        """Frees, at the end of the block, the registers that were allocated inside it."""
        return _Temporaries(self, self.tops.copy(), len(self._in_scope))

    def free_above(self, tops: list[int], named: int) -> None:
        """Frees the registers from `tops` up, and ends all names but the first `named`."""
        while len(self._in_scope) > named:
            self._in_scope.pop().end = self.address
        self.tops = tops
        self.live_refs &= (1 << tops[REFS]) - 1

    def finish(self, code: Code) -> Code:
        words = [
            op.encode(opcode, a, b, c, d if isinstance(d, int) else d.address)
            for opcode, a, b, c, d in self.instructions
        ]
        code.instructions, code.int_constants = words, list(self.ints)
        code.float_constants = [*map(float.fromhex, self.floats)]
        code.sites = self.sites
        code.locals = self.locals
        code.constants = list(self.constants)
        code.containers = self.containers
        code.handlers = self.handlers
        code.int_registers, code.float_registers, code.ref_registers = self.frame_size
        return code


class _Temporaries:
    """This context manager is a class because a generator would cost more than most blocks do."""

    def __init__(self, assembler: Assembler, tops: list[int], named: int) -> None:
        self._assembler, self._tops, self._named = assembler, tops, named

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self._assembler.free_above(self._tops, self._named)
