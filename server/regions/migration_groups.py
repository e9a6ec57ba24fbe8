"""This module finds the groups of instances that migrate together.

A group has the instances that attachments, takeovers and reflex links tie together, and the objects
with no body that they refer to and that are free to move.
"""

from functools import cached_property

from oris.server.interp.portable.exporter import set_bits
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, DELETED, Instance
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import OBJECT, REFS
from oris.server.library.locks import MutexState, SemaphoreState
from oris.server.library.reflexes import ReflexLink, ReflexWatchers
from oris.server.library.spatial.layer import LayerCells
from oris.server.library.users import AvatarState, TakeoverState
from oris.server.regions.directory import is_copied
from oris.server.regions.payload import references_in
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import find_state, states_of
from oris.server.runtime.occupancy import GridCells
from oris.server.space.body import Body, body_of

Group = dict[Instance, None]  # The dict serves as an ordered set.
_IMMOVABLE = (GridCells, LayerCells, ReflexLink)  # No mere reference takes such an object along.


class MigrationGroups:
    """This finder caches what it learns of the heap, so it is valid only until code runs."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._movable: dict[Array | Map, list[object]] = {}

    def led_by(self, body: Body) -> Group:
        """Returns a body's group, or an empty one if another body decides the group's region.

        The oldest body that may lead decides it.
        """
        if not _may_lead(body):
            return {}
        group = self.of(body.instance)
        leaders = (each for each in group if each.body and _may_lead(body_of(each)))
        return group if min(leaders, key=lambda each: each.serial) is body.instance else {}

    def of(self, first: Instance) -> Group:
        """Returns an instance's group: all that is tied to it, and the objects that go along."""
        group: Group = {}
        seen: set[object] = set()
        tied, held = [first], list[object]()
        while tied or held:
            if tied:
                if (member := tied.pop()) not in group:
                    group[member] = None
                    tied += _ties(member)
                    held += member.references()
                    for flow in self._env.flow_table.flows_of(member):
                        held += _live_references(flow)
            elif isinstance(value := held.pop(), Instance):
                if value not in group and self._moves_with(value, group):
                    tied.append(value)
            elif isinstance(value, Array | Map) and value not in seen:
                seen.add(value)
                held += self._movable_in(value)
        return group

    def _movable_in(self, container: Array | Map) -> list[object]:
        """Returns a container's movable instances and nested containers. The result is cached,
        since all agents may share one list.
        """
        if container not in self._movable:
            self._movable[container] = [
                each
                for each in references_in(container)
                if isinstance(each, Array | Map)
                or (isinstance(each, Instance) and self.is_movable(each))
            ]
        return self._movable[container]

    def is_movable(self, instance: Instance) -> bool:
        if instance.stage != ALIVE or instance.body or is_copied(instance.kind):
            return False
        has_main = instance.layout.method(self._env.linker.main)
        return not has_main and instance not in self._anchored

    def _moves_with(self, instance: Instance, group: Group) -> bool:
        """Tells whether an object goes with a group. A lock stays if a flow outside it uses it."""
        if not self.is_movable(instance):
            return False
        users: list[Flow | None] = []
        for state in states_of(instance):
            if isinstance(state, _IMMOVABLE):
                return False
            users += state.waiters.flows if isinstance(state, SemaphoreState) else ()
            users.append(state.holder if isinstance(state, MutexState) else None)
        return all(flow.owner in group for flow in users if flow)

    @cached_property
    def _anchored(self) -> set[object]:
        """Returns what the globals reach without passing through an instance that has a body."""
        reached: set[object] = set()
        pending = self._env.state.globals.references()
        while pending:
            value = pending.pop()
            if isinstance(value, Array | Map) and value not in reached:
                reached.add(value)
                pending += references_in(value)
            elif isinstance(value, Instance) and not value.body and value not in reached:
                reached.add(value)
                pending += value.references() if value.stage < DELETED else ()  # Not a stub.
        return reached


def _live_references(flow: Flow) -> list[object]:
    """Returns the references that a flow still uses. Stale ones must take nothing along.

    `live_refs` is a mask of registers, to which `has_this` adds bit 0, the register of `this`.
    """
    return [
        flow.read(OBJECT, frame.bases[REFS] + register)
        for frame in flow.frames()
        for register in set_bits(frame.live_refs | frame.code.has_this)
    ]


def _may_lead(body: Body) -> bool:
    """Tells whether a body's position can decide its group's region. An attached body's cannot, nor
    can an avatar's while its user has taken over an agent that it does not carry.
    """
    avatar = find_state(body.instance, AvatarState)
    agent = avatar and avatar.agent
    return body.parent() is None and not (agent and not body_of(agent).is_carried_by(body))


def _ties(instance: Instance) -> list[Instance]:
    """Returns the instances that must always be in the same region as this one."""
    tied: list[Instance | None] = []
    if isinstance(body := instance.body, Body) and body.attachment:
        tied += [
            each.instance for each in (body.attachment.parent, *body.attachment.children) if each
        ]
    for state in states_of(instance):
        if isinstance(state, AvatarState):
            tied.append(state.agent)
        elif isinstance(state, TakeoverState):
            tied.append(state.avatar)
        elif isinstance(state, ReflexLink):
            tied.append(state.subject)
        elif isinstance(state, ReflexWatchers):
            tied += [link for links in state.by_attribute.values() for link in links]
    return [each for each in tied if each and each.stage < DELETED]  # Not deleted, nor remote.
