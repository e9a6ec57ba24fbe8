"""This module formats values as text, in the way that `print` writes them."""

import json
from collections.abc import Iterator

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import VOID, Type


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def format_value(state: VmState, value: object, type: Type, nested: bool = False) -> str:
    """Returns the whole text, and charges for it. A `nested` string is quoted.

    The recursion is only as deep as the type, which the checker limits.
    """
    if isinstance(value, (Array, Map)):
        pieces: list[str] = []
        for punctuation, item, item_type in _container_pieces(value, type):
            pieces.append(punctuation)
            if item_type is not VOID:
                pieces.append(format_value(state, item, item_type, True))
        text = "".join(pieces)
    else:
        text = _format_scalar(state, value, type, nested)
    state.charge_text(len(text))
    if nested:
        # Arrays that share rows print far more than they hold, and no heap walk sees the pieces.
        state.spend(8 + len(text) // 8)
        state.check_native_work()
    return text


def format_clipped(state: VmState, value: object, type: Type, max_length: int) -> tuple[str, bool]:
    """Returns the text, cut to a length, and whether it was cut.

    The cost does not grow with the value's size, and nothing is charged.
    """

    def pieces(value: object, type: Type, nested: bool) -> Iterator[str]:
        if isinstance(value, (Array, Map)):
            for punctuation, item, item_type in _container_pieces(value, type):
                yield punctuation
                if item_type is not VOID:
                    yield from pieces(item, item_type, True)
        else:
            start = value[: max_length + 1] if isinstance(value, str) else value
            yield _format_scalar(state, start, type, nested)

    text = ""
    for piece in pieces(value, type, False):
        text += piece
        if len(text) > max_length:
            return text[:max_length] + "\N{HORIZONTAL ELLIPSIS}", True
    return text, False


def _container_pieces(container: Array | Map, type: Type) -> Iterator[tuple[str, object, Type]]:
    """Yields the punctuation before each item, the item and its type.

    The closing bracket comes last, with the type VOID and no item.
    """
    if isinstance(container, Array):
        for index in range(container.length):
            yield ", " if index else "[", container.get(index), type.element
        yield "]" if container.length else "[]", None, VOID
    else:
        for count, (key, item) in enumerate(container.entries.items()):
            yield ", " if count else "{", key, type.key
            yield ": ", item, type.element
        yield "}" if container.entries else "{}", None, VOID


def _format_scalar(state: VmState, value: object, type: Type, nested: bool) -> str:
    if isinstance(value, str):
        return quote(value) if nested else value
    if isinstance(value, Instance):
        return value.name
    if value is None:
        return "NONE"
    if type.kind == "bool":
        return "true" if value else "false"
    if type.kind == "enum" and isinstance(value, int):
        return state.enums[type.name][value]
    return repr(value[0] if type.kind == "bounded" and isinstance(value, tuple) else value)
