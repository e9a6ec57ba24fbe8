"""This module stores suspended flows, each frame as its code, its position and its live values.

Nothing here depends on how the machine lays out a stack, so any later engine can resume them.
"""

from collections.abc import Mapping, Sized
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from oris.server.interp.portable import liveness
from oris.server.interp.portable.accesses import result_type
from oris.server.interp.portable.exporter import Exporter, set_bits
from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.inference import TypeInference
from oris.server.interp.portable.routine import CallRef
from oris.server.interp.portable.well_formed import InvalidCode, require
from oris.server.interp.vm.flow import (
    CYCLE_TIMER,
    SUSPENDED,
    TAKEN_OVER,
    TIME_TIMER,
    WAITING,
    Flow,
    Frame,
    call_window,
)
from oris.server.interp.vm.state import MAX_CALL_DEPTH
from oris.server.interp.vm.types import FLOAT, FLOATS, INT, INTS, OBJECT, REFS, Type
from oris.server.interp.vm.values import zero_value
from oris.server.world.snapshot.frame_layouts import FrameLayout, FrameLayouts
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
        self._analyses: dict[int, tuple[TypeInference, list[liveness.RegisterSet]]] = {}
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
            window = call_window(frame.code, frame.pc)
            stop = _StopPoint(routine, frame.pc + 1, True, window)
        if stop not in self._stored_registers:
            self._stored_registers[stop] = self._registers_to_store(frame, stop)
        ints, floats, refs = self._stored_registers[stop]
        return StoredFrame(
            routine,
            stop.place,
            {each: flow.read(INT, i + each) for each in ints},
            {each: flow.read(FLOAT, f + each) for each in floats},
            {each: writer.value(flow.read(OBJECT, r + each)) for each in refs},
        )

    def _registers_to_store(self, frame: Frame, stop: _StopPoint) -> list[list[int]]:
        """Returns the int, float and ref registers that may yet be read.

        The code reads the live ones, the garbage collector the roots, and the inspector the
        variables in scope. `this` is in ref register 0, so `has_this` serves as its bit.
        """
        code, routines = frame.code, self.exporter.routines
        routine, place, is_in_call, window = stop
        if routine not in self._analyses:
            types = TypeInference(routines[routine], routines)
            self._analyses[routine] = types, liveness.live_registers(types)
        types, live = self._analyses[routine]
        roots = [(REFS, each) for each in set_bits(frame.live_refs | code.has_this)]
        kept = live[place] | liveness.register_set([*roots, *types.variables[place]])
        if is_in_call:
            kept |= liveness.register_set(types.variables[place - 1])
        return [
            [each for each in liveness.numbers_in(kept, file) if not window or each < window[file]]
            for file in (INTS, FLOATS, REFS)
        ]


class FlowReader:
    """A flow reader restores flows, and refuses a stack that their code could not have built."""

    def __init__(self, importer: Importer, enums: Mapping[str, Sized]) -> None:
        self._importer = importer
        self._layouts = FrameLayouts(importer, enums)

    def restore(self, flow: Flow, stored: StoredFlow, reader: ValueReader) -> None:
        """Fills a new flow. Registers that were not stored start blank."""
        flow.number, flow.owner = stored.number, reader.instance(stored.owner)
        if stored.is_main and flow.owner is not None:
            flow.owner.main = flow
        flow.blocked_by = sum(_BLOCKS[name] for name in {*stored.blocks})
        flow.in_native, flow.authority = stored.in_native, stored.authority
        if stored.wake_cycle is not None:
            flow.timer, flow.deadline = CYCLE_TIMER, stored.wake_cycle
        elif stored.wake_time is not None:
            flow.timer, flow.deadline = TIME_TIMER, stored.wake_time
        frames = stored.frames
        is_idle_main = stored.is_main and flow.owner is not None
        require(frames or is_idle_main, "a flow has no frames")
        require(len(frames) <= MAX_CALL_DEPTH + 1, "a flow has too many frames")
        for depth, frame in enumerate(frames, 1):
            callee = frames[depth].routine if depth < len(frames) else None
            in_native = callee is None and stored.in_native
            layout = self._layouts.at(frame.routine, frame.place, callee, in_native)
            code, addresses, _ = self._importer.load(frame.routine)
            flow.push(code)
            flow.pc = addresses[frame.place]
            _fill_frame(flow, frame, layout, reader)

    def awaited_type(self, stored: StoredFlow) -> Type | None:
        """Returns the result type of the native in which a restored flow is stopped, if any."""
        if not (stored.in_native and stored.frames):
            return None
        frame = stored.frames[-1]
        callee = self._importer.load(frame.routine).types.routine.instructions[frame.place - 1].d
        return result_type(callee) if isinstance(callee, CallRef) else None


def _fill_frame(flow: Flow, frame: StoredFrame, layout: FrameLayout, reader: ValueReader) -> None:
    """Writes the registers that the layout has. Format 1 stored the dead ones too."""
    bases, files = flow.bases(), (frame.ints, frame.floats, frame.refs)
    for type, register, is_live, allowed in layout:
        stored: Mapping[int, Any] = files[type.file]
        if register in stored:
            value = reader.value_as(stored[register], type)
            if allowed is not None and value not in allowed:
                raise InvalidCode(
                    f"a frame of '{flow.code.name}' cannot hold {value} where it does"
                )
        elif is_live:
            raise InvalidCode(f"a frame of '{flow.code.name}' lacks a value that it will read")
        else:  # Another compiler kept fewer registers for the same instructions.
            value = zero_value(flow, type)
        flow.write(type, bases[type.file] + register, value)
    if flow.code.has_this and flow.read(OBJECT, bases[REFS]) is None:
        raise InvalidCode(f"a frame of '{flow.code.name}' has no `this`")
