"""A ghost is a read-only copy of another region's agent that is in this region's halo.

Other simulators call these ghost cells. In each halo exchange, every region sends each other one a
view: the bodies that the receiver can see, with their attributes. The receiver fills its stubs for
those agents from it.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from oris.protocol.picture import Quaternion, Shape, Vector
from oris.server.interp.portable.type_data import decode_type, encode_type
from oris.server.interp.vm.heap import REMOTE, Instance, Layout, Member
from oris.server.library.users import AvatarState
from oris.server.regions.directory import InstanceId, RemoteDirectory, id_of
from oris.server.regions.mutation_check import MutationCheck
from oris.server.regions.natives import natives_using_remote_flows
from oris.server.regions.overlaps import Overlaps
from oris.server.regions.partition import Partition
from oris.server.regions.payload import Payload, PayloadReader, PayloadWriter
from oris.server.runtime.native_state import state_of
from oris.server.runtime.regions import RemoteFlows
from oris.server.space.body import Body
from oris.server.world.lookup import owner_of
from oris.server.world.snapshot.envelope import pack
from oris.server.world.snapshot.instances import StoredMotion, restore_motion, stored_motion
from oris.server.world.snapshot.values import ValueReader
from oris.server.world.subsystems import Subsystems


class _Ghost(Struct, array_like=True, gc=False):
    key: str  # This is the key of its class.
    number: int  # This is its number in that class.
    position: Vector
    rotation: Quaternion
    theta: float  # A 2D body has this heading in place of a rotation.
    scale: float
    solid: bool
    shape: int  # This is an index into the view's shapes.
    motion: StoredMotion | None
    header: int  # This is an index into the view's headers, and that header describes the values.
    values: list[Any]


class _View(Struct, array_like=True):
    ghosts: list[_Ghost] = field(name="glimpses")  # "glimpses" and "cargo" are the stored names.
    headers: list[list[tuple[str, Any]]]  # The names and types of attributes.
    shapes: list[bytes]
    avatars: list[tuple[InstanceId, int, str, str]]  # Each has its user's number, name and role.
    flows: list[int] | None  # The sender's flows' numbers, if the program uses a native that asks.
    payload: Payload = field(name="cargo")


class _ContainerCheck(NamedTuple):
    """A check watches the array or map in one attribute of a ghost, which no code may change."""

    ghost: Instance
    member: Member
    contents: MutationCheck


_VIEW = msgspec.msgpack.Decoder(_View)
_packed_shape = lru_cache(maxsize=1024)(pack)
_unpacked_shape = lru_cache(maxsize=1024)(msgspec.msgpack.Decoder(Shape | None).decode)


class Ghosts:
    """This exchange packs a region's views for the others, and builds its ghosts from theirs.

    `_known` has the area that each region sees, and `_private` is the part of this region that no
    other sees.
    """

    def __init__(
        self, systems: Subsystems, directory: RemoteDirectory, partition: Partition
    ) -> None:
        self._systems = systems
        self._env = env = systems.env
        self._directory = directory
        self._known = [partition.known_to(region) for region in range(env.state.regions)]
        self._private = partition.private_to(env.state.region)
        self._overlaps = Overlaps(env, partition)
        self._by_sender: dict[int, list[Body]] = {}  # The ghosts' bodies, by their owner region.
        self._layouts: dict[str, Layout] = {}  # By class, or by instance if it has its own members.
        self._checks: list[_ContainerCheck] = []
        self.views: dict[int, bytes] = {}  # The latest view from each region.
        self.bodies: dict[Instance, Body] = {}  # Each ghost's body.
        self.avatars: dict[int, Instance] = {}  # The avatars in other regions, by user.
        self._remote_flows = systems[RemoteFlows]
        self._flow_natives = natives_using_remote_flows(systems)
        self._lists_flows = False  # This region's latest view lists its flows.
        env.space.known_area = self._known[env.state.region]

    def after_edit(self) -> None:
        self._layouts = {}

    def near_borders(self) -> list[Body]:
        """Returns the local bodies outside the region's interior, even those past its border."""
        bodies = self._env.space.bodies_outside(self._private)
        return _oldest_first([body for body in bodies if body.instance.stage != REMOTE])

    def pack(self, near_borders: list[Body], leaving: list[Instance]) -> list[bytes]:
        """Returns a view for each region.

        This region's own view has the bodies that are `leaving` it, but that it will still see.
        """
        env, views = self._env, list[bytes]()
        everywhere = self._global_bodies()
        # With a reach of 0.0, `contains` below tests a body's origin alone.
        departing = [each.body for each in leaving if isinstance(each.body, Body)]
        for region, overlapping in enumerate(self._overlaps.by_region(self._by_sender)):
            known, wanted = self._known[region], everywhere | overlapping
            if region == env.state.region:
                bodies = [b for b in departing if b in wanted or known.contains(b.position, 0.0)]
            else:
                wanted.update(b for b in near_borders if known.contains(b.position, 0.0))
                bodies = _oldest_first([*wanted])
            views.append(self._pack_view(bodies))
        return views

    def _global_bodies(self) -> set[Body]:
        """Returns the scenery and solids, which all regions see, as they may be of any size."""
        env = self._env
        scenery = [each.body for each in env.instances(env.state.classes["@Scenery"])]
        solids = [b for b in env.space.bodies() if b.solid] if env.space.has_solids else []
        return {
            b for b in (*scenery, *solids) if isinstance(b, Body) and b.instance.stage != REMOTE
        }

    def _pack_view(self, bodies: list[Body]) -> bytes:
        writer, ghosts = PayloadWriter(copies=False), list[_Ghost]()
        layouts: dict[Layout, int] = {}
        shapes: dict[object, int] = {}
        for body in bodies:
            instance = body.instance
            ghost = _Ghost(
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
                [writer.value(instance.get(member)) for member in instance.layout.members],
            )
            ghosts.append(ghost)
        headers = [[(m.name, encode_type(m.type)) for m in layout.members] for layout in layouts]
        avatars = []
        for user, avatar in sorted(self._systems.users.avatars.items()):
            state = state_of(avatar, AvatarState)
            avatars.append((id_of(avatar), user, state.name, state.role))
        packed_shapes, flows = [*map(_packed_shape, shapes)], self._own_flows()
        return pack(_View(ghosts, headers, packed_shapes, avatars, flows, writer.payload()))

    def _own_flows(self) -> list[int] | None:
        """Returns the local flows' numbers, if the program has ever needed them.

        A region never stops listing them. A restored one knows nothing of code that edits have
        removed, and would otherwise differ from one that was never restored.
        """
        called = (slot.library_name for slot in self._env.program.numbers.slot.items)
        if not self._lists_flows and self._flow_natives.isdisjoint(called):
            return None
        return [flow.number for flow in self._env.flow_table.flows.values()]

    def refresh(self) -> None:
        """Rebuilds the ghosts, the remote avatars and the remote flows from `views`."""
        views = {region: _VIEW.decode(data) for region, data in sorted(self.views.items())}
        before, self.bodies, self._checks = self.bodies, {}, []
        self._by_sender = {region: self._apply_view(view) for region, view in views.items()}
        for instance in before:
            if instance not in self.bodies and instance.stage == REMOTE:
                self._directory.make_stub(instance)
        self.avatars = {}
        for id, user, name, role in (each for view in views.values() for each in view.avatars):
            if (avatar := self._directory.resolve(id)).stage == REMOTE:
                state = state_of(avatar, AvatarState)
                state.user, state.name, state.role = user, name, role
                self.avatars[user] = avatar
        listed = {region: view.flows for region, view in views.items() if view.flows is not None}
        self._lists_flows = self._env.state.region in listed
        local = self._env.flow_table.flows
        remote = {number for each in listed.values() for number in each if number not in local}
        self._remote_flows.numbers = remote if len(listed) == len(views) else None

    def _apply_view(self, view: _View) -> list[Body]:
        env, member, bodies = self._env, self._env.linker.member, []
        reader = PayloadReader(self._systems, self._directory, view.payload)
        headers = [[member((name, decode_type(type))) for name, type in h] for h in view.headers]
        shapes, classes = [*map(_unpacked_shape, view.shapes)], env.state.classes
        for ghost in view.ghosts:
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
            space.has_solids = True
        if body.shape is not shape or body.scale != ghost.scale:
            body.shape, body.scale = shape, ghost.scale
            space.mark_reshaped(body)
        restore_motion(body, ghost.motion)

    def _update_attributes(
        self, instance: Instance, members: list[Member], values: list[Any], reader: ValueReader
    ) -> None:
        program, owner = self._env.program, owner_of(instance)
        if owner not in program.functions and owner not in program.variables:
            owner = instance.kind.key
        layout = self._layouts.get(owner)
        if layout is None:
            layout = self._layouts[owner] = self._directory.ghost_layout(instance)
        if instance.layout is not layout:
            instance.set_layout(layout)
            # This is the write barrier. A store to a watched instance first calls the native
            # `_links`, whose guard in a region refuses any remote instance.
            instance.watched = True
        for member, data in zip(members, values, strict=True):
            if layout.has(member):  # An edit may have removed it since it was sent.
                instance.set(member, value := reader.value_as(data, member.type))
                if member.type.is_container:
                    self._checks.append(_ContainerCheck(instance, member, MutationCheck(value)))

    def take_illegal_writes(self) -> list[str]:
        """Returns an error for each array or map of a ghost's that has been changed. The write
        barrier does not cover those.
        """
        changed = [each for each in self._checks if each.contents.has_changed()]
        if changed:
            reported = set(changed)
            self._checks = [each for each in self._checks if each not in reported]
        return [
            f"'{each.member.name}' of {each.ghost.name} was changed from another region, "
            "so the change is lost: send it a message"
            for each in changed
        ]


def _oldest_first(bodies: list[Body]) -> list[Body]:
    return sorted(bodies, key=lambda body: body.instance.serial)
