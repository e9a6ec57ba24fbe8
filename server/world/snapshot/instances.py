"""This module stores instances: their attributes by name, their bodies and their native states."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

from oris.protocol.picture import Quaternion, Shape, Vector
from oris.server.interp.portable.type_data import TypeData, decode_type, encode_type
from oris.server.interp.vm.flow import TAKEN_OVER
from oris.server.interp.vm.heap import ALIVE, BUILDING, DESTROYING, Instance, Member
from oris.server.kernel.heap import new
from oris.server.runtime.native_state import state_classes, state_of, states_of
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.space.body import Body, Kinematics, body_of
from oris.server.space.shape_record import shape_record_of
from oris.server.world.snapshot.envelope import SnapshotError
from oris.server.world.snapshot.values import ValueReader, ValueWriter

# Each native state's tag has its version, and the values of its fields by name.
NativeStates: TypeAlias = dict[str, tuple[int, dict[str, Any]]]
Stage: TypeAlias = Literal["building", "alive", "dying"]
_STAGES: dict[Stage, int] = {"building": BUILDING, "alive": ALIVE, "dying": DESTROYING}
_STAGE_NAMES = {number: name for name, number in _STAGES.items()}


class StoredMotion(Struct, array_like=True, gc=False):
    """A stored motion is a body's linear and angular velocity and acceleration."""

    velocity: Vector
    acceleration: Vector
    angular_velocity: Vector
    angular_acceleration: Vector


class StoredAttachment(Struct, array_like=True, gc=False):
    """A stored attachment is a body's pose relative to its parent, and its children's serials."""

    offset: Vector
    rotation: Quaternion
    theta: float  # A 2D body has this heading, in place of a rotation.
    children: list[int]


class StoredBody(Struct, array_like=True, gc=False):
    """A stored body is the pose and appearance of a situated instance."""

    position: Vector
    rotation: Quaternion
    theta: float  # A 2D body has this heading, in place of a rotation.
    scale: float
    color: int  # Red is in the lowest of its four bytes, and opacity in the highest.
    label: str
    solid: bool
    shape: int | None  # An index in the shared shapes.
    motion: StoredMotion | None
    attachment: StoredAttachment | None


class StoredInstance(Struct, array_like=True, gc=False):
    """A stored instance is an object's identity, flags and attribute values.

    `serial` is unique in the world, and `number` in the class, as in `Sheep.3`. `watched` says that
    assignments must look for reflex links, and `taken_over` that a user steers it in place of its
    `main`.
    """

    serial: int
    class_key: str
    number: int
    stage: Stage
    watched: bool
    suspended: bool
    collectable: bool
    taken_over: bool
    header: int  # An index in the shared headers, which give the names and types of `values`.
    values: list[Any]
    native_states: NativeStates
    body: StoredBody | None


class StoredShared(Struct):
    """This record holds what many instances have in common, so that it is stored once."""

    headers: list[list[tuple[str, TypeData]]]  # Each has the names and types of some attributes.
    shapes: list[Shape]


class InstanceWriter:
    """An instance writer serialises instances, and collects the headers and shapes they share."""

    def __init__(self, writer: ValueWriter) -> None:
        self.writer = writer
        self._headers: dict[tuple[Member, ...], int] = {}
        self._shapes: dict[Shape, int] = {}

    def instance(self, instance: Instance) -> StoredInstance:
        members = instance.layout.members
        return StoredInstance(
            instance.serial,
            instance.kind.key,
            instance.number,
            _STAGE_NAMES[instance.stage],
            instance.watched,
            instance.suspended,
            instance.collectable,
            instance.main_blocked_by == TAKEN_OVER,
            self._headers.setdefault(tuple(members), len(self._headers)),
            [self.writer.value(instance.get(member)) for member in members],
            self._native_states(instance),
            self._body(body_of(instance)) if instance.body else None,
        )

    def _native_states(self, instance: Instance) -> NativeStates:
        states: NativeStates = {}
        for state in states_of(instance):
            format, names = state.format, state.format.stored_names
            fields = {names[key]: self.writer.value(value) for key, value in state.fields().items()}
            states[format.tag] = format.version, fields
        return states

    def _body(self, body: Body) -> StoredBody:
        shape, attachment = body.shape, None
        if (live := body.attachment) is not None:
            children = [each.instance.serial for each in live.children]
            attachment = StoredAttachment(live.offset, live.rotation, live.theta, children)
        return StoredBody(
            body.position,
            body.rotation,
            body.theta,
            body.scale,
            body.color,
            body.label,
            body.solid,
            self._shapes.setdefault(shape, len(self._shapes)) if isinstance(shape, Shape) else None,
            stored_motion(body.motion),
            attachment,
        )

    def shared(self) -> StoredShared:
        headers = [[(m.name, encode_type(m.type)) for m in members] for members in self._headers]
        return StoredShared(headers, list(self._shapes))


