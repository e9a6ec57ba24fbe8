"""Who lives elsewhere. Every region has a stand-in for each such instance, so that a reference
stays the same object as its target leaves, is glimpsed, comes back or is deleted.
"""

from msgspec import Struct
from mypy_extensions import i64

from oris.server.interp.edit import SetOwnAttribute, SetOwnMethod
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm.code import ENGINE_SOURCE, Code
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import DELETED, REMOTE, TOMBSTONE, Instance, Layout, Member
from oris.server.regions.natives import methods_with_receiver
from oris.server.runtime.occupancy import remove_from_grids
from oris.server.scheduler.flow_table import FlowListener
from oris.server.world.lookup import owner_of
from oris.server.world.subsystems import Subsystems

InstanceId = tuple[int, str, int]  # An instance's serial, its class's key, and its number.

_VALUES = frozenset(("@ShapePart", "@Hit", "@Table"))


def is_copied(kind: Layout) -> bool:
    """Messages and their like cross as new instances, and other regions never hear of them."""
    return (kind.collectable and not kind.situated) or kind.key in _VALUES


def id_of(instance: Instance) -> InstanceId:
    return instance.serial, instance.kind.key, instance.number


class DirectoryChanges(Struct, array_like=True):
    born: list[InstanceId]
    deleted: list[InstanceId]


class RemoteDirectory:
    def __init__(self, systems: Subsystems) -> None:
        self._env = env = systems.env
        self._stub_methods = methods_with_receiver(systems, "remote")
        self._ghost_methods = methods_with_receiver(systems, "ghost") | self._stub_methods
        self._births = {kind: int(kind.last_number) for kind in env.state.classes.values()}
        self._layouts: dict[Layout, Layout] = {}
        self._listener = env.flow_table.listener = _DeletionListener(env.flow_table.listener)
        for kind in env.state.classes.values():
            for instance in kind.remote_instances.values():
                self.make_stub(instance)

    def take_changes(self) -> DirectoryChanges:
        state, born = self._env.state, list[InstanceId]()
        for kind in state.classes.values():
            last, self._births[kind] = self._births.get(kind, 0), kind.last_number
            if kind.last_number != last and not is_copied(kind):
                numbers = range(state.next_number(last), kind.last_number + 1, state.regions)
                born += map(id_of, filter(None, map(kind.instances.get, numbers)))
        deleted, self._listener.deleted = self._listener.deleted, []
        return DirectoryChanges(born, deleted)

    def apply_changes(self, changes: DirectoryChanges) -> None:
        """Counters catch up with the highest, so that a higher number still means younger."""
        state = self._env.state
        for serial, key, number in changes.born:
            kind = state.classes[key]
            state.last_serial = max(state.last_serial, serial)
            self._births[kind] = kind.last_number = max(kind.last_number, number)
            self._register(Instance(kind, number, serial))
        for _, key, number in changes.deleted:
            if instance := state.classes[key].remote_instances.get(number):
                self._unregister(instance)
                remove_from_grids(instance)
                instance.stage = DELETED

    def resolve(self, name: InstanceId) -> Instance:
        _, key, number = name
        return self._env.state.classes[key].find_instance(number) or self.unlisted(name, DELETED)

    def unlisted(self, name: InstanceId, stage: int) -> Instance:
        serial, key, number = name
        instance = Instance(self._env.state.classes[key], number, serial)
        instance.stage = stage
        return instance

    def make_remote(self, instance: Instance) -> None:
        """It has no flows left here, and the library has forgotten it."""
        if instance.body is not None:
            self._env.space.remove_body(instance)
        self._env.linker.own.pop(instance, None)
        instance.kind.instances.discard(instance.number)
        if instance.account is not None:
            instance.account.objects -= 1
        instance.account = instance.flows = instance.native_states = None
        instance.release_row()
        self._register(instance)

    def make_local(self, instance: Instance) -> None:
        """With its own members, all blank."""
        env, kind = self._env, instance.kind
        self._unregister(instance)
        kind.instances.add(instance.number, instance)
        instance.set_layout(kind)
        (methods, attributes), span = self._own_members(instance), whole_span(ENGINE_SOURCE)
        for name, (selector, code) in methods.items():
            env.linker.set_own_member(instance, SetOwnMethod(span, "", name, selector, code))
        for name, member in attributes.items():
            env.linker.set_own_member(instance, SetOwnAttribute(span, "", name, member.number))
        if kind.situated:
            env.space.add_body(instance)

    def make_stub(self, instance: Instance) -> None:
        """All that is left of it is its name."""
        if instance.body is not None:
            self._env.space.remove_body(instance)
        kind = instance.kind
        if kind not in self._layouts:
            known = [
                each if each and each.name in self._stub_methods else None for each in kind.methods
            ]
            self._layouts[kind] = _layout(kind, [], known)
        instance.set_layout(self._layouts[kind])
        instance.watched = False

    def read_only_layout(self, instance: Instance) -> Layout:
        """With all its members, but of its natives only these."""
        kind, (own_methods, own_attributes) = instance.kind, self._own_members(instance)
        methods = dict(enumerate(kind.methods)) | dict(own_methods.values())
        allowed = [
            code if code and (code.native is None or code.name in self._ghost_methods) else None
            for code in map(methods.get, range(max(methods) + 1))
        ]
        return _layout(kind, [*dict.fromkeys([*kind.members, *own_attributes.values()])], allowed)

    def _own_members(
        self, instance: Instance
    ) -> tuple[dict[str, tuple[int, Code]], dict[str, Member]]:
        """Every region has every definition, wherever its owner lives."""
        program, owner = self._env.program, owner_of(instance)
        methods = {
            name: (program.numbers.selector(each.selector), program.compiled[each.key].code)
            for name, each in program.functions.get(owner, {}).items()
        }
        variables = program.variables.get(owner, {}).items()
        return methods, {name: self._env.linker.member(each.member) for name, each in variables}

    def _register(self, instance: Instance) -> None:
        instance.stage = REMOTE
        instance.kind.remote_instances[instance.number] = instance
        self.make_stub(instance)

    def _unregister(self, instance: Instance) -> None:
        self.make_stub(instance)
        del instance.kind.remote_instances[instance.number]
        instance.table.free_row(int(instance.row))
        instance.layout, instance.table, instance.native_states = TOMBSTONE, TOMBSTONE.table, None


def _layout(kind: Layout, members: list[Member], methods: list[Code | None]) -> Layout:
    layout = Layout(kind.number, kind.key)
    layout.set_ancestors(kind.ancestors)
    layout.set_methods(methods)
    layout.set_members(members)
    return layout


class _DeletionListener(FlowListener):
    """Notes deletions, and passes everything on."""

    def __init__(self, library: FlowListener) -> None:
        self._library = library
        self.deleted: list[InstanceId] = []

    def on_removed(self, instance: Instance) -> None:
        if not is_copied(instance.kind):
            self.deleted.append(id_of(instance))
        self._library.on_removed(instance)

    def on_ended(self, flow: Flow) -> None:
        self._library.on_ended(flow)

    def on_failed(self, flow: Flow, message: str, frames: list[Frame], fatal: bool) -> None:
        self._library.on_failed(flow, message, frames, fatal)

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        self._library.on_overrun(flow, frames, endless)

    def overtime(self, work: i64) -> i64:
        """Real time never counts, since it would show where a region runs."""
        return 0
