"""Values on their way to another region, written as a snapshot writes them.

Arrays, maps and messages are copied. Any other instance is named, unless it is making the journey,
and so is an array or a map that travellers share with a global.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import (
    BUILDING,
    DELETED,
    INSTANCE_BYTES,
    REMOTE,
    WORD_BYTES,
    Instance,
    Member,
)
from oris.server.interp.vm.values import Array, Map
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of, is_copied
from oris.server.runtime.environment import Environment
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.world.snapshot.instances import (
    InstanceReader,
    InstanceWriter,
    StoredInstance,
    StoredShared,
)
from oris.server.world.snapshot.values import StoredHeap, ValueReader, ValueWriter

_COPIED_STATES = frozenset(("message", "shape part", "table", "plug-in object"))  # Native states.


class Transfer(IntEnum):
    NAMED = 0
    MOVED = 1
    COPIED = 2
    LEFT = 3  # One that could be copied, and is not.
    DELETED = 4


class Payload(Struct, array_like=True):
    names: list[tuple[InstanceId, Transfer]]
    records: list[StoredInstance]  # Of those that are moved or copied.
    shared: StoredShared
    heap: StoredHeap


class PayloadWriter(ValueWriter):
    def __init__(
        self,
        moving: Iterable[Instance] = (),
        copies: bool = True,
        common: Mapping[Array | Map, Member] | None = None,
    ) -> None:
        super().__init__()
        self._common = common or {}
        self._copies = copies
        self._transfers = dict.fromkeys(moving, Transfer.MOVED)
        self._unrecorded = deque(self._transfers)

    def value(self, value: object, depth: int = 0) -> Any:
        if self._common and isinstance(value, Array | Map) and (held := self._common.get(value)):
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
            instance.collectable = False  # No walk here can see what reaches it from afar.
            return Transfer.NAMED
        if instance.stage == REMOTE or not self._copies:
            return Transfer.LEFT
        self._unrecorded.append(instance)
        return Transfer.COPIED

    def payload(self) -> Payload:
        """Call this last. Instances hold containers, which hold more instances."""
        instances, records, containers = InstanceWriter(self), [], []
        while True:
            heap = self.heap()
            containers += heap.containers
            if not self._unrecorded:
                break
            while self._unrecorded:
                records.append(instances.instance(self._unrecorded.popleft()))
        names = [(id_of(instance), transfer) for instance, transfer in self._transfers.items()]
        return Payload(names, records, instances.shared(), replace(heap, containers=containers))


class PayloadReader(ValueReader):
    """Brings a cargo's instances to life here, and reads the values that were packed with it."""

    def __init__(
        self,
        systems: SubsystemRegistry,
        directory: RemoteDirectory,
        payload: Payload,
        flows: dict[int, Flow] | None = None,
    ) -> None:
        self._env = env = systems.env
        # Copies that lack attributes, since an edit came while they were on their way.
        self.outdated: list[tuple[Instance, tuple[str, ...]]] = []
        live, copies = dict[int, Instance](), dict[int, Instance]()
        for name, transfer in payload.names:
            if transfer is Transfer.COPIED:
                live[name[0]] = copies[name[0]] = _blank_copy(env, name[1])
            elif transfer in (Transfer.LEFT, Transfer.DELETED):
                live[name[0]] = directory.unlisted(
                    name, REMOTE if transfer is Transfer.LEFT else DELETED
                )
            else:
                live[name[0]] = directory.resolve(name)
                if transfer is Transfer.MOVED:
                    directory.make_local(live[name[0]])
        super().__init__(env.state, payload.heap, live, flows or {})
        if payload.records:
            instances = InstanceReader(systems, self, payload.shared, live)
            for record in payload.records:
                if copy := copies.get(record.serial):
                    states = record.native_states.items()
                    record.native_states = {tag: s for tag, s in states if tag in _COPIED_STATES}
                    if lacking := instances.missing_attributes(record):
                        self.outdated.append((copy, lacking))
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


def _blank_copy(env: Environment, key: str) -> Instance:
    """No budget refuses it, since what was sent must arrive."""
    state, kind = env.state, env.state.classes[key]
    kind.last_number, state.last_serial = (
        state.next_number(kind.last_number),
        state.next_number(state.last_serial),
    )
    copy = Instance(kind, kind.last_number, state.last_serial)
    kind.instances.add(copy.number, copy)
    copy.set_layout(kind)
    state.charged += INSTANCE_BYTES + WORD_BYTES * kind.table.template.words()
    return copy


def references_in(container: object) -> list[object]:
    """The references in an array or a map."""
    if isinstance(container, Map):
        return [*container.entries, *container.entries.values()]
    return container.refs if isinstance(container, Array) else []