class InstanceReader:
    """An instance reader fills a value reader's blank instances from their stored records."""

    def __init__(
        self, systems: SubsystemRegistry, reader: ValueReader, shared: StoredShared
    ) -> None:
        self.systems = systems
        self.reader = reader
        member = systems.env.linker.member
        self._headers = [
            [member((name, decode_type(type))) for name, type in header]
            for header in shared.headers
        ]
        self._shapes = [shape_record_of(systems.env, shape) for shape in shared.shapes]

    def instance(self, stored: StoredInstance) -> None:
        instance = self.reader.instances[stored.serial]
        instance.stage, instance.watched = _STAGES[stored.stage], stored.watched
        instance.suspended, instance.collectable = stored.suspended, stored.collectable
        instance.main_blocked_by = TAKEN_OVER if stored.taken_over else 0
        for member, value in zip(self._headers[stored.header], stored.values, strict=True):
            if instance.layout.has(member):  # A later library may have dropped it.
                instance.set(member, self.reader.value_as(value, member.type))
        for tag, (version, fields) in stored.native_states.items():
            self._native_state(instance, tag, version, fields)
        if stored.body is not None:
            self._body(body_of(instance), stored.body)

    def missing_attributes(self, stored: StoredInstance) -> tuple[str, ...]:
        """Returns the attributes that an instance's class has gained since it was stored."""
        members = self.reader.instances[stored.serial].kind.members
        header = self._headers[stored.header]
        return () if members == header else tuple(m.name for m in members if m not in header)

    def _native_state(self, owner: Instance, tag: str, version: int, data: dict[str, Any]) -> None:
        kind = state_classes().get(tag)
        if kind is None or version > kind.format.version:
            raise SnapshotError(f"its '{tag}' of version {version} is from a later oris: upgrade")
        fields = {kind.format.fields[name]: self.reader.value(each) for name, each in data.items()}
        state_of(owner, kind).restore(self.systems, owner, fields)

    def _body(self, body: Body, stored: StoredBody) -> None:
        self.systems.env.space.put(body, stored.position)
        body.rotation, body.scale = stored.rotation, stored.scale
        body.color, body.label, body.solid = stored.color, stored.label, stored.solid
        body.set_theta(stored.theta)
        restore_motion(body, stored.motion)
        self.systems.env.space.has_solids |= body.solid
        if stored.shape is not None:
            body.shape_record = self._shapes[stored.shape]
        if (attachment := stored.attachment) is not None:
            live = body.ensure_attachment()
            live.offset, live.rotation = attachment.offset, attachment.rotation
            live.theta = attachment.theta
            for child in (body_of(self.reader.instances[serial]) for serial in attachment.children):
                if child.parent() is not None or body.is_carried_by(child):
                    raise SnapshotError(f"{child.instance.name} is attached twice, or in a loop")
                child.link_to(body)


def stored_motion(motion: Kinematics | None) -> StoredMotion | None:
    if motion is None:
        return None
    return StoredMotion(
        motion.velocity, motion.acceleration, motion.angular_velocity, motion.angular_acceleration
    )


def restore_motion(body: Body, stored: StoredMotion | None) -> None:
    """Gives a body that is not listed as moving these kinematics."""
    if stored is None:
        body.motion = None
        return
    motion = body.motion = new(body, Kinematics)
    motion.velocity, motion.acceleration = stored.velocity, stored.acceleration
    motion.angular_velocity = stored.angular_velocity
    motion.angular_acceleration = stored.angular_acceleration
