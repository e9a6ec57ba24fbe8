"""This module describes values for display, at a cost that does not grow with their size."""

from collections.abc import Iterator
from itertools import islice
from typing import cast

from msgspec.structs import replace

from oris.protocol.findings import Field, Item, Kind
from oris.server.interp.check.program import Variable, demangle
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import DELETED, Instance
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOUNDED, Type
from oris.server.interp.vm.value_printer import format_clipped
from oris.server.runtime.marshalling import python_value
from oris.server.world.edits.source_text import comment_of
from oris.server.world.lookup import BoundVariable

MAX_FIELDS = 200  # Of one instance or form.
MAX_TEXT_LENGTH = 1000  # Characters of one value.
MAX_BRIEF_LENGTH = 100  # Characters of a value that is shown in a list.
_MAX_ITEMS = 32  # Of one array or map.


def blank_field(state: VmState, name: str, type: Type) -> Field:
    """Returns a field that has a name and a type, but no value."""
    kind = cast(Kind, "reference" if type.kind == "class" else type.kind)
    choices = state.enums[type.name] if kind == "enum" else ()
    return Field(name, str(type), kind, "", choices=choices)


def field_of(state: VmState, name: str, type: Type, value: object, is_brief: bool = False) -> Field:
    """Returns a field that describes a value. A bounded number is (value, low, high)."""
    max_length = MAX_BRIEF_LENGTH if is_brief else MAX_TEXT_LENGTH
    text, clipped = format_clipped(state, value, type, max_length)
    field = replace(blank_field(state, name, type), text=text, clipped=clipped, link=_link(value))
    if isinstance(value, str):
        return replace(field, value=None if clipped else value, size=len(value))
    if isinstance(value, Array | Map):
        items = () if is_brief else tuple(islice(_items(state, value), _MAX_ITEMS))
        size = value.length if isinstance(value, Array) else value.size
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


def _items(state: VmState, container: Array | Map) -> Iterator[Item]:
    def brief(value: object, type: Type) -> str:
        return format_clipped(state, value, type, MAX_BRIEF_LENGTH)[0]

    type = container.type
    if isinstance(container, Map):
        for key, value in container.items():
            yield Item(brief(key, type.key), brief(value, type.element), _link(value) or _link(key))
    else:
        for index in range(container.length):
            value = container.get(index)
            yield Item(str(index), brief(value, type.element), _link(value))


def _link(value: object) -> str:
    """Returns the name of the instance that a value refers to, for a click to open, or else ""."""
    return value.name if isinstance(value, Instance) and value.stage != DELETED else ""
