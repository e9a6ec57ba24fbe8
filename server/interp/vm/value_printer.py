"""This module formats values as text, in the way that `print` writes them."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.values import Array, Map


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def format_value(state: VmState, value: object, type: Type, nested: bool = False) -> str:
    """Returns the whole text, and charges for it. A `nested` string is quoted.

    The recursion is only as deep as the type, which the checker limits.
    """
    if isinstance(value, (Array, Map)):
        text = "".join(_container_pieces(value, type, partial(_charged_pieces, state)))
    else:
        text = _format_scalar(state, value, type, nested)
    state.charge_text(len(text))
    if nested:
        # Arrays that share rows print far more than they hold, and no heap walk sees the pieces.
        state.spend(8 + len(text) // 8)
        state.check_native_cost()
    return text


def _charged_pieces(state: VmState, value: object, type: Type) -> list[str]:
    return [format_value(state, value, type, True)]


def format_clipped(state: VmState, value: object, type: Type, max_length: int) -> tuple[str, bool]:
    """Returns the text, cut to a length, and whether it was cut.

    The cost does not grow with the value's size, and nothing is charged.
    """

    def pieces(item: object, type: Type, nested: bool = True) -> Iterable[str]:
        if isinstance(item, (Array, Map)):
            return _container_pieces(item, type, pieces)
        item = item[: max_length + 1] if isinstance(item, str) else item
        return [_format_scalar(state, item, type, nested)]

    text = ""
    for piece in pieces(value, type, False):
        text += piece
        if len(text) > max_length:
            return text[:max_length] + "\N{HORIZONTAL ELLIPSIS}", True
    return text, False


def _container_pieces(
    container: Array | Map, type: Type, item_pieces: Callable[[object, Type], Iterable[str]]
) -> Iterator[str]:
    if isinstance(container, Array):
        yield "["
        for index in range(int(container.length)):
            yield ", " if index else ""
            yield from item_pieces(container.get(index), type.element)
        yield "]"
    else:
        yield "{"
        for index, (key, item) in enumerate(container.entries.items()):
            yield ", " if index else ""
            yield from item_pieces(key, type.key)
            yield ": "
            yield from item_pieces(item, type.element)
        yield "}"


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
