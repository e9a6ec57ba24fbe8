"""This module describes values for display, at a cost that does not grow with their size."""

from collections.abc import Iterator
from itertools import islice
from typing import cast

from msgspec.structs import replace

from oris.protocol.findings import Field, Item, Kind
from oris.server.interp.check.program import Variable, demangle
from oris.server.interp.vm.heap import DELETED, Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOUNDED, Type
from oris.server.interp.vm.value_printer import quote
from oris.server.interp.vm.values import Array, Map
from oris.server.runtime.marshalling import python_value
from oris.server.world.edits.source_text import comment_of
from oris.server.world.lookup import BoundVariable

MAX_FIELDS = 200
MAX_TEXT_LENGTH = 1000
MAX_BRIEF_LENGTH = 100
_MAX_ITEMS = 32


def blank_field(state: VmState, name: str, type: Type) -> Field:
    """Returns a field that has a name and a type, but no value."""
    kind = cast(Kind, "reference" if type.kind == "class" else type.kind)
    choices = state.enums[type.name] if kind == "enum" else ()
    return Field(name, str(type), kind, "", choices=choices)


def field_of(state: VmState, name: str, type: Type, value: object, is_brief: bool = False) -> Field:
    text, clipped = text_within(
        state, value, type, MAX_BRIEF_LENGTH if is_brief else MAX_TEXT_LENGTH
    )
    field = replace(blank_field(state, name, type), text=text, clipped=clipped, link=_link(value))
    if isinstance(value, str):
        return replace(field, value=None if clipped else value, size=len(value))
    if isinstance(value, Array | Map):
        items = () if is_brief else tuple(islice(_items(state, value), _MAX_ITEMS))
        size = value.length if isinstance(value, Array) else len(value.entries)
        return replace(field, size=size, items=items)
    bounds = value[1:] if type is BOUNDED and isinstance(value, tuple) else None
    plain_value = None if type.kind == "class" else python_value(state, value, type)
    return replace(field, value=plain_value, range=bounds)


def declared_field(state: VmState, bound: BoundVariable) -> Field:
    """Returns a variable's field, with its value and its declaration."""
    name, variable, holder, member = bound
    return with_declaration(field_of(state, name, variable.type, holder.get(member)), variable)


def with_declaration(field: Field, variable: Variable) -> Field:
    """Adds to a field what its variable's declaration says."""
    node = variable.node
    return replace(
        field,
        const=node.variable.const,
        static=node.static,
        owner=demangle(variable.owner),
        initialiser=node.initialiser_text[:MAX_TEXT_LENGTH],
        doc=comment_of(variable)[:MAX_TEXT_LENGTH],
    )


def text_within(state: VmState, value: object, type: Type, room: int) -> tuple[str, bool]:
    """As `print` writes it, and whether it had to be cut to that length."""
    pieces, length = [], 0
    for piece in _pieces(state, value, type, inside=False):
        pieces.append(piece)
        length += len(piece)
        if length > room:
            return "".join(pieces)[:room] + "\N{HORIZONTAL ELLIPSIS}", True
    return "".join(pieces), False


def _pieces(state: VmState, value: object, type: Type, inside: bool = True) -> Iterator[str]:
    if isinstance(value, str):
        start = value[: MAX_TEXT_LENGTH + 1]
        yield quote(start) if inside else start
    elif isinstance(value, Array):
        yield "["
        for index in range(value.length):
            yield ", " * (index > 0)
            yield from _pieces(state, value.get(index), type.element)
        yield "]"
    elif isinstance(value, Map):
        yield "{"
        for index, (key, item) in enumerate(value.entries.items()):
            yield ", " * (index > 0)
            yield from _pieces(state, key, type.key)
            yield ": "
            yield from _pieces(state, item, type.element)
        yield "}"
    elif type.kind == "bool":
        yield "true" if value else "false"
    else:
        yield "NONE" if value is None else str(python_value(state, value, type))


def _items(state: VmState, container: Array | Map) -> Iterator[Item]:
    def brief(value: object, type: Type) -> str:
        return text_within(state, value, type, MAX_BRIEF_LENGTH)[0]

    type = container.type
    if isinstance(container, Map):
        for key, value in container.entries.items():
            yield Item(brief(key, type.key), brief(value, type.element), _link(value) or _link(key))
    else:
        for index in range(container.length):
            value = container.get(index)
            yield Item(str(index), brief(value, type.element), _link(value))


def _link(value: object) -> str:
    return value.name if isinstance(value, Instance) and value.stage != DELETED else ""
