"""This module encodes types as plain data, and checks the types that it has decoded.

The data is a built-in's name, or a list that starts with a tag.
"""

from functools import cache
from typing import Any, TypeAlias

from oris.server.interp.syntax.cursor import MAX_TYPE_DEPTH
from oris.server.interp.vm import types
from oris.server.interp.vm.types import Type

TypeData: TypeAlias = str | list[Any]

_SIMPLE = {
    **types.BUILT_IN,
    **{each.name: each for each in (types.NONE_TYPE, types.ELEMENT, types.KEY)},
}


def encode_type(type: Type) -> TypeData:
    if type.kind == "array":
        return ["array", encode_type(type.element)]
    if type.kind == "map":
        return ["map", encode_type(type.key), encode_type(type.element)]
    if _SIMPLE.get(type.name) is type:
        return type.name
    return ["class" if type.kind == "class" else "enum", type.name]


def decode_type(data: TypeData) -> Type:
    match data:
        case ["array", element]:
            return types.array_of(decode_type(element))
        case ["map", key, element]:
            return types.map_of(decode_type(key), decode_type(element))
        case ["class", str(name)]:
            return types.class_type(name)
        case ["enum", str(name)]:
            return types.enum_type(name)
        case str(name) if name in _SIMPLE:
            return _SIMPLE[name]
    raise ValueError(f"{data!r:.60} is no type")


def is_value_type(type: Type) -> bool:
    """Tells whether a value can have a type. A decoded one may be void, generic or ill-formed."""
    if type.kind == "map" and (type.key.is_container or not is_value_type(type.key)):
        return False
    if type.is_container:
        return type.depth <= MAX_TYPE_DEPTH and is_value_type(type.element)
    return type.kind not in ("void", "variable")


@cache
def erased(type: Type) -> Type:
    """Returns a type with `Object` for each class in it. Types that agree then have one layout.

    An array's own type may name another class than its variable's does, as with `getInstances`.
    """
    if type.kind == "array":
        return types.array_of(erased(type.element))
    if type.kind == "map":
        return types.map_of(erased(type.key), erased(type.element))
    return types.OBJECT if type.kind == "class" else type
