"""Who crosses a border together."""

from functools import cached_property

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, DELETED, Instance
from oris.server.interp.vm.types import REFS
from oris.server.interp.vm.values import Array, Map
from oris.server.library.locks import MutexState, SemaphoreState
from oris.server.library.reflexes import ReflexLink, ReflexWatchers
from oris.server.library.spatial.layer import LayerCells
from oris.server.library.users import AvatarState, TakeoverState
from oris.server.regions.directory import is_copied
from oris.server.regions.payload import references_in
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import find_state
from oris.server.runtime.occupancy import GridCells
from oris.server.space.body import Body, body_of

Group = dict[Instance, None]
_IMMOVABLE = (GridCells, LayerCells, ReflexLink)


class MigrationGroups:
    """Good until any code runs."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._loose: dict[Array | Map, list[object]] = {}

    def led_by(self, body: Body) -> Group:
        """Empty if it is another's place that decides where this one lives."""
        if not _may_lead(body):
            return {}
        group = self.of(body.instance)
        leaders = (each for each in group if each.body and _may_lead(body_of(each)))
        return group if min(leaders, key=lambda each: each.serial) is body.instance else {}

    def of(self, first: Instance) -> Group:
        """All that is tied to it, and then what they hold that has no place of its own."""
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
                        held += [flow.refs[at] for at in registers_in_use(flow)]
            elif isinstance(value := held.pop(), Instance):
                if value not in group and self._moves_with(value, group):
                    tied.append(value)
            elif isinstance(value, Array | Map) and value not in seen:
                seen.add(value)
                held += self._loose_in(value)
        return group

    def _loose_in(self, container: Array | Map) -> list[object]:
        """What may be luggage, or hold some. Found once, since all agents may share one list."""
        if container not in self._loose:
            self._loose[container] = [
                each
                for each in references_in(container)
                if isinstance(each, Array | Map)
                or (isinstance(each, Instance) and self._is_portable(each))
            ]
        return self._loose[container]

    def _is_portable(self, instance: Instance) -> bool:
        if instance.stage != ALIVE or instance.body or is_copied(instance.kind):
            return False
        has_main = instance.layout.method(self._env.flow_table.main_selector)
        return not has_main and instance not in self._anchored

    def _moves_with(self, instance: Instance, group: Group) -> bool:
        if not self._is_portable(instance):
            return False
        users: list[Flow | None] = []
        for backing in (instance.native_states or {}).values():
            if isinstance(backing, _IMMOVABLE):
                return False
            users += backing.waiters.flows if isinstance(backing, SemaphoreState) else ()
            users.append(backing.holder if isinstance(backing, MutexState) else None)
        return all(flow.owner in group for flow in users if flow)

    @cached_property
    def _anchored(self) -> set[object]:
        """What the globals reach, by way of nothing that has a body."""
        reached: set[object] = set()
        pending = self._env.state.globals.references()
        while pending:
            value = pending.pop()
            if isinstance(value, Array | Map) and value not in reached:
                reached.add(value)
                pending += references_in(value)
            elif isinstance(value, Instance) and not value.body and value not in reached:
                reached.add(value)
                pending += value.references() if value.stage < DELETED else ()
        return reached


def registers_in_use(flow: Flow) -> list[int]:
    """Of references. What lingers in the others must not be taken along."""
    return [
        frame.bases[REFS] + register
        for frame in flow.frames()
        for register in range(max(frame.live_refs.bit_length(), frame.code.has_this))
        if (frame.live_refs | frame.code.has_this) >> register & 1
    ]


def _may_lead(body: Body) -> bool:
    """An avatar lives where the agent is that its user has taken over."""
    visitor = find_state(body.instance, AvatarState)
    agent = visitor and visitor.agent
    return body.parent() is None and not (agent and not body_of(agent).is_carried_by(body))


def _ties(instance: Instance) -> list[Instance]:
    tied: list[Instance | None] = []
    if isinstance(body := instance.body, Body) and body.attachment:
        tied += [
            each.instance for each in (body.attachment.parent, *body.attachment.children) if each
        ]
    for backing in (instance.native_states or {}).values():
        if isinstance(backing, AvatarState):
            tied.append(backing.agent)
        elif isinstance(backing, TakeoverState):
            tied.append(backing.avatar)
        elif isinstance(backing, ReflexLink):
            tied.append(backing.subject)
        elif isinstance(backing, ReflexWatchers):
            tied += [link for links in backing.links.values() for link in links]
    return [each for each in tied if each and each.stage < DELETED]
