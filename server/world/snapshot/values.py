"""This module stores values. Whatever is not a scalar becomes a list that starts with a tag.

Compiled code writes oRis's values, whose types it knows. `ValueWriter.value` is for Python's.
"""

from collections import deque
from collections.abc import Iterable
from typing import Annotated, Any, Final, Self

from msgspec import Raw, field

from oris.server.interp.portable.type_data import TypeData
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.descriptors import Descriptor
from oris.server.interp.vm.flow import Flow, WaitQueue
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance, Layout, sort_oldest_first
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.texts import Text, Texts
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import float_of
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Tagged
from oris.server.kernel.types import u8
from oris.server.kernel.units import export
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.world.snapshot import formats
from oris.server.world.snapshot.envelope import PackedInPieces, SnapshotError, pack
from oris.server.world.snapshot.formats import Formats, RowFormat, ValueFormat, byte_list
from oris.server.world.snapshot.packing import (
    NIL,
    Packer,
    array_of_items,
    literal,
    literal_bytes,
    packed_as,
)

# Each of the first three is a pair without its last item, which is a number.
INSTANCE_TAG: Final = literal_bytes(pack(["instance", 0])[:-1])
CONTAINER_TAG: Final = literal_bytes(pack(["container", 0])[:-1])
TEXT_TAG: Final = literal_bytes(pack(["text", 0])[:-1])
TUPLE_TAG: Final = literal("tuple")

_MAX_INLINE_TEXT: Final = 40  # A longer string is stored once, however often it is held.
_MAX_DEPTH: Final = 64  # This bounds the nesting of the Python lists and dicts in native state.
_SCALARS: Final = frozenset({type(None), bool, float, bytes})
SEQUENCES: Final = {"list": list, "tuple": tuple, "deque": deque}
_SEQUENCE_TAGS: Final[dict[type, str]] = {kind: tag for tag, kind in SEQUENCES.items()}
_NO_ITEMS: Final = array_of_items(0, b"")


class StoredHeap(PackedInPieces):
    """The stored heap is all that values refer to, other than the live instances."""

    # A map's keys and values alternate. An array's vectors lie side by side, as plain floats.
    containers: Annotated[Raw, packed_as(list[tuple[TypeData, list[Any]]])]
    texts: list[str]  # The long strings.
    # Each has a serial, a class and a number.
    deleted: Annotated[Raw, packed_as(list[tuple[int, str, int]])]
    # The stubs of other regions' instances: as above, and whether this region finds each by name.
    far: Annotated[Raw, packed_as(list[tuple[int, str, int, bool]])] = field(
        default_factory=lambda: _NO_ITEMS
    )


