"""This module defines the instructions on maps."""

import math
from typing import Any

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.operations.table import frame_operation
from oris.server.interp.vm.routine import StackFrame, Step
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.value_printer import format_value
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.interp.vm.words import read_value, write_value
from oris.server.kernel.directives import host


def _map_and_key(frame: StackFrame, step: Step) -> tuple[Map, Any]:
    table = frame.at(Map, frame.words[step.b])
    return table, read_value(frame.memory, table.type.key, frame.word_address(step.c))


@frame_operation("get_entry")
@host
def get_entry(state: VmState, frame: StackFrame, step: Step) -> None:
    table, key = _map_and_key(frame, step)
    if key not in table.entries:
        raise Fault(f"the map has no key {format_value(state, key, table.type.key, True)[:80]}")
    write_value(state.memory, table.type.element, frame.word_address(step.a), table.entries[key])


@frame_operation("set_entry")
@host
def set_entry(state: VmState, frame: StackFrame, step: Step) -> None:
    table, key = _map_and_key(frame, step)
    if key not in table.entries:
        for part in key if isinstance(key, tuple) else (key,):
            if isinstance(part, float) and math.isnan(part):
                raise Fault("nan cannot be a key, since it equals nothing")
        state.charge(ENTRY_BYTES)
    table.entries[key] = read_value(state.memory, table.type.element, frame.word_address(step.a))
