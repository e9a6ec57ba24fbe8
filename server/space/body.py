"""This module defines bodies, which are the poses and looks of situated objects."""

from typing import Final, cast

from oris.protocol.picture import Shape
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DELETED, REMOTE, Instance
from oris.server.interp.vm.texts import Text, Texts
from oris.server.kernel.directives import inline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import bits_of
from oris.server.kernel.records import Record, Tagged
from oris.server.kernel.types import u32
from oris.server.space import algebra
from oris.server.space.algebra import IDENTITY, UP, Rotation, Vector
from oris.server.space.elementary import sin_cos
from oris.server.space.shape_record import ShapeRecord, shape_record_of

MAX_MAGNITUDE: Final = 1e15  # No coordinate, size, speed or angle may be larger.
WHITE: Final = 0xFFFFFFFF


class Heading(Record):
    """A heading is the way that a flat body faces."""

    theta: float
    sine: float
    cosine: float


class Attitude(Record):
    """An attitude is the way that a body in three dimensions faces."""

    rotation: Rotation


class Kinematics(Record):
    """Kinematics are a body's velocities and accelerations. Those of None read as zeros."""

    velocity: Vector
    acceleration: Vector
    angular_velocity: Vector  # Its axis, times radians a second.
    angular_acceleration: Vector
    is_moving: bool  # The body is in `Space.moving`,
    slot: u32  # at this index.


class FieldOfView(Record):
    """A field of view is the angle and range of a query. Bodies share it."""

    aperture: float
    range: float
    is_cone: bool
    sine: float  # A cone has the sine and cosine of half its angle.
    cosine: float
    grid: Tagged | None  # The last hash grid that was searched with it, as a guess for prefetching.


class Attachment(Record):
    """An attachment is a body's node in the transform hierarchy. Its children are linked."""

    parent: "Body | None"
    first_child: "Body | None"
    last_child: "Body | None"
    previous_sibling: "Body | None"
    next_sibling: "Body | None"
    offset: Vector  # In the parent's frame, as are the next two.
    rotation: Rotation
    theta: float

    @property
    def children(self) -> list["Body"]:
        """Returns the children in the order in which they were attached. It is for Python alone."""
        children, child = [], self.first_child
        while child is not None:
            children.append(child)
            child = child.ensure_attachment().next_sibling
        return children


class BodyDetails(Record):
    """A body's details are the parts that most bodies of a large crowd do without."""

    scale: float
    label_text: Text | None
    attachment: Attachment | None
    entry: Tagged | None  # Its entry in its class's k-d tree of positions.
    contour_entry: Tagged | None  # Its entry in the broad phase.
    is_contour_stale: bool  # It is in `Space.stale_contours`.
    is_reshaped: bool  # It is in `Space.reshaped`.


