"""This module keeps the members that single instances have beyond those of their classes."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import NamedTuple

from oris.server.interp.check.program import Program
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.heap import Instance, Layout, Member


class OwnMembers(NamedTuple):
    """Own members are the methods and attributes that one instance has beyond its class's.

    Both are by name, and a method is its selector and its code.
    """

    methods: Mapping[str, tuple[int, Code]] = {}
    attributes: Mapping[str, Member] = {}

    @property
    def selectors(self) -> frozenset[int]:
        return frozenset(selector for selector, _ in self.methods.values())


class OwnMemberTable(MutableMapping[Instance, OwnMembers]):
    """This table has the own members of live instances. Remove an instance when it goes.

    It groups a class's instances by the methods that they override, so that an edit of a method
    need not visit those which it cannot affect.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._members: dict[Instance, OwnMembers] = {}
        self._groups: dict[Layout, dict[frozenset[int], dict[Instance, None]]] = {}

    def __getitem__(self, instance: Instance) -> OwnMembers:
        return self._members[instance]

    def __iter__(self) -> Iterator[Instance]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __setitem__(self, instance: Instance, own: OwnMembers) -> None:
        if instance in self._members:
            self._leave_group(instance)
        self._members[instance] = own
        self._groups.setdefault(instance.kind, {}).setdefault(own.selectors, {})[instance] = None
        self._program.unlinked.pop(_owner(instance), None)

    def __delitem__(self, instance: Instance) -> None:
        self._leave_group(instance)
        del self._members[instance]
        program, owner = self._program, _owner(instance)
        if owner in program.functions or owner in program.variables:
            program.unlinked[owner] = True

    def _leave_group(self, instance: Instance) -> None:
        selectors, groups = self._members[instance].selectors, self._groups[instance.kind]
        del groups[selectors][instance]
        if not groups[selectors]:
            del groups[selectors]
        if not groups:
            del self._groups[instance.kind]

    def instances(self, kind: Layout, inheriting: int = -1) -> list[Instance]:
        """Returns a class's instances in this table, less any that override `inheriting`."""
        groups = self._groups.get(kind, {}).items()
        return [each for own, group in groups if inheriting not in own for each in group]


def _owner(instance: Instance) -> str:
    return f"{instance.kind.key}.{instance.number}"
