"""This module stores instances: their attributes by name, their bodies and their native states."""

from collections.abc import Collection, Container
from typing import Annotated, Any, Final, Literal, Self, TypeAlias

from msgspec import Raw, Struct

from oris.protocol.picture import Shape
from oris.server.interp.portable.type_data import TypeData, decode_type, encode_type
from oris.server.interp.vm.flow import TAKEN_OVER
from oris.server.interp.vm.heap import (
    ALIVE,
    BUILDING,
    DESTROYING,
    Instance,
    Layout,
    Layouts,
    Member,
    new_instance,
)
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.kernel.types import u32
from oris.server.kernel.units import export
from oris.server.runtime.native_state import state_classes, state_of, states_of
from oris.server.space.space import Space
from oris.server.world.snapshot.bodies import BodyReader, BodyWriter, StoredBody
from oris.server.world.snapshot.envelope import SnapshotError, inconsistent, pack, pack_canonical
from oris.server.world.snapshot.formats import RowFormat
from oris.server.world.snapshot.packing import literal, packed_as
from oris.server.world.snapshot.plain_states import PlainStates, PlainStateTable
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import ValueWriter

# Each native state's tag has its version, and the values of its fields by name.
NativeStates: TypeAlias = dict[str, tuple[int, dict[str, Any]]]
Header: TypeAlias = list[tuple[str, TypeData]]  # The names and types of some attributes.

_BUILDING: Final = literal("building")
_ALIVE: Final = literal("alive")
_DYING: Final = literal("dying")


class StoredInstance(Struct, array_like=True):
    """A stored instance is an object's identity, flags and attribute values.

    `serial` is unique in the world, and `number` in the class, as in `Sheep.3`. `watched` says that
    assignments must look for reflex links, and `taken_over` that a user steers it in place of its
    `main`. Compiled code writes and reads these fields, in this order.
    """

    serial: int
    class_key: str
    number: int
    stage: Literal["building", "alive", "dying"]
    watched: bool
    suspended: bool
    collectable: bool
    taken_over: bool
    header: int  # An index in the shared headers, which give the names and types of `values`.
    values: list[Any]
    native_states: NativeStates
    body: StoredBody | None


PackedInstances: TypeAlias = Annotated[Raw, packed_as(list[StoredInstance])]
_FIELD_COUNT: Final = len(StoredInstance.__struct_fields__)


class StoredShared(Struct):
    """This record holds what many instances have in common, so that it is stored once."""

    headers: list[Header]
    shapes: list[Shape]


class RowWriter(Record):
    """A row writer stores instances' attributes, and collects the headers that describe them."""

    values: ValueWriter
    rows: IntMap  # For each layout, its header's index above the address of its row format.

    @classmethod
    def create(cls, values: ValueWriter) -> Self:
        writer = new(values, cls)
        writer.values, writer.rows = values, new(values, IntMap)
        writer._set_up()
        return writer

    def _set_up(self) -> None:
        self._headers: dict[tuple[Member, ...], int] = {}

    @noinline
    def write(self, instance: Instance) -> None:
        """Writes two items: the index of a header, and the values that it describes."""
        found = self.rows.find(instance.layout.address)
        if found == 0:
            found = self._describe(instance.layout)
            self.rows.put(instance.layout.address, found)
        self.values.write_int(found >> 32)
        self.values.write_row(instance, self.at(RowFormat, found & 0xFFFFFFFF))

    @host
    def _describe(self, layout: Layout) -> int:
        header = self._headers.setdefault(tuple(layout.members), len(self._headers))
        return header << 32 | self.values.formats.row(layout, layout.members).address

    def headers(self) -> list[Header]:
        return [[(m.name, encode_type(m.type)) for m in members] for members in self._headers]


class RowReader(Record):
    """A row reader fills instances' attributes, and notes those whose classes have gained some."""

    values: ValueReader
    header_count: int
    rows: IntMap  # By header above layout. Each has a bit for `outdated` above a row format.
    outdated: List[tuple[Instance, u32]]  # Each comes with its header.

    @classmethod
    def create(cls, values: ValueReader, headers: list[Header]) -> Self:
        reader = new(values, cls)
        reader.values, reader.rows = values, new(values, IntMap)
        reader.outdated, reader.header_count = new(values, List[tuple[Instance, u32]]), len(headers)
        reader._set_up(headers)
        return reader

    def _set_up(self, headers: list[Header]) -> None:
        member = self.values.systems.env.linker.member
        self._headers = [[member((name, decode_type(t))) for name, t in each] for each in headers]

    @noinline
    def read(self, instance: Instance) -> None:
        header = self.values.read_int()
        if not is_index(header, self.header_count):
            raise inconsistent(f"there is no header {header}")
        key = header << 32 | instance.layout.address
        found = self.rows.find(key)
        if found == 0:
            found = self._describe(instance, header)
            self.rows.put(key, found)
        if found >> 32:
            self.outdated.append((instance, header))
        self.values.read_row(instance, self.at(RowFormat, found & 0xFFFFFFFF))

    @host
    def _describe(self, instance: Instance, header: int) -> int:
        row = self.values.formats.row(instance.layout, self._headers[header])
        return bool(self._missing(instance, header)) << 32 | row.address

    def _missing(self, instance: Instance, header: int) -> tuple[str, ...]:
        return tuple(
            each.name for each in instance.kind.members if each not in self._headers[header]
        )

    def missing_attributes(self) -> list[tuple[Instance, tuple[str, ...]]]:
        """Returns each instance whose class has gained attributes since, with their names."""
        return [(each, self._missing(each, header)) for each, header in self.outdated]


