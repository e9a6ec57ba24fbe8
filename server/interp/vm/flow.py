"""This module defines flows, which are green threads, and Python's view of their stacks."""

from collections.abc import Iterator, Sequence
from typing import Any, Final

from oris.server.interp.vm.accounts import Account
from oris.server.interp.vm.code import IDLE, Code, Site
from oris.server.interp.vm.heap import MAIN_FLOW_BYTES, Instance, InstanceState
from oris.server.interp.vm.opcodes import CALLS, window_start
from oris.server.interp.vm.routine import (
    FRAME_HEADER_BYTES,
    STEP_BYTES,
    Routine,
    Routines,
    StackFrame,
)
from oris.server.interp.vm.types import FLOATS, INTS, OBJECT, REFS, Type
from oris.server.interp.vm.words import read_value, write_value
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.intrinsics import clear_bytes, copy_bytes
from oris.server.kernel.records import Record, size_of
from oris.server.kernel.types import i32, u8, u16, u32
from oris.server.kernel.units import export

# These bits of `blocked_by` say why a flow cannot run. It is ready when none is set.
WAITING: Final = 1
SUSPENDED: Final = 2
TAKEN_OVER: Final = 4  # A user steers the agent, in place of its `main`.
ENDED: Final = 8

# These say what the deadline of a flow's timer counts.
NO_TIMER: Final = 0
CYCLE_TIMER: Final = 1
TIME_TIMER: Final = 2  # Milliseconds of the world's time.

STACK_PAGE_BYTES: Final = 1024  # A stack is charged for in these, and the first is free.
_SIBLING_BYTES: Final = 8  # The size of the last two fields of a flow.


class WaitQueue(Record):
    """A wait queue holds flows in order of arrival. Locks and mailboxes all wait through one."""

    first: "Flow | None"
    last: "Flow | None"
    size: u32

    def add(self, flow: "Flow") -> None:
        last = self.last
        flow.queue, flow.previous_waiter, flow.next_waiter = self, last, None
        if last is None:
            self.first = flow
        else:
            last.next_waiter = flow
        self.last = flow
        self.size += 1

    def remove(self, flow: "Flow") -> None:
        before, after = flow.previous_waiter, flow.next_waiter
        if before is None:
            self.first = after
        else:
            before.next_waiter = after
        if after is None:
            self.last = before
        else:
            after.previous_waiter = before
        flow.queue = flow.previous_waiter = flow.next_waiter = None
        self.size -= 1

    @property
    def flows(self) -> list["Flow"]:
        found, flow = [], self.first
        while flow is not None:
            found.append(flow)
            flow = flow.next_waiter
        return found


