"""What a region sees of the others: read-only copies of the bodies near it, renewed each cycle."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from oris.protocol.picture import Quaternion, Shape, Vector
from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.heap import REMOTE, Instance, Layout, Member
from oris.server.library.users import AvatarState
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of
from oris.server.regions.mutation_check import MutationCheck
from oris.server.regions.natives import users_of_remote_flows
from oris.server.regions.overlaps import Overlaps
from oris.server.regions.partition import Partition
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter
from oris.server.runtime.native_state import state_of
from oris.server.runtime.regions import RemoteFlows
from oris.server.space.body import Body
from oris.server.world.lookup import owner_of
from oris.server.world.snapshot.envelope import pack
from oris.server.world.snapshot.instances import StoredMotion, motion_from, stored_motion
from oris.server.world.snapshot.values import ValueReader
from oris.server.world.subsystems import Subsystems


class _Ghost(Struct, array_like=True, gc=False):
    key: str
    number: int
    position: Vector
    rotation: Quaternion
    theta: float
    scale: float
    solid: bool
    shape: int
    motion: StoredMotion | None
    header: int
    values: list[Any]


class _View(Struct, array_like=True):
    glimpses: list[_Ghost]
    headers: list[list[tuple[str, Any]]]  # The names and types of attributes.
    shapes: list[bytes]
    avatars: list[tuple[InstanceId, int, str, str]]  # Each with its user's number, name and role.
    flows: list[int] | None  # Only for a program that can ask after one.
    cargo: Payload


_VIEW = msgspec.msgpack.Decoder(_View)
_packed_shape = lru_cache(maxsize=1024)(pack)
_unpacked_shape = lru_cache(maxsize=1024)(msgspec.msgpack.Decoder(Shape | None).decode)


class Ghosts:
    def __init__(
        self, systems: Subsystems, directory: RemoteDirectory, partition: Partition
    ) -> None:
        self._systems = systems
        self._env = env = systems.env
        self._directory = directory
        self._known = [partition.known_to(region) for region in range(env.state.regions)]
        self._private = partition.private_to(env.state.region)
        self._overlaps = Overlaps(env, partition)
        self._by_sender: dict[int, list[Body]] = {}  # By the region that sent them.
        self._layouts: dict[str, Layout] = {}  # By class, or by instance if it has its own members.
        self._checks: list[tuple[Instance, Member, MutationCheck]] = []
        self.views: dict[int, bytes] = {}  # The latest from each region.
        self.bodies: dict[Instance, Body] = {}
        self.avatars: dict[int, Instance] = {}  # Those in other regions, by user.
        self._remote_flows = systems[RemoteFlows]
        self._flow_natives = users_of_remote_flows(systems)
        self._lists_flows = False  # This region's latest view lists its flows.
        env.space.known_area = self._known[env.state.region]

    def after_edit(self) -> None:
        self._layouts = {}

    def near_borders(self) -> list[Body]:
        """Or beyond them."""
        bodies = self._env.space.bodies_outside(self._private)
        return _oldest_first([body for body in bodies if body.instance.stage != REMOTE])

    def pack(self, near_borders: list[Body], leaving: list[Instance]) -> list[bytes]:
        """For each region. This one is to see those who are leaving it, as the others do."""
        env, views = self._env, list[bytes]()
        landmarks = self._global_bodies()
        departing = [each.body for each in leaving if isinstance(each.body, Body)]
        for region, overlapping in enumerate(self._overlaps.by_region(self._by_sender)):
            known, wanted = self._known[region], landmarks | overlapping
            if region == env.state.region:
                bodies = [b for b in departing if b in wanted or known.contains(b.position, 0.0)]
            else:
                wanted.update(b for b in near_borders if known.contains(b.position, 0.0))
                bodies = _oldest_first([*wanted])
            views.append(self._pack_view(bodies))
        return views

    def _global_bodies(self) -> set[Body]:
        """Scenery and solids are seen from everywhere, since they may be of any size."""
        env = self._env
        scenery = [each.body for each in env.instances(env.state.classes["@Scenery"])]
        solids = [b for b in env.space.bodies() if b.solid] if env.space.has_solids else []
        return {
            b for b in (*scenery, *solids) if isinstance(b, Body) and b.instance.stage != REMOTE
        }

    def _pack_view(self, bodies: list[Body]) -> bytes:
        packer, glimpses = PayloadWriter(copies=False), list[_Ghost]()
        layouts: dict[Layout, int] = {}
        shapes: dict[object, int] = {}
        for body in bodies:
            instance = body.instance
            glimpses.append(
                _Ghost(
                    instance.kind.key,
                    instance.number,
                    body.position,
                    body.rotation,
                    body.theta,
                    body.scale,
                    body.solid,
                    shapes.setdefault(body.shape, len(shapes)),
                    stored_motion(body.motion),
                    layouts.setdefault(instance.layout, len(layouts)),
                    [packer.value(instance.get(member)) for member in instance.table.members],
                )
            )
        headers = [[(m.name, encode_type(m.type)) for m in layout.members] for layout in layouts]
        avatars = [
            (
                id_of(avatar),
                user,
                state_of(avatar, AvatarState).name,
                state_of(avatar, AvatarState).role,
            )
            for user, avatar in sorted(self._systems.users.avatars.items())
        ]
        packed_shapes = [*map(_packed_shape, shapes)]
        return pack(
            _View(glimpses, headers, packed_shapes, avatars, self._own_flows(), packer.payload())
        )

    def _own_flows(self) -> list[int] | None:
        """A region never stops listing them, since a snapshot forgets the code that is gone."""
        slots = self._env.program.numbers.slot.items
        if not self._lists_flows and self._flow_natives.isdisjoint(
            slot.library_name for slot in slots
        ):
            return None
        return [flow.number for flow in self._env.flow_table.flows.values()]

    def refresh(self) -> None:
        """From `views`."""
        views = {region: _VIEW.decode(data) for region, data in sorted(self.views.items())}
        before, self.bodies, self._checks = self.bodies, {}, []
        self._by_sender = {region: self._apply_view(view) for region, view in views.items()}
        for instance in before:
            if instance not in self.bodies and instance.stage == REMOTE:
                self._directory.make_stub(instance)
        self.avatars = {}
        for name, user, called, role in (each for view in views.values() for each in view.avatars):
            if (avatar := self._directory.resolve(name)).stage == REMOTE:
                visitor = state_of(avatar, AvatarState)
                visitor.user, visitor.name, visitor.role = user, called, role
                self.avatars[user] = avatar
        listed = {region: view.flows for region, view in views.items() if view.flows is not None}
        self._lists_flows = self._env.state.region in listed
        self._remote_flows.numbers = None
        if len(listed) == len(views):
            own = self._env.flow_table.flows
            self._remote_flows.numbers = {
                n for numbers in listed.values() for n in numbers if n not in own
            }

    def _apply_view(self, view: _View) -> list[Body]:
        env, bodies = self._env, []
        reader, member = (
            PayloadReader(self._systems, self._directory, view.cargo),
            env.linker.member,
        )
        headers = [[member((name, decode_type(type))) for name, type in h] for h in view.headers]
        shapes, classes = [*map(_unpacked_shape, view.shapes)], env.state.classes
        for ghost in view.glimpses:
            instance = classes[ghost.key].remote_instances.get(ghost.number)
            if instance is not None:
                self._update_body(instance, ghost, shapes[ghost.shape])
                self._update_attributes(instance, headers[ghost.header], ghost.values, reader)
                bodies.append(self.bodies[instance])
        return bodies

    def _update_body(self, instance: Instance, ghost: _Ghost, shape: Shape | None) -> None:
        space, body = self._env.space, instance.body
        if not isinstance(body, Body):
            body = space.add_body(instance)
        self.bodies[instance] = body
        space.put(body, ghost.position)
        body.rotation, body.solid = ghost.rotation, ghost.solid
        body.set_theta(ghost.theta)
        if ghost.solid:
            self._env.space.has_solids = True
        if body.shape is not shape or body.scale != ghost.scale:
            body.shape, body.scale = shape, ghost.scale
            space.mark_reshaped(body)
        body.motion = motion_from(ghost.motion)

    def _update_attributes(
        self, instance: Instance, members: list[Member], values: list[Any], reader: ValueReader
    ) -> None:
        program, owner = self._env.program, owner_of(instance)
        if owner not in program.functions and owner not in program.variables:
            owner = instance.kind.key
        layout = self._layouts.get(owner)
        if layout is None:
            layout = self._layouts[owner] = self._directory.read_only_layout(instance)
        if instance.layout is not layout:
            instance.set_layout(layout)
            instance.watched = True  # So a store looks for reflex links, and is refused there.
        for member, data in zip(members, values, strict=True):
            if layout.slot(member.number) >= 0:  # An edit may have come between.
                instance.set(member, value := reader.value(data))
                if member.type.is_container:
                    self._checks.append((instance, member, MutationCheck(value)))

    def take_illegal_writes(self) -> list[str]:
        """The machine cannot refuse a change inside a container, so it is found afterwards."""
        seals, self._checks = self._checks, []
        broken: list[tuple[Instance, Member, MutationCheck]] = []
        for each in seals:
            (broken if each[2].has_changed() else self._checks).append(each)
        return [
            f"'{member.name}' of {instance.name} was changed from another region, "
            "so the change is lost: send it a message"
            for instance, member, _ in broken
        ]


def _oldest_first(bodies: list[Body]) -> list[Body]:
    return sorted(bodies, key=lambda body: body.instance.serial)
