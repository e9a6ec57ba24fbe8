"""This module converts oRis values to plain Python data, and back."""

from typing import Any

from oris.server.interp.vm.arrays import Array, array_of_values
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.maps import Map, map_of_entries
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOUNDED, FLOAT, Type
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.values import CONTAINER_BYTES, ENTRY_BYTES


def python_value(state: VmState, value: Any, type: Type) -> Any:
    """Returns a value as plain data. An instance or enum becomes its name, and a vector a tuple."""
    if isinstance(value, Instance):
        return value.name
    if isinstance(value, Array):
        return [python_value(state, item, type.element) for item in value.values()]
    if isinstance(value, Map):
        return {
            python_value(state, key, type.key): python_value(state, item, type.element)
            for key, item in value.entries.items()
        }
    if type.kind == "enum":
        return state.enums[type.name][value]
    return value[0] if type is BOUNDED else value  # A bounded number is (value, low, high).


def oris_value(state: VmState, plain: Any, type: Type) -> object:
    """Returns plain data as an oRis value. Text may stand for any type, as in `setAttribute`."""
    match plain:
        case str():
            return value_from_text(state, plain, type)
        case None if type.kind == "class":
            return None
        case bool() | int() | float():
            return value_from_text(state, str(plain).lower(), type)
        case list() | tuple() if type.kind == "vector" and len(plain) == type.width:
            return tuple([oris_value(state, item, FLOAT) for item in plain])
        case list() | tuple() if type.kind == "array":
            state.charge_items(len(plain), CONTAINER_BYTES // 2)
            return array_of_values(state, type, [oris_value(state, e, type.element) for e in plain])
        case dict() if type.kind == "map":
            state.charge(CONTAINER_BYTES + ENTRY_BYTES * len(plain))
            entries = {
                oris_value(state, key, type.key): oris_value(state, item, type.element)
                for key, item in plain.items()
            }
            return map_of_entries(state, type, entries)
    raise Fault(f"{plain!r:.60} is not a value of type {type}")
