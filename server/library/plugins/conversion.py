"""This module converts the arguments of plug-ins' natives to Python, and checks their results."""

from typing import Any

import msgspec

from oris.protocol.values import to_builtin
from oris.server.interp.vm import types
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import Type
from oris.server.library.plugins.objects import PluginObject
from oris.server.library.plugins.signatures import SIMPLE_TYPES
from oris.server.runtime.environment import require_alive
from oris.server.runtime.native_state import state_of

_SCALARS: dict[Type, object] = {type: hint for hint, type in SIMPLE_TYPES.items()}


def to_python(value: object, type: Type) -> Any:
    """Returns an argument as lists, dicts and the Python objects that instances wrap."""
    if isinstance(value, Array):
        return [to_python(item, type.element) for item in value.values()]
    if isinstance(value, Map):
        return {key: to_python(item, type.element) for key, item in value.entries.items()}
    if type.kind != "class":
        return value
    assert value is None or isinstance(value, Instance)
    instance = require_alive(value, "the argument")
    if (wrapped := state_of(instance, PluginObject).value) is None:
        raise Fault(f"{instance.name} has no Python object: its constructor must call its base's")
    return wrapped


def check_result(name: str, value: Any, type: Type) -> Any:
    """Returns a result checked against its type, with NumPy's values turned into Python's."""
    if type is types.VOID or type.kind == "class":
        return None if type is types.VOID else value
    value = to_builtin(value)
    try:
        if type.kind == "array" and isinstance(value, list | tuple):
            return [check_result(name, item, type.element) for item in value]
        if type.kind == "map" and isinstance(value, dict):
            return {
                check_result(name, key, type.key): check_result(name, item, type.element)
                for key, item in value.items()
            }
        if type.kind == "vector" and isinstance(value, list | tuple) and len(value) == type.width:
            return tuple([check_result(name, item, types.FLOAT) for item in value])
        if type.kind not in ("array", "map", "vector"):
            plain = msgspec.convert(value, _SCALARS[type])
            if type is not types.INT or -(1 << 63) <= plain < 1 << 63:
                # Encoding refuses a string with a lone surrogate.
                return plain.encode().decode() if type is types.STRING else plain
    except (msgspec.ValidationError, UnicodeError):
        pass
    raise Fault(f"native '{name}' returned {value!r:.60}, which is not {type}")
