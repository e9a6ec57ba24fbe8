"""This module converts the arguments and results of plug-ins' natives between oRis and Python."""

from typing import Any

import msgspec

from oris.protocol.values import to_builtin
from oris.server.interp.vm import types
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import CONTAINER_BYTES, ENTRY_BYTES
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.values import Array, Map
from oris.server.library.plugins.objects import PluginObject, PluginObjects
from oris.server.library.plugins.signatures import SIMPLE_TYPES
from oris.server.runtime.environment import Environment, require_alive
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
    instance = require_alive(value, "the argument")
    if state_of(instance, PluginObject).value is None:
        raise Fault(f"{instance.name} has no Python object: its constructor must call its base's")
    return state_of(instance, PluginObject).value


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
                return plain.encode().decode() if type is types.STRING else plain
    except (msgspec.ValidationError, UnicodeError):
        pass
    raise Fault(f"native '{name}' returned {value!r:.60}, which is not {type}")


def to_oris(env: Environment, objects: PluginObjects, name: str, value: Any, type: Type) -> object:
    """Returns a checked result as an oRis value, and charges for its memory."""
    if type.kind == "array":
        return env.new_array(
            type, [to_oris(env, objects, name, item, type.element) for item in value]
        )
    if type.kind == "map":
        env.state.charge(CONTAINER_BYTES + ENTRY_BYTES * len(value))
        table = Map(type)
        table.entries = {
            key: to_oris(env, objects, name, item, type.element) for key, item in value.items()
        }
        return table
    if type.kind == "class" and value is not None:
        if not isinstance(value, objects.classes[str(type)]):
            raise Fault(f"native '{name}' returned {value!r:.60}, which is not {type}")
        instance = objects.instances.get(id(value)) or env.create_instance(type.name)
        objects.attach(instance, value)
        return instance
    if isinstance(value, str):
        env.state.charge_text(len(value))
    return value
