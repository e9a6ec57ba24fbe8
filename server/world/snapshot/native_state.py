"""This module stores each instance's native states, in the formats that their classes declare."""

from typing import Any

from oris.server.interp.vm.heap import Instance
from oris.server.runtime.native_state import NativeState, state_classes, state_of
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.world.snapshot.envelope import SnapshotError
from oris.server.world.snapshot.values import ValueReader, ValueWriter

# Each tag has its version, and the values of its fields by name.
NativeStates = dict[str, tuple[int, dict[str, Any]]]


def native_states(instance: Instance, writer: ValueWriter) -> NativeStates:
    states: NativeStates = {}
    for state in (instance.native_states or {}).values():
        assert isinstance(state, NativeState)
        format, names = state.format, state.format.stored_names
        fields = {names[key]: writer.value(value) for key, value in state.fields().items()}
        states[format.tag] = format.version, fields
    return states


def restore_native_states(
    systems: SubsystemRegistry, instance: Instance, states: NativeStates, reader: ValueReader
) -> None:
    for tag, (version, stored) in states.items():
        kind = state_classes().get(tag)
        if kind is None or version > kind.format.version:
            raise SnapshotError(f"its '{tag}' of version {version} is from a later oris: upgrade")
        fields = {kind.format.fields[name]: reader.value(value) for name, value in stored.items()}
        state_of(instance, kind).restore(systems, instance, fields)
