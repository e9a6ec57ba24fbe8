"""This module serialises values for another region, in the form that snapshots use.

Arrays, maps and messages are copied. Any other instance is sent by its id, unless it migrates. An
array or map that a migrant shares with a global is sent as that global's name.
"""

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from typing import Any, Self

from msgspec import Raw, Struct

from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import BUILDING, DELETED, REMOTE, Instance, Member
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import REFS
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of, is_copied
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.world.snapshot.flow_reader import make_blank_flow
from oris.server.world.snapshot.instances import (
    InstanceReader,
    InstanceWriter,
    PackedInstances,
    StoredShared,
)
from oris.server.world.snapshot.packing import array_of_items
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import StoredHeap, ValueWriter

# A copy keeps only the native states with these tags.
_COPIED_STATES = frozenset(("message", "shape part", "table", "plug-in object"))


class Transfer(IntEnum):
    """A transfer says how an instance that a payload mentions reaches the other region."""

    NAMED = 0  # It stays where it is, and only its id is sent.
    MOVED = 1  # It migrates.
    COPIED = 2  # It arrives as a new instance.
    LEFT = 3  # It is of a copied class, but is not copied, so the receiver cannot read it.
    DELETED = 4


class Payload(Struct, array_like=True):
    """A payload holds the instances and containers that some serialised values refer to."""

    names: list[tuple[InstanceId, Transfer]]  # Every instance that is mentioned.
    records: PackedInstances  # These are the moved and the copied instances.
    shared: StoredShared  # What those records have in common.
    heap: StoredHeap  # The arrays and maps.


class PayloadWriter(ValueWriter):
    """This writer serialises values, and collects what they refer to into a `Payload`."""

    @classmethod
    def begin(
        cls,
        systems: SubsystemRegistry,
        moving: Collection[Instance] = (),
        global_containers: Mapping[Array | Map, Member] | None = None,
    ) -> Self:
        """Returns a new writer. The instances in `moving` migrate."""
        writer = cls.create(systems)
        writer.lowest_stage = BUILDING
        for instance in moving:
            writer.mention(instance)
        writer._moving = len(moving)
        for container, held in (global_containers or {}).items():
            writer.add_alias(container, ["global", held.name, encode_type(held.type)])
        return writer

    _moving = 0  # So many of the instances that were mentioned first migrate.

    def payload(self, copies: bool = True) -> Payload:
        """Returns all that the values written so far refer to, however deep. Call it last.

        Without `copies`, messages and the like are left behind.
        """
        names: list[tuple[InstanceId, Transfer]] = []
        instances, records, count = None, bytearray(), 0
        self.write_containers()
        while len(names) < len(self.mentioned):
            instance = self.mentioned[len(names)]
            is_moved = len(names) < self._moving
            transfer = Transfer.MOVED if is_moved else _transfer_of(instance, copies)
            names.append((id_of(instance), transfer))
            if transfer in (Transfer.MOVED, Transfer.COPIED):
                instances = instances or InstanceWriter.create(self)
                instances.write(instance)
                records += self.take()
                count += 1
                self.write_containers()
        shared = instances.shared() if instances else StoredShared([], [])
        return Payload(names, array_of_items(count, records), shared, self.heap(names_absent=False))


def _transfer_of(instance: Instance, copies: bool) -> Transfer:
    if instance.stage == DELETED:
        return Transfer.DELETED
    if not is_copied(instance.kind):
        instance.collectable = False  # The collector cannot see references from other regions.
        return Transfer.NAMED
    return Transfer.COPIED if copies and instance.stage != REMOTE else Transfer.LEFT


class PayloadReader(ValueReader):
    """This reader creates a payload's instances here, and reads the values that came with it."""

    @classmethod
    def begin(
        cls,
        systems: SubsystemRegistry,
        directory: RemoteDirectory,
        payload: Payload,
        flows: Iterable[Raw] = (),
    ) -> Self:
        """Returns a reader that has read a payload, and has a blank for each of these flows."""
        reader = cls.create(systems)
        reader.mends_ordinals = True  # An undo may have come since the payload was sent.
        for flow in flows:
            reader.load(flow)
            make_blank_flow(reader)
        reader._read_payload(directory, payload)
        return reader

    def _read_payload(self, directory: RemoteDirectory, payload: Payload) -> None:
        env = self.systems.env
        self.copies: dict[Instance, None] = {}
        # Each of these copies lacks the named attributes, which an edit added while it travelled.
        self.outdated: list[tuple[Instance, tuple[str, ...]]] = []
        for id, transfer in payload.names:
            serial, key, _ = id
            if transfer is Transfer.COPIED:
                self.copies[instance := directory.new_copy(key)] = None
            elif transfer in (Transfer.LEFT, Transfer.DELETED):
                instance = directory.placeholder(
                    id, REMOTE if transfer is Transfer.LEFT else DELETED
                )
            else:
                instance = directory.resolve(id)
                if transfer is Transfer.MOVED:
                    directory.make_local(instance)
            self.add_instance(serial, instance)
        self.read_heap(payload.heap)
        if len(payload.records) > 1:  # An empty list takes one byte.
            instances = InstanceReader.create(self, payload.shared)
            self.load(payload.records)
            instances.fill(self.copies, _COPIED_STATES)
            self.outdated = [e for e in instances.rows.missing_attributes() if e[0] in self.copies]
        for copy in self.copies:
            copy.watched, copy.stage = False, BUILDING
            env.flow_table.activate(copy)
            env.make_collectable(copy)

    def value(self, data: Any) -> Any:
        if type(data) is list and data[:1] == ["global"]:
            env = self.systems.env
            return env.state.globals.get(env.linker.member((data[1], decode_type(data[2]))))
        return super().value(data)


def references_in(container: Array | Map) -> list[object]:
    """Returns the references that an array or a map holds."""
    if isinstance(container, Map):
        return [*container.entries, *container.entries.values()]
    return container.scalars() if container.file == REFS else []