class ValueWriter(Packer):
    """A value writer serialises values. It queues containers, so that nothing recurses on them.

    Its maps are keyed by address, and hold an index plus one.
    """

    lowest_stage: int  # An instance that a value refers to is noted if it has reached this stage.
    mentioned: List[Instance]  # Those that were noted, each once.
    is_mentioned: IntMap
    containers: List[Tagged]
    container_numbers: IntMap  # A container that is stored under an alias has -1.
    written_containers: int
    text_numbers: IntMap
    packed_keys: IntMap  # For each class, its key as a `List[u8]`.
    container_formats: IntMap  # By descriptor.

    @classmethod
    def create(cls, systems: SubsystemRegistry) -> Self:
        writer = new(systems.env, cls)
        writer._allocate()
        writer._set_up(systems)
        return writer

    def _set_up(self, systems: SubsystemRegistry) -> None:
        self.systems, self.formats = systems, systems[Formats]
        self._texts: dict[str, int] = {}
        self._aliases: dict[int, object] = {}  # By address.
        self._packed_containers = bytearray()

    @export
    def _allocate(self) -> None:
        self.lowest_stage = DELETED
        self.mentioned, self.is_mentioned = new(self, List[Instance]), new(self, IntMap)
        self.containers, self.container_numbers = new(self, List[Tagged]), new(self, IntMap)
        self.text_numbers, self.packed_keys = new(self, IntMap), new(self, IntMap)
        self.container_formats = new(self, IntMap)

    @noinline
    def write_value(self, format: ValueFormat, words: Buffer[int], at: int) -> None:
        kind, word = format.kind, words[at]
        if kind == formats.AS_FLOAT:
            self.write_float(float_of(word))
        elif kind == formats.AS_BOOL:
            self.write_bool(word != 0)
        elif kind <= formats.AS_ORDINAL:
            self.write_int(word)
        elif kind == formats.AS_VECTOR:
            self.write_array(format.width + 1)
            self.write_literal(TUPLE_TAG)
            for offset in range(format.width):
                self.write_float(float_of(words[at + offset]))
        else:
            self.write_reference(self.at(Tagged, word))

    @noinline
    def write_reference(self, value: Tagged | None) -> None:
        if value is None:
            self.write_byte(NIL)
        elif isinstance(value, Instance):
            self.mention(value)
            self.write_literal(INSTANCE_TAG)
            self.write_int(value.serial)
        elif isinstance(value, Text):
            self._write_string(value)
        else:
            number = self._number_of(value)
            if number < 0:
                self._write_alias(value.address)
            else:
                self.write_literal(CONTAINER_TAG)
                self.write_int(number)

    def _write_string(self, text: Text) -> None:
        if text.length <= _MAX_INLINE_TEXT:
            self.write_text(text)
            return
        if self.text_numbers.find(text.address) == 0:
            self.text_numbers.put(text.address, self._number_of_text(text.address) + 1)
        self.write_literal(TEXT_TAG)
        self.write_int(self.text_numbers.find(text.address) - 1)

    @host
    def _number_of_text(self, address: int) -> int:
        """Numbers a text by its characters, since a digest must not show which ones are shared."""
        return self._texts.setdefault(self.singleton(Texts).decode(address), len(self._texts))

    @host
    def _write_alias(self, address: int) -> None:
        self.write_packed(pack(self._aliases[address]))

    @export
    def mention(self, instance: Instance) -> None:
        if instance.stage >= self.lowest_stage and self.is_mentioned.find(instance.address) == 0:
            self.is_mentioned.put(instance.address, 1)
            self.mentioned.append(instance)

    @export
    def mention_stubs(self, kind: Layout) -> None:
        """Puts a class's stubs in the stored heap, even those that nothing refers to."""
        for stub in kind.remote_instances.in_order():
            self.mention(stub)

    @export
    def _number_of(self, container: Tagged) -> int:
        """Returns a container's index, which is negative if it has an alias."""
        if self.container_numbers.find(container.address) == 0:
            self.containers.append(container)
            self.container_numbers.put(container.address, len(self.containers))
        return self.container_numbers.find(container.address) - 1

    @noinline
    def write_row(self, instance: Instance, row: RowFormat) -> None:
        self.write_array(len(row))
        for place, format in row:
            self.write_value(format, instance.row, place - 1)

    @noinline
    def write_key(self, kind: Layout) -> None:
        if self.packed_keys.find(kind.address) == 0:
            self.packed_keys.put(kind.address, self._packed_key(kind).address)
        self.write_bytes(self.at(List[u8], self.packed_keys.find(kind.address)))

    @host
    def _packed_key(self, kind: Layout) -> List[u8]:
        return byte_list(self, pack(kind.key))

    def write_bytes(self, item: List[u8]) -> None:
        for byte in item:
            self.write_byte(byte)

    @export
    def _write_new_containers(self) -> None:
        while self.written_containers < len(self.containers):
            container = self.containers[self.written_containers]
            self.written_containers += 1
            self.write_array(2)
            if isinstance(container, Array):
                self._write_elements(container)
            elif isinstance(container, Map):
                self._write_entries(container)

    def _write_type(self, type: Descriptor) -> ValueFormat:
        if self.container_formats.find(type.address) == 0:
            self.container_formats.put(type.address, self._format_of(type).address)
        format = self.at(ValueFormat, self.container_formats.find(type.address))
        self.write_bytes(format.packed_type)
        return format

    @host
    def _format_of(self, type: Descriptor) -> ValueFormat:
        return self.formats.value(type.type)

    def _write_elements(self, array: Array) -> None:
        kind = self._write_type(array.descriptor).element.kind
        self.write_array(array.words())
        for at in range(array.words()):
            if kind <= formats.AS_ORDINAL:
                self.write_int(array.items[at])
            elif kind <= formats.AS_VECTOR:
                self.write_float(float_of(array.items[at]))
            else:
                self.write_reference(self.at(Tagged, array.items[at]))

    def _write_entries(self, table: Map) -> None:
        format = self._write_type(table.descriptor)
        self.write_array(2 * table.size)
        for index in range(table.used):
            entry = table.entry(index)
            if entry.is_live:
                self.write_value(format.key, entry.words, 0)
                self.write_value(format.element, entry.words, table.key_width)

    @export
    def _write_absent(self, stage: int) -> None:
        """Writes the list of the mentioned instances that are deleted, or of those that are far."""
        found, kept = new(self, List[Instance]), 0
        for instance in self.mentioned:
            if instance.stage == stage:
                found.append(instance)
        sort_oldest_first(found)
        for instance in found:  # Placeholders may share a serial.
            kept -= kept > 0 and found[kept - 1].serial == instance.serial
            found[kept] = instance
            kept += 1
        found.length = kept
        self.write_array(kept)
        for instance in found:
            self.write_array(3 + (stage == REMOTE))
            self.write_int(instance.serial)
            self.write_key(instance.kind)
            self.write_int(instance.number)
            if stage == REMOTE:
                self.write_bool(instance.kind.remote_instances.get(instance.number) is instance)

    # The rest is for Python alone.

    def add_alias(self, container: Array | Map, stored: object) -> None:
        """Has a container stored as the given value, and not in the heap."""
        self._aliases[container.address] = stored
        self.container_numbers.put(container.address, -1)

    def value(self, value: object, depth: int = 0) -> Any:
        """Returns the stored form of any value that native state may hold."""
        if type(value) in _SCALARS:
            return value
        if type(value) is int:
            return value if -(1 << 63) <= value < 1 << 63 else ["int", hex(value)]
        if type(value) is str:
            if len(value) <= _MAX_INLINE_TEXT:
                return value
            return ["text", self._texts.setdefault(value, len(self._texts))]
        if isinstance(value, Instance):
            self.mention(value)
            return ["instance", value.serial]
        if isinstance(value, (Array, Map)):
            return self._aliases.get(value.address) or ["container", self._number_of(value)]
        if isinstance(value, Flow):
            return ["flow", value.number]
        if isinstance(value, WaitQueue):
            return ["queue", *(flow.number for flow in value.flows)]
        if depth < _MAX_DEPTH and type(value) is dict:
            return ["dict", *[self.value(v, depth + 1) for pair in value.items() for v in pair]]
        if depth < _MAX_DEPTH and isinstance(value, Iterable) and type(value) in _SEQUENCE_TAGS:
            return [_SEQUENCE_TAGS[type(value)], *(self.value(each, depth + 1) for each in value)]
        name = type(value).__name__
        raise SnapshotError(f"a native object holds a {name}, which is not plain data")

    def write_containers(self) -> None:
        """Writes the containers that have been met so far, for `heap` to return."""
        if self.written_containers < len(self.containers):
            self._write_new_containers()
            self._packed_containers += self.take()

    def heap(self, names_absent: bool = True) -> StoredHeap:
        """Returns the heap. Call it after every other value is written and taken."""
        self.write_containers()
        containers = array_of_items(self.written_containers, self._packed_containers)
        self._packed_containers = bytearray()
        if not names_absent:
            return StoredHeap(containers, [*self._texts], _NO_ITEMS)
        self._write_absent(DELETED)
        deleted = Raw(self.take())
        self._write_absent(REMOTE)
        return StoredHeap(containers, [*self._texts], deleted, Raw(self.take()))
