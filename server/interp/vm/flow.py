"""This module defines flows, which are green threads, and the frames on their stacks."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, u8

from oris.server.interp.vm.accounts import Account
from oris.server.interp.vm.code import IDLE, Code, Site
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.opcodes import window_start
from oris.server.interp.vm.types import REFS, Type
from oris.server.interp.vm.values import NO_REFS, Storage

# These bits of `blocked_by` say why a flow cannot run. It is ready when none is set.
WAITING: Final = 1
SUSPENDED: Final = 2
TAKEN_OVER: Final = 4  # A user steers the agent, in place of its `main`.
ENDED: Final = 8

_NO_CALLERS: Final = vec[Code]()
_PC_MASK: Final = (1 << 20) - 1  # This and the next unpack a return word, which `Flow` describes.
_WINDOW_MASK: Final = (1 << 13) - 1


class Frame:
    """A frame is a view of one call on a flow's stack, for all but the machine's loop."""

    def __init__(self, flow: "Flow", code: Code, pc: i64, bases: list[int], live_refs: int) -> None:
        self.flow = flow
        self.code = code
        self.pc = pc  # The address of the instruction under way.
        self.site: Site = code.sites[pc]
        self.bases = bases  # Where the frame starts in each register file.
        self.live_refs = live_refs  # A bit for each of its reference registers that is in use.
        this = flow.refs[bases[REFS]] if code.has_this else None
        self.this = this if isinstance(this, Instance) else None

    def locals(self) -> list[tuple[str, Type, object]]:
        """Returns the name, type and value of each variable in scope, oldest first."""
        flow, pc = self.flow, self.pc
        # The innermost frame is between instructions, so the scope is that of its next one.
        if self.code is flow.code and not flow.in_native:
            pc = flow.pc if self.bases == flow.bases() else pc  # A jump may have led here.
        return [
            (each.name, each.type, flow.read(each.type, self.bases[each.type.file] + each.register))
            for each in self.code.locals
            if each.start <= pc < each.end
        ]


class Flow(Storage):
    """A flow is a green thread: three register files and a stack of calls.

    All of it is plain data, so it can stop after any instruction, and be saved or migrate.

    The registers are the inherited `ints`, `floats` and `refs`, and the current frame starts in
    them at `int_base`, `float_base` and `ref_base`. Each of the `depth` calls below it has its code
    in `callers`, and one entry in `return_words`. From the lowest bit, a return word packs the
    caller's pc in 20 bits, and then, 13 bits apart, how far the call moved each of the three bases.
    """

    def __init__(self, owner: Instance | None) -> None:
        super().__init__(NO_REFS)
        self.callers = _NO_CALLERS
        self.return_words = self.ints  # A shared empty vector, until the first call.
        self.owner = owner  # The instance whose removal ends this flow, if any.
        self.code = IDLE
        self.due_cycle: i64 = -1  # The cycle that it is queued for.
        self.blocked_by: u8 = 0
        self.atomic = False  # It is inside `execute`, so no other flow may run.
        self.returned = False  # Its outermost call has returned at least once.
        self.holds_locks = False
        self.in_native = False  # A native stopped it, as a wait does, and that call is under way.
        self.min_depth: i32 = 0  # The least depth since the meter last reset it.
        self.pc: i64 = 0  # The address of the next instruction.
        self.int_base: i64 = 0
        self.float_base: i64 = 0
        self.ref_base: i64 = 0
        self.depth: i64 = 0
        self.started_by: Account | None = None  # The user whose code started it or made its owner.
        self.payer: Account | None = None  # The user who paid for its last turn.
        self.authority: i64 = 0  # The user, if any, whose code was on the stack at its `start`.
        self.number: i64 = 0  # Its id, which rises with each new flow. It is 0 until registered.
        self.wake_cycle: i64 = -1  # A timer sets this or `wake_time`. A negative one is unset.
        self.wake_time = -1.0  # Milliseconds of the world's time.
        self.queue: object = None  # The wait queue that it is in.

    def begin(self, code: Code) -> i64:
        """Starts `code` at the current bases, and returns by how many registers the stack grew."""
        self.code = code
        self.pc = 0
        return i64(0) if self._has_room(code) else self._grow_registers(code)

    def swap_stacks(self, other: "Flow") -> None:
        """Exchanges stacks with another flow. Neither may have a call under way."""
        self.ints, other.ints = other.ints, self.ints
        self.floats, other.floats = other.floats, self.floats
        self.refs, other.refs = other.refs, self.refs
        self.callers, other.callers = other.callers, self.callers
        self.return_words, other.return_words = other.return_words, self.return_words

    def stack_words(self) -> i64:
        return self.words() + 2 * len(self.return_words)  # A call takes a caller and a return word.

    def capacity(self) -> tuple[int, int, int, int]:
        """Returns how many ints, floats, references and calls the stack has room for."""
        return len(self.ints), len(self.floats), len(self.refs), len(self.return_words)

    def reserve(self, ints: int, floats: int, refs: int, calls: int) -> None:
        """Gives a new flow a stack of that capacity."""
        self.ints, self.floats = vec[i64]([0] * ints), vec[float]([0.0] * floats)
        self.callers, self.return_words = vec[Code]([IDLE] * calls), vec[i64]([0] * calls)
        for _ in range(refs):
            self.add_ref(None)

    def _has_room(self, code: Code) -> bool:
        return (
            self.int_base + code.int_registers <= len(self.ints)
            and self.float_base + code.float_registers <= len(self.floats)
            and self.ref_base + code.ref_registers <= i64(len(self.refs))
        )

    def _grow_registers(self, code: Code) -> i64:
        """Grows the files to hold the current frame, and returns by how many registers."""
        before = self.words()
        while len(self.ints) < self.int_base + code.int_registers:
            self.ints = append(self.ints, 0)
        while len(self.floats) < self.float_base + code.float_registers:
            self.floats = append(self.floats, 0.0)
        while len(self.refs) < self.ref_base + code.ref_registers:
            self.add_ref(None)
        return self.words() - before

    def push(self, code: Code, i: i64, f: i64, r: i64) -> i64:
        """Calls `code`, and returns by how many words the stack grew.

        Its frame starts at the current frame's int register i, float register f and reference
        register r.
        """
        grown: i64 = 0
        if self.depth == len(self.return_words):
            grown = self._grow_call_stack()
        self.callers[self.depth] = self.code
        self.return_words[self.depth] = self.pc | i << 20 | f << 33 | r << 46
        self.depth += 1
        self.int_base += i
        self.float_base += f
        self.ref_base += r
        return grown + self.begin(code)

    def _grow_call_stack(self) -> i64:
        """Makes room for one more call, and returns by how many words the stack grew."""
        self.callers, self.return_words = append(self.callers, IDLE), append(self.return_words, 0)
        return 2

    def bases(self) -> list[int]:
        return [int(self.int_base), int(self.float_base), int(self.ref_base)]

    def pass_arguments(self, arguments: list[object]) -> None:
        """Fills the parameters of the frame just entered, from boxed values."""
        indexes = self.bases()
        for index, type in enumerate(self.code.parameters):
            self.write(type, indexes[type.file], arguments[index])
            indexes[type.file] += type.width

    def pop(self) -> None:
        self.depth -= 1
        self.min_depth = min(self.min_depth, i32(self.depth))
        word = self.return_words[self.depth]
        self.code = self.callers[self.depth]
        self.pc = word & _PC_MASK
        self.int_base -= word >> 20 & _WINDOW_MASK
        self.float_base -= word >> 33 & _WINDOW_MASK
        self.ref_base -= word >> 46

    def result_index(self, file: i64) -> i64:
        """Returns the index in a register file where the native under way must leave its result."""
        return window_start(self.code.instructions[self.pc - 1], file) + self.bases()[file]

    def site_at(self, depth: i64) -> Site:
        """Returns the site of the instruction under way in the call at that depth."""
        if depth == self.depth:
            return self.code.sites[max(self.pc - 1, 0)]
        return self.callers[depth].sites[(self.return_words[depth] & _PC_MASK) - 1]

    def is_building_or_destroying(self) -> bool:
        for depth in range(self.depth):
            if self.callers[depth].removes_this:
                return True
        return self.code.removes_this

    def frames(self) -> list[Frame]:
        """Returns the frames, innermost first."""
        if self.code is IDLE:
            return []
        sites = self.code.sites
        live = sites[min(self.pc, len(sites) - 1)].live_refs
        if self.in_native:  # The call may be the last of a block, whose variables are still in use.
            window = self.result_index(REFS) - self.ref_base
            live |= sites[self.pc - 1].live_refs & (1 << int(window)) - 1
        frames = [Frame(self, self.code, max(self.pc - 1, 0), self.bases(), live)]
        i, f, r = self.int_base, self.float_base, self.ref_base
        for depth in range(self.depth - 1, -1, -1):
            code, word = self.callers[depth], self.return_words[depth]
            pc = (word & _PC_MASK) - 1
            i -= word >> 20 & _WINDOW_MASK
            f -= word >> 33 & _WINDOW_MASK
            r -= word >> 46
            live = code.sites[pc].live_refs & (1 << int(word >> 46)) - 1  # Below the window.
            frames.append(Frame(self, code, pc, [int(i), int(f), int(r)], live))
        return frames

    def clear_dead_refs(self) -> None:
        """Clears the references that linger in registers which no call is using.

        A frame's `this` is always kept.
        """
        end: i64 = len(self.refs)
        for frame in self.frames():
            base: i64 = frame.bases[REFS]
            live = frame.live_refs | int(frame.code.has_this)
            for at in range(base, end):
                if not live >> int(at - base) & 1:
                    self.refs[at] = None
            end = base
        for at in range(end):
            self.refs[at] = None

    def nearest_this(self, skip_current: bool) -> Instance | None:
        """Returns the nearest object whose own code is on the stack, skipping plain functions."""
        code, pc, ref_base, depth = self.code, self.pc, self.ref_base, self.depth
        while True:
            if not skip_current and code.has_this and not code.sites[pc - 1].hidden:
                this = self.refs[ref_base]
                return this if isinstance(this, Instance) else None
            if depth == 0:
                return None
            skip_current = False
            depth -= 1
            code, word = self.callers[depth], self.return_words[depth]
            pc = word & _PC_MASK
            ref_base -= word >> 46
