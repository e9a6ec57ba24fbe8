"""This module has the natives that read Prolog's and Java's values, which are held as JSON."""

import json
from typing import Any

import oris
from oris.bridges import source

_KINDS = {int: "int", float: "float", bool: "bool", str: "string", list: "list", dict: "other"}

bridged = oris.library("bridged", source("bridged"))


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def text_of(value: Any) -> str:
    """Returns a value's text. A compound term or a Java object carries its own, as "text"."""
    match value:
        case str():
            return value
        case list():
            return f"[{','.join(map(text_of, value))}]"
        case {"text": str(text)}:
            return text
    return to_json(value)


def _value(text: str) -> Any:
    """Decodes a value, without the Java type that may wrap it."""
    value = json.loads(text)
    while isinstance(value, dict) and "typed" in value:
        value = value["value"]
    return value


def _of_kind(text: str, expected: str, *kinds: type) -> Any:
    """Decodes a value, or raises if it has none of those types. `expected` words them for that."""
    value = _value(text)
    if type(value) not in kinds:
        raise oris.OrisError(f"{text_of(value)!r:.60} is not {expected}")
    return value


@bridged.native
def _bridgedOfFloats(numbers: list[float]) -> str:
    """Encodes the numbers. Unlike `toJson`, it accepts infinities."""
    return to_json(numbers)


@bridged.native
def _bridgedKind(text: str) -> str:
    return _KINDS.get(type(_value(text)), "null")


@bridged.native
def _bridgedInt(text: str) -> int:
    number: int = _of_kind(text, "a whole number", int)
    if not -(1 << 63) <= number < 1 << 63:
        raise oris.OrisError(f"{text:.60} is too large for an int")
    return number


@bridged.native
def _bridgedFloat(text: str) -> float:
    return float(_of_kind(text, "a number", int, float))


@bridged.native
def _bridgedBool(text: str) -> bool:
    return bool(_of_kind(text, "true or false", bool))


@bridged.native
def _bridgedString(text: str) -> str:
    return text_of(_value(text))


@bridged.native
def _bridgedItems(text: str) -> list[str]:
    return [*map(to_json, _of_kind(text, "a list", list))]


@bridged.native
def _bridgedMember(text: str, name: str) -> str:
    """Returns an object's member as JSON, or "" if it has none of that name."""
    value = json.loads(text)
    return to_json(value[name]) if isinstance(value, dict) and name in value else ""
