"""This module gives each type its zero value, and says how much memory a value is charged."""

from typing import Any, Final

from oris.server.interp.vm.arrays import empty_array
from oris.server.interp.vm.descriptors import (
    ARRAY_KIND,
    MAP_KIND,
    STRING_KIND,
    Descriptor,
    Descriptors,
)
from oris.server.interp.vm.maps import empty_map
from oris.server.interp.vm.texts import Texts
from oris.server.interp.vm.types import INTS, REFS, Type
from oris.server.interp.vm.words import referent
from oris.server.kernel.records import Record

# Memory is charged at these sizes, and not at what the allocator takes, which depends on the past.
STRING_BYTES: Final = 56  # A string, besides one byte for each character.
CONTAINER_BYTES: Final = 128  # An empty array or map.
ENTRY_BYTES: Final = 112  # One entry of a map.
INSTANCE_BYTES: Final = 400
FLOW_BYTES: Final = 400


def zero_word(type: Descriptor) -> int:
    """Returns each word of a variable that has no initialiser. A container is a new one."""
    if type.kind == ARRAY_KIND:
        return empty_array(type).address
    if type.kind == MAP_KIND:
        return empty_map(type).address
    return type.singleton(Texts).empty.address if type.kind == STRING_KIND else 0


def zero_value(world: Record, type: Type) -> Any:
    """Returns a type's zero value, as Python sees it."""
    if type.file == REFS:
        return referent(world.memory, zero_word(world.singleton(Descriptors).of(type)))
    return 0 if type.file == INTS else 0.0 if type.width == 1 else (0.0,) * type.width
