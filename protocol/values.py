"""This module converts Python callers' values, NumPy's included, without importing NumPy."""

import json
from collections.abc import Mapping
from typing import Any

from oris.common.errors import OrisError


def to_builtin(value: Any) -> Any:
    """Returns a NumPy array as a list, a NumPy scalar as Python's, and any other value as it is."""
    if not hasattr(value, "tolist"):
        return value
    converted = value.tolist()
    # An extended-precision float converts to itself, since Python has no such type.
    return float(converted) if type(converted).__name__ == "longdouble" else converted


def whole_number(value: object, what: str) -> int:
    """Returns the value as an int. `what` names the value in the error if it is not whole."""
    number = to_builtin(value)
    if isinstance(number, int) or (isinstance(number, float) and number.is_integer()):
        return int(number)
    raise OrisError(f"{what} must be a whole number, found {number!r:.60}")


def as_text(value: object, nested: bool = False) -> str:
    """Returns what oRis would print for the value. A tuple stands for a vector.

    A string is quoted only if it is `nested` in a container.
    """
    match value := to_builtin(value):
        case None:
            return "NONE"
        case bool():
            return str(value).lower()
        case str():
            return json.dumps(value, ensure_ascii=False) if nested else value
        case Mapping():
            pairs = (
                f"{as_text(key, nested=True)}: {as_text(value[key], nested=True)}" for key in value
            )
            return "{" + ", ".join(pairs) + "}"
        case tuple() | list():
            items = ", ".join(as_text(item, nested=True) for item in value)
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    return str(value)


def as_texts(values: Mapping[str, object] | None) -> dict[str, str]:
    return {str(name): as_text(value) for name, value in (values or {}).items()}
