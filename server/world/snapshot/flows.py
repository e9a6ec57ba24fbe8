"""This module stores suspended flows, each frame as its code, its position and its live values.

Nothing here depends on how the machine lays out a stack, so any later engine can resume them.
"""

from itertools import accumulate
from operator import xor
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from oris.server.interp.instructions import OPCODE_NAMES, SPECS
from oris.server.interp.portable import liveness
from oris.server.interp.portable.exporter import Exporter, set_bits
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.liveness import RegisterAccess
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.flow import SUSPENDED, TAKEN_OVER, WAITING, Flow, Frame
from oris.server.interp.vm.types import FLOAT, FLOATS, INT, INTS, OBJECT, REFS
from oris.server.world.snapshot.values import ValueReader, ValueWriter

BlockReason: TypeAlias = Literal["waiting", "suspended", "taken over"]
_BLOCKS: dict[BlockReason, int] = {
    "waiting": WAITING,
    "suspended": SUSPENDED,
    "taken over": TAKEN_OVER,
}


class StoredFrame(Struct, array_like=True, gc=False):
    """A stored frame is one call under way. Its registers are numbered from the frame's start."""

    routine: int  # An index in the table of routines.
    place: int  # The index of the instruction that runs next.
    ints: dict[int, int]  # This, `floats` and `refs` have the values by register.
    floats: dict[int, float]
    refs: dict[int, Any]


class StoredFlow(Struct, array_like=True, gc=False):
    """A stored flow is a flow's call stack, with whatever it is waiting for."""

    number: int
    owner: Any  # The instance that the flow belongs to, as a stored value.
    is_main: bool
    blocks: list[BlockReason]  # The reasons why the flow cannot run.
    in_native: bool  # The instruction before its place is a call that has not ended, as in a wait.
    wake_cycle: int | None
    wake_time: float | None  # In milliseconds of world time.
    authority: int  # The user whose code started the flow, or 0 for the host.
    frames: list[StoredFrame]  # The outermost is first. A `main` has none between two runs.


class _StopPoint(NamedTuple):
    """A stop point is where a frame is suspended, which decides the registers that are stored."""

    routine: int
    place: int
    is_in_call: bool  # The instruction before the place is still under way.
    window: tuple[int, int, int] | None  # The callee's first int, float and ref registers.


