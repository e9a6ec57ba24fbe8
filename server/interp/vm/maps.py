"""This module defines oRis's maps."""

from typing import Any

from oris.server.interp.vm.descriptors import Descriptor, Descriptors
from oris.server.interp.vm.types import Type
from oris.server.kernel.heap import new
from oris.server.kernel.records import Record, Tagged
from oris.server.kernel.units import export


class Map(Tagged, tag=3):
    """A map is oRis's `map<K, T>`, whose entries stay in the order of insertion."""

    descriptor: Descriptor

    @property
    def type(self) -> Type:
        return self.descriptor.type

    @property
    def entries(self) -> dict[Any, Any]:
        return vars(self).setdefault("_entries", {})  # type: ignore[no-any-return]

    @entries.setter
    def entries(self, entries: dict[Any, Any]) -> None:
        vars(self)["_entries"] = entries


@export
def empty_map(descriptor: Descriptor) -> Map:
    made = new(descriptor, Map)
    made.descriptor = descriptor
    return made


def map_of_entries(world: Record, type: Type, entries: dict[Any, Any]) -> Map:
    """Returns a new map of that type, which holds these Python values."""
    made = empty_map(world.singleton(Descriptors).of(type))
    made.entries = entries
    return made
