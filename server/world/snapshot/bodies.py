"""This module stores the poses and looks of bodies, for snapshots, migrants and ghosts."""

from collections.abc import Iterable
from typing import Final, Self, cast

from msgspec import Struct

from oris.protocol.picture import Quaternion, Shape, Vector
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.texts import Texts
from oris.server.kernel.directives import host, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.lists import List
from oris.server.kernel.records import Record
from oris.server.space.body import Attachment, Body, Kinematics, body_of, check_vector
from oris.server.space.shape_record import ShapeRecord
from oris.server.space.space import Space
from oris.server.world.snapshot.envelope import inconsistent
from oris.server.world.snapshot.packing import NIL
from oris.server.world.snapshot.value_reader import ValueReader
from oris.server.world.snapshot.values import ValueWriter


class StoredMotion(Struct, array_like=True):
    """A stored motion is a body's linear and angular velocity and acceleration."""

    velocity: Vector
    acceleration: Vector
    angular_velocity: Vector
    angular_acceleration: Vector


class StoredAttachment(Struct, array_like=True):
    """A stored attachment is a body's pose relative to its parent, and its children's serials."""

    offset: Vector
    rotation: Quaternion
    theta: float  # A 2D body has this heading, in place of a rotation.
    children: list[int]


class StoredBody(Struct, array_like=True):
    """A stored body is the pose and appearance of a situated instance.

    Compiled code writes and reads its fields and those of its parts, in this order.
    """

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


_BODY_FIELDS: Final = len(StoredBody.__struct_fields__)
_MOTION_FIELDS: Final = len(StoredMotion.__struct_fields__)
_ATTACHMENT_FIELDS: Final = len(StoredAttachment.__struct_fields__)


class BodyWriter(Record):
    """A body writer serialises bodies, and collects their shapes."""

    out: ValueWriter
    shape_numbers: IntMap  # For each shape's record, its index plus one.

    @classmethod
    def create(cls, out: ValueWriter) -> Self:
        writer = new(out, cls)
        writer.out, writer.shape_numbers = out, new(out, IntMap)
        writer._set_up()
        return writer

    def _set_up(self) -> None:
        self.shapes: dict[Shape | None, int] = {}  # Each has its index.

    @noinline
    def write(self, instance: Instance) -> None:
        out = self.out
        if instance.body is None:
            out.write_byte(NIL)
            return
        body = body_of(instance)
        out.write_array(_BODY_FIELDS)
        self.write_pose(body)
        out.write_int(body.color)
        label = None if body.details is None else body.details.label_text
        out.write_text(self.singleton(Texts).empty if label is None else label)
        out.write_bool(body.solid)
        if body.shape_record is None:
            out.write_byte(NIL)
        else:
            self.write_shape(body)
        self.write_motion(body)
        attachment = body.attachment
        if attachment is None:
            out.write_byte(NIL)
        else:
            self._write_attachment(attachment)

    @noinline
    def write_pose(self, body: Body) -> None:
        """Writes four items: the position, the rotation, the heading and the scale."""
        self._write_vector(body.position)
        self._write_rotation(body.rotation)
        self.out.write_float(body.theta)
        self.out.write_float(body.scale)

    def write_shape(self, body: Body) -> None:
        key = 0 if body.shape_record is None else body.shape_record.address
        if self.shape_numbers.find(key) == 0:
            self.shape_numbers.put(key, self._number_of_shape(body) + 1)
        self.out.write_int(self.shape_numbers.find(key) - 1)

    @host
    def _number_of_shape(self, body: Body) -> int:
        return self.shapes.setdefault(body.shape, len(self.shapes))

    @noinline
    def write_motion(self, body: Body) -> None:
        motion = body.motion
        if motion is None:
            self.out.write_byte(NIL)
            return
        self.out.write_array(_MOTION_FIELDS)
        self._write_vector(motion.velocity)
        self._write_vector(motion.acceleration)
        self._write_vector(motion.angular_velocity)
        self._write_vector(motion.angular_acceleration)

    def _write_attachment(self, attachment: Attachment) -> None:
        self.out.write_array(_ATTACHMENT_FIELDS)
        self._write_vector(attachment.offset)
        self._write_rotation(attachment.rotation)
        self.out.write_float(attachment.theta)
        serials, child = new(self, List[int]), attachment.first_child
        while child is not None:
            serials.append(child.instance.serial)
            child = cast(Attachment, child.attachment).next_sibling
        self.out.write_array(len(serials))
        for serial in serials:
            self.out.write_int(serial)

    @noinline
    def _write_vector(self, vector: Vector) -> None:
        self.out.write_array(3)
        self.out.write_float(vector[0])
        self.out.write_float(vector[1])
        self.out.write_float(vector[2])

    @noinline
    def _write_rotation(self, rotation: Quaternion) -> None:
        self.out.write_array(4)
        self.out.write_float(rotation[0])
        self.out.write_float(rotation[1])
        self.out.write_float(rotation[2])
        self.out.write_float(rotation[3])


