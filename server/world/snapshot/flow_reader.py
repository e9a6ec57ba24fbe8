"""This module restores flows, and refuses a stack that their code could not have built."""

from typing import Final, Self

from oris.server.interp.portable.importer import Importer
from oris.server.interp.portable.well_formed import InvalidCode
from oris.server.interp.vm.flow import (
    CYCLE_TIMER,
    NO_TIMER,
    SUSPENDED,
    TAKEN_OVER,
    TIME_TIMER,
    WAITING,
    Flow,
    new_flow,
    new_main_flow,
)
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.routine import STEP_BYTES, Routine, StackFrame
from oris.server.interp.vm.state import MAX_CALL_DEPTH
from oris.server.interp.vm.types import OBJECT
from oris.server.interp.vm.values import zero_word
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.scheduler.flow_table import FlowTable
from oris.server.world.snapshot.flows import (
    FLOW_FIELDS,
    FRAME_FIELDS,
    IS_SUSPENDED,
    IS_TAKEN_OVER,
    IS_WAITING,
)
from oris.server.world.snapshot.formats import Formats, ValueFormat
from oris.server.world.snapshot.frame_layouts import FrameLayouts
from oris.server.world.snapshot.packing import NIL
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import INSTANCE_TAG

_INDEX_BITS: Final = 20  # A place or a routine's index fits in so many.
_MAX_INDEX: Final = 1 << _INDEX_BITS
# These stand for the routine of the frame above, if there is none.
_NO_CALLEE: Final = -1
_NATIVE_CALLEE: Final = -2


class _Slot(Record):
    """This is a `Slot` of a frame's layout, for compiled code."""

    word: u32
    is_live: bool
    is_read: bool  # The frame that is being read has had it.
    format: ValueFormat
    limit: int  # Unless it is negative, the value must be an index below it, or one of `constants`.
    constants: List[int]


class _Layout(Record):
    routine: Routine
    pc: int
    slots: List[_Slot]
    by_register: IntMap  # By register, times four, plus file.


class FlowReader(Record):
    """A flow reader fills flows whose code is in one table of routines."""

    layouts: IntMap  # By routine, place and callee.
    instance_format: ValueFormat

    @classmethod
    def create(cls, systems: SubsystemRegistry, importer: Importer) -> Self:
        reader = new(systems.env, cls)
        reader.layouts, reader.instance_format = new(reader, IntMap), systems[Formats].value(OBJECT)
        reader._set_up(systems, importer)
        return reader

    def _set_up(self, systems: SubsystemRegistry, importer: Importer) -> None:
        self._env, self._formats, self._importer = systems.env, systems[Formats], importer
        self._layouts = FrameLayouts(importer, systems.env.state.enums)

    @export
    def read_all(self, data: ValueReader) -> None:
        """Fills the flows that `make_blank_flows` made from the same data, and registers them."""
        for _ in range(data.read_array()):
            self.read(data)

    @export
    @noinline
    def read(self, data: ValueReader) -> Flow:
        """Fills and registers the reader's blank flow that has the next record's number."""
        data.expect_array(FLOW_FIELDS)
        flow = self.at(Flow, data.flows.find(data.read_int()))
        owner = flow.owner = self.at(Instance, data.read_value(self.instance_format)[0])
        is_main = data.read_bool() and owner is not None
        if is_main:
            owner.main = flow
        flow.blocked_by, flow.in_native = _read_blocks(data), data.read_bool()
        timer, deadline = NO_TIMER, 0.0
        if not data.accept_byte(NIL):
            timer, deadline = CYCLE_TIMER, float(data.read_int())
        if not data.accept_byte(NIL):
            timer, deadline = TIME_TIMER, data.read_float()
        flow.authority = data.read_int()
        count = data.read_array()
        if not (is_main or count > 0) or count > MAX_CALL_DEPTH + 1:
            raise InvalidCode(f"a flow cannot have {count} frames")
        for depth in range(count):
            self._read_frame(data, flow, depth == count - 1)
        table = self.singleton(FlowTable)
        table.register(flow)
        table.clock.set_timer(flow, timer, deadline)
        return flow

    def _read_frame(self, data: ValueReader, flow: Flow, is_innermost: bool) -> None:
        data.expect_array(FRAME_FIELDS)
        routine, place = data.read_int(), data.read_int()
        start, callee = data.position, _NATIVE_CALLEE if flow.in_native else _NO_CALLEE
        if not is_innermost:
            data.skip(FRAME_FIELDS - 2)
            data.expect_array(FRAME_FIELDS)
            callee, data.position = data.read_int(), start
        if not is_index(routine, _MAX_INDEX) or not (is_innermost or is_index(callee, _MAX_INDEX)):
            raise InvalidCode(
                f"there is no routine {callee if 0 <= routine < _MAX_INDEX else routine}"
            )
        if not is_index(place, _MAX_INDEX):
            raise InvalidCode(f"no flow can stop at {place}: no path leads there")
        key = (callee << _INDEX_BITS | routine) << _INDEX_BITS | place
        if self.layouts.find(key) == 0:
            self.layouts.put(key, self._layout(routine, place, callee).address)
        layout = self.at(_Layout, self.layouts.find(key))
        flow.push_blank_frame(layout.routine)
        frame = flow.frame
        assert frame is not None
        frame.next += STEP_BYTES * layout.pc
        _fill_frame(data, frame, layout)

    @host
    def _layout(self, routine: int, place: int, callee: int) -> _Layout:
        above = callee if callee >= 0 else None
        slots = self._layouts.at(routine, place, above, callee == _NATIVE_CALLEE)
        code, addresses, _ = self._importer.load(routine)
        self._env.linker.link_numbers()
        layout = new(self, _Layout)
        layout.routine, layout.pc = self._env.state.routines.decoded(code), addresses[place]
        layout.slots, layout.by_register = new(self, List[_Slot]), new(self, IntMap)
        for type, register, is_live, limit, constants in slots:
            slot = new(self, _Slot)
            slot.word, slot.is_live = layout.routine.base(type.file) + register, is_live
            slot.format, slot.limit = self._formats.value(type), -1 if limit is None else limit
            slot.constants = new(self, List[int])
            slot.constants.extend(constants)
            layout.slots.append(slot)
            layout.by_register.put(4 * register + type.file, slot.address)
        return layout


