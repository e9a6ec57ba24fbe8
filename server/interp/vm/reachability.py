"""This module walks the values that a program can reach, to measure them or to find garbage.

Its results show in a world's future, so unlike the kernel's collector it is exact. It follows only
the registers that each instruction's stack map lists.
"""

from typing import Final

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance, InstanceState
from oris.server.interp.vm.maps import Map, empty_map
from oris.server.interp.vm.routine import STEP_BYTES, StackFrame, Step
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import BOOL, REFS, STRING, map_of
from oris.server.interp.vm.values import (
    CONTAINER_BYTES,
    ENTRY_BYTES,
    FLOW_BYTES,
    INSTANCE_BYTES,
    STRING_BYTES,
)
from oris.server.interp.vm.words import WORD_BYTES, reference_to
from oris.server.kernel.directives import Hook, host, noinline
from oris.server.kernel.heap import VISITS, Heap, new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Singleton, Tagged
from oris.server.kernel.units import export

MASK_BITS: Final = 63  # One word of a stack map has the bits of this many registers.


class Traceable:
    """A traceable is state that Python's natives keep for an instance, which the walk must see."""

    def references(self) -> list[object]:
        """Returns the values that this state keeps reachable."""
        return []

    def byte_size(self) -> int:
        return CONTAINER_BYTES


class HeapWalk(Singleton, slot=7):
    """The heap walk marks and measures all that its roots reach, without recursion."""

    byte_size: int
    visited: int  # Instances and containers.
    is_measuring: bool
    pending: List[Tagged]
    long_strings: Map  # Only its keys are used.
    state: VmState
    heap: Heap

    def __init__(self, state: VmState) -> None:
        super().__init__(state.memory)
        self.pending = new(state, List[Tagged])
        self.long_strings = empty_map(state.descriptors.of(map_of(STRING, BOOL)))

    @export
    def begin(self, is_measuring: bool) -> None:
        """Starts a walk that has reached nothing. Unless it measures, `byte_size` means nothing."""
        self.heap.clear_marks(VISITS)
        self.is_measuring, self.byte_size, self.visited = is_measuring, 0, 0

    def end(self) -> None:
        """Lets go of what a measuring walk has remembered."""
        self.long_strings.clear()

    @export
    def add_instances(self, collectables_too: bool) -> None:
        """Walks from the globals and the instances, but for the collectable ones unless asked."""
        self.visit(self.state.globals.address)
        for layout in self.state.layouts:
            for instance in layout.instances.items:
                if instance.is_listed and (collectables_too or not instance.collectable):
                    self.visit(instance.address)
                    self.drain()
        self.drain()

    @export
    def add_flows(self, flows: List[Flow]) -> None:
        for flow in flows:
            self.byte_size += FLOW_BYTES + flow.stack_bytes()
            self.visit(0 if flow.owner is None else flow.owner.address)
            frame = flow.frame
            if frame is not None:
                last = frame.routine.steps + STEP_BYTES * (frame.routine.length - 1)
                self._visit_registers(frame, self.at(Step, min(frame.next, last)), -1)
                frame = frame if flow.in_native else frame.caller()
            while frame is not None:  # The registers below a call's window are still in use.
                call = frame.step_under_way()
                self._visit_registers(frame, call, call.window_end(frame.routine))
                frame = frame.caller()
            self.drain()

    def _visit_registers(self, frame: StackFrame, step: Step, count: int) -> None:
        routine = frame.routine
        for register in range(routine.ref_registers if count < 0 else count):
            mask = step.live_refs
            if routine.ref_registers > MASK_BITS:
                mask = self.at(Buffer[int], mask)[register // MASK_BITS]
            if mask >> register % MASK_BITS & 1:
                self.visit(frame.words[routine.ref_base + register])

    @export
    def reached(self, instance: Instance) -> bool:
        return self.heap.is_marked(VISITS, instance.address)

    @export
    def visit(self, address: int) -> None:
        """Counts what a reference leads to. `drain` goes on from there."""
        value = self.at(Tagged, address)
        if value is None:
            return
        if isinstance(value, Text):
            if value.length <= 2 * STRING_BYTES:
                self.byte_size += STRING_BYTES + value.length if value.length else 0
            elif self.is_measuring and self.heap.mark(VISITS, address):
                self._count_long_string(value)
        elif self.heap.mark(VISITS, address):
            self.visited += 1
            self.pending.append(value)

    @export
    def drain(self) -> None:
        while len(self.pending) > 0:
            value = self.pending.pop()
            if isinstance(value, Instance):
                self._expand_instance(value)
            elif isinstance(value, Array):
                self.byte_size += CONTAINER_BYTES + WORD_BYTES * value.words()
                for at in range(value.length if value.file == REFS else 0):
                    self.visit(value.items[at])
            elif isinstance(value, Map):
                self._expand_map(value)

    def _expand_instance(self, instance: Instance) -> None:
        self.byte_size += INSTANCE_BYTES + WORD_BYTES * instance.layout.row_words
        for word, _ in instance.layout.references:
            self.visit(instance.row[word])
        state = instance.states
        while state is not None:
            on_state_visited(self, state)
            state = state.next
        if instance.has_python_states:
            self._expand_python_states(instance)

    def _expand_map(self, table: Map) -> None:
        self.byte_size += CONTAINER_BYTES + ENTRY_BYTES * table.size
        key_file, value_file = table.descriptor.key.file, table.descriptor.element.file
        for index in range(table.used if REFS in (key_file, value_file) else 0):
            words = table.entry(index).words  # Those of a removed entry are zeros.
            self.visit(words[0] if key_file == REFS else 0)
            self.visit(words[table.key_width] if value_file == REFS else 0)

    @host
    def _expand_python_states(self, instance: Instance) -> None:
        for state in (instance.native_states or {}).values():
            self.byte_size += state.byte_size()
            self._visit_values(state.references())

    def _visit_values(self, values: list[object]) -> None:
        for value in values:
            if isinstance(value, Tagged | str):
                self.visit(reference_to(self.memory, value))

    @noinline
    def _count_long_string(self, text: Text) -> None:
        """Counts equal long strings once, since their identity is no part of the state."""
        key = text.address, 0, 0
        entry, hash = self.long_strings.locate(key)
        if entry is None:
            self.long_strings.add(key, hash)
            self.byte_size += STRING_BYTES + text.length


@Hook
def on_state_visited(walk: HeapWalk, state: InstanceState) -> None:
    """Has the state's own topic add its bytes to the walk, and visit what it keeps reachable."""
