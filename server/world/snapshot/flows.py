"""This module stores suspended flows, each frame as its code, its position and its live values.

Nothing that is stored depends on how the machine lays out a stack, so any later engine can resume
them. Python works out once what a frame has at each place, and compiled code does the copying.
"""

from typing import Annotated, Any, Final, Literal, Self, TypeAlias

from msgspec import Raw, Struct

from oris.server.interp.portable import liveness
from oris.server.interp.portable.exporter import Exporter, set_bits
from oris.server.interp.portable.inference import Register, TypeInference
from oris.server.interp.vm.flow import (
    CYCLE_TIMER,
    SUSPENDED,
    TAKEN_OVER,
    TIME_TIMER,
    WAITING,
    Flow,
    call_window,
)
from oris.server.interp.vm.routine import Routine, StackFrame
from oris.server.interp.vm.types import FLOATS, INTS, REFS
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import bit_count, float_of
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Tagged
from oris.server.kernel.types import u8, u32
from oris.server.kernel.units import export
from oris.server.scheduler.clock import Clock
from oris.server.world.snapshot.envelope import pack
from oris.server.world.snapshot.formats import byte_list
from oris.server.world.snapshot.packing import NIL, literal, packed_as
from oris.server.world.snapshot.values import ValueWriter

IS_WAITING: Final = literal("waiting")
IS_SUSPENDED: Final = literal("suspended")
IS_TAKEN_OVER: Final = literal("taken over")

# These are the ways in which a frame can be stopped.
BETWEEN_INSTRUCTIONS: Final = 0
IN_NATIVE: Final = 1
IN_CALL: Final = 2  # Another frame is above it.


class StoredFrame(Struct, array_like=True):
    """A stored frame is one call under way. Its registers are numbered from the frame's start."""

    routine: int  # An index in the table of routines.
    place: int  # The index of the instruction that runs next.
    ints: dict[int, int]  # This, `floats` and `refs` have the values by register.
    floats: dict[int, float]
    refs: dict[int, Any]


class StoredFlow(Struct, array_like=True):
    """A stored flow is a flow's call stack, with whatever it is waiting for.

    Compiled code writes and reads these fields and a frame's, in this order.
    """

    number: int
    owner: Any  # The instance that the flow belongs to, as a stored value.
    is_main: bool
    blocks: list[Literal["waiting", "suspended", "taken over"]]  # The reasons why it cannot run.
    in_native: bool  # The instruction before its place is a call that has not ended, as in a wait.
    wake_cycle: int | None
    wake_time: float | None  # In milliseconds of world time.
    authority: int  # The user whose code started the flow, or 0 for the host.
    frames: list[StoredFrame]  # The outermost is first. A `main` has none between two runs.


PackedFlows: TypeAlias = Annotated[Raw, packed_as(list[StoredFlow])]
FLOW_FIELDS: Final = len(StoredFlow.__struct_fields__)
FRAME_FIELDS: Final = len(StoredFrame.__struct_fields__)


class _StopPoint(Record):
    """A stop point is where a frame is suspended, which decides the registers that are stored."""

    routine: int  # Its index in the table,
    fingerprint: List[u8]  # and the packed hash that stands for that in a digest.
    ints: List[u32]
    floats: List[u32]
    refs: List[u32]


