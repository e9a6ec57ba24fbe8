"""This module replicates the globals in all regions. In a cycle, only one region may write each."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import Member
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import BOOL
from oris.server.regions.directory import RemoteDirectory
from oris.server.regions.mutation_check import MutationCheck, comparable
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter
from oris.server.world.snapshot.envelope import pack
from oris.server.world.subsystems import Subsystems


class _Write(Struct, array_like=True):
    """A write is a global's new value. Its `type` and `value` are encoded as in a snapshot."""

    name: str
    type: Any
    value: Any
    in_place: bool  # The array or map itself has changed, and other references must see that.
    payload: Payload


class _Synced(NamedTuple):
    """This record is a global's value at the last exchange, by which a change is detected."""

    value: object  # It is in its `comparable` form.
    contents: MutationCheck


_WRITE = msgspec.msgpack.Decoder(_Write)


class GlobalsSync:
    """This replicator finds the globals that changed since the last exchange, and applies the other
    regions' writes.
    """

    def __init__(self, systems: Subsystems, directory: RemoteDirectory) -> None:
        self._systems = systems
        self._env = env = systems.env
        self._directory = directory
        self._synced: dict[Member, _Synced] = {}
        for member in env.state.globals.layout.members:
            self._mark_synced(member)

    def take_writes(self) -> list[bytes]:
        """Returns the serialised value of each global that has changed since the last exchange."""
        holder, writes = self._env.state.globals, list[bytes]()
        members = sorted(holder.layout.members, key=lambda member: member.name)
        self._synced = {each: self._synced[each] for each in members if each in self._synced}
        for member in members:
            if self._has_changed(member):
                writer, value = PayloadWriter.begin(self._systems), holder.get(member)
                in_place = member in self._synced and self._synced[member].value is value
                self._mark_synced(member)
                name, type, data = member.name, encode_type(member.type), writer.value(value)
                writes.append(pack(_Write(name, type, data, in_place, writer.payload())))
        return writes

    def containers(self) -> dict[Array | Map, Member]:
        """Maps each array and map that is a global's value to a global that holds it. The same
        holds in every region once the writes are applied.
        """
        by_name = sorted(self._synced, key=lambda member: member.name)
        held = ((self._synced[member].value, member) for member in by_name)
        return {value: member for value, member in held if isinstance(value, Array | Map)}

    def apply_writes(self, writes: list[tuple[int, bytes]]) -> list[str]:
        """Applies the first write to each global, and returns an error for each conflict. Each
        write comes with the region that made it. Equal writes to a bool do not conflict.
        """
        env, conflicts = self._env, dict[Member, str]()
        first: dict[Member, Any] = {}
        for region, data in writes:
            write = _WRITE.decode(data)
            member = env.linker.member((write.name, decode_type(write.type)))
            if member not in first:
                first[member] = write.value
                if region != env.state.region and env.state.globals.layout.has(member):
                    self._apply(member, write)
            elif member.type is not BOOL or write.value != first[member]:
                conflicts[member] = (
                    f"the global '{member.name}' was changed in two regions in one cycle, and only "
                    "one change stands: have one object keep it, and send that messages"
                )
        return list(conflicts.values())

    def _apply(self, member: Member, write: _Write) -> None:
        holder = self._env.state.globals
        old = holder.get(member)
        reader = PayloadReader.begin(self._systems, self._directory, write.payload)
        new = reader.value_as(write.value, member.type)
        if write.in_place and isinstance(old, Array) and isinstance(new, Array):
            old.replace(new.values())
        elif write.in_place and isinstance(old, Map) and isinstance(new, Map):
            old.entries = new.entries
        else:
            holder.set(member, new)
        self._mark_synced(member)

    def _mark_synced(self, member: Member) -> None:
        holder = self._env.state.globals
        self._synced[member] = _Synced(
            comparable(holder, member), MutationCheck(holder.get(member))
        )

    def _has_changed(self, member: Member) -> bool:
        synced, now = self._synced.get(member), comparable(self._env.state.globals, member)
        return synced is None or synced.value != now or synced.contents.has_changed()
