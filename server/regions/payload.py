"""This module serialises values for another region, in the form that snapshots use.

Arrays, maps and messages are copied. Any other instance is sent by its id, unless it migrates. An
array or map that a migrant shares with a global is sent as that global's name.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import BUILDING, DELETED, REMOTE, Instance, Member
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import REFS, Type
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of, is_copied
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.world.snapshot.instances import (
    InstanceReader,
    InstanceWriter,
    StoredInstance,
    StoredShared,
)
from oris.server.world.snapshot.values import StoredHeap, ValueReader, ValueWriter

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
    records: list[StoredInstance]  # These are the moved and the copied instances.
    shared: StoredShared  # What those records have in common.
    heap: StoredHeap  # The arrays and maps.


class PayloadWriter(ValueWriter):
    """This writer serialises values, and collects what they refer to into a `Payload`.

    The instances in `moving` migrate. Without `copies`, messages and the like are left behind.
    """

    def __init__(
        self,
        moving: Iterable[Instance] = (),
        copies: bool = True,
        global_containers: Mapping[Array | Map, Member] | None = None,
    ) -> None:
        super().__init__()
        self._global_containers = global_containers or {}
        self._copies = copies
        self._transfers = dict.fromkeys(moving, Transfer.MOVED)
        self._pending_instances = deque(self._transfers)

    def value(self, value: object, depth: int = 0) -> Any:
        if (
            self._global_containers
            and isinstance(value, Array | Map)
            and (held := self._global_containers.get(value))
        ):
            return ["global", held.name, encode_type(held.type)]
        if not isinstance(value, Instance):
            return super().value(value, depth)
        if value not in self._transfers:
            self._transfers[value] = self._transfer_of(value)
        return ["instance", value.serial]

    def _transfer_of(self, instance: Instance) -> Transfer:
        if instance.stage == DELETED:
            return Transfer.DELETED
        if not is_copied(instance.kind):
            instance.collectable = False  # The collector cannot see references from other regions.
            return Transfer.NAMED
        if instance.stage == REMOTE or not self._copies:
            return Transfer.LEFT
        self._pending_instances.append(instance)
        return Transfer.COPIED

    def payload(self) -> Payload:
        """Returns all that the values written so far refer to, however deep. Call it last."""
        instances, records, containers = InstanceWriter(self), [], []
        while True:
            heap = self.heap()
            containers += heap.containers
            if not self._pending_instances:
                break
            while self._pending_instances:
                records.append(instances.instance(self._pending_instances.popleft()))
        names = [(id_of(instance), transfer) for instance, transfer in self._transfers.items()]
        return Payload(names, records, instances.shared(), replace(heap, containers=containers))


class PayloadReader(ValueReader):
    """This reader creates a payload's instances here, and reads the values that came with it."""

    def __init__(
        self,
        systems: SubsystemRegistry,
        directory: RemoteDirectory,
        payload: Payload,
        flows: dict[int, Flow] | None = None,
    ) -> None:
        self._env = env = systems.env
        # Each of these copies lacks the named attributes, which an edit added while it travelled.
        self.outdated: list[tuple[Instance, tuple[str, ...]]] = []
        live, copies = dict[int, Instance](), dict[int, Instance]()
        for id, transfer in payload.names:
            serial, key, _ = id
            if transfer is Transfer.COPIED:
                live[serial] = copies[serial] = directory.new_copy(key)
            elif transfer in (Transfer.LEFT, Transfer.DELETED):
                stage = REMOTE if transfer is Transfer.LEFT else DELETED
                live[serial] = directory.placeholder(id, stage)
            else:
                live[serial] = directory.resolve(id)
                if transfer is Transfer.MOVED:
                    directory.make_local(live[serial])
        super().__init__(env.state, payload.heap, live, flows or {})
        if payload.records:
            instances = InstanceReader(systems, self, payload.shared)
            for record in payload.records:
                if copy := copies.get(record.serial):
                    states = record.native_states.items()
                    record.native_states = {tag: s for tag, s in states if tag in _COPIED_STATES}
                    if missing := instances.missing_attributes(record):
                        self.outdated.append((copy, missing))
                instances.instance(record)
        self.copies = list(copies.values())
        for copy in self.copies:
            copy.watched, copy.stage = False, BUILDING
            env.flow_table.activate(copy)
            env.make_collectable(copy)

    def value(self, data: Any) -> Any:
        if type(data) is list and data[0] == "global":
            member = self._env.linker.member((data[1], decode_type(data[2])))
            return self._env.state.globals.get(member)
        return super().value(data)

    def lost_ordinal(self, ordinal: int, enum: Type) -> int:
        """Returns the enum's first value, as an undo does. It may have come since this was sent."""
        return 0


def references_in(container: Array | Map) -> list[object]:
    """Returns the references that an array or a map holds."""
    if isinstance(container, Map):
        return [*container.entries, *container.entries.values()]
    return container.scalars() if container.file == REFS else []
