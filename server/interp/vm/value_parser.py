"""This module parses values from text, for `setAttribute`, `--set` and `world.xml`."""

import json
import math
import re
from collections.abc import Callable
from functools import partial

from oris.server.interp.vm.arrays import array_of_values
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.maps import map_of_entries
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOOL, FLOAT, INT, Type
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.kernel.records import Record

_INT = re.compile(r"[+-]?[0-9]{1,30}")
_FLOAT = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|inf)")
# A piece is a quoted string, a run of text with no punctuation, or one punctuation mark.
_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"|[^"\[\](){},:]+|.', re.DOTALL)

# A name resolver returns the enum value or the instance with a name, or raises `Fault`.
NameResolver = Callable[[str, Type], object]


def value_from_text(state: VmState, text: str, type: Type) -> object:
    """Parses a value, with the names of this world's enums and instances, and charges for it.

    What a container's text will make is not known yet, so each two characters are charged as one
    container, as `[]` would be.
    """
    state.charge_items(len(text), CONTAINER_BYTES // 2 if type.is_container else 1)
    return parse_value(text, type, partial(_resolve_name, state), state)


def _resolve_name(state: VmState, name: str, type: Type) -> object:
    if type.kind == "enum":
        return parse_enum(name, type, state.enums[type.name])
    instance = state.find(name)
    if name != "NONE" and (instance is None or not instance.kind.is_a(state.classes[type.name])):
        raise parse_error(name, type)
    return instance


def parse_value(
    text: str, type: Type, resolve: NameResolver, world: Record | None = None
) -> object:
    """Parses a value in the form in which it is printed.

    A string is taken as it is, but may be quoted inside a container. With no `world` to make
    it in, a container comes as a list or a dict.
    """
    if type.kind == "string":
        return text
    word = text.strip()
    if type is INT and _INT.fullmatch(word) and -(1 << 63) <= int(word) < 1 << 63:
        return int(word)
    if type is FLOAT and _FLOAT.fullmatch(word):
        number = float(word)
        if math.isfinite(number) or word.endswith("inf"):
            return number
    if type is BOOL and word in ("true", "false"):
        return word == "true"
    if type.kind in ("enum", "class"):
        return resolve(word, type)
    if type.kind == "vector":
        inner = word.removeprefix(type.name)
        parts = _split(inner[1:-1] if inner[:1] + inner[-1:] in ("()", "[]") else inner, ",")
        if len(parts) == type.width:
            return tuple([parse_value(part, FLOAT, resolve) for part in parts])
    if type.kind == "array" and word[:1] + word[-1:] == "[]":
        parts = _split(word[1:-1], ",")
        items = [_parse_item(part, type.element, resolve, world) for part in parts]
        return items if world is None else array_of_values(world, type, items)
    if type.kind == "map" and word[:1] + word[-1:] == "{}":
        pairs = [_split(part, ":") for part in _split(word[1:-1], ",")]
        if all(len(pair) == 2 for pair in pairs):
            entries = {}
            for key, item in pairs:
                value = _parse_item(item, type.element, resolve, world)
                entries[_parse_item(key, type.key, resolve, world)] = value
            return entries if world is None else map_of_entries(world, type, entries)
    raise parse_error(text, type)


def parse_error(text: str, type: Type) -> Fault:
    shown = text if len(text) <= 60 else text[:57] + "..."
    hint = ""
    if type is FLOAT and _FLOAT.fullmatch(text.strip().replace(",", ".", 1)) and "," in text:
        hint = " (write decimals with a point, and no separator for thousands)"
    return Fault(f"{shown!r} is not a value of type {type}{hint}")


def _parse_item(text: str, type: Type, resolve: NameResolver, world: Record | None) -> object:
    word = text.strip()
    if type.kind != "string" or not word.startswith('"'):
        return parse_value(word, type, resolve, world)
    try:
        decoded: str = json.loads(word)
        decoded.encode()  # JSON can spell half a surrogate pair, which is not text.
    except ValueError:
        raise parse_error(word, type) from None
    return decoded


def _split(text: str, separator: str) -> list[str]:
    """Splits a text at each separator that is outside all brackets and quotes."""
    if not text.strip():
        return []
    parts: list[str] = []
    start = depth = 0
    for match in _PIECE.finditer(text):
        piece = match.group()
        depth += (piece in ("[", "(", "{")) - (piece in ("]", ")", "}"))
        if piece == separator and depth == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def parse_enum(name: str, type: Type, names: tuple[str, ...]) -> int:
    member = name.removeprefix(f"{type}.")
    if member not in names:
        raise Fault(f"{name!r} is not one of {type}'s values: {', '.join(names)}")
    return names.index(member)
