"""This module defines bodies, which are the poses and looks of situated objects."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance
from oris.server.kernel.records import Tagged
from oris.server.space import algebra
from oris.server.space.algebra import IDENTITY, UP, ZERO, Rotation, Vector
from oris.server.space.elementary import sin_cos

MAX_MAGNITUDE: Final = 1e15  # No coordinate, size, speed or angle may be larger.
WHITE: Final = 0xFFFFFFFF


class Kinematics:
    """Kinematics are a moving body's velocities and accelerations, linear and angular."""

    def __init__(self) -> None:
        self.velocity = ZERO
        self.acceleration = ZERO
        self.angular_velocity = ZERO  # Its axis, times radians a second.
        self.angular_acceleration = ZERO


class IndexEntry:
    """An index entry is a body's place in a spatial index, which must be told when the body moves.

    `prefetch` reads it into the CPU's cache, and returns a sum that means nothing.
    """

    def update(self) -> None:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def prefetch(self) -> float:
        raise NotImplementedError


class Body(Tagged, tag=5):
    """A body is a situated object's pose, motion and look, kept outside its attributes.

    A flat body, an `Object2d`, faces +x in its own frame. Any other faces -z.
    """

    def set_up(self, instance: Instance, flat: bool, row: i64) -> None:
        # What each turn needs comes first, so that it takes few of the CPU's cache lines.
        self.position: Vector = (0.0, 0.0, 0.0)
        self.flat = flat
        self.is_avatar = False  # Solids stop only avatars.
        self.solid = False
        self.instance = instance
        self.attachment: Attachment | None = None
        self.entry: IndexEntry | None = None  # Its entry in its class's k-d tree of positions.
        self.contour_entry: IndexEntry | None = None  # Its entry in the broad phase.
        self.theta = 0.0  # A flat body's heading, with its sine and cosine cached below.
        self.sine = 0.0
        self.cosine = 1.0
        self.aperture = 0.0  # The angle and range last perceived, for the workbench to draw.
        self.range = 0.0
        self.motion: Kinematics | None = None
        self.rotation: Rotation = (0.0, 0.0, 0.0, 1.0)  # A flat body uses `theta` instead.

        self.row = row  # Its index in `Space.rows`, and its row in pictures.
        self.scale = 1.0
        self.color: i64 = WHITE  # Red in the lowest byte, opacity in the highest.
        self.label = ""
        self.shape: object = None  # A `protocol.picture.Shape`, or None.
        self.shape_id: i64 = 0  # The shape's id in pictures, or -1 if it changed since the last.
        self.contour: object = None  # A `Contour`, which the broad phase makes from the shape.

    def orientation(self) -> Rotation:
        return algebra.from_axis_angle(UP, self.theta) if self.flat else self.rotation

    def set_theta(self, theta: float) -> None:
        self.theta = algebra.wrap_angle(theta)
        self.sine, self.cosine = sin_cos(self.theta)

    def to_world(self, local: Vector) -> Vector:
        """Rotates a direction from the body's own frame to the world's."""
        if not self.flat:
            return algebra.rotated(self.rotation, local)
        x, y, z = local
        return x * self.cosine + z * self.sine, y, z * self.cosine - x * self.sine

    def to_local(self, world: Vector) -> Vector:
        if not self.flat:
            return algebra.rotated(algebra.inverse(self.rotation), world)
        x, y, z = world
        return x * self.cosine - z * self.sine, y, z * self.cosine + x * self.sine

    def forward(self) -> Vector:
        return (self.cosine, 0.0, 0.0 - self.sine) if self.flat else self.to_world((0.0, 0.0, -1.0))

    def parent(self) -> "Body | None":
        return None if self.attachment is None else self.attachment.parent

    def is_carried_by(self, other: "Body") -> bool:
        """Tells whether this is `other`, or is attached to it, directly or not."""
        body: Body | None = self
        while body is not None and body is not other:
            body = body.parent()
        return body is not None


class Attachment:
    """An attachment is a body's node in the transform hierarchy: its parent and its children."""

    def __init__(self) -> None:
        self.parent: Body | None = None
        self.children: dict[Body, None] = {}
        self.offset = ZERO  # In the parent's frame, as are the next two.
        self.rotation = IDENTITY
        self.theta = 0.0


def body_of(value: object) -> Body:
    if isinstance(value, Instance) and isinstance(body := value.body, Body):
        return body
    raise _no_body(value)


def _no_body(value: object) -> Fault:
    if not isinstance(value, Instance):
        return Fault("the object is NONE")
    if value.stage == REMOTE and value.kind.situated:
        return Fault(f"{value.name} is in another region, and beyond the margin that this one sees")
    why = "was deleted" if value.stage == DELETED else "is neither an Object2d nor an Object3d"
    return Fault(f"{value.name} {why}")


def check_number(value: float) -> float:
    """Returns a number, or raises `Fault` if it is nan or too large to use in space."""
    if not abs(value) <= MAX_MAGNITUDE:
        raise _out_of_range(value)
    return value


def _out_of_range(value: float) -> Fault:
    return Fault(f"{value!r} is no use in space, whose numbers are at most {MAX_MAGNITUDE:g}")


def check_vector(value: Vector) -> Vector:
    return check_number(value[0]), check_number(value[1]), check_number(value[2])