class FlowWriter(Record):
    """A flow writer serialises flows. Its exporter turns their code into portable routines."""

    stops: IntMap  # By the address of a frame's next step, plus the way in which it is stopped.

    @classmethod
    def create(cls, world: Record, exporter: Exporter) -> Self:
        writer = new(world, cls)
        writer.stops = new(world, IntMap)
        writer._set_up(exporter)
        return writer

    def _set_up(self, exporter: Exporter) -> None:
        self._exporter = exporter
        # Holding the routines keeps their steps' addresses from being used again.
        self._analyses: dict[Routine, tuple[TypeInference, list[liveness.RegisterSet]]] = {}

    @export
    def write_all(self, out: ValueWriter, flows: List[Flow], for_digest: bool) -> None:
        if not for_digest:
            out.write_array(len(flows))
        for flow in flows:
            self.write(out, flow, for_digest)

    @export
    @noinline
    def write(self, out: ValueWriter, flow: Flow, for_digest: bool) -> None:
        """Writes a flow. A digest has each routine's fingerprint, since its index is arbitrary."""
        owner, innermost = flow.owner, flow.frame
        out.write_array(FLOW_FIELDS)
        out.write_int(flow.number)
        out.write_reference(owner)
        out.write_bool(owner is not None and owner.main is flow)
        _write_blocks(out, flow.blocked_by)
        out.write_bool(flow.in_native)
        if flow.timer == CYCLE_TIMER:
            out.write_int(int(flow.singleton(Clock).deadline_of(flow)))
        else:
            out.write_byte(NIL)
        if flow.timer == TIME_TIMER:
            out.write_float(flow.singleton(Clock).deadline_of(flow))
        else:
            out.write_byte(NIL)
        out.write_int(flow.authority)
        out.write_array(0 if innermost is None else flow.depth + 1)
        if innermost is not None:
            frame = self.at(StackFrame, flow.stack)
            while frame is not innermost:
                self._write_frame(out, frame, IN_CALL, for_digest)
                frame = self.at(StackFrame, frame.end)
            self._write_frame(out, frame, IN_NATIVE * flow.in_native, for_digest)

    @noinline
    def _write_frame(self, out: ValueWriter, frame: StackFrame, way: int, for_digest: bool) -> None:
        routine, words = frame.routine, frame.words
        if self.stops.find(frame.next + way) == 0:
            self.stops.put(frame.next + way, self._stop_point(routine, frame.pc, way).address)
        stop = self.at(_StopPoint, self.stops.find(frame.next + way))
        out.write_array(FRAME_FIELDS)
        if for_digest:
            out.write_bytes(stop.fingerprint)
        else:
            out.write_int(stop.routine)
        out.write_int(frame.pc)
        out.write_map(len(stop.ints))
        for register in stop.ints:
            out.write_int(register)
            out.write_int(words[register])
        out.write_map(len(stop.floats))
        for register in stop.floats:
            out.write_int(register)
            out.write_float(float_of(words[routine.float_base + register]))
        out.write_map(len(stop.refs))
        for register in stop.refs:
            out.write_int(register)
            out.write_reference(self.at(Tagged, words[routine.ref_base + register]))

    @host
    def _stop_point(self, routine: Routine, place: int, way: int) -> _StopPoint:
        stop = new(self, _StopPoint)
        stop.routine = self._exporter.export(routine.code)
        stop.fingerprint = byte_list(self, pack(self._exporter.fingerprints[stop.routine]))
        stop.ints, stop.floats, stop.refs = files = [new(self, List[u32]) for _ in range(3)]
        for file, registers in zip(files, self._to_store(routine, place, way), strict=True):
            file.extend(registers)
        return stop

    def _to_store(self, routine: Routine, place: int, way: int) -> list[list[int]]:
        """Returns the int, float and ref registers that may yet be read.

        The code reads the live ones, the garbage collector the roots, and the inspector the
        variables in scope. `this` is in ref register 0, so `has_this` serves as its bit.
        """
        code, table = routine.code, self._exporter.routines
        if routine not in self._analyses:
            types = TypeInference(table[self._exporter.export(code)], table)
            self._analyses[routine] = types, liveness.live_registers(types, is_inspected=True)
        types, live = self._analyses[routine]
        roots, variables = code.has_this | 0, list[Register]()
        if way != IN_CALL:
            roots |= code.sites[place].live_refs
        if way != BETWEEN_INSTRUCTIONS:  # What lies below the call's window is still in use.
            window = call_window(code, place - 1)
            roots |= code.sites[place - 1].live_refs & (1 << window[REFS]) - 1
            variables += types.variables[place - 1]
        seen = [*variables, *((REFS, each) for each in set_bits(roots))]
        kept = live[place] | liveness.register_set(seen)
        return [
            [e for e in liveness.numbers_in(kept, file) if way != IN_CALL or e < window[file]]
            for file in (INTS, FLOATS, REFS)
        ]


def _write_blocks(out: ValueWriter, blocked_by: int) -> None:
    out.write_array(bit_count(blocked_by & (WAITING | SUSPENDED | TAKEN_OVER)))
    if blocked_by & WAITING:
        out.write_literal(IS_WAITING)
    if blocked_by & SUSPENDED:
        out.write_literal(IS_SUSPENDED)
    if blocked_by & TAKEN_OVER:
        out.write_literal(IS_TAKEN_OVER)
