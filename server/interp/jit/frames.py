"""This module writes the IR that keeps a routine's registers and budget, and that hands them back.

Each word of the frame is a variable, which LLVM keeps in a register of the processor. The budget is
one too, and is counted down a run of instructions at a time. An exit writes both out, so that the
flow is just as the interpreter would have left it.
"""

from collections.abc import Sequence
from typing import Final

from oris.server.interp.jit.liveness import live_words, members
from oris.server.interp.jit.plan import Plan, Words, word_set
from oris.server.interp.vm.machine_code import FAILED, STOPPED
from oris.server.interp.vm.routine import FRAME_HEADER_BYTES, STEP_BYTES, Routine, StackFrame
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.ir import WORD_ALIAS, Builder
from oris.server.kernel.records import Record, fields_of
from oris.server.kernel.types import FLOAT, INT

# These are the function's parameters.
ROUTINE: Final = "%p0"
FRAME: Final = "%p1"
ENTRY: Final = "%p2"
BUDGET: Final = "%p3"
STATE: Final = str(VmState.ADDRESS)


class FrameBuilder(Builder):
    """A frame builder is a builder with one routine's words, budget and exits."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.live = live_words(plan)
        self.pending = 0  # The instructions that have run since the budget was last counted down.
        self.outcome, self.done = self.new_variable("i64"), self.new_label()
        self._left, self._place = self.new_variable("i64"), self.new_variable("i64")
        self._words = [
            (self.new_variable(type), type)
            for word in range((plan.frame_bytes - FRAME_HEADER_BYTES) // WORD_BYTES)
            for type in ["double" if plan.float_base <= word < plan.ref_base else "i64"]
        ]
        for variable, type in self._words:
            self.set(variable, type, "zeroinitializer")
        self.set_budget(BUDGET)
        self._stubs: list[tuple[str, int, str, str]] = []
        # Exits that write the same words share a block. The key also says if it is the innermost.
        self._spills: dict[tuple[Words, bool], str] = {}

    # Fields and words.

    def field(self, record: type[Record], address: str, name: str) -> str:
        field = fields_of(record)[name]
        return self.load(field.type, address, field.offset, field.alias).operand

    def set_field(self, record: type[Record], address: str, name: str, operand: str) -> None:
        field = fields_of(record)[name]
        self.store(field.type, address, field.offset, field.alias, [operand])

    def word(self, index: int) -> str:
        variable, type = self._words[index]
        operand = self.get(variable, type)
        return operand if type == "i64" else self.emit(f"bitcast double {operand} to i64", 0)

    def set_word(self, index: int, word: str) -> None:
        variable, type = self._words[index]
        operand = word if type == "i64" else self.emit(f"bitcast i64 {word} to double", 0)
        self.set(variable, type, operand)

    def load_frame(self, words: Words) -> None:
        for index in members(words):
            variable, type = self._words[index]
            place = FRAME, FRAME_HEADER_BYTES + WORD_BYTES * index, WORD_ALIAS
            self.set(variable, type, self.load(INT if type == "i64" else FLOAT, *place).operand)

    def store_frame(self, words: Sequence[int]) -> None:
        for index in words:
            variable, type = self._words[index]
            place = FRAME, FRAME_HEADER_BYTES + WORD_BYTES * index, WORD_ALIAS
            self.store(INT if type == "i64" else FLOAT, *place, [self.get(variable, type)])

    # The budget.

    def set_budget(self, operand: str) -> None:
        self.set(self._left, "i64", operand)

    def settle(self) -> str:
        """Counts the pending instructions, and returns the budget that is left."""
        left = self.get(self._left, "i64")
        if self.pending:
            self.set_budget(left := self.emit(f"sub i64 {left}, {self.pending}"))
            self.pending = 0
        return left

    def require_budget(self, count: int, exit: str) -> None:
        """Leaves unless the interpreter would run so many more instructions."""
        spare = self.emit(f"sub i64 {self.settle()}, {count}")
        self.leave_if(
            self.emit(f"icmp slt i64 {spare}, {self.field(VmState, STATE, 'work')}"), exit
        )

    # Exits. Each of these returns a label to jump to.

    def exit_before(self, pc: int) -> str:
        """Stops, for the interpreter to run the instruction at `pc`, which is not counted yet."""
        return self._exit(pc, self.live[pc], self.pending, str(STOPPED), True)

    def exit_after(self, pc: int) -> str:
        """Stops just after an instruction, which may be a native that waits."""
        return self._exit(
            pc + 1, self.live[pc + 1] | self.plan.nodes[pc].kept, 0, str(STOPPED), True
        )

    def exit_failed(self, pc: int, may_go_on: bool) -> str:
        """Fails in the instruction at `pc`. Unless the frame may go on, only `this` is needed."""
        plan = self.plan
        is_whole = may_go_on or any(start <= pc < end for start, end in plan.handlers)
        words = self.live[pc] if is_whole else word_set((plan.ref_base, plan.has_this))
        return self._exit(pc + 1, words, self.pending + 1, str(FAILED), True)

    def exit_in_call(self, pc: int, outcome: str) -> str:
        """Passes on that the callee of the instruction at `pc` has stopped or failed."""
        node = self.plan.nodes[pc]
        # The result is not there yet, and the callee now holds the arguments.
        needed_after = self.live[pc + 1] & ~node.writes
        words = needed_after | (self.live[pc] | node.kept) & ~node.reads
        return self._exit(pc + 1, words, 0, outcome, False)

    def _exit(self, pc: int, words: Words, count: int, outcome: str, is_innermost: bool) -> str:
        spill = self._spills.setdefault((words, is_innermost), self.new_label())
        # One constant has the instructions not yet counted, above the offset of the next step. A
        # frame's `next` has 32 bits, so storing the sum there drops the count.
        label, place = self.new_label(), count << 32 | pc * STEP_BYTES
        self._stubs.append((label, place, outcome, spill))
        return label

    def write_exits(self) -> None:
        for label, place, outcome, spill in self._stubs:
            self.start(label)
            self.set(self._place, "i64", str(place))
            self.set(self.outcome, "i64", outcome)
            self.jump(spill)
        innermost, header = self.new_label(), self.new_label()
        for (words, is_innermost), spill in self._spills.items():
            self.start(spill)
            self.store_frame(members(words))
            self.jump(innermost if is_innermost else header)
        self.start(innermost)
        count = self.emit(f"lshr i64 {self.get(self._place, 'i64')}, 32")
        left = self.emit(f"sub i64 {self.get(self._left, 'i64')}, {count}")
        self.set_field(VmState, STATE, "steps_left", left)
        self.set_field(VmState, STATE, "stopped_frame", FRAME)
        self.start(header)
        steps = self.field(Routine, ROUTINE, "steps")
        self.set_field(StackFrame, FRAME, "routine", ROUTINE)
        self.set_field(
            StackFrame, FRAME, "next", self.emit(f"add i64 {steps}, {self.get(self._place, 'i64')}")
        )
        self.jump(self.done)