@export
def make_blank_flows(data: ValueReader) -> None:
    """Makes a flow for each record that is loaded, so that native states can refer to them."""
    for _ in range(data.read_array()):
        make_blank_flow(data)


@export
def make_blank_flow(data: ValueReader) -> None:
    """Makes one. The live instances must exist, since a `main` runs faster beside its agent."""
    data.expect_array(FLOW_FIELDS)
    number, start = data.read_int(), data.position
    if number <= 0 or data.flows.find(number) != 0:
        raise InvalidCode(f"a flow cannot have the number {number}")
    owner = data.instances.find(data.read_int()) if data.accept(INSTANCE_TAG) else 0
    if owner != 0 and data.read_bool():
        flow = new_main_flow(data.at(Instance, owner))
    else:
        flow = new_flow(data.singleton(Heap), None)
    flow.number, data.position = number, start
    data.flows.put(number, flow.address)
    data.skip(FLOW_FIELDS - 1)


def _read_blocks(data: ValueReader) -> int:
    blocked_by = 0
    for _ in range(data.read_array()):
        if data.accept(IS_WAITING):
            blocked_by |= WAITING
        elif data.accept(IS_SUSPENDED):
            blocked_by |= SUSPENDED
        elif data.accept(IS_TAKEN_OVER):
            blocked_by |= TAKEN_OVER
        else:
            raise data.misfit(data.position, "reason to stop")
    return blocked_by


def _fill_frame(data: ValueReader, frame: StackFrame, layout: _Layout) -> None:
    """Writes the registers that the layout has. Format 1 stored the dead ones too."""
    routine, words = frame.routine, frame.words
    for slot in layout.slots:
        slot.is_read = False
    for file in range(3):
        for _ in range(data.read_map()):
            slot = data.at(_Slot, layout.by_register.find(4 * data.read_int() + file))
            if slot is None:
                data.skip(1)
            else:
                value = words[slot.word] = data.read_value(slot.format)[0]
                if not _allows(slot, value):
                    raise InvalidCode(f"a frame of '{routine.code.name}' cannot hold {value} there")
                slot.is_read = True
    for slot in layout.slots:
        if not slot.is_read:  # Another compiler may have kept fewer for the same instructions.
            if slot.is_live:
                raise InvalidCode(f"a frame of '{routine.code.name}' lacks a value that it reads")
            words[slot.word] = zero_word(slot.format.descriptor)
    if routine.has_this and words[routine.ref_base] == 0:
        raise InvalidCode(f"a frame of '{routine.code.name}' has no `this`")


def _allows(slot: _Slot, value: int) -> bool:
    is_allowed = slot.limit < 0 or is_index(value, slot.limit)
    for constant in slot.constants:
        is_allowed |= constant == value
    return is_allowed
