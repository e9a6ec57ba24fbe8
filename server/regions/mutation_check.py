"""This module detects changes inside arrays, maps and messages, which no write barrier sees."""

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import DELETED, Instance, Member
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import REFS
from oris.server.regions.directory import is_copied
from oris.server.regions.payload import references_in
from oris.server.world.snapshot.envelope import pack


class MutationCheck:
    """A check holds a copy of all that a value contains, and later compares the value with it."""

    def __init__(self, value: object) -> None:
        self._copies: dict[Array | Map | Instance, object] = {}
        pending = [value]
        while pending:
            each = pending.pop()
            if isinstance(each, Array | Map) and each not in self._copies:
                self._copies[each] = _shallow_copy(each)
                pending += references_in(each)
            elif isinstance(each, Instance) and _is_live_copy(each) and each not in self._copies:
                self._copies[each] = _shallow_copy(each)
                pending += each.references()

    def has_changed(self) -> bool:
        return any(_shallow_copy(each) != copy for each, copy in self._copies.items())


def comparable(holder: Instance, member: Member) -> object:
    """Returns a member's value in a form that equals itself, even if it is nan."""
    value = holder.get(member)
    return value if member.type.file == REFS else pack(value)


def _is_live_copy(instance: Instance) -> bool:
    """Tells whether an instance is neither deleted nor remote, and crosses borders as a copy."""
    return instance.stage < DELETED and is_copied(instance.kind)


def _shallow_copy(value: Array | Map | Instance) -> object:
    if isinstance(value, Instance):
        return [comparable(value, member) for member in value.layout.members]
    if isinstance(value, Map):
        return list(value.entries.items())
    if value.file == REFS:
        return value.scalars()
    return value.items.raw(value.words()).tobytes()  # So nan equals nan.