class BodyReader(Record):
    """A body reader fills the bodies that instances have already."""

    data: ValueReader
    shapes: List[ShapeRecord | None]
    space: Space

    @classmethod
    def create(cls, data: ValueReader, shapes: Iterable[bytes]) -> Self:
        """Returns a reader for bodies that have these packed shapes."""
        reader = new(data, cls)
        reader.data, reader.shapes = data, new(data, List[ShapeRecord | None])
        reader.shapes.extend(map(data.formats.shape, shapes))
        return reader

    @noinline
    def read(self, instance: Instance) -> None:
        data = self.data
        if data.accept_byte(NIL):
            return
        body = body_of(instance)
        data.expect_array(_BODY_FIELDS)
        self.read_pose(body)
        body.color = data.read_int()
        label = data.read_text()
        if label.length > 0:
            body.ensure_details().label_text = label
        self.read_solid(body)
        if not data.accept_byte(NIL):
            self.read_shape(body)
        self.read_motion(body)
        if not data.accept_byte(NIL):
            self._read_attachment(body)

    @noinline
    def read_pose(self, body: Body) -> None:
        self.space.put(body, check_vector(self._read_vector()))
        body.rotation = self._read_rotation()
        body.set_theta(self.data.read_float())
        scale = self.data.read_float()
        if scale != body.scale:
            body.scale = scale
            self.space.mark_reshaped(body)

    def read_solid(self, body: Body) -> None:
        body.solid = self.data.read_bool()
        self.space.has_solids |= body.solid

    def read_shape(self, body: Body) -> None:
        index = self.data.read_int()
        if not is_index(index, len(self.shapes)):
            raise inconsistent(f"there is no shape {index}")
        if self.shapes[index] is not body.shape_record:
            body.shape_record = self.shapes[index]
            self.space.mark_reshaped(body)

    @noinline
    def read_motion(self, body: Body) -> None:
        """Reads the motion of a body that is not listed as moving."""
        if self.data.accept_byte(NIL):
            body.motion = None
            return
        self.data.expect_array(_MOTION_FIELDS)
        motion = body.motion = new(self, Kinematics)
        motion.velocity, motion.acceleration = self._read_vector(), self._read_vector()
        motion.angular_velocity = self._read_vector()
        motion.angular_acceleration = self._read_vector()

    def _read_attachment(self, body: Body) -> None:
        data, attachment = self.data, body.ensure_attachment()
        data.expect_array(_ATTACHMENT_FIELDS)
        attachment.offset, attachment.rotation = self._read_vector(), self._read_rotation()
        attachment.theta = data.read_float()
        for _ in range(data.read_array()):
            child = body_of(data.instance(data.read_int()))
            if child.parent() is not None or body.is_carried_by(child):
                raise inconsistent(f"{child.instance} cannot be attached to {body.instance}")
            child.link_to(body)

    @noinline
    def _read_vector(self) -> Vector:
        data = self.data
        data.expect_array(3)
        return data.read_float(), data.read_float(), data.read_float()

    @noinline
    def _read_rotation(self) -> Quaternion:
        data = self.data
        data.expect_array(4)
        return data.read_float(), data.read_float(), data.read_float(), data.read_float()
