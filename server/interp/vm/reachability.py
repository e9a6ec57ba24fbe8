"""This module is the mark phase, which measures the heap and finds unreachable instances."""

from collections import deque

from mypy_extensions import i64, mypyc_attr

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import (
    CONTAINER_BYTES,
    ENTRY_BYTES,
    FLOW_BYTES,
    INSTANCE_BYTES,
    STRING_BYTES,
    WORD_BYTES,
    Instance,
)
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import REFS
from oris.server.interp.vm.values import Array, Map


@mypyc_attr(allow_interpreted_subclasses=True)
class Traceable:
    """A traceable is state that natives keep for an instance, which the heap walk must see."""

    def references(self) -> list[object]:
        """Returns the values that this state keeps reachable."""
        return []

    def byte_size(self) -> int:
        return CONTAINER_BYTES


class HeapWalk:
    """A heap walk marks and measures all that its roots reach, without recursion."""

    def __init__(self, state: VmState) -> None:
        state.mark_epoch += 1
        self.mark = state.mark_epoch  # The walk sets this as the `mark` of all that it reaches.
        self.byte_size: i64 = 0
        self.visited: i64 = 0  # Instances and containers.
        self._pending: deque[object] = deque()
        self._long_strings: set[str] = set()

    def reached(self, instance: Instance) -> bool:
        return instance.mark == self.mark

    def visit_flow(self, flow: Flow) -> None:
        """Visits a flow's live registers. A value that is out of scope may linger in the others."""
        self.byte_size += FLOW_BYTES + WORD_BYTES * flow.stack_words()
        self._pending.append(flow.owner)
        for frame in flow.frames():
            live = frame.live_refs
            for register in range(live.bit_length()):
                if live >> register & 1:
                    self._pending.append(flow.refs[frame.bases[REFS] + register])
        self._drain()

    def visit(self, root: object) -> None:
        self._pending.append(root)
        self._drain()

    def _drain(self) -> None:
        pending, mark = self._pending, self.mark
        while pending:
            value = pending.pop()
            if isinstance(value, Instance):
                if value.mark != mark:
                    value.mark = mark
                    self.visited += 1
                    self.byte_size += INSTANCE_BYTES + WORD_BYTES * value.table.template.words()
                    pending.extend(value.references())
                    for native_state in (value.native_states or {}).values():
                        assert isinstance(native_state, Traceable)
                        self.byte_size += native_state.byte_size()
                        pending.extend(native_state.references())
            elif isinstance(value, Array):
                if value.mark != mark:
                    value.mark = mark
                    self.visited += 1
                    self.byte_size += CONTAINER_BYTES + WORD_BYTES * value.words()
                    pending.extend(value.refs)
            elif isinstance(value, Map):
                if value.mark != mark:
                    value.mark = mark
                    self.visited += 1
                    self.byte_size += CONTAINER_BYTES + ENTRY_BYTES * len(value.entries)
                    pending.extend(value.entries)
                    pending.extend(value.entries.values())
            elif isinstance(value, str) and value:
                self._count_string(value)

    def _count_string(self, text: str) -> None:
        """Counts equal long strings once, since their identity is no part of the state."""
        if len(text) > 2 * STRING_BYTES:
            if text in self._long_strings:
                return
            self._long_strings.add(text)
        self.byte_size += STRING_BYTES + len(text)


def walk_heap(state: VmState, flows: list[Flow], collectables_too: bool) -> HeapWalk:
    """Walks the heap from its roots: the globals, the flows and the instances.

    Instances that are garbage collected are roots only with `collectables_too`.
    """
    walk = HeapWalk(state)
    walk.visit(state.globals)
    for flow in flows:
        walk.visit_flow(flow)
    for layout in state.classes.values():
        for instance in layout.instances.values():
            if collectables_too or not instance.collectable:
                walk.visit(instance)
    return walk
