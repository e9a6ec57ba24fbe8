"""This module encodes types as plain data: a built-in's name, or a list that starts with a tag."""

from typing import Any, TypeAlias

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
        case ["class", name]:
            return types.class_type(name)
        case ["enum", name]:
            return types.enum_type(name)
    return _SIMPLE[str(data)]