class FlowWriter:
    """A flow writer serialises flows. The exporter turns their code into portable routines."""

    def __init__(self, exporter: Exporter) -> None:
        self.exporter = exporter
        self._liveness: dict[int, list[liveness.RegisterSet]] = {}  # By routine.
        self._variables: dict[int, list[liveness.RegisterSet]] = {}  # By routine.
        self._stored_registers: dict[_StopPoint, list[list[int]]] = {}

    def flow(self, flow: Flow, writer: ValueWriter) -> StoredFlow:
        frames, inner = [], None
        for frame in flow.frames():
            frames.append(self._frame(frame, inner, writer))
            inner = frame
        return StoredFlow(
            flow.number,
            writer.value(flow.owner),
            flow.owner is not None and flow.owner.main is flow,
            [name for name, bit in _BLOCKS.items() if flow.blocked_by & bit],
            flow.in_native,
            None if flow.wake_cycle < 0 else flow.wake_cycle,
            None if flow.wake_time < 0 else flow.wake_time,
            flow.authority,
            frames[::-1],
        )

    def for_digest(self, stored: StoredFlow) -> StoredFlow:
        """Replaces each routine's index, which is arbitrary, with a fingerprint of its code."""
        fingerprints: list[Any] = self.exporter.fingerprints
        frames = [replace(each, routine=fingerprints[each.routine]) for each in stored.frames]
        return replace(stored, frames=frames)

    def _frame(self, frame: Frame, inner: Frame | None, writer: ValueWriter) -> StoredFrame:
        """Stores a frame. `inner` is that of its callee, if it has one.

        `i`, `f` and `r` are where the frame starts among the flow's int, float and ref registers.
        """
        flow, routine, (i, f, r) = frame.flow, self.exporter.export(frame.code), frame.bases
        if inner is None:
            stop = _StopPoint(routine, flow.pc, flow.in_native, None)
        else:
            window = inner.bases[INTS] - i, inner.bases[FLOATS] - f, inner.bases[REFS] - r
            stop = _StopPoint(routine, frame.pc + 1, True, window)
        if stop not in self._stored_registers:
            self._stored_registers[stop] = self._registers_to_store(frame, stop)
        ints, floats, refs = self._stored_registers[stop]
        return StoredFrame(
            routine,
            stop.place,
            {each: flow.ints[i + each] for each in ints},
            {each: flow.floats[f + each] for each in floats},
            {each: writer.value(flow.refs[r + each]) for each in refs},
        )

    def _registers_to_store(self, frame: Frame, stop: _StopPoint) -> list[list[int]]:
        """Returns the int, float and ref registers that may yet be read.

        The code reads the live ones, the garbage collector the roots, and the inspector the
        variables in scope. `this` is in ref register 0, so `has_this` serves as its bit.
        """
        code, routines = frame.code, self.exporter.routines
        routine, place, is_in_call, window = stop
        if routine not in self._liveness:
            self._liveness[routine] = liveness.live_registers(routines[routine], routines)
            self._variables[routine] = _variables_in_scope(code)
        variables = self._variables[routine]
        roots = [RegisterAccess(OBJECT, each) for each in set_bits(frame.live_refs | code.has_this)]
        kept = self._liveness[routine][place] | liveness.register_set(roots) | variables[place]
        if is_in_call:
            kept |= variables[place - 1]
        return [
            [each for each in liveness.numbers_in(kept, file) if not window or each < window[file]]
            for file in (INTS, FLOATS, REFS)
        ]


def _variables_in_scope(code: Code) -> list[liveness.RegisterSet]:
    """Returns the registers of the variables in scope at each instruction.

    No two variables in scope share a register, so each can be toggled on and off.
    """
    count = len(code.instructions)
    toggles = [0] * (count + 1)
    for each in code.locals:
        registers = liveness.register_set([RegisterAccess(each.type, each.register)])
        toggles[each.start] ^= registers
        toggles[min(each.end, count)] ^= registers
    return [*accumulate(toggles, xor)]


def restore_flow(flow: Flow, stored: StoredFlow, importer: Importer, reader: ValueReader) -> None:
    """Fills a new flow. Registers that were not stored start blank."""
    flow.number, flow.owner = stored.number, reader.value(stored.owner)
    if stored.is_main and flow.owner is not None:
        flow.owner.main = flow
    flow.blocked_by, flow.authority = sum(_BLOCKS[name] for name in stored.blocks), stored.authority
    flow.in_native = stored.in_native
    flow.wake_cycle = -1 if stored.wake_cycle is None else stored.wake_cycle
    flow.wake_time = -1.0 if stored.wake_time is None else stored.wake_time
    for frame in stored.frames:
        code, addresses = importer.load(frame.routine)
        if frame is stored.frames[0]:
            flow.begin(code)
        else:
            flow.push(code, *_window_of_call(flow.code, flow.pc - 1))
        flow.pc = addresses[frame.place]
        i, f, r = flow.bases()
        for register, number in frame.ints.items():
            flow.write(INT, i + register, number)
        for register, real in frame.floats.items():
            flow.write(FLOAT, f + register, real)
        for register, value in frame.refs.items():
            flow.write(OBJECT, r + register, reader.value(value))


def _window_of_call(code: Code, address: int) -> tuple[int, int, int]:
    """Returns the callee's first int, float and ref registers, which a call has as operands.

    An assignment that calls reflex links has no such operands, so they run past its whole frame.
    """
    opcode, a, b, c, _ = opcodes.decode(code.instructions[address])
    if SPECS[OPCODE_NAMES[opcode]].calls:
        return a, b, c
    return code.int_registers, code.float_registers, code.ref_registers
