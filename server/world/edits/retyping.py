"""This module repairs a world's values after an undo has removed types, bases or enum values."""

from collections.abc import Collection, Mapping
from functools import cache

from oris.server.interp.portable.liveness import FILES
from oris.server.interp.portable.temporaries import Temporary, TemporaryAnalysis
from oris.server.interp.undo import named_types
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance, Layout, Member
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.types import Type
from oris.server.library import users
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import find_state, state_of
from oris.server.runtime.occupancy import remove_from_grids
from oris.server.space.body import Body


class Retyper:
    """A retyper walks all attributes and registers, and replaces the values that no longer fit.

    A lost enum value becomes the enum's first, and a reference of a lost base becomes NONE. A map
    loses the entries that have such keys.
    """

    def __init__(self, env: Environment, enums: Mapping[str, int], bases: Collection[str]) -> None:
        """Takes, for each changed enum, how many of its values survive, and the lost bases."""
        self._env = env
        self._enums = enums
        self._affected = {*enums, *bases}
        self._affected_members = cache(self._find_affected_members)
        self._seen: set[Array | Map] = set()  # A shared container is walked only once.
        self.changed: set[str] = set()  # The types of which a value was replaced.

    def retype_world(self) -> None:
        state = self._env.state
        self.retype_instance(state.globals)
        for kind in state.classes.values():
            for instance in (*kind.instances.values(), *kind.remote_instances.values()):
                self.retype_instance(instance)
        temporaries = TemporaryAnalysis(self._env.program)
        for flow in self._env.flow_table.flows.values():
            self._retype_registers(flow, temporaries)

    def retype_instance(self, instance: Instance) -> None:
        for member in self._affected_members(instance.layout):
            instance.set(member, self._retyped(instance.get(member), member.type))

    def _find_affected_members(self, layout: Layout) -> list[Member]:
        return [each for each in layout.members if self._is_affected(each.type)]

    def _retype_registers(self, flow: Flow, temporaries: TemporaryAnalysis) -> None:
        """Retypes the variables and temporaries in each of a flow's frames, innermost first."""
        # In each register file, those from `ends` up are the callee's, and not this frame's.
        ends = [flow.result_index(file) for file in range(FILES)] if flow.in_native else None
        for depth, frame in enumerate(flow.frames()):
            # A flow that was stopped between two instructions has finished the earlier one.
            pc = frame.pc if depth or flow.in_native else flow.pc
            for local in frame.code.locals:
                if local.start <= pc < local.end and self._is_affected(local.type):
                    at = frame.bases[local.type.file] + local.register
                    flow.write(local.type, at, self._retyped(flow.read(local.type, at), local.type))
            for each in temporaries.before(frame.code, frame.pc + 1 if depth else flow.pc):
                at = frame.bases[each.file] + each.register
                if ends is None or at < ends[each.file]:
                    self._retype_temporary(flow, at, each)
            ends = frame.bases

    def _retype_temporary(self, flow: Flow, at: int, temporary: Temporary) -> None:
        """Retypes a temporary, unless some path to this point could have given it a valid value."""
        types = temporary.types
        if types and all(map(self._is_affected, types)):
            value = flow.read(types[0], at)
            if value not in temporary.constants and not any(
                self._fits(value, other) for other in types[1:] if not other.is_container
            ):
                flow.write(types[0], at, self._retyped(value, types[0]))

    def _is_affected(self, type: Type) -> bool:
        return not self._affected.isdisjoint(named_types(type))

    def _retyped(self, value: object, type: Type) -> object:
        if not isinstance(value, Array | Map):
            return value if self._check_fits(value, type) else 0 if type.kind == "enum" else None
        if value not in self._seen:
            self._seen.add(value)
            if isinstance(value, Array):
                value.replace([self._retyped(each, type.element) for each in value.values()])
            else:
                value.entries = {
                    key: self._retyped(each, type.element)
                    for key, each in value.entries.items()
                    if self._check_fits(key, type.key)
                }
        return value

    def _fits(self, value: object, type: Type) -> bool:
        if type.kind == "enum" and isinstance(value, int) and type.name in self._enums:
            return value < self._enums[type.name]
        return not isinstance(value, Instance) or is_of_type(self._env, value, type)

    def _check_fits(self, value: object, type: Type) -> bool:
        """Returns whether a value fits its type, and records the type as changed if it does not."""
        if not (fits := self._fits(value, type)):
            self.changed.add(type.name)
        return fits


def is_of_type(env: Environment, instance: Instance, type: Type) -> bool:
    """Returns whether a variable of that type may hold the instance. Any may hold a deleted one."""
    return instance.stage == DELETED or instance.kind.is_a(env.state.classes[type.name])


def drop_lost_bases(env: Environment, kind: Layout, was_collectable: bool) -> None:
    """Updates the instances of a class that has lost Object2d, Object3d or Message as a base.

    The first two gave an instance its body, and Message let the garbage collector delete it.
    """
    is_flat = kind.is_a(env.state.classes["Object2d"])
    for instance in (*kind.instances.values(), *kind.remote_instances.values()):
        if isinstance(instance.body, Body) and (not kind.situated or instance.body.flat != is_flat):
            takeover = find_state(instance, users.TakeoverState)
            if takeover is not None and takeover.avatar is not None:
                users.end_takeover(env, state_of(takeover.avatar, users.AvatarState))
            env.space.remove_body(instance)
            if kind.situated and instance.stage != REMOTE:
                env.space.add_body(instance)
        if was_collectable and not kind.collectable:
            instance.collectable = False


def delete_stubs(env: Environment, kind: Layout) -> None:
    """Deletes a removed class's stubs of other regions' instances. Each region deletes its own."""
    for instance in kind.remote_instances.values():
        if instance.body is not None:
            env.space.remove_body(instance)
        remove_from_grids(instance)
        kind.remote_instances.discard(instance.number)
        instance.stage = DELETED
        instance.release_row()
