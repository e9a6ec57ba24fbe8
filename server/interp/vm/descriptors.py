"""This module describes oRis's types to compiled code, which cannot read Python's objects."""

from collections.abc import Sequence
from typing import Final

from oris.server.interp.vm.texts import Text, Texts
from oris.server.interp.vm.types import BOOL, VOID, Type, array_of
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record, Singleton
from oris.server.kernel.types import u8

# These are the kinds of type that compiled code tells apart. The register file tells the rest.
OTHER_KIND: Final = 0
STRING_KIND: Final = 1
ARRAY_KIND: Final = 2
MAP_KIND: Final = 3
BOUNDED_KIND: Final = 4
_KINDS: Final = {
    "string": STRING_KIND,
    "array": ARRAY_KIND,
    "map": MAP_KIND,
    "bounded": BOUNDED_KIND,
}


class Descriptor(Record):
    """A descriptor is a `Type` in the heap. One with no element or key has itself as that."""

    kind: u8
    file: u8
    width: u8
    element: "Descriptor"
    key: "Descriptor"
    # A map has the types of the arrays of its keys and of its values.
    keys: "Descriptor"
    values: "Descriptor"
    names: List[Text]  # Those of an enum's values, or of a bool's. Other types have none.
    type = VOID


class Descriptors(Singleton, slot=3):
    """This singleton keeps a world's one descriptor for each type."""

    def __init__(self, heap: Heap) -> None:
        super().__init__(heap.memory)
        self._by_type: dict[Type, Descriptor] = {}
        self._no_names = new(self, List[Text])
        self.set_names(BOOL, ("false", "true"))

    def of(self, type: Type) -> Descriptor:
        if type not in self._by_type:
            made = self._by_type[type] = new(self, Descriptor)
            made.type, made.kind = type, _KINDS.get(type.kind, OTHER_KIND)
            made.file, made.width, made.names = type.file, type.width, self._no_names
            made.element, made.key = self.of(type.element), self.of(type.key)
            if type.kind == "map":
                made.keys, made.values = (
                    self.of(array_of(type.key)),
                    self.of(array_of(type.element)),
                )
        return self._by_type[type]

    def set_names(self, type: Type, names: Sequence[str]) -> None:
        texts = self.of(type).names = new(self, List[Text])
        texts.extend(map(self.singleton(Texts).of, names))