class InstanceWriter(Record):
    """An instance writer serialises instances, and collects the headers and shapes they share."""

    values: ValueWriter
    rows: RowWriter
    bodies: BodyWriter
    plain_states: PlainStateTable

    @classmethod
    def create(cls, values: ValueWriter) -> Self:
        writer = new(values, cls)
        writer.values, writer.rows = values, RowWriter.create(values)
        writer.bodies = BodyWriter.create(values)
        writer.plain_states = values.systems[PlainStates].table
        return writer

    @export
    def write_all(self, instances: List[Instance]) -> None:
        self.values.write_array(len(instances))
        for instance in instances:
            self.write(instance)

    @export
    @noinline
    def write(self, instance: Instance) -> None:
        out = self.values
        out.write_array(_FIELD_COUNT)
        out.write_int(instance.serial)
        out.write_key(instance.kind)
        out.write_int(instance.number)
        if instance.stage == ALIVE:
            out.write_literal(_ALIVE)
        elif instance.stage == BUILDING:
            out.write_literal(_BUILDING)
        else:
            out.write_literal(_DYING)
        out.write_bool(instance.is_watched)
        out.write_bool(instance.suspended)
        out.write_bool(instance.collectable)
        out.write_bool(instance.main_blocked_by == TAKEN_OVER)
        self.rows.write(instance)
        if not self.plain_states.write(out, instance):
            self._write_states(instance)
        self.bodies.write(instance)

    @host
    def _write_states(self, instance: Instance) -> None:
        states: NativeStates = {}
        for state in states_of(instance):
            format, names = state.format, state.format.stored_names
            fields = {names[key]: self.values.value(value) for key, value in state.fields().items()}
            states[format.tag] = format.version, fields
        self.values.write_packed(pack_canonical(states))

    def shared(self) -> StoredShared:
        return StoredShared(self.rows.headers(), [each for each in self.bodies.shapes if each])


class InstanceReader(Record):
    """An instance reader makes instances from their records, and then fills them."""

    values: ValueReader
    rows: RowReader
    bodies: BodyReader
    plain_states: PlainStateTable
    states: List[tuple[Instance, u32, u32]]  # Python restores these, from that start and end.

    @classmethod
    def create(cls, values: ValueReader, shared: StoredShared) -> Self:
        reader = new(values, cls)
        reader.values, reader.rows = values, RowReader.create(values, shared.headers)
        reader.bodies = BodyReader.create(values, map(pack, shared.shapes))
        reader.plain_states = values.systems[PlainStates].table
        reader.states = new(values, List[tuple[Instance, u32, u32]])
        return reader

    @export
    def make_blanks(self) -> None:
        """Makes and lists an instance for each record that the value reader has loaded."""
        data = self.values
        for _ in range(data.read_array()):
            data.expect_array(_FIELD_COUNT)
            serial, kind = data.read_int(), data.read_class()
            number = data.read_int()
            if kind.number < 0 or number <= 0 or data.instances.find(serial) != 0:
                raise inconsistent(f"instance {serial} cannot be {kind.name}.{number}")
            instance = new_instance(kind, number, serial)
            kind.instances.add(instance)
            if kind.situated:
                self.singleton(Space).add_body(instance)
            data.add_instance(serial, instance)
            data.skip(_FIELD_COUNT - 3)

    @export
    def _fill_all(self, has_copies: bool) -> None:
        data = self.values
        for _ in range(data.read_array()):
            data.expect_array(_FIELD_COUNT)
            instance = data.instance(data.read_int())
            data.skip(2)
            self._read_flags(instance)
            self.rows.read(instance)
            start = data.position
            if has_copies or not self.plain_states.read(data, instance):
                data.position = start
                data.skip(1)
                self.states.append((instance, start, data.position))
            self.bodies.read(instance)

    def _read_flags(self, instance: Instance) -> None:
        data = self.values
        if data.accept(_ALIVE):
            instance.stage = ALIVE
        elif data.accept(_BUILDING):
            instance.stage = BUILDING
        elif data.accept(_DYING):
            instance.stage = DESTROYING
        else:
            raise data.misfit(data.position, "stage")
        instance.is_watched = data.read_bool()
        if instance.is_watched and not self.singleton(Layouts).has_watched:
            _note_watched(instance)
        instance.suspended, instance.collectable = data.read_bool(), data.read_bool()
        instance.main_blocked_by = TAKEN_OVER * data.read_bool()

    # The rest is for Python alone.

    def fill(self, copies: Collection[Instance] = (), copied_states: Container[str] = ()) -> None:
        """Fills the instance of each record that the value reader has loaded.

        Each of the `copies` gets only the native states whose tags are in `copied_states`.
        """
        self._fill_all(bool(copies))
        for owner, start, end in self.states:
            states: NativeStates = self.values.decoded(start, end, NativeStates)
            for tag, (version, fields) in states.items():
                if tag in copied_states or owner not in copies:
                    self._native_state(owner, tag, version, fields)

    def _native_state(self, owner: Instance, tag: str, version: int, data: dict[str, Any]) -> None:
        kind = state_classes().get(tag)
        if kind is None or version > kind.format.version:
            raise SnapshotError(f"its '{tag}' of version {version} is from a later oris: upgrade")
        fields = {kind.format.fields[name]: self.values.value(each) for name, each in data.items()}
        state_of(owner, kind).restore(self.values.systems, owner, fields)


@host
def _note_watched(instance: Instance) -> None:
    instance.watched = True