class Flow(Record):
    """A flow is a green thread, whose stack of frames lies in one block of the heap.

    All of it is plain data, so it can stop after any instruction, and be saved or migrate. While
    machine code runs, the stack lacks that code's frames, and `VmState.require_stack` gets them.
    """

    due_cycle: int  # The cycle that it is queued for.
    blocked_by: u8
    atomic: bool  # It is inside `execute`, so no other flow may run.
    returned: bool  # Its outermost call has returned at least once.
    in_native: bool  # A native stopped it, as a wait does, and that call is under way.
    frame: StackFrame | None  # The innermost. A `main` has none between two runs.
    owner: Instance | None  # The instance whose removal ends this flow, if any.
    stack: u32  # This and `stack_end` are the addresses of its block, or 0 if it has none.
    stack_end: u32
    paid_stack_bytes: u32  # So much of its stack is charged for, or 0 for just the free page.
    min_depth: u16  # The least depth since the meter last reset it.
    timer: u8
    is_listed: bool  # This and the next are for the flow table's `IdMap`.
    is_placed: bool
    is_sibling: bool  # It is in its owner's list of flows.
    number: int  # Its id, which rises with each new flow. It is 0 until it is registered.
    authority: i32  # The user, if any, whose code was on the stack at its `start`.
    started_by: Account | None  # The user whose code started it or made its owner.
    payer: Account | None  # The user who paid for its last turn.
    queue: WaitQueue | None
    previous_waiter: "Flow | None"
    next_waiter: "Flow | None"
    first_lock: InstanceState | None  # The locks that it holds are listed from here.
    timer_place: u32  # Its index in the clock's queue of timers.
    # These link its owner's flows other than `main`. A `main` may have no room for them.
    older_sibling: "Flow | None"
    newer_sibling: "Flow | None"

    @property
    def depth(self) -> int:
        """Returns how many calls are below the innermost."""
        frame = self.frame
        return 0 if frame is None else frame.depth

    def stack_bytes(self) -> int:
        frame = self.frame
        return 0 if frame is None else frame.end - self.stack

    @inline
    def push_frame(self, routine: Routine) -> StackFrame:
        """Adds a frame for a decoded routine, whose registers hold whatever was there before.

        The stack may move. Nothing is checked or charged.
        """
        caller = self.frame
        distance = 0 if caller is None else caller.routine.frame_bytes
        start = self.stack if caller is None else caller.address + distance
        if start + routine.frame_bytes > self.stack_end:
            used = start - self.stack
            self.move_stack(2 * used + routine.frame_bytes)
            start = self.stack + used
        frame = self.at(StackFrame, start)
        frame.depth = 0 if self.frame is None else self.frame.depth + 1
        frame.routine, frame.next, frame.caller_distance = routine, routine.steps, distance
        self.frame = frame
        return frame

    @noinline
    def move_stack(self, size: int) -> None:
        """Copies its stack to a new block of that many bytes."""
        stack, frame = self.singleton(Heap).allocate(size, True), self.frame
        if frame is not None:
            copy_bytes(self, stack, self.stack, self.stack_bytes())
            self.frame = self.at(StackFrame, stack + frame.address - self.stack)
        self.stack, self.stack_end = stack, stack + size

    def settle_stack(self) -> None:
        """Counts just the pages in use as paid for, which is all that a snapshot can tell."""
        size = self.stack_bytes()
        self.paid_stack_bytes = size + STACK_PAGE_BYTES - 1 & -STACK_PAGE_BYTES
        if size <= STACK_PAGE_BYTES:
            self.paid_stack_bytes = 0

    @export
    def push_blank_frame(self, routine: Routine) -> None:
        frame = self.push_frame(routine)
        clear_bytes(self, frame.words.address, routine.frame_bytes - FRAME_HEADER_BYTES)
        self.settle_stack()

    def pop(self) -> None:
        frame = self.frame
        assert frame is not None
        self.frame = frame.caller()
        self.min_depth = min(self.min_depth, self.depth)

    def is_building_or_destroying(self) -> bool:
        frame = self.frame
        while frame is not None and not frame.routine.removes_this:
            frame = frame.caller()
        return frame is not None

    @export
    def nearest_this(self, skip_current: bool) -> Instance | None:
        """Returns the nearest object whose own code is on the stack, skipping plain functions."""
        frame = self.frame
        if skip_current and frame is not None:
            frame = frame.caller()
        while frame is not None:
            if frame.routine.has_this and not frame.step_under_way().is_hidden:
                return self.at(Instance, frame.words[frame.routine.ref_base])
            frame = frame.caller()
        return None

    # The rest is for Python alone. An index counts words from the start of the stack.

    @property
    def code(self) -> Code:
        frame = self.frame
        return IDLE if frame is None else frame.routine.code

    @property
    def pc(self) -> int:
        """Returns the address in its code of the next instruction."""
        frame = self.frame
        return 0 if frame is None else frame.pc

    @pc.setter
    def pc(self, pc: int) -> None:
        assert self.frame is not None
        self.frame.next = self.frame.routine.steps + STEP_BYTES * pc

    def push(self, code: Code, arguments: Sequence[object] = ()) -> None:
        """Adds a frame for `code`, with these values in its parameters and zeros elsewhere."""
        self.push_blank_frame(self.singleton(Routines).decoded(code))
        if arguments:
            self.pass_arguments(arguments)

    def pass_arguments(self, arguments: Sequence[object]) -> None:
        """Fills the parameters of the frame just entered, from Python values."""
        indexes = self.bases()
        for type, argument in zip(self.code.parameters, arguments, strict=True):
            self.write(type, indexes[type.file], argument)
            indexes[type.file] += type.width

    def read(self, type: Type, index: int) -> Any:
        return read_value(self.memory, type, self.stack + 8 * index)

    def write(self, type: Type, index: int, value: object) -> None:
        write_value(self.memory, type, self.stack + 8 * index, value)

    def result(self, type: Type) -> Any:
        """Returns what its outermost call has returned."""
        return self.read(type, FRAME_HEADER_BYTES // 8)

    def bases(self) -> list[int]:
        """Returns the index at which each register file of the innermost frame starts."""
        assert self.frame is not None
        return self._bases(self.frame)

    def _bases(self, frame: StackFrame) -> list[int]:
        first, routine = frame.word_address(0) - self.stack >> 3, frame.routine
        return [first, first + routine.float_base, first + routine.ref_base]

    def result_index(self, file: int) -> int:
        """Returns the index at which the native under way must leave a result of that file."""
        return window_start(self.code.instructions[self.pc - 1], file) + self.bases()[file]

    def _stack_frames(self) -> Iterator[StackFrame]:
        frame = self.frame
        while frame is not None:
            yield frame
            frame = frame.caller()

    def calls(self) -> Iterator[tuple[Code, Site]]:
        """Yields each call's code and the site of its instruction under way, innermost first."""
        for frame in self._stack_frames():
            code = frame.routine.code
            yield code, code.sites[max(frame.pc - 1, 0)]

    def frames(self) -> list["Frame"]:
        """Returns the frames, innermost first."""
        return [*map(self.view_of, self._stack_frames())]

    def view_of(self, frame: StackFrame) -> "Frame":
        code, pc, is_caller = frame.routine.code, frame.pc, frame.depth < self.depth
        live = 0 if is_caller else code.sites[min(pc, len(code.sites) - 1)].live_refs
        if is_caller or self.in_native:  # The registers below a call's window are still in use.
            below = (1 << call_window(code, pc - 1)[REFS]) - 1
            live |= code.sites[pc - 1].live_refs & below
        return Frame(self, code, max(pc - 1, 0), self._bases(frame), live, frame.depth)


class Frame:
    """A frame is Python's view of one call on a flow's stack."""

    def __init__(
        self, flow: Flow, code: Code, pc: int, bases: list[int], live_refs: int, depth: int
    ) -> None:
        self.flow = flow
        self.depth = depth  # How many calls are below it.
        self.code = code
        self.pc = pc  # The address of the instruction under way.
        self.site: Site = code.sites[pc]
        self.bases = bases  # The index on the stack at which each of its register files starts.
        self.live_refs = live_refs  # A bit for each of its reference registers that is in use.
        self.this: Instance | None = flow.read(OBJECT, bases[REFS]) if code.has_this else None

    def locals(self) -> list[tuple[str, Type, object]]:
        """Returns the name, type and value of each variable in scope, oldest first."""
        flow, pc = self.flow, self.pc
        # The innermost frame is between instructions, so the scope is that of its next one.
        if self.bases == flow.bases() and not flow.in_native:
            pc = flow.pc  # A jump may have led here.
        return [
            (each.name, each.type, flow.read(each.type, self.bases[each.type.file] + each.register))
            for each in self.code.locals
            if each.start <= pc < each.end
        ]


def call_window(code: Code, address: int) -> tuple[int, int, int]:
    """Returns the first int, float and reference register that an instruction gives its callee.

    An assignment that calls reflex links gives none, so its window lies past the whole frame.
    """
    word = code.instructions[address]
    if word & 0xFF not in CALLS:
        return code.int_registers, code.float_registers, code.ref_registers
    return window_start(word, INTS), window_start(word, FLOATS), window_start(word, REFS)


@export
def new_flow(world: Heap, owner: Instance | None) -> Flow:
    """Returns a flow with no frames, which no table lists yet."""
    flow = new(world, Flow)
    flow.owner, flow.due_cycle = owner, -1
    return flow


@inline
def new_main_flow(owner: Instance) -> Flow:
    """Does the same for an instance's `main`, in the room that its block has for that, if any."""
    if size_of(Flow) - _SIBLING_BYTES > MAIN_FLOW_BYTES or owner.main_offset == 0:
        return new_flow(owner.singleton(Heap), owner)
    flow = owner.at(Flow, owner.address + owner.main_offset)
    flow.owner, flow.due_cycle, owner.main_offset = owner, -1, 0
    return flow


@inline
def new_flow_with_stack(heap: Heap, owner: Instance | None, stack_bytes: int) -> Flow:
    """Returns a new flow that has that much stack in its own block."""
    # The spare byte keeps `stack_end` in this block. Otherwise it would keep the next flow alive.
    flow = new(heap, Flow, stack_bytes + 1)
    flow.owner, flow.due_cycle, flow.stack = owner, -1, flow.address + size_of(Flow)
    flow.stack_end = flow.stack + stack_bytes
    return flow
