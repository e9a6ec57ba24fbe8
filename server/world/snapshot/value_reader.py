"""This module turns stored values back into live ones, and holds each to its declared type.

As for the verifier, all classes are alike.
"""

from typing import Any, Final, Self, TypeAlias

from oris.server.interp.portable.type_data import decode_type, erased, is_value_type
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow, WaitQueue
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance, Layout, new_placeholder
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import Type
from oris.server.interp.vm.values import zero_word
from oris.server.interp.vm.words import Words, read_value, store_words
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import bits_of, is_index, wrap
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Tagged, fields_of
from oris.server.kernel.types import u8
from oris.server.kernel.units import export
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.world.snapshot import formats
from oris.server.world.snapshot.envelope import inconsistent, pack
from oris.server.world.snapshot.formats import Formats, RowFormat, ValueFormat
from oris.server.world.snapshot.packing import FLOAT, NIL, TRUE, Unpacker
from oris.server.world.snapshot.values import (
    CONTAINER_TAG,
    INSTANCE_TAG,
    SEQUENCES,
    TEXT_TAG,
    TUPLE_TAG,
    StoredHeap,
)

_Container: TypeAlias = tuple[Tagged, ValueFormat]
_HASH_FACTOR: Final = 0x100000001B3


class ValueReader(Unpacker):
    """A value reader rebuilds a stored heap. Give it the live instances and the flows first."""

    instances: IntMap  # By stored serial.
    flows: IntMap  # By number.
    containers: List[_Container]
    texts: List[Text]
    mends_ordinals: bool  # A number that is none of an enum's values becomes the first.
    # The names of classes and types that the present data has had, by the hash of their bytes. Each
    # has the position at which it first stood above the address of what it means.
    names: IntMap
    result: Words  # A value on its way to Python.

    @classmethod
    def create(cls, systems: SubsystemRegistry) -> Self:
        reader = new(systems.env, cls)
        reader._allocate()
        reader._set_up(systems)
        return reader

    def _set_up(self, systems: SubsystemRegistry) -> None:
        self.systems, self.formats = systems, systems[Formats]

    @export
    def _allocate(self) -> None:
        self.instances, self.flows = new(self, IntMap), new(self, IntMap)
        self.containers = new(self, List[_Container])
        self.texts, self.names = new(self, List[Text]), new(self, IntMap)

    @noinline
    def read_value(self, format: ValueFormat) -> Words:
        kind, start = format.kind, self.position
        if kind == formats.AS_FLOAT:
            return self._read_bits(format, start), 0, 0
        if kind == formats.AS_VECTOR:
            if not (self.at_array() and self.read_array() == format.width + 1):
                raise self.misfit(start, format.type)
            if not self.accept(TUPLE_TAG):
                raise self.misfit(start, format.type)
            x, y = self._read_bits(format, start), self._read_bits(format, start)
            return x, y, self._read_bits(format, start) if format.width > 2 else 0
        if kind <= formats.AS_ORDINAL:
            return self._read_number(format), 0, 0
        address = self._read_reference(format)
        if address < 0:
            raise self.misfit(start, format.type)
        return address, 0, 0

    def _read_bits(self, format: ValueFormat, start: int) -> int:
        if self.peek() != FLOAT:
            raise self.misfit(start, format.type)
        return bits_of(self.read_float())

    def _read_number(self, format: ValueFormat) -> int:
        start = self.position
        if self.peek() | 1 == TRUE:
            number = int(self.read_bool())
        elif self.at_int():
            number = self.read_int()
        else:
            raise self.misfit(start, format.type)
        if format.kind == formats.AS_ORDINAL and not is_index(number, format.ordinals):
            if not self.mends_ordinals:
                raise self.misfit(start, format.type)
            return 0
        return int(number != 0) if format.kind == formats.AS_BOOL else number

    def _read_reference(self, format: ValueFormat) -> int:
        """Returns an address, or -1 if the item is no value of that type."""
        if format.kind == formats.AS_INSTANCE:
            if self.accept_byte(NIL):
                return 0
            found = self.instances.find(self.read_int()) if self.accept(INSTANCE_TAG) else 0
            return found if found != 0 else -1
        if format.kind == formats.AS_STRING:
            if self.at_string():
                return self.read_text().address
            index = self.read_int() if self.accept(TEXT_TAG) else -1
            return self.texts[index].address if is_index(index, len(self.texts)) else -1
        if not self.accept(CONTAINER_TAG):
            start = self.position
            self.skip(1)
            return self._aliased(start, self.position, format)
        index = self.read_int()
        if not is_index(index, len(self.containers)):
            return -1
        container, stored = self.containers[index]
        return container.address if stored.erased is format.erased else -1

    @host
    def _aliased(self, start: int, end: int, format: ValueFormat) -> int:
        value = self.value(self.decoded(start, end))
        is_fit = isinstance(value, Array | Map) and erased(value.type) is erased(format.type)
        return int(value.address) if is_fit else -1

    @noinline
    def read_row(self, instance: Instance, row: RowFormat) -> None:
        self.expect_array(len(row))
        for place, format in row:
            if place == 0:  # A later library or an edit has dropped it.
                self.skip(1)
            else:
                store_words(instance.row, place - 1, self.read_value(format), format.width)

    def read_class(self) -> Layout:
        return self.at(Layout, self._read_name(False))

    @noinline
    def _read_name(self, is_type: bool) -> int:
        """Reads a class's key or a container's type, and asks Python only about a new one."""
        start, key = self.position, int(is_type)
        self.skip(1)
        for at in range(start, self.position):
            key = wrap((key ^ self.data[at]) * _HASH_FACTOR)
        key = key << 1 | is_type
        known = self.names.find(key)
        differences = int(known == 0)
        for offset in range(self.position - start):
            differences |= self.data[(known >> 32) + offset] ^ self.data[start + offset]
        if differences != 0:
            known = start << 32 | self._look_up(start, self.position, is_type)
            self.names.put(key, known)
        return known & 0xFFFFFFFF

    @host
    def _look_up(self, start: int, end: int, is_type: bool) -> int:
        if not is_type:
            return int(self.systems.env.state.classes[self.decoded(start, end, str)].address)
        type = decode_type(self.decoded(start, end))
        if not type.is_container or not is_value_type(type):
            raise inconsistent(f"no container can be a {type}")
        return self.formats.value(type).address

    def add_instance(self, serial: int, instance: Instance) -> None:
        self.instances.put(serial, instance.address)

    @export
    def instance(self, serial: int) -> Instance:
        instance = self.at(Instance, self.instances.find(serial))
        if instance is None:
            raise inconsistent(f"there is no instance {serial}")
        return instance

    def flow(self, number: int) -> Flow | None:
        return self.at(Flow, self.flows.find(number))

    @export
    def _read_absent(self, stage: int) -> None:
        for _ in range(self.read_array()):
            self.expect_array(3 + (stage == REMOTE))
            serial, kind = self.read_int(), self.read_class()
            instance = new_placeholder(kind, self.read_int(), serial, stage)
            self.add_instance(serial, instance)
            if stage == REMOTE and self.read_bool():
                kind.remote_instances.add(instance)

    @export
    def _read_containers(self) -> None:
        """Makes all the containers, and then fills them, since one may hold a later one."""
        count = self.read_array()
        start = self.position
        for _ in range(count):
            self.expect_array(2)
            format = self.at(ValueFormat, self._read_name(True))
            self.containers.append((self.at(Tagged, zero_word(format.descriptor)), format))
            self.skip(1)
        self.position = start
        for container, format in self.containers:
            self.expect_array(2)
            self.skip(1)
            if isinstance(container, Array):
                self._read_elements(container, format.element)
            elif isinstance(container, Map):
                self._read_entries(container, format)

    def _read_elements(self, array: Array, element: ValueFormat) -> None:
        start = self.position
        count = self.read_array()
        if count % element.width != 0 or count > self.end - start:
            raise self.misfit(start, f"list of {element.type}")
        if count > 0:
            array.reallocate(count // element.width)
        for at in range(count):
            if element.kind == formats.AS_VECTOR:
                array.items[at] = self._read_bits(element, self.position)
            else:
                array.items[at] = self.read_value(element)[0]
        array.length = count // element.width

    def _read_entries(self, table: Map, format: ValueFormat) -> None:
        start = self.position
        count = self.read_array()
        if count & 1:
            raise self.misfit(start, "list of keys and values")
        for _ in range(count >> 1):
            key = self.read_value(format.key)
            table.put(key, self.read_value(format.element))

    @export
    def _read_result(self, format: ValueFormat) -> None:
        self.result = self.read_value(format)

    # The rest is for Python alone.

    def load(self, data: Any) -> None:
        super().load(data)
        if self.names.size:
            self.names = new(self, IntMap)

    def bookmark(self) -> tuple[Buffer[u8], int]:
        """Returns the data that is loaded, for `rewind`. No collection may come between the two."""
        return self.data, self.end

    def rewind(self, bookmark: tuple[Buffer[u8], int]) -> None:
        (self.data, self.end), self.position, self.names = bookmark, 0, new(self, IntMap)

    def read_heap(self, heap: StoredHeap) -> None:
        self.texts.extend(map(self.systems.env.state.texts.of, heap.texts))
        for stage, absent in ((DELETED, heap.deleted), (REMOTE, heap.far)):
            if len(absent) > 1:  # An empty list takes one byte.
                self.load(absent)
                self._read_absent(stage)
        if len(heap.containers) > 1:
            self.load(heap.containers)
            self._read_containers()

    def value_as(self, data: Any, declared: Type) -> Any:
        """Returns a live value, or raises `SnapshotError` unless it fits the declared type."""
        self.load(pack(data))
        self._read_result(self.formats.value(declared))
        return read_value(
            self.memory, declared, self.address + fields_of(ValueReader)["result"].offset
        )

    def value(self, data: Any) -> Any:
        """Returns a live value. A flow that was not restored reads as None, and is in no queue."""
        if not isinstance(data, list):
            return data
        match data:
            case ["instance", int(serial)]:
                return self.instance(serial)
            case ["container", index] if 0 <= index < len(self.containers):
                return self.containers[index][0]
            case ["text", index] if 0 <= index < len(self.texts):
                return str(self.texts[index])
            case ["int", digits]:
                return int(digits, 16)
            case ["flow", int(number)]:
                return self.flow(number)
            case ["queue", *numbers]:
                queue = new(self, WaitQueue)
                for flow in filter(None, map(self.flow, map(int, numbers))):
                    if flow.queue is not None:
                        raise inconsistent(f"flow {flow.number} waits in two queues")
                    queue.add(flow)
                return queue
        values = [self.value(each) for each in data[1:]]
        if data[0] == "dict":
            return dict(zip(values[::2], values[1::2], strict=True))
        return SEQUENCES[data[0]](values)
