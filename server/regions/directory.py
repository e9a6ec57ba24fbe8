"""This module keeps a region's directory of the instances that other regions own.

Every region has a stub for each remote instance: an `Instance` with an identity and no state. The
stub is changed in place, so a reference stays valid as its target leaves, becomes a ghost, comes
back or is deleted.
"""

from msgspec import Struct

from oris.server.interp.edit import SetOwnAttribute, SetOwnMethod
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm.code import ENGINE_SOURCE, Code
from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.heap import (
    DELETED,
    REMOTE,
    Instance,
    Layout,
    Member,
    StubTable,
    new_instance,
    new_layout,
    new_placeholder,
)
from oris.server.interp.vm.traces import Trace
from oris.server.interp.vm.values import INSTANCE_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.units import export
from oris.server.regions.natives import methods_with_receiver
from oris.server.runtime.occupancy import remove_from_grids
from oris.server.scheduler.flow_table import FlowListener
from oris.server.space.space import Space
from oris.server.world.lookup import owner_of
from oris.server.world.subsystems import Subsystems

# An id is an instance's serial in the world, its class's key, and its number in that class.
InstanceId = tuple[int, str, int]

_COPIED_CLASSES = frozenset(("@ShapePart", "@Hit", "@Table"))  # "@" marks the library's.


def is_copied(kind: Layout) -> bool:
    """Tells whether a class's instances cross a border as copies, as messages do. Other regions
    keep no stubs for those.
    """
    return (kind.collectable and not kind.situated) or kind.key in _COPIED_CLASSES


def id_of(instance: Instance) -> InstanceId:
    return instance.serial, instance.kind.key, instance.number


class DirectoryChanges(Struct, array_like=True):
    """These are the instances that a region has created and deleted since its last packet."""

    born: list[InstanceId]
    deleted: list[InstanceId]


class RemoteDirectory:
    """The directory announces local births and deaths, and keeps the remote instances' stubs."""

    def __init__(self, systems: Subsystems) -> None:
        self._env = env = systems.env
        self._stub_methods = methods_with_receiver(systems, "remote")
        self._ghost_methods = methods_with_receiver(systems, "ghost") | self._stub_methods
        # For each class, this is the highest instance number that all regions know of.
        self._last_announced = {kind: int(kind.last_number) for kind in env.state.classes.values()}
        self._stub_layouts: dict[Layout, Layout] = {}
        self._listener = env.flow_table.listener = _DeletionListener(env.flow_table.listener)
        env.flow_table.reports_all_removals = True
        self.strip_stubs()

    def take_changes(self) -> DirectoryChanges:
        """Returns the births and deaths since the last call.

        Regions interleave their instance numbers, so this one's are `state.regions` apart.
        """
        state, born = self._env.state, list[InstanceId]()
        for kind in state.classes.values():
            last, self._last_announced[kind] = self._last_announced.get(kind, 0), kind.last_number
            if kind.last_number != last and not is_copied(kind):
                numbers = range(state.next_number(last), kind.last_number + 1, state.regions)
                born += map(id_of, filter(None, map(kind.instances.get, numbers)))
        deleted, self._listener.deleted = self._listener.deleted, []
        return DirectoryChanges(born, deleted)

    def apply_changes(self, changes: DirectoryChanges) -> None:
        """Adds and deletes stubs. The counters catch up, so a higher number still means younger."""
        state = self._env.state
        for serial, key, number in changes.born:
            kind = state.classes[key]
            state.last_serial = max(state.last_serial, serial)
            self._last_announced[kind] = kind.last_number = max(kind.last_number, number)
            self._register(new_placeholder(kind, number, serial, REMOTE))
        for _, key, number in changes.deleted:
            if instance := state.classes[key].remote_instances.get(number):
                self._unregister(instance)
                remove_from_grids(instance)
                instance.stage = DELETED

    def resolve(self, id: InstanceId) -> Instance:
        """Returns the local instance or the stub with this id, or else a deleted placeholder."""
        _, key, number = id
        return self._env.state.classes[key].find_instance(number) or self.placeholder(id, DELETED)

    def placeholder(self, id: InstanceId, stage: int) -> Instance:
        """Returns an instance that has only this id, and that the directory does not list."""
        serial, key, number = id
        return new_placeholder(self._env.state.classes[key], number, serial, stage)

    def new_copy(self, key: str) -> Instance:
        """Creates an empty instance. It bypasses `charge`, since what was sent must arrive."""
        state = self._env.state
        copy = new_instance(state.classes[key], 0, 0)
        self.assign_id(copy)
        state.charged += INSTANCE_BYTES + WORD_BYTES * copy.kind.row_words
        return copy

    def assign_id(self, instance: Instance) -> None:
        """Lists an instance in its class, with this region's next number and serial."""
        state, kind = self._env.state, instance.kind
        instance.number = kind.last_number = state.next_number(kind.last_number)
        instance.serial = state.last_serial = state.next_number(state.last_serial)
        kind.instances.add(instance)

    def make_remote(self, instance: Instance) -> None:
        """Turns a local instance into a stub, once its flows and native states are released."""
        self._env.linker.own.pop(instance, None)  # It loses any members of its own.
        instance.native_states = None
        unlist(instance)
        self.make_stub(instance)

    def strip_stubs(self) -> None:
        """Gives each remote instance the layout of a stub. There must be no ghosts yet."""
        for kind in self._env.state.classes.values():
            if kind.remote_instances.size:
                _strip_all(kind.remote_instances, self.stub_layout(kind))

    def make_local(self, instance: Instance) -> None:
        """Turns a stub into a local instance, with its own members and blank attributes."""
        env, kind = self._env, instance.kind
        self._unregister(instance)
        kind.instances.add(instance)
        instance.set_layout(kind)
        (methods, attributes), span = self._own_members(instance), whole_span(ENGINE_SOURCE)
        for name, (selector, code) in methods.items():
            env.linker.set_own_member(instance, SetOwnMethod(span, "", name, selector, code))
        for name, member in attributes.items():
            env.linker.set_own_member(instance, SetOwnAttribute(span, "", name, member.number))
        if kind.situated:
            env.space.add_body(instance)

    def make_stub(self, instance: Instance) -> None:
        strip(instance, self.stub_layout(instance.kind))

    def stub_layout(self, kind: Layout) -> Layout:
        """Returns a layout with no attributes, and only the methods that need none."""
        if kind not in self._stub_layouts:
            allowed = [m if m and m.name in self._stub_methods else None for m in kind.methods]
            self._stub_layouts[kind] = _layout(kind, [], allowed)
        return self._stub_layouts[kind]

    def ghost_layout(self, instance: Instance) -> Layout:
        """Returns a layout with an instance's members, less the natives that a ghost cannot run."""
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
        """Returns an instance's own methods and attributes, whose definitions every region has.

        Both are by name, and each method comes as its selector and its code.
        """
        program, owner = self._env.program, owner_of(instance)
        methods = {
            name: (program.numbers.selector(each.selector), program.compiled[each.key].code)
            for name, each in program.functions.get(owner, {}).items()
        }
        variables = program.variables.get(owner, {}).items()
        return methods, {name: self._env.linker.member(each.member) for name, each in variables}

    def _register(self, instance: Instance) -> None:
        instance.stage = REMOTE
        instance.kind.remote_instances.add(instance)
        self.make_stub(instance)

    def _unregister(self, instance: Instance) -> None:
        self.make_stub(instance)
        instance.kind.remote_instances.discard(instance.number)
        instance.release_row()
        instance.states = instance.native_states = None