class Body(Tagged, tag=5):
    """A body is a situated object's pose, motion and look, kept outside its attributes.

    A flat body, an `Object2d`, faces +x in its own frame. Any other faces -z. It fills one line of
    the processor's cache, and gets each of its side records when it first needs that.
    """

    flat: bool
    is_avatar: bool  # Solids stop only avatars.
    solid: bool
    instance: Instance
    position: Vector
    row: u32  # Its index in `Space.rows`, and its row in pictures.
    color: u32  # Red is in the lowest byte, and opacity in the highest.
    shape_record: ShapeRecord | None
    field_of_view: FieldOfView | None  # What it last perceived, which the workbench draws.
    motion: Kinematics | None
    details: BodyDetails | None
    heading: Heading | None
    attitude: Attitude | None

    @property
    def facing_address(self) -> int:
        """Returns the address of its heading or its attitude, or 0, for a prefetch."""
        return cast(Record, self.heading if self.flat else self.attitude).address

    @property
    def theta(self) -> float:
        heading = self.heading
        return 0.0 if heading is None else heading.theta

    def set_theta(self, theta: float) -> None:
        """Sets the heading of a flat body. Any other has none."""
        heading, theta = self.heading, algebra.wrap_angle(theta)
        if heading is None:
            if not self.flat or bits_of(theta) == 0:
                return
            heading = self.heading = new(self, Heading)
        heading.theta = theta
        heading.sine, heading.cosine = sin_cos(theta)

    def _sine_and_cosine(self) -> tuple[float, float]:
        heading = self.heading
        return (0.0, 1.0) if heading is None else (heading.sine, heading.cosine)

    @property
    def rotation(self) -> Rotation:
        attitude = self.attitude
        return IDENTITY if attitude is None else attitude.rotation

    @rotation.setter
    def rotation(self, rotation: Rotation) -> None:
        """Sets the rotation, unless the body is flat."""
        attitude = self.attitude
        if attitude is None:
            if self.flat:
                return
            attitude = self.attitude = new(self, Attitude)
        attitude.rotation = rotation

    @property
    def scale(self) -> float:
        details = self.details
        return 1.0 if details is None else details.scale

    @scale.setter
    def scale(self, scale: float) -> None:
        if scale != 1.0 or self.details is not None:
            self.ensure_details().scale = scale

    @property
    def attachment(self) -> Attachment | None:
        details = self.details
        return None if details is None else details.attachment

    def ensure_details(self) -> BodyDetails:
        details = self.details
        if details is None:
            details = self.details = new(self, BodyDetails)
            details.scale = 1.0
        return details

    def ensure_attachment(self) -> Attachment:
        attachment = self.attachment
        if attachment is None:
            attachment = self.ensure_details().attachment = new(self, Attachment)
            attachment.rotation = IDENTITY
        return attachment

    def orientation(self) -> Rotation:
        return algebra.from_axis_angle(UP, self.theta) if self.flat else self.rotation

    def to_world(self, local: Vector) -> Vector:
        """Rotates a direction from the body's own frame to the world's."""
        if not self.flat:
            return algebra.rotated(self.rotation, local)
        x, y, z = local
        sine, cosine = self._sine_and_cosine()
        return x * cosine + z * sine, y, z * cosine - x * sine

    def to_local(self, world: Vector) -> Vector:
        if not self.flat:
            return algebra.rotated(algebra.inverse(self.rotation), world)
        x, y, z = world
        sine, cosine = self._sine_and_cosine()
        return x * cosine - z * sine, y, z * cosine + x * sine

    def forward(self) -> Vector:
        if self.flat:
            sine, cosine = self._sine_and_cosine()
            return cosine, 0.0, 0.0 - sine
        return algebra.rotated(self.rotation, algebra.FORWARD)

    def parent(self) -> "Body | None":
        attachment = self.attachment
        return None if attachment is None else attachment.parent

    def is_carried_by(self, other: "Body") -> bool:
        """Tells whether this is `other`, or is attached to it, directly or not."""
        body: Body | None = self
        while body is not None and body is not other:
            body = body.parent()
        return body is not None

    def next_descendant(self, root: "Body") -> "Body | None":
        """Returns the body after this in a walk of all that `root` carries, parents first."""
        body, following = self, self.ensure_attachment().first_child
        while following is None and body is not root:
            following = body.ensure_attachment().next_sibling
            body = cast(Body, body.parent())
        return following

    def carries_more_than(self, count: int) -> bool:
        body = None if self.attachment is None else self.next_descendant(self)
        while body is not None and count > 0:
            body, count = body.next_descendant(self), count - 1
        return body is not None

    def link_to(self, parent: "Body") -> None:
        """Makes a body that has no parent the last child of another."""
        own, family = self.ensure_attachment(), parent.ensure_attachment()
        last = family.last_child
        own.parent, own.previous_sibling, family.last_child = parent, last, self
        if last is None:
            family.first_child = self
        else:
            last.ensure_attachment().next_sibling = self

    def unlink(self) -> None:
        """Takes it from its parent, if it has one."""
        parent = self.parent()
        if parent is None:
            return
        own, family = self.ensure_attachment(), parent.ensure_attachment()
        before, after = own.previous_sibling, own.next_sibling
        if before is None:
            family.first_child = after
        else:
            before.ensure_attachment().next_sibling = after
        if after is None:
            family.last_child = before
        else:
            after.ensure_attachment().previous_sibling = before
        own.parent = own.previous_sibling = own.next_sibling = None

    # The rest is for Python alone.

    @property
    def shape(self) -> Shape | None:
        record = self.shape_record
        return None if record is None else record.shape

    @shape.setter
    def shape(self, shape: Shape | None) -> None:
        self.shape_record = None if shape is None else shape_record_of(self, shape)

    @property
    def label(self) -> str:
        details = self.details
        return "" if details is None or details.label_text is None else str(details.label_text)

    @label.setter
    def label(self, label: str) -> None:
        if label or self.details is not None:
            self.ensure_details().label_text = self.singleton(Texts).of(label) if label else None


@inline
def body_of(instance: Instance | None) -> Body:
    if instance is None or instance.body is None:
        raise _no_body(instance)
    return cast(Body, instance.body)


def _no_body(value: Instance | None) -> Fault:
    if value is None:
        return Fault("the object is NONE")
    if value.stage == REMOTE and value.kind.situated:
        return Fault(f"{value.name} is in another region, and beyond the margin that this one sees")
    why = "was deleted" if value.stage == DELETED else "is neither an Object2d nor an Object3d"
    return Fault(f"{value.name} {why}")


@inline
def check_number(value: float) -> float:
    """Returns a number, or raises `Fault` if it is nan or too large to use in space."""
    if not abs(value) <= MAX_MAGNITUDE:
        raise Fault(f"{value!r} is no use in space, whose numbers are at most {MAX_MAGNITUDE:g}")
    return value


@inline
def check_vector(value: Vector) -> Vector:
    return check_number(value[0]), check_number(value[1]), check_number(value[2])
