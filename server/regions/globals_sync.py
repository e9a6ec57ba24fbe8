"""Keeps the globals alike in all regions. In one cycle, one region may change each."""

from typing import Any

import msgspec
from msgspec import Struct

from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.heap import Member
from oris.server.interp.vm.types import BOOL
from oris.server.interp.vm.values import Array, Map
from oris.server.regions.directory import RemoteDirectory
from oris.server.regions.mutation_check import MutationCheck, comparable
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter
from oris.server.world.snapshot.envelope import pack
from oris.server.world.subsystems import Subsystems


class _Write(Struct, array_like=True):
    name: str
    type: Any
    value: Any
    in_place: bool  # It is the same array or map, which others may refer to as well.
    payload: Payload


_WRITE = msgspec.msgpack.Decoder(_Write)


class GlobalsSync:
    def __init__(self, systems: Subsystems, directory: RemoteDirectory) -> None:
        self._systems = systems
        self._env = env = systems.env
        self._directory = directory
        self._synced: dict[Member, tuple[object, MutationCheck]] = {}
        for member in env.state.globals.layout.members:
            self._mark_synced(member)

    def take_writes(self) -> list[bytes]:
        holder, writes = self._env.state.globals, list[bytes]()
        members = sorted(holder.layout.members, key=lambda member: member.name)
        self._synced = {each: self._synced[each] for each in members if each in self._synced}
        for member in members:
            if self._has_changed(member):
                packer, value = PayloadWriter(), holder.get(member)
                in_place = member in self._synced and self._synced[member][0] is value
                self._mark_synced(member)
                name, type, data = member.name, encode_type(member.type), packer.value(value)
                writes.append(pack(_Write(name, type, data, in_place, packer.payload())))
        return writes

    def containers(self) -> dict[Array | Map, Member]:
        """Each with a global that holds it, in every region once the writes are learnt."""
        held = ((value, member) for member, (value, _) in self._synced.items())
        by_name = sorted(held, key=lambda each: each[1].name)
        return {value: member for value, member in by_name if isinstance(value, Array | Map)}

    def apply_writes(self, writes: list[tuple[int, bytes]]) -> list[str]:
        """Each comes with its region, and the first stands. Tells of those that clash."""
        env, clashes = self._env, dict[Member, str]()
        first: dict[Member, tuple[int, Any]] = {}
        for region, data in writes:
            write = _WRITE.decode(data)
            member = env.linker.member((write.name, decode_type(write.type)))
            if member not in first:
                first[member] = region, write.value
                if region != env.state.region and env.state.globals.layout.slot(member.number) >= 0:
                    self._apply(member, write)
            elif member.type is not BOOL or write.value != first[member][1]:
                clashes[member] = (
                    f"the global '{member.name}' was changed in two regions in one cycle, and only "
                    "one change stands: have one object keep it, and send that messages"
                )
        return list(clashes.values())

    def _apply(self, member: Member, write: _Write) -> None:
        holder = self._env.state.globals
        old = holder.get(member)
        new = PayloadReader(self._systems, self._directory, write.payload).value(write.value)
        if write.in_place and isinstance(old, Array):
            old.replace(new.values())
        elif write.in_place and isinstance(old, Map):
            old.entries = new.entries
        else:
            holder.set(member, new)
        self._mark_synced(member)

    def _mark_synced(self, member: Member) -> None:
        holder = self._env.state.globals
        self._synced[member] = comparable(holder, member), MutationCheck(holder.get(member))

    def _has_changed(self, member: Member) -> bool:
        agreed, now = self._synced.get(member), comparable(self._env.state.globals, member)
        return agreed is None or agreed[0] != now or agreed[1].has_changed()