@export
def unlist(instance: Instance) -> None:
    """Moves an instance whose flows have ended to its class's stubs. It has yet to be stripped."""
    instance.kind.instances.discard(instance)
    if instance.account is not None:
        instance.account.objects -= 1
    instance.account, instance.flows, instance.states = None, None, None
    instance.stage = REMOTE
    instance.kind.remote_instances.add(instance)


@export
def strip(instance: Instance, stub_layout: Layout) -> None:
    """Takes a remote instance's body and attributes, and every method that needs them."""
    if instance.body is not None:
        instance.singleton(Space).remove_body(instance)
    instance.release_row()
    instance.layout, instance.is_watched = stub_layout, False


@export
def _strip_all(stubs: StubTable, stub_layout: Layout) -> None:
    for instance in stubs.in_order():
        strip(instance, stub_layout)


def _layout(kind: Layout, members: list[Member], methods: list[Code | None]) -> Layout:
    layout = new_layout(kind, kind.number, kind.key)
    layout.set_ancestors(kind.ancestors)
    layout.set_methods(methods)
    layout.set_members(members)
    return layout


class _DeletionListener(FlowListener):
    """This listener records deletions, and forwards every event to the world's own listener."""

    def __init__(self, inner: FlowListener) -> None:
        self._inner = inner
        self.deleted: list[InstanceId] = []

    def on_removed(self, instance: Instance) -> None:
        if not is_copied(instance.kind):
            self.deleted.append(id_of(instance))
        self._inner.on_removed(instance)

    def on_failed(self, flow: Flow, message: str, trace: Trace, fatal: bool) -> None:
        self._inner.on_failed(flow, message, trace, fatal)

    def on_overrun(self, flow: Flow, frames: list[Frame], endless: bool) -> None:
        self._inner.on_overrun(flow, frames, endless)

    def overtime(self, work: int) -> int:
        """Reports none, since real time would make results depend on where a region runs."""
        return 0
