"""This module defines code as one world runs it: routines, their steps and their stack frames.

A `Code` is bytecode that belongs to no world. A routine is its counterpart in a world's heap. Its
steps are the same instructions one for one, decoded so that the interpreter has nothing to look up.
"""

from collections.abc import Callable
from typing import Any, Final

from oris.server.interp.vm.accounts import UNLIMITED, Account
from oris.server.interp.vm.code import IDLE, Code
from oris.server.interp.vm.words import WORD_BYTES, Words
from oris.server.kernel.collector import marked_among
from oris.server.kernel.directives import inline, unchecked
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.records import Record, Singleton, Trailing
from oris.server.kernel.types import u8, u16, u32

STEP_BITS: Final = 5
STEP_BYTES: Final = 1 << STEP_BITS
FRAME_HEADER_BYTES: Final = 16
_CODE_BYTES: Final = 3072  # A decoded `Code` takes about this much, and this more for each step.
_BYTES_PER_STEP: Final = 320
_CODE_WEIGHT: Final = 8  # So replaced code never takes much memory beside a large heap.

# These are the bits of a step's `flags`, each of which makes the interpreter stop to look.
ENTRY: Final = 1  # Machine code can be entered here. It is the first step, or a loop's.
TRAP: Final = 2  # The step uses a member that has a watchpoint.
MAX_WEIGHT: Final = 0xFC  # An entry's other bits guess how many steps run until the next.

# These are the handlers that the interpreter and the JIT each have their own code for, since they
# move between frames. Those of `operations` follow.
CALL: Final = 0
CALL_METHOD: Final = 1
CALL_BASE: Final = 2
NEW: Final = 3
DELETE: Final = 4
LAST_CALL: Final = DELETE
RETURN: Final = 5
JUMP: Final = 6
FIRST_OPERATION: Final = 7


class Step(Record):
    """A step is one decoded instruction.

    Where the bytecode has a register's number, `a`, `b` and `c` have the index of its word in the
    frame. `d` has a constant itself, and not its index.
    """

    handler: u8  # The interpreter's case for it.
    flags: u8
    width: u8  # For a call, the words of the result.
    is_hidden: bool  # The code is the engine's, and `that` skips it.
    a: u16
    b: u16
    c: u16
    result: u16  # For a call, the word at which its result goes.
    # For a jump, this is the address of the step that it goes to. For a call it is the number of
    # the class to look in, or the shapes that a native's thunk needs.
    target: u32
    d: int
    # A bit for each reference register in use before it runs. If the routine has more than 63,
    # this is the address of a buffer of words, each of which has the bits of 63.
    live_refs: int

    def window_end(self, routine: "Routine") -> int:
        """Returns how many reference registers lie below the window of this step's call."""
        return self.c - routine.ref_base if self.handler <= LAST_CALL else routine.ref_registers


class Routine(Record):
    """A routine is a function or a block in one world, or stands for a native.

    Its frame has its ints, then its floats, and then its references. Each of the three starts with
    the parameters of that kind.
    """

    # These are places in the code table, or 0: that of its machine code, and of a native's thunk.
    routine_slot: u16
    native_slot: u16
    is_native: bool
    is_admitted: bool  # It is decoded and is not withdrawn, so it may run.
    steps: u32  # The address of its first step, or 0 until it is decoded.
    length: u32  # How many steps it has.
    frame_bytes: u32
    account: Account | None  # The user who pays for running it, if it is not the host.
    float_base: u16
    ref_base: u16
    int_parameters: u16
    float_parameters: u16
    ref_parameters: u16
    ref_registers: u16
    result_width: u8
    has_this: bool
    removes_this: bool
    watched_argument: u16  # This and `watched` are as a native's `Code` has them.
    watched: "Routine | None"
    until_hot: int  # The JIT is asked for machine code once this many more steps have run.
    hot_after: int  # What the JIT last set that to.
    # Of the turns that began in it in one cycle, these are a user who paid and what the host paid.
    payer: Account | None
    spent: int
    payer_cycle: int
    code = IDLE
    call: Any = None  # A native that is written in Python has its `PythonCall` here.

    def step(self, pc: int) -> Step:
        return self.at(Step, self.steps + STEP_BYTES * pc)

    def base(self, file: int) -> int:
        """Returns the index of the first word of a register file in its frame."""
        return (0, self.float_base, self.ref_base)[file]


