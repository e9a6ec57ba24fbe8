"""This module describes types and attributes to the compiled code that stores values."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final, TypeAlias

import msgspec

from oris.protocol.picture import Shape
from oris.server.interp.portable.type_data import encode_type, erased
from oris.server.interp.vm.descriptors import Descriptor
from oris.server.interp.vm.heap import Layout, Member
from oris.server.interp.vm.types import VOID, Type
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.types import u8, u32
from oris.server.runtime.environment import Environment
from oris.server.runtime.subsystems import Subsystem
from oris.server.space.shape_record import ShapeRecord, shape_record_of
from oris.server.world.snapshot.envelope import pack

# These are the kinds of type that are stored in different ways.
AS_INT: Final = 0
AS_BOOL: Final = 1
AS_ORDINAL: Final = 2
AS_FLOAT: Final = 3
AS_VECTOR: Final = 4
AS_STRING: Final = 5
AS_INSTANCE: Final = 6
AS_CONTAINER: Final = 7
_KINDS: Final = {
    "int": AS_INT,
    "bool": AS_BOOL,
    "enum": AS_ORDINAL,
    "float": AS_FLOAT,
    "vector": AS_VECTOR,
    "bounded": AS_VECTOR,
    "string": AS_STRING,
    "class": AS_INSTANCE,
    "array": AS_CONTAINER,
    "map": AS_CONTAINER,
}
_MAX_CACHED_ROWS: Final = 1000  # Each edit of a class may make another.
_MAX_CACHED_SHAPES: Final = 1024


class ValueFormat(Record):
    """A value format says how the values of one type are stored, and which of them are valid."""

    kind: u8
    width: u8
    ordinals: int  # How many values an enum has.
    descriptor: Descriptor
    erased: Descriptor  # Containers fit each other's types if they have the same one.
    element: "ValueFormat"  # This and `key` are for containers.
    key: "ValueFormat"
    packed_type: List[u8]
    type = VOID


# For each value of a stored row, this has its place in a layout and its format. A member that the
# layout lacks has the place 0.
RowFormat: TypeAlias = List[tuple[u32, ValueFormat]]


class Formats(Subsystem):
    """This subsystem caches formats, since regions need them for each message."""

    def __init__(self, env: Environment) -> None:
        self._state = env.state
        self._enums = dict(env.state.enums)
        self.shape = lru_cache(_MAX_CACHED_SHAPES)(self._shape)
        self._values: dict[Type, ValueFormat] = {}
        self._rows: dict[tuple[tuple[Member, ...], ...], RowFormat] = {}

    def _drop_if_stale(self) -> None:
        if self._enums != self._state.enums or len(self._rows) > _MAX_CACHED_ROWS:
            self._enums, self._values, self._rows = dict(self._state.enums), {}, {}

    def value(self, type: Type) -> ValueFormat:
        self._drop_if_stale()
        if type not in self._values:
            descriptors, made = self._state.descriptors, new(self._state, ValueFormat)
            self._values[type], made.type = made, type
            made.kind, made.width = _KINDS[type.kind], type.width
            made.descriptor, made.erased = descriptors.of(type), descriptors.of(erased(type))
            # After an undo, garbage may outlast its enum.
            made.ordinals = len(self._enums[type.name]) if type.name in self._enums else MAX_INT
            made.element, made.key = self.value(type.element), self.value(type.key)
            made.packed_type = byte_list(made, pack(encode_type(type)))
        return self._values[type]

    def row(self, layout: Layout, members: Sequence[Member]) -> RowFormat:
        """Returns the format of a row that has these members, for an instance of that layout."""
        self._drop_if_stale()
        key = tuple(layout.members), tuple(members)
        if key not in self._rows:
            made = self._rows[key] = new(layout, RowFormat)
            made.extend((layout.places.get(e.number, 0), self.value(e.type)) for e in members)
        return self._rows[key]

    def _shape(self, packed: bytes) -> ShapeRecord | None:
        """Returns a record for a shape. Ghosts and migrants keep theirs, with its contour."""
        shape = msgspec.msgpack.decode(packed, type=Shape | None)
        return None if shape is None else shape_record_of(self._state, shape)


def byte_list(world: Record, data: bytes) -> List[u8]:
    made = new(world, List[u8])
    made.reserve(len(data))
    made.items.raw(len(data))[:], made.length = data, len(data)
    return made