class StackFrame(Record):
    """A stack frame is one call under way. A flow's frames lie end to end in one block."""

    routine: Routine
    next: u32  # The address of the step that runs next.
    caller_distance: u32  # The bytes from its caller's start to its own. The outermost has 0.
    depth: u32  # How many calls are below it.
    words: Trailing[int]

    @property
    def pc(self) -> int:
        return self.next - self.routine.steps >> STEP_BITS

    @property
    def end(self) -> int:
        return self.address + self.routine.frame_bytes

    def caller(self) -> "StackFrame | None":
        distance = self.caller_distance
        return self.at(StackFrame, self.address - distance if distance else 0)

    def step_under_way(self) -> Step:
        """Returns the step that has run last, or the first if none has."""
        return self.at(Step, max(self.next - STEP_BYTES, self.routine.steps))

    @unchecked
    def first_reference(self, call: Step) -> int:
        """Returns the first word of a call's window of references, whether or not it has one."""
        return self.words[call.c]

    @unchecked
    def returned_words(self, step: Step) -> Words:
        """Returns the three words from which a `return` takes as many as its caller expects."""
        return self.words[step.a], self.words[step.a + 1], self.words[step.a + 2]

    @inline
    def take_arguments(self, caller: "StackFrame", call: Step) -> None:
        """Copies its parameters from the window of a call."""
        routine, words, given = self.routine, self.words, caller.words
        for at in range(routine.int_parameters):
            words[at] = given[call.a + at]
        for at in range(routine.float_parameters):
            words[routine.float_base + at] = given[call.b + at]
        for at in range(routine.ref_parameters):
            words[routine.ref_base + at] = given[call.c + at]

    def word_address(self, index: int) -> int:
        return self.address + FRAME_HEADER_BYTES + WORD_BYTES * index


class Routines(Singleton, slot=4):
    """This singleton keeps a world's one routine for each code that it has used."""

    def __init__(self, heap: Heap) -> None:
        super().__init__(heap.memory)
        self._addresses: dict[Code, int] = {}  # It holds no view, which would keep a routine alive.
        self.decode: Callable[[Routine], None] = lambda routine: None  # The decoder sets this.
        # The JIT sets these. The first gives a new routine's `until_hot`, and the last is called
        # when a layout's table gains a selector's entry.
        self.warm_up_steps: Callable[[Code], int] = lambda code: UNLIMITED
        self.on_hot: Callable[[Routine], None] = lambda routine: None
        self.on_method_resolved: Callable[[Any, int, Code], None] = lambda *entry: None

    def of(self, code: Code) -> Routine:
        """Returns a code's routine, which need not be decoded yet."""
        if code in self._addresses:
            return self.at(Routine, self._addresses[code])
        routine = new(self, Routine)
        routine.code, self._addresses[code] = code, routine.address
        if code.native is None:
            routine.until_hot = routine.hot_after = self.warm_up_steps(code)
            # Only a collection frees the code, so its Python objects bring the next one nearer.
            size = _CODE_BYTES + _BYTES_PER_STEP * len(code.instructions)
            self.singleton(Heap).allowance -= _CODE_WEIGHT * size
        else:
            routine.is_native = True
            if code.watched is not None:
                routine.watched_argument = code.watched_argument
                routine.watched = self.of(code.watched)
        return routine

    def decoded(self, code: Code) -> Routine:
        routine = self.of(code)
        if routine.steps == 0:
            self.decode(routine)
        return routine

    def all(self) -> list[Routine]:
        return [self.at(Routine, address) for address in self._addresses.values()]

    def drop_unmarked(self) -> None:
        """Forgets the routines that a collection has just found to be unused."""
        kept = {*marked_among(self.singleton(Heap), self._addresses.values())}
        self._addresses = {code: at for code, at in self._addresses.items() if at in kept}
